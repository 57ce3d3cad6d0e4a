//! From counts by address to weighted graphs of blocks.

mod circulation;
mod control_flow;
mod evidence;
mod fold;
mod frequencies;
mod function;
mod graph;
mod observed;
mod repair;
mod smoothing;
mod stats;

pub use graph::{Cloning, Edge, EdgeKind, Graph, Node, Run, Site, Transfer, TransferKind};
use rayon::prelude::*;
pub use stats::{BranchDrop, Stats};

use self::function::Weighed;
use crate::binary::Binary;
use crate::samples::{Counts, sum_by_key};

/// How a profile is made.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to make the counts consistent. Plain samples always need it.
    pub repair: bool,
    /// Whether repaired graphs keep the edges that did not run, which are most of them.
    pub keep_unseen: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { repair: true, keep_unseen: true }
    }
}

/// How often each block and edge of a binary ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// The sampled functions, by address.
    pub graphs: Vec<Graph>,
    /// The branches between them, by source.
    pub transfers: Vec<Transfer>,
    /// What became of the branches.
    pub stats: Stats,
}

impl Profile {
    /// Weighs the functions that `counts` touch, in parallel.
    pub fn new(binary: &Binary, counts: &Counts, options: &Options) -> Profile {
        let mut stats = Stats::default();
        let arrivals = evidence::arrivals(binary, counts);
        let shares = evidence::shares(binary, counts, &arrivals, &mut stats);
        let by_function = shares.par_chunk_by(|left, right| left.0 == right.0);
        let mut functions: Vec<Weighed> = by_function.map(|shares| function::weigh(binary, shares, options)).collect();
        functions.iter().for_each(|function| stats.add(&function.stats));
        functions.retain(|function| function.graph.nodes.iter().any(|node| node.count > 0));
        let transfers =
            (0..functions.len()).into_par_iter().flat_map_iter(|index| transfers(binary, &functions, index)).collect();
        Profile { graphs: functions.into_iter().map(|function| function.graph).collect(), transfers, stats }
    }
}

/// Joins the branches that leave one function to the blocks that they land in.
fn transfers(binary: &Binary, functions: &[Weighed], index: usize) -> Vec<Transfer> {
    let joined = functions[index].departures.iter().filter_map(|departure| {
        let target = functions
            .binary_search_by_key(&binary.function_at(departure.to)?, |function| function.graph.function)
            .ok()?;
        let landings = &functions[target].landings;
        let (_, block) = landings[landings.binary_search_by_key(&departure.to, |landing| landing.0).ok()?];
        let (from, to) = (Site { graph: index as u32, block: departure.block }, Site { graph: target as u32, block });
        Some(Transfer { from, to, kind: departure.kind, count: departure.count })
    });
    let mut transfers = joined.collect();
    sum_by_key(&mut transfers, |transfer| (transfer.from, transfer.to, transfer.kind), |transfer| &mut transfer.count);
    transfers
}
