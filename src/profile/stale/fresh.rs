//! Gives counts to the functions that matched code now calls, though the profile has nothing of them: they are new, or
//! were inlined before.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Build;
use super::carry::inferred;
use super::flow::Flow;
use crate::profile::sampled::{Tally, Target};

/// How long a chain of such functions is followed.
const MAX_DEPTH: usize = 4;

/// Adds to the `carried` tallies. Only those that `is_changed` picks can have new callees.
pub fn add_callees<B: Build>(
    build: &B,
    carried: &mut Vec<(B::Function, Tally<B::Function>)>,
    is_changed: &[bool],
    is_cold: &(impl Fn(B::Function) -> bool + Sync),
) {
    let mut known: FxHashSet<_> = carried.iter().filter(|(_, tally)| !tally.is_empty()).map(|one| one.0).collect();
    let mut callers: Vec<usize> = (0..carried.len()).filter(|&index| is_changed[index]).collect();
    for _ in 0..MAX_DEPTH {
        let mut calls: FxHashMap<B::Function, u64> = FxHashMap::default();
        for branch in callers.iter().flat_map(|&index| &carried[index].1.branches) {
            if let Target::Entry(callee) = branch.target
                && !known.contains(&callee)
            {
                *calls.entry(callee).or_default() += branch.count;
            }
        }
        known.extend(calls.keys());
        let fresh = calls.into_par_iter().filter_map(|(function, calls)| {
            let shape = build.shape(function)?;
            let mut tally = inferred(&shape, &Flow::guessed(&shape, calls, is_cold), |_, _| Vec::new());
            tally.normalize();
            Some((function, tally))
        });
        let first = carried.len();
        carried.par_extend(fresh);
        callers = (first..carried.len()).collect();
    }
}
