//! The functions that have no sample and yet must have run, since a block that ran calls them.
//!
//! A sparse profile misses many. Left out of the layout, each would take a page of its own among the cold code.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Options;
use super::function::{Weighed, weigh};
use super::sampled::{Seen, Tally};
use crate::binary::{Binary, FunctionIndex};
use crate::samples::sum_by_key;

/// How long a chain of such functions is followed. The way through each is a guess, and a third one gains nothing.
const MAX_DEPTH: usize = 2;

/// The graphs of those that the `sampled` functions imply.
pub fn functions<'a>(
    binary: &Binary,
    sampled: impl Iterator<Item = &'a Weighed> + Clone,
    options: &Options,
) -> Vec<Weighed> {
    let mut known = sampled.clone().map(|function| function.graph.function).collect();
    let (mut all, mut done) = (callees(binary, sampled, &mut known, options), 0);
    for _ in 1..MAX_DEPTH {
        let next = callees(binary, all[done..].iter(), &mut known, options);
        done = all.len();
        all.extend(next);
    }
    all
}

fn callees<'a>(
    binary: &Binary,
    callers: impl Iterator<Item = &'a Weighed>,
    known: &mut FxHashSet<FunctionIndex>,
    options: &Options,
) -> Vec<Weighed> {
    let calls = callers.flat_map(|caller| &caller.inferred_calls);
    let mut calls = calls.filter_map(|&(_, to, count)| Some((binary.function_starting_at(to)?, count))).collect();
    sum_by_key(&mut calls, |call| call.0, |call| &mut call.1);
    calls.retain(|&(function, _)| known.insert(function));
    let entered = |(function, entries)| {
        let entry = Seen { block: binary.body(function).entry, entries, ..Seen::default() };
        weigh(binary, function, &mut Tally { blocks: vec![entry], ..Tally::default() }, options)
    };
    calls.into_par_iter().map(entered).collect()
}
