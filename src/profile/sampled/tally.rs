//! What was sampled of one function, by block and by branch site. Tallies of one build add up exactly.

use super::branch::{Branch, Target};
use crate::address::LinkAddress;
use crate::binary::BlockIndex;
use crate::profile::graph::{Edge, EdgeKind, Run, TransferKind};
use crate::samples::{MAX_TOTAL, fold_by_key, sum_by_key};
use crate::sorted::with_key;

/// The most that the totals of a profile's tallies may add up to. A recording's branch counts several times in them: in
/// its site, in its run, and in each block on the way.
pub(crate) const MOST_COUNTS: u64 = MAX_TOTAL << 6;

/// A block that some sample touched, and its counts apart from its branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// The block.
    pub block: BlockIndex,
    /// Into the next block.
    pub fallthroughs: u64,
    /// By a call, or from the unwinder.
    pub entries: u64,
    /// Plain samples.
    pub points: u64,
}

/// What single branches say of a block. Its fallthroughs follow only once all of them are summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Balance {
    /// The block.
    pub block: BlockIndex,
    /// Taken branches into it.
    pub incoming: u64,
    /// Taken branches out of it.
    pub outgoing: u64,
    /// How often its last instruction was not taken, if that was sampled.
    pub measured: Option<u64>,
}

/// The counts of one function. Each list is sorted, with no repeats. Blocks are numbered in address order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally<F = LinkAddress> {
    /// The blocks that were seen.
    pub blocks: Vec<Seen>,
    /// The taken branches, by offset and then by target.
    pub branches: Vec<Branch<F>>,
    /// The runs over more than one block.
    pub runs: Vec<Run>,
    /// What [`Tally::settle`] has yet to turn into fallthroughs.
    pub balances: Vec<Balance>,
}

impl<F> Default for Tally<F> {
    fn default() -> Self {
        Tally::EMPTY
    }
}

impl<F> Tally<F> {
    /// That of a function with no sample.
    pub const EMPTY: Tally<F> = Tally { blocks: vec![], branches: vec![], runs: vec![], balances: vec![] };
}

