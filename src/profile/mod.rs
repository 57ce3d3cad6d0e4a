//! From counts by address to weighted graphs of blocks.

mod circulation;
mod control_flow;
mod fold;
mod function;
mod graph;
mod implied;
mod repair;
mod runs;
mod sampled;
mod saved;
mod shape;
mod smoothing;
mod stale;
mod stats;
mod trails;

pub use graph::{Cloning, Edge, EdgeKind, Graph, Node, Run, Site, Transfer, TransferKind};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use sampled::{Balance, Branch, Sampled, Seen, SiteKind, Tally, Target};
pub(crate) use saved::TOO_MUCH;
pub use saved::{FormatError, Saved, Scale, VERSION};
pub use stale::Matched;
pub use stats::{BranchDrop, Stats};
pub use trails::Trails;

use self::function::Weighed;
use crate::address::LinkAddress;
use crate::binary::Binary;
use crate::samples::{Counts, sum_by_key};
use crate::threads::InBatches;

/// How a profile is made.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to make the counts consistent. Plain samples always need it.
    pub repair: bool,
    /// Whether repaired graphs keep the edges that did not run, which are most of them, and whether a function with no
    /// sample gets a graph if it must have run.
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
    /// The functions that ran, by address.
    pub graphs: Vec<Graph>,
    /// The branches between them, by source.
    pub transfers: Vec<Transfer>,
    /// The counts before repair, with the branch sites. Their runs have moved into the graphs.
    pub sampled: Sampled,
    /// What became of the branches.
    pub stats: Stats,
}

impl Profile {
    /// Weighs the functions that `counts` touch, in parallel.
    pub fn new(binary: &Binary, counts: &Counts, options: &Options) -> Profile {
        Profile::weigh(binary, Sampled::new(binary, counts), options)
    }

    /// Weighs the sampled functions, in parallel.
    pub fn weigh(binary: &Binary, mut sampled: Sampled, options: &Options) -> Profile {
        let stats = Stats::of(&sampled);
        let all = (&mut sampled.functions).in_batches();
        let mut functions: Vec<(Weighed, &Tally)> =
            all.map(|(function, tally)| (function::weigh(binary, *function, tally, options), &*tally)).collect();
        functions.retain(|(function, _)| function.graph.nodes.iter().any(|node| node.count > 0));
        // Plain samples are too rough to tell which calls were made.
        if stats.plain_samples == 0 {
            let implied = implied::functions(binary, functions.iter().map(|(function, _)| function), options);
            functions.extend(implied.into_iter().map(|function| (function, const { &Tally::EMPTY })));
            functions.sort_by_key(|(function, _)| function.graph.function);
        }
        let entries = functions.iter().map(|(function, _)| binary.entry(function.graph.function));
        let positions = entries.zip(0..).collect();
        let leaving = |index| transfers(&functions, &positions, index);
        let transfers = (0..functions.len()).into_par_iter().flat_map_iter(leaving).collect();
        let graphs = functions.into_iter().map(|(function, _)| function.graph).collect();
        Profile { graphs, transfers, stats, sampled }
    }
}

/// Joins the branches that leave one function to the blocks that they land in.
fn transfers(
    functions: &[(Weighed, &Tally)],
    positions: &FxHashMap<LinkAddress, usize>,
    index: usize,
) -> Vec<Transfer> {
    let (own, tally) = &functions[index];
    let sampled = tally.branches.iter().filter_map(|one| Some((one.block, one.target, one.transfer()?, one.count)));
    let inferred = own.inferred_calls.iter().filter(|&&(_, _, count)| count > 0);
    let inferred = inferred.map(|&(block, to, count)| (block, Target::Entry(to), TransferKind::Call, count));
    let joined = sampled.chain(inferred).filter_map(|(block, target, kind, count)| {
        let graph = *positions.get(&target.function()?)?;
        let other = &functions[graph].0;
        let landing = if let Target::Inside(_, block) = target { other.node(block) } else { other.graph.entry };
        let from = Site { graph: index as u32, block: own.node(block) };
        Some(Transfer { from, to: Site { graph: graph as u32, block: landing }, kind, count })
    });
    let mut transfers = joined.collect();
    sum_by_key(&mut transfers, |transfer| (transfer.from, transfer.to, transfer.kind), |transfer| &mut transfer.count);
    transfers
}
