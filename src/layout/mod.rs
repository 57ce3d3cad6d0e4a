//! From weighted graphs to orders: of the blocks in each function, and of the functions' parts in the binary.
//!
//! [`Layout::new`] does it all. [`order_blocks`] is the search for one function's order, [`score`] judges such an order,
//! and [`cost`] prices the other choices.

mod blocks;
mod chains;
mod cloning;
pub mod cost;
mod draft;
mod forecast;
mod function;
mod greedy;
mod lines;
mod options;
mod pages;
mod paths;
mod pieces;
mod rehearsal;
mod result;
mod score;
mod unseen;

pub use blocks::order_blocks;
pub use forecast::{Forecast, NewBlock, NewEdge};
pub use options::{Effort, Options, Rules};
use rayon::prelude::*;
pub use result::{BlockName, FunctionLayout, Layout, Part, Stats};
pub use score::{Jump, score};
pub use unseen::is_sparse;

use self::chains::Chains;
use self::cost::Model;
use self::function::Shape;
use self::pieces::{Numbers, Piece, Pieces};
use self::rehearsal::Stage;
use crate::binary::BlockIndex;
use crate::profile::{Graph, Profile};

impl Layout {
    /// Lays out the functions of `profile`, which came from this many independent `samples`. `rules` has an entry for
    /// each of its graphs.
    pub fn new(profile: &Profile, rules: &[Rules], samples: u64, options: &Options) -> Layout {
        let model = Model::new(profile, samples);
        let graphs = profile.graphs.par_iter().zip(rules);
        let shapes: Vec<Shape> = graphs.map(|(graph, rules)| function::shape(graph, rules, options, &model)).collect();
        let (clusters, mut order) = gather(&shapes, &place(profile, &shapes, options, &model));

        let mut stats = Stats {
            hot_functions: shapes.len(),
            hot_parts: order.len(),
            fits_cache: model.fits_cache,
            ..Stats::default()
        };
        let all = profile.graphs.iter().zip(shapes).zip(clusters);
        let functions: Vec<_> =
            all.map(|((graph, shape), clusters)| finish(graph, &shape, &clusters, &mut stats)).collect();
        stats.taken_branches_saved = model.forecast(functions.iter().map(|one| one.forecast.saved as f64).sum());
        let cold = order.iter().filter(|part| part.cluster == Some(0) && functions[part.function].has_cold_part);
        order.extend(cold.map(|&part| Part { cluster: None, ..part }).collect::<Vec<_>>());
        Layout { functions, order, stats }
    }
}

/// The pieces of all functions, in their new order.
fn place(profile: &Profile, shapes: &[Shape], options: &Options, model: &Model) -> Vec<Piece> {
    let (numbers, words) = (Numbers::new(shapes), options.effort.rehearsal_words());
    let is_rehearsed = options.reorder_functions && words > 0 && !model.fits_cache && !shapes.is_empty();
    let stage = || is_rehearsed.then(|| Stage::new(profile, shapes, &numbers, model));
    let (all, stage) = rayon::join(|| Pieces::new(shapes, &numbers, &profile.transfers, model), stage);
    let mut chains = Chains::new(all.pieces.iter().map(|piece| (piece.size, piece.weight)));
    if let Some(stage) = stage {
        let (epochs, gains) = rayon::join(|| stage.rehearse(&all, words), || lines::gains_from_branches(&all, model));
        lines::join_lines(&mut chains, &all, &epochs, gains, model);
    }
    if options.reorder_functions {
        pages::join_pages(&mut chains, &all.crossings, model);
    }
    chains
        .by_density()
        .into_iter()
        .flat_map(|chain| chains.members(chain))
        .map(|piece| all.pieces[piece as usize].clone())
        .collect()
}

/// Makes one cluster of neighbouring pieces of a function. Returns each function's clusters, and the order of all.
fn gather(shapes: &[Shape], placed: &[Piece]) -> (Vec<Vec<Vec<u32>>>, Vec<Part>) {
    let (mut clusters, mut order) = (vec![vec![Vec::new()]; shapes.len()], Vec::<Part>::new());
    for Piece { function, stretch, .. } in placed {
        let (function, own) = (*function as usize, &mut clusters[*function as usize]);
        let cluster = match order.last() {
            // The entry starts a cluster wherever it is placed, and that is listed first.
            _ if stretch.start == 0 => 0,
            Some(&Part { function: last, cluster: Some(cluster) }) if last == function => cluster,
            _ => own.len(),
        };
        own.resize(own.len().max(cluster + 1), Vec::new());
        order.extend(own[cluster].is_empty().then_some(Part { function, cluster: Some(cluster) }));
        own[cluster].extend(&shapes[function].order[stretch.clone()]);
    }
    (clusters, order)
}

/// Names the blocks of `clusters`, and adds the function to `stats`.
fn finish(
    graph: &Graph,
    shape @ Shape { draft, saved, .. }: &Shape,
    clusters: &[Vec<u32>],
    stats: &mut Stats,
) -> FunctionLayout {
    let id = |origin: &BlockIndex| graph.nodes[origin.get()].id;
    let name = |&block: &u32| BlockName {
        id: id(&draft.blocks[block as usize].origin),
        copy: draft.blocks[block as usize].copy,
    };
    stats.untouched_functions += usize::from(saved.is_none());
    stats.hot_bytes += graph.nodes.iter().filter(|node| node.count > 0).map(|node| u64::from(node.size)).sum::<u64>();
    stats.cold_bytes += draft.cold().map(|block| u64::from(graph.nodes[block.get()].size)).sum::<u64>();
    stats.cloned_paths += draft.paths.len();
    stats.cloned_bytes +=
        draft.blocks.iter().filter(|block| block.copy > 0).map(|block| u64::from(block.size)).sum::<u64>();
    FunctionLayout {
        function: graph.function,
        paths: draft.paths.iter().map(|path| path.iter().map(id).collect()).collect(),
        clusters: clusters.iter().map(|cluster| cluster.iter().map(name).collect()).collect(),
        has_cold_part: draft.cold().next().is_some(),
        weight: graph.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.count)),
        forecast: Forecast::new(graph, shape, clusters),
    }
}