impl<F: Copy + Ord> Tally<F> {
    /// Whether nothing was seen.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.branches.is_empty() && self.balances.is_empty()
    }

    /// The branches of the site at `offset`, one for each target. It takes logarithmic time.
    pub fn site(&self, offset: u32) -> &[Branch<F>] {
        with_key(&self.branches, offset, |branch| branch.offset)
    }

    /// The branches of all sites in `block`.
    pub fn branches_in(&self, block: BlockIndex) -> &[Branch<F>] {
        with_key(&self.branches, block, |branch| branch.block)
    }

    /// What was seen of `block`, if anything.
    pub fn seen(&self, block: BlockIndex) -> Option<&Seen> {
        Some(&self.blocks[self.blocks.binary_search_by_key(&block, |seen| seen.block).ok()?])
    }

    /// The edges that were seen, by source and then by target.
    pub fn edges(&self) -> Vec<Edge> {
        let falls = self.blocks.iter().filter(|seen| seen.fallthroughs > 0).map(|seen| Edge {
            from: seen.block,
            to: BlockIndex(seen.block.0 + 1),
            kind: EdgeKind::Fallthrough,
            count: seen.fallthroughs,
        });
        let mut edges = falls.chain(self.branches.iter().filter_map(Branch::edge)).collect();
        sum_by_key(&mut edges, Edge::key, |edge| &mut edge.count);
        edges
    }

    /// How control entered and left the function at each of its `blocks` blocks.
    pub(crate) fn passages(&self, blocks: usize) -> Vec<Passage> {
        let mut passages = vec![Passage::default(); blocks];
        for seen in &self.blocks {
            passages[seen.block.get()] = Passage { entries: seen.entries, is_touched: true, ..Passage::default() };
        }
        for branch in &self.branches {
            let is_exit = branch.transfer().is_some_and(|kind| kind != TransferKind::Call);
            passages[branch.block.get()].has_called |= branch.kind.is_call();
            passages[branch.block.get()].exits += if is_exit { branch.count } else { 0 };
        }
        passages
    }

    /// How often each of its `blocks` blocks ran: at least as often as control was seen to enter it, or to leave it.
    pub fn block_counts(&self, blocks: usize) -> Vec<u64> {
        let passages = self.passages(blocks);
        let mut sums: Vec<[u64; 2]> = passages.iter().map(|passage| [passage.entries, passage.exits]).collect();
        for edge in self.edges() {
            sums[edge.to.get()][0] += edge.count;
            sums[edge.from.get()][1] += edge.count;
        }
        sums.iter().zip(&passages).map(|([ins, outs], seen)| *ins.max(outs).max(&seen.is_touched.into())).collect()
    }

    /// How much each of its `blocks` blocks weighs: its count, or its plain samples.
    pub(crate) fn weights(&self, blocks: usize) -> Vec<u64> {
        let mut weights = self.block_counts(blocks);
        self.blocks.iter().filter(|seen| seen.points > 0).for_each(|seen| weights[seen.block.get()] = seen.points);
        weights
    }

    /// The sum of all counts that it holds, with no overflow.
    pub(crate) fn total(&self) -> u128 {
        let sum = |counts: &[u64]| counts.iter().map(|&count| u128::from(count)).sum::<u128>();
        let blocks = self.blocks.iter().map(|seen| sum(&[seen.fallthroughs, seen.entries, seen.points]));
        let branches = self.branches.iter().map(|branch| sum(&[branch.count, branch.mispredicted]));
        let balances = self.balances.iter().map(|one| sum(&[one.incoming, one.outgoing, one.measured.unwrap_or(0)]));
        blocks.chain(branches).chain(balances).chain(self.runs.iter().map(|run| run.count.into())).sum()
    }

    /// Keeps this `share` of every count, and lets none fade to nothing.
    pub(crate) fn shrink(&mut self, share: f64) {
        self.scale(|count| *count = (*count as f64 * share).ceil() as u64, false);
    }

    /// Changes every count. If it `is_fading`, what is left with none is dropped.
    pub(crate) fn scale(&mut self, scale: impl Fn(&mut u64), is_fading: bool) {
        let blocks =
            self.blocks.iter_mut().flat_map(|seen| [&mut seen.fallthroughs, &mut seen.entries, &mut seen.points]);
        let branches = self.branches.iter_mut().flat_map(|branch| [&mut branch.count, &mut branch.mispredicted]);
        let balances = self
            .balances
            .iter_mut()
            .flat_map(|one| [&mut one.incoming, &mut one.outgoing].into_iter().chain(&mut one.measured));
        blocks.chain(branches).chain(balances).chain(self.runs.iter_mut().map(|run| &mut run.count)).for_each(scale);
        if is_fading {
            self.branches.retain(|branch| branch.count > 0);
            self.runs.retain(|run| run.count > 0);
            self.balances.retain(|one| one.incoming > 0 || one.outgoing > 0 || one.measured > Some(0));
            self.keep_blocks(|seen| seen.points > 0);
        }
    }

    /// Drops the blocks that no branch or fallthrough speaks for, unless they are `wanted`.
    pub(super) fn keep_blocks(&mut self, wanted: impl Fn(&Seen) -> bool) {
        let mut blocks = std::mem::take(&mut self.blocks);
        let has_flow =
            |seen: &Seen| seen.fallthroughs > 0 || seen.entries > 0 || !self.branches_in(seen.block).is_empty();
        blocks.retain(|seen| wanted(seen) || has_flow(seen));
        self.blocks = blocks;
    }

    /// Adds another tally of the same code.
    pub fn add(&mut self, other: Tally<F>) {
        self.blocks.extend(other.blocks);
        self.branches.extend(other.branches);
        self.runs.extend(other.runs);
        self.balances.extend(other.balances);
        self.normalize();
    }

    /// Sorts the lists, and sums their repeats.
    pub fn normalize(&mut self) {
        let add_seen = |sum: &mut Seen, seen: &mut Seen| {
            sum.fallthroughs += seen.fallthroughs;
            sum.entries += seen.entries;
            sum.points += seen.points;
        };
        let add_branch = |sum: &mut Branch<F>, branch: &mut Branch<F>| {
            sum.count += branch.count;
            sum.mispredicted += branch.mispredicted;
        };
        let add_balance = |sum: &mut Balance, balance: &mut Balance| {
            sum.incoming += balance.incoming;
            sum.outgoing += balance.outgoing;
            sum.measured = sum.measured.into_iter().chain(balance.measured).reduce(|left, right| left + right);
        };
        fold_by_key(&mut self.blocks, |seen| seen.block, add_seen);
        fold_by_key(&mut self.branches, |branch| (branch.offset, branch.target), add_branch);
        fold_by_key(&mut self.balances, |balance| balance.block, add_balance);
        sum_by_key(&mut self.runs, Run::key, |run| &mut run.count);
        self.blocks.shrink_to_fit();
        self.branches.shrink_to_fit();
        self.runs.shrink_to_fit();
    }

    /// The same counts, with each target put through `retarget`.
    pub(crate) fn retarget<G: Copy + Ord>(self, mut retarget: impl FnMut(Target<F>) -> Target<G>) -> Tally<G> {
        let branches = self.branches.into_iter().map(|Branch { offset, block, kind, target, count, mispredicted }| {
            Branch { offset, block, kind, target: retarget(target), count, mispredicted }
        });
        let mut tally =
            Tally { blocks: self.blocks, branches: branches.collect(), runs: self.runs, balances: self.balances };
        tally.normalize();
        tally
    }
}

/// How control entered a function at one block, and left it there.
#[derive(Clone, Copy, Default)]
pub struct Passage {
    /// By a call, or from the unwinder.
    pub entries: u64,
    /// By a return or a tail call.
    pub exits: u64,
    /// Whether the block was seen to make a call.
    pub has_called: bool,
    /// Whether any branch or run touched the block.
    pub is_touched: bool,
}
