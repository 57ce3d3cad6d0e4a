//! How much of a symbol order holds in a binary.

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::Share;
use super::subject::Subject;
use crate::address::LinkAddress;
use crate::emit::OrderFile;

/// Of the listed symbols that the binary has, the most that stand in their order: a longest increasing subsequence.
/// A linker orders each output section by itself, so each is judged by itself.
pub fn in_place(subject: &Subject, order: &OrderFile) -> Share {
    // For each section and each length, the lowest address at which a run of that length can end.
    let mut ends: FxHashMap<usize, Vec<LinkAddress>> = FxHashMap::default();
    let (mut placed, mut total) = (FxHashSet::default(), 0);
    for name in &order.symbols {
        // An alias, or a function that was folded into its twin, has been placed already.
        let namesakes = Vec::from_iter(subject.named(name).filter(|symbol| placed.insert(symbol.address)));
        let Some(first) = namesakes.first() else { continue };
        total += 1;
        let ends = ends.entry(first.section).or_default();
        // Going down, at most one of the namesakes joins any run.
        for symbol in namesakes.iter().rev().filter(|symbol| symbol.section == first.section) {
            let length = ends.partition_point(|&end| end < symbol.address);
            match ends.get_mut(length) {
                Some(end) => *end = symbol.address,
                None => ends.push(symbol.address),
            }
        }
    }
    Share { held: ends.values().map(Vec::len).sum(), total }
}
