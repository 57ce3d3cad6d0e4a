//! From weighted graphs to orders: of the blocks in each function, and of the functions' parts in the binary.
//!
//! [`Layout::new`] does it all. [`order_blocks`] is the search for one function's order, [`score`] judges such an order,
//! and [`cost`] prices the other choices.

mod blocks;
mod chains;
mod cloning;
mod cohorts;
pub mod cost;
mod draft;
mod forecast;
mod function;
mod greedy;
mod lines;
mod lots;
mod margin;
mod options;
mod pages;
mod paths;
mod pieces;
mod placement;
mod places;
mod previous;
mod price;
mod rehearsal;
mod result;
mod score;
mod steady;
mod unseen;

pub use blocks::order_blocks;
pub use forecast::{Forecast, NewBlock, NewEdge, own_share};
pub use options::{Effort, Options, Rules};
pub use previous::Previous;
use rayon::prelude::*;
pub use result::{BlockName, FunctionLayout, Layout, Part, Stats};
pub use score::{Jump, score};
pub use unseen::is_sparse;

use self::cost::Model;
use self::function::Shape;
use self::pieces::Piece;
use crate::binary::BlockIndex;
use crate::profile::{Graph, Profile};
use crate::threads::{InBatches, free_later};

/// The share of the program's cost that may be lost to keep functions in their previous shapes.
const PREVIOUS_MARGIN: f64 = 0.003;

impl Layout {
    /// Lays out the functions of `profile`, which came from this many independent `samples`. `rules` has an entry for
    /// each of its graphs, and so has `previous`, unless there is no earlier layout to stay close to.
    pub fn new(profile: &Profile, rules: &[Rules], previous: &[Previous], samples: u64, options: &Options) -> Layout {
        let model = Model::new(profile, samples);
        let rules: Vec<Rules> = rules.iter().map(|rules| rules.within(options)).collect();
        let graphs = || (&profile.graphs, &rules).in_batches();
        let mut shapes: Vec<Shape> =
            graphs().map(|(graph, rules)| function::shape(graph, rules, options, &model)).collect();
        if options.reorder_blocks {
            let old = graphs().zip(previous).map(|((graph, rules), previous)| previous.shape(graph, rules, &model));
            margin::give_way(&profile.graphs, &mut shapes, old.collect(), PREVIOUS_MARGIN, &model);
        }
        let (clusters, mut order) =
            gather(&shapes, &placement::place(profile, &shapes, &rules, previous, options, &model));
        order.retain(|part| rules[part.function].may_move);

        let all = (&profile.graphs, &shapes, &clusters).in_batches();
        let (functions, sums): (Vec<_>, Vec<_>) =
            all.map(|(graph, shape, clusters)| finish(graph, shape, clusters)).unzip();
        free_later((shapes, clusters));
        let mut stats = Stats { hot_parts: order.len(), fits_cache: model.fits_cache, ..Stats::default() };
        sums.iter().for_each(|function| stats.add(function));
        stats.taken_branches_saved = model.forecast(functions.iter().map(|one| one.forecast.saved as f64).sum());
        let cold = order.iter().filter(|part| part.cluster == Some(0) && functions[part.function].has_cold_part);
        order.extend(cold.map(|&part| Part { cluster: None, ..part }).collect::<Vec<_>>());
        Layout { functions, order, stats }
    }
}

/// Makes one cluster of the pieces of a function that were not parted after all. Returns each function's clusters, and
/// the order of all. Clusters are numbered along their function, so that moving one renames none.
fn gather(shapes: &[Shape], placed: &[Piece]) -> (Vec<Vec<Vec<u32>>>, Vec<Part>) {
    let is_joined = |first: &Piece, second: &Piece| {
        (first.function, first.stretch.end) == (second.function, second.stretch.start)
            && !shapes[first.function as usize].is_previous
    };
    let runs = placed.chunk_by(is_joined).enumerate();
    let mut runs: Vec<_> = runs
        .map(|(place, run)| (run[0].function as usize, run[0].stretch.start, run[run.len() - 1].stretch.end, place))
        .collect();
    runs.sort_unstable();
    let (mut clusters, mut order) =
        (vec![Vec::new(); shapes.len()], vec![Part { function: 0, cluster: None }; runs.len()]);
    for (function, start, end, place) in runs {
        order[place] = Part { function, cluster: Some(clusters[function].len()) };
        clusters[function].push(shapes[function].order[start..end].to_vec());
    }
    (clusters, order)
}

/// Names the blocks of `clusters`, and returns the function's own statistics too.
fn finish(graph: &Graph, shape @ Shape { draft, saved, .. }: &Shape, clusters: &[Vec<u32>]) -> (FunctionLayout, Stats) {
    let id = |origin: &BlockIndex| graph.nodes[origin.get()].id;
    let name = |&block: &u32| draft.name(graph, block);
    let stats = Stats {
        hot_functions: 1,
        kept_functions: shape.is_previous.into(),
        untouched_functions: saved.is_none().into(),
        hot_bytes: graph.nodes.iter().filter(|node| node.count > 0).map(|node| u64::from(node.size)).sum(),
        cold_bytes: draft.cold().map(|block| u64::from(graph.nodes[block.get()].size)).sum(),
        cloned_paths: draft.paths.len(),
        cloned_bytes: draft.cloned_bytes(),
        ..Stats::default()
    };
    let layout = FunctionLayout {
        function: graph.function,
        paths: draft.paths.iter().map(|path| path.iter().map(id).collect()).collect(),
        clusters: clusters.iter().map(|cluster| cluster.iter().map(name).collect()).collect(),
        has_cold_part: draft.cold().next().is_some(),
        weight: graph.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.count)),
        forecast: Forecast::new(graph, shape, clusters),
    };
    (layout, stats)
}
