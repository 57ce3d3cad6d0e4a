//! Gives counts to the functions that matched code now calls, though the profile has nothing of them: they are new, or
//! their old code was not found in their callers.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Build;
use super::carry::inferred;
use super::flow::Flow;
use super::nest::Nest;
use crate::profile::sampled::{MOST_COUNTS, Tally, Target};

/// How long a chain of such functions is followed.
const MAX_DEPTH: usize = 4;

/// Adds to the `changed` tallies, which alone can have new callees. The other functions are the `same`.
pub fn add_callees<B: Build>(
    build: &B,
    changed: &mut Vec<(B::Function, Tally<B::Function>)>,
    same: &mut [(B::Function, Tally<B::Function>)],
    is_cold: &(impl Fn(B::Function) -> bool + Sync),
) {
    let all = changed.iter().chain(&*same);
    let mut known: FxHashSet<_> = all.filter(|(_, tally)| !tally.is_empty()).map(|one| one.0).collect();
    let mut done = 0;
    keep_within_limit(changed, same);
    for _ in 0..MAX_DEPTH {
        let mut calls: FxHashMap<B::Function, u64> = FxHashMap::default();
        for branch in changed[done..].iter().flat_map(|(_, tally)| &tally.branches) {
            if let Target::Entry(callee) = branch.target
                && !known.contains(&callee)
            {
                *calls.entry(callee).or_default() += branch.count;
            }
        }
        known.extend(calls.keys());
        let fresh = calls.into_par_iter().filter_map(|(function, calls)| {
            let shape = build.shape(function)?;
            let flow = Flow::guessed(&Nest::new(function, &shape), calls, is_cold);
            let mut tally = inferred(&shape, &flow.edges, &flow.counts, |_, _| Vec::new());
            tally.normalize();
            Some((function, tally))
        });
        done = changed.len();
        changed.par_extend(fresh);
        keep_within_limit(changed, same);
    }
}

/// New calls in hot code can multiply the sum of all counts. Scaled down alike, they give the same layout.
fn keep_within_limit<F: Copy + Ord>(changed: &mut [(F, Tally<F>)], same: &mut [(F, Tally<F>)]) {
    let total: u128 = changed.iter().chain(&*same).map(|(_, tally)| tally.total()).sum();
    if total > MOST_COUNTS.into() {
        changed.iter_mut().chain(same).for_each(|(_, tally)| tally.shrink(0.5 * MOST_COUNTS as f64 / total as f64));
    }
}
