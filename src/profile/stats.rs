//! What became of the branches in a binary.

use rayon::prelude::*;
use serde::Serialize;

use super::Sampled;
use crate::samples::Dropped;

/// Why a branch, a run or a plain sample in the binary was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchDrop {
    /// It is in code with no address map, such as the PLT or a library built without one.
    NoMap,
    /// It repeats the entry before it, though the code cannot: Intel processors often double the newest.
    Doubled,
    /// It leaves the binary from an instruction that is no branch.
    Interrupted,
    /// The code has no such branch, or no instruction at that address.
    Misfit,
    /// Control cannot run straight from the last target to this branch. The branch itself is used.
    ImpossibleRun,
}

/// The sampled branches of one binary, by kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// Taken branches inside a function.
    pub jumps: u64,
    /// Calls.
    pub calls: u64,
    /// Jumps to a function's entry, or out of the binary.
    pub tail_calls: u64,
    /// Returns.
    pub returns: u64,
    /// Plain samples, which are used only when there are no branches.
    pub plain_samples: u64,
    /// What was left out.
    pub dropped: Dropped<BranchDrop>,
}

impl Stats {
    /// The share of the evidence that the binary's code could have caused. Another build's samples fit badly.
    pub fn fit(&self) -> f64 {
        let fitting = (self.jumps + self.calls + self.tail_calls + self.returns + self.plain_samples) as f64;
        match self.dropped.get(BranchDrop::Misfit) {
            0 => 1.0,
            misfits => fitting / (fitting + misfits as f64),
        }
    }

    /// The totals of what was sampled.
    pub fn of(sampled: &Sampled) -> Stats {
        let sums = sampled.functions.par_iter().map(|(_, tally)| {
            let mut sums = [0, 0, 0, 0, tally.blocks.iter().map(|seen| seen.points).sum()];
            for branch in &tally.branches {
                sums[branch.transfer().map_or(0, |kind| 1 + kind as usize)] += branch.count;
            }
            sums
        });
        let [jumps, calls, tail_calls, returns, plain_samples] =
            sums.reduce(|| [0; 5], |left, right| std::array::from_fn(|kind| left[kind] + right[kind]));
        Stats { jumps, calls, tail_calls, returns, plain_samples, dropped: sampled.dropped.clone() }
    }
}
