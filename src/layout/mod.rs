//! From weighted graphs to orders: of the blocks in each function, and of the functions' parts in the binary.

mod blocks;
mod chains;
mod function;
mod greedy;
mod placement;
mod score;

pub use blocks::order_blocks;
pub use placement::{Crossing, Piece, order_pieces};
use rayon::prelude::*;
pub use score::{Jump, score};
use serde::Serialize;

use crate::binary::{BlockId, BlockIndex, FunctionIndex};
use crate::profile::{EdgeKind, Profile, Site, TransferKind};

/// Which steps of the layout are taken.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether the hot blocks of a function get a new order.
    pub reorder_blocks: bool,
    /// Whether the blocks that did not run move out of their function.
    pub split_functions: bool,
    /// Whether functions get a new order.
    pub reorder_functions: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { reorder_blocks: true, split_functions: true, reorder_functions: true }
    }
}

/// What the toolchain allows for one function.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Whether the compiler can be told a block order for it alone.
    pub may_reorder: bool,
    /// Whether it may be cut into parts.
    pub may_split: bool,
    /// Whether its graph lists the blocks in the order that the compiler starts from.
    pub knows_compiler_order: bool,
}

/// The new shape of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionLayout {
    /// The function.
    pub function: FunctionIndex,
    /// Its clusters of blocks, the entry's first. With none, the function stays as the compiler makes it.
    pub clusters: Vec<Vec<BlockId>>,
    /// Whether any block is in no cluster, and so goes to the cold part.
    pub has_cold_part: bool,
    /// How many blocks of it ran in all.
    pub weight: u64,
}

/// A contiguous piece of a function, which the linker places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The position of the function in the layout.
    pub function: usize,
    /// The position of the cluster in the function, or `None` for the cold part.
    pub cluster: Option<usize>,
}

/// What a layout holds, and what it should gain.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats {
    /// The functions that ran.
    pub hot_functions: usize,
    /// The bytes of their blocks that ran.
    pub hot_bytes: u64,
    /// The bytes that move out of them.
    pub cold_bytes: u64,
    /// The share of the binary's taken branches that the layout removes, on the profiled work.
    pub taken_branches_saved: f64,
}

/// A layout for one binary.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The functions that ran, by address.
    pub functions: Vec<FunctionLayout>,
    /// Their parts, in the order to link them in.
    pub order: Vec<Part>,
    /// What it holds.
    pub stats: Stats,
}

impl Layout {
    /// Lays out the functions of `profile` in parallel. `rules` has an entry for each of its graphs.
    pub fn new(profile: &Profile, rules: &[Rules], options: &Options) -> Layout {
        let graphs = &profile.graphs;
        let orders: Vec<Vec<BlockIndex>> =
            graphs.par_iter().zip(rules).map(|(graph, rules)| function::hot_order(graph, rules, options)).collect();
        let mut stats = Stats { hot_functions: graphs.len(), ..Stats::default() };
        let (mut taken, mut saved) =
            ((profile.stats.calls + profile.stats.tail_calls + profile.stats.returns) as f64, 0.0);
        let (mut functions, mut pieces, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for ((graph, order), rules) in graphs.iter().zip(&orders).zip(rules) {
            let (mut places, mut size) = (vec![0; graph.nodes.len()], 0u32);
            for block in order {
                places[block.get()] = size;
                size = size.saturating_add(graph.nodes[block.get()].size);
            }
            let weight = graph.nodes.iter().map(|node| node.count).sum();
            let ids = order.iter().map(|block| graph.nodes[block.get()].id).collect();
            let clusters = if rules.may_reorder { vec![ids] } else { vec![] };
            functions.push(FunctionLayout {
                function: graph.function,
                clusters,
                has_cold_part: order.len() < graph.nodes.len(),
                weight,
            });
            pieces.push(Piece {
                size,
                weight: graph.nodes.iter().map(|node| node.count as f64 * f64::from(node.size)).sum::<f64>() / 64.0,
            });
            offsets.push(places);
            stats.hot_bytes +=
                graph.nodes.iter().filter(|node| node.count > 0).map(|node| u64::from(node.size)).sum::<u64>();
            stats.cold_bytes += graph.nodes.iter().map(|node| u64::from(node.size)).sum::<u64>() - u64::from(size);
            taken += graph
                .edges
                .iter()
                .filter(|edge| edge.kind != EdgeKind::Fallthrough)
                .map(|edge| edge.count as f64)
                .sum::<f64>();
            saved += if rules.may_reorder { function::saved_jumps(graph, order) as f64 } else { 0.0 };
        }
        stats.taken_branches_saved = saved / taken.max(1.0);
        let place = |site: Site| (site.graph, offsets[site.graph as usize][site.block.get()]);
        let calls = profile.transfers.iter().filter(|transfer| transfer.kind != TransferKind::Return);
        let crossings: Vec<_> = calls
            .map(|call| Crossing { from: place(call.from), to: place(call.to), count: call.count as f64 })
            .collect();
        let hot = if options.reorder_functions {
            order_pieces(&pieces, &crossings)
        } else {
            (0..pieces.len() as u32).collect()
        };
        let part = |cluster| move |&function: &u32| Part { function: function as usize, cluster };
        let cold = hot.iter().filter(|&&function| functions[function as usize].has_cold_part).map(part(None));
        let order = hot.iter().map(part(Some(0))).chain(cold).collect();
        Layout { functions, order, stats }
    }
}
