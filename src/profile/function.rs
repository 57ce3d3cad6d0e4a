//! From one function's tally to its graph.

use rustc_hash::FxHashSet;

use super::Options;
use super::control_flow::{Call, ControlFlow};
use super::fold::fold;
use super::graph::{Cloning, Graph, Node};
use super::repair;
use super::sampled::Tally;
use crate::address::LinkAddress;
use crate::binary::{Binary, Block, BlockIndex, FunctionIndex};

/// A call that stays unseen in a block with a higher count is not made: the kernel patches out some of its own.
const MOST_UNSEEN_CALLS: u64 = 8;

/// A function's graph, with what is needed to join it to others.
pub struct Weighed {
    pub graph: Graph,
    /// The direct calls that no sampled branch shows, and how often they were made.
    pub inferred_calls: Vec<(BlockIndex, LinkAddress, u64)>,
    /// For each block of the tally, its place in the graph, where the two differ.
    renumbered: Option<Vec<BlockIndex>>,
}

impl Weighed {
    /// The node of a block of the tally.
    pub fn node(&self, block: BlockIndex) -> BlockIndex {
        self.renumbered.as_ref().map_or(block, |renumbered| renumbered[block.get()])
    }
}

/// Settles the tally, and moves its runs into the graph.
pub fn weigh(binary: &Binary, function: FunctionIndex, tally: &mut Tally, options: &Options) -> Weighed {
    let body = binary.body(function);
    let frame = repair::Frame { traits: &body.traits(), entry: body.entry };
    tally.settle(frame.traits);
    let mut inferred_calls = Vec::new();
    let (edges, counts, cloning) = if tally.blocks.iter().any(|seen| seen.points > 0) {
        let ControlFlow { mut edges, calls, lengths, .. } = ControlFlow::decode(&body, frame, Vec::new());
        let counts = repair::from_points(frame, &mut edges, &tally.blocks, &lengths);
        inferred_calls = counted(calls.into_iter(), &counts);
        // These counts are too rough to choose clones by.
        (edges, counts, Vec::new())
    } else if options.repair {
        let ControlFlow { mut edges, cloning, calls, .. } = ControlFlow::decode(&body, frame, tally.edges());
        let counts = repair::from_edges(frame, &mut edges, &tally.passages(body.blocks.len()));
        let is_unseen = |call: &Call| {
            !call.is_conditional
                && (1..=MOST_UNSEEN_CALLS).contains(&counts[call.block.get()])
                && tally.site(body.offset(call.from)).is_empty()
        };
        if options.keep_unseen {
            inferred_calls = counted(calls.into_iter().filter(is_unseen), &counts);
        }
        (edges, counts, cloning)
    } else {
        (tally.edges(), tally.block_counts(body.blocks.len()), Vec::new())
    };
    let cloning = cloning.into_iter().chain(std::iter::repeat(Cloning::default()));
    let nodes = (body.blocks.iter().zip(counts).zip(cloning))
        .map(|((&Block { id, size, traits, .. }, count), cloning)| Node { id, size, traits, count, cloning });
    let runs = Some(std::mem::take(&mut tally.runs)).filter(|_| options.repair).unwrap_or_default();
    let is_laid_out = binary.is_laid_out() || has_clones(&body.blocks);
    let mut graph =
        Graph { function, nodes: nodes.collect(), entry: body.entry, edges, runs, trails: None, is_laid_out };
    let renumbered = is_laid_out.then(|| fold(&mut graph, &body)).flatten();
    graph.edges.retain(|edge| edge.count > 0 || options.keep_unseen);
    graph.edges.shrink_to_fit();
    Weighed { graph, inferred_calls, renumbered }
}

fn has_clones(blocks: &[Block]) -> bool {
    let mut ids = FxHashSet::with_capacity_and_hasher(blocks.len(), Default::default());
    !blocks.iter().all(|block| ids.insert(block.id))
}

/// Each call with the count of its block.
fn counted(calls: impl Iterator<Item = Call>, counts: &[u64]) -> Vec<(BlockIndex, LinkAddress, u64)> {
    calls.map(|call| (call.block, call.to, counts[call.block.get()])).collect()
}
