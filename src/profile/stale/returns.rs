//! Sends returns to where the calls now come from. Placement follows them, from a callee to the rest of its caller.

use std::cmp::Reverse;
use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::entries;
use crate::profile::graph::TransferKind;
use crate::profile::sampled::{Branch, Tally, Target};
use crate::samples::{fold_by_key, sum_by_key};
use crate::sorted::with_key;

/// How long a chain of tail calls is followed.
const MAX_DEPTH: usize = 3;
/// The least share of a function's calls for which a tail call is followed.
const LEAST_SHARE: f64 = 0.05;
/// How many of its callers are visited behind each tail call of a function.
const MOST_CALLERS: usize = 256;
/// Returns stay as they were sampled while this share of them has calls to match.
const LEAST_FIT: f64 = 0.9;

/// The blocks that a function returns to, in their order, and how often.
type Landings<F> = Vec<(Target<F>, u64)>;

/// The calls of one function with their callers, the most frequent first, and their sum.
type Calls<F> = (Vec<(F, Branch<F>)>, u64);

/// Redirects the returns of the functions that are `stirred`, where they no longer fit the calls. Each function
/// is `carried` once.
pub fn redirect<F: Copy + Ord + Hash + Send + Sync>(carried: &mut [(F, Tally<F>)], stirred: &FxHashSet<F>) {
    let mut calls: FxHashMap<F, Calls<F>> = FxHashMap::default();
    for (caller, tally) in &*carried {
        for branch in &tally.branches {
            if let Target::Entry(callee) = branch.target {
                let (callers, total) = calls.entry(callee).or_default();
                callers.push((*caller, *branch));
                *total += branch.count;
            }
        }
    }
    calls.values_mut().for_each(|(callers, _)| callers.sort_by_key(|(_, call)| Reverse(call.count)));
    carried.par_iter_mut().filter(|(function, _)| stirred.contains(function)).for_each(|(function, tally)| {
        let mut landings = Vec::new();
        let least = LEAST_SHARE * entries(tally) as f64;
        add_landings(&calls, *function, 1.0, (MAX_DEPTH, least.max(1.0)), &mut landings);
        sum_by_key(&mut landings, |landing| landing.0, |landing| &mut landing.1);
        deal(tally, landings);
    });
}

/// Adds the `share` of the calls of `function`, or of those that it was reached from by tail calls, down to
/// a depth and a least count.
fn add_landings<F: Copy + Eq + Hash>(
    calls: &FxHashMap<F, Calls<F>>,
    function: F,
    share: f64,
    (depth, least): (usize, f64),
    landings: &mut Landings<F>,
) {
    let Some((callers, _)) = calls.get(&function) else { return };
    for (caller, call) in callers.iter().take(if depth == MAX_DEPTH { usize::MAX } else { MOST_CALLERS }) {
        let count = call.count as f64 * share;
        if call.kind.is_call() {
            landings.push((Target::Inside(*caller, call.block), count.round() as u64));
        } else if depth > 0 && count >= least && *caller != function {
            let total = calls.get(caller).map_or(0, |&(_, total)| total);
            add_landings(calls, *caller, (count / total as f64).min(1.0), (depth - 1, least), landings);
        }
    }
}

/// Deals the returns of `tally` out to the `landings`. What is left over returns to code with no profile.
fn deal<F: Copy + Ord>(tally: &mut Tally<F>, mut landings: Landings<F>) {
    let is_return = |branch: &Branch<F>| branch.transfer() == Some(TransferKind::Return);
    let mut returns: Vec<_> =
        tally.branches.iter().filter(|one| is_return(one)).map(|one| (one.target, one.count)).collect();
    sum_by_key(&mut returns, |one| one.0, |one| &mut one.1);
    let total: u64 = returns.iter().map(|one| one.1).sum();
    let calls_at = |target| with_key(&landings, target, |landing| landing.0).first().map_or(0, |landing| landing.1);
    let fitting: u64 = returns.iter().map(|&(target, count)| count.min(calls_at(target))).sum();
    let calls: u64 = landings.iter().map(|landing| landing.1).sum();
    if fitting as f64 >= LEAST_FIT * total.min(calls) as f64 {
        return;
    }
    let share = total as f64 / calls.max(entries(tally)) as f64;
    landings.iter_mut().for_each(|landing| landing.1 = (landing.1 as f64 * share).round() as u64);
    landings.insert(0, (Target::Outside, u64::MAX));
    let mut exits: Vec<_> = tally.branches.extract_if(.., |branch| is_return(branch)).collect();
    fold_by_key(&mut exits, |exit| exit.offset, |sum, more| sum.count += more.count);
    for mut exit in exits {
        while exit.count > 0
            && let Some((target, room)) = landings.last_mut()
        {
            let count = exit.count.min(*room);
            tally.branches.extend((count > 0).then_some(Branch { target: *target, count, mispredicted: 0, ..exit }));
            (exit.count, *room) = (exit.count - count, *room - count);
            landings.pop_if(|landing| landing.1 == 0);
        }
    }
    tally.normalize();
}
