//! From counts by address to counts by block and branch site, as sampled: nothing is repaired yet.

mod branch;
mod evidence;
mod frequencies;
mod observed;
mod tally;

pub use branch::{Branch, SiteKind, Target};
pub(super) use observed::abroad;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use tally::{Balance, Seen, Tally};
pub(super) use tally::{MOST_COUNTS, Passage};

use self::observed::Observation;
use super::stats::BranchDrop;
use crate::binary::{Binary, FunctionIndex};
use crate::samples::{Counts, Dropped, fold_by_key};
use crate::threads::InBatches;

/// What was sampled of one binary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sampled {
    /// The functions that were seen, by address.
    pub functions: Vec<(FunctionIndex, Tally)>,
    /// The branches that were left out.
    pub dropped: Dropped<BranchDrop>,
}

impl Sampled {
    /// Deals `counts` out to blocks and sites, in parallel.
    pub fn new(binary: &Binary, counts: &Counts) -> Sampled {
        let mut dropped = Dropped::default();
        let arrivals = evidence::arrivals(binary, counts);
        let shares = evidence::shares(binary, counts, &arrivals, &mut dropped);
        let by_function: Vec<_> = shares.chunk_by(|left, right| left.0 == right.0).collect();
        let all: Vec<Observation> = by_function.in_batches().map(|shares| observed::observe(binary, shares)).collect();
        let mut landings = FxHashMap::default();
        landings.reserve(all.iter().map(|one| one.landings.len()).sum());
        for one in &all {
            let entry = binary.entry(one.function);
            landings.extend(one.landings.iter().map(|&(address, block)| (address, Target::Inside(entry, block))));
            dropped.merge(&one.dropped);
        }
        // Until the function that a branch lands in has been observed, its target holds the bare address.
        let land = |target| match target {
            Target::Inside(address, _) => landings.get(&address).copied().unwrap_or(Target::Outside),
            _ => target,
        };
        let seen = all.in_batches().filter(|one| !one.tally.is_empty());
        let functions = seen.map(|one| (one.function, one.tally.retarget(land)));
        Sampled { functions: functions.collect(), dropped }
    }

    /// What was sampled of `function`. It takes logarithmic time.
    pub fn function(&self, function: FunctionIndex) -> Option<&Tally> {
        Some(&self.functions[self.functions.binary_search_by_key(&function, |(own, _)| *own).ok()?].1)
    }

    /// The branches of the site at `offset` in `function`, one for each target. It takes logarithmic time.
    pub fn site(&self, function: FunctionIndex, offset: u32) -> &[Branch] {
        self.function(function).map_or(&[], |tally| tally.site(offset))
    }

    /// Whether the processor's mispredictions were recorded.
    pub fn has_mispredictions(&self) -> bool {
        self.functions.iter().flat_map(|(_, tally)| &tally.branches).any(|branch| branch.mispredicted > 0)
    }

    /// Adds more samples of the same binary.
    pub fn add(&mut self, other: Sampled) {
        self.dropped.merge(&other.dropped);
        self.functions.extend(other.functions);
        fold_by_key(&mut self.functions, |(function, _)| *function, |sum, more| sum.1.add(std::mem::take(&mut more.1)));
        prefer_branches(self.functions.iter_mut().map(|(_, tally)| tally).collect());
        self.functions.retain(|(_, tally)| !tally.is_empty());
    }
}

/// Plain samples are of no use beside branches. Returns whether any were dropped.
pub(super) fn prefer_branches<F: Copy + Ord>(tallies: Vec<&mut Tally<F>>) -> bool {
    let has = |is_plain| tallies.iter().flat_map(|tally| &tally.blocks).any(|seen| (seen.points > 0) == is_plain);
    let is_mixed = has(true) && (has(false) || tallies.iter().any(|tally| !tally.branches.is_empty()));
    for tally in tallies.into_iter().filter(|_| is_mixed) {
        tally.keep_blocks(|seen| seen.points == 0);
        tally.blocks.iter_mut().for_each(|seen| seen.points = 0);
    }
    is_mixed
}
