//! Finds each function of a profile in another build. The surest signs go first, and take their functions out of play:
//!
//! 1. the same name and the same code;
//! 2. a name that one function has on each side, whole or without its unstable parts;
//! 3. a matched call, which leads to it on both sides;
//! 4. the most alike body, among those that share its name, or else among all.

use rayon::prelude::*;

use super::keys::Keys;
use super::search::Search;
use super::{Build, Code, Pair, Pairs};
use crate::profile::saved::Function;
use crate::profile::shape::Shape;
use crate::sorted::with_key;

/// The keys come with the pairs, unless all code is the same and calls the same.
pub fn pair<'a, B: Build>(
    old: &'a [Function],
    build: &'a B,
    may_differ: bool,
) -> (Pairs<'a, B::Function>, Option<Keys<B::Function>>) {
    let symbols = build.symbols();
    let twin = |function: &Function| {
        let found = symbols.binary_search_by_key(&(&function.name[..], function.twin), |one| (one.name, one.twin));
        Some(symbols[found.ok()?].function)
    };
    let bearing = |name: &'a [u8]| with_key(&symbols, name, |one| one.name);
    // Twins are numbered by their addresses, which a new order of linking changes.
    let calls_same = |function: &Function, new: &Shape<B::Function>| {
        let mut callees = function
            .shape
            .sites
            .iter()
            .zip(&new.sites)
            .filter_map(|(old, new)| old.target.function().zip(new.target.function()));
        callees.all(|(callee, new)| bearing(&old[callee as usize].name).iter().any(|one| one.function == new))
    };
    let unchanged = old.par_iter().map(|function: &'a Function| {
        let new = twin(function)?;
        match function.has_code().then(|| build.shape(new)).flatten() {
            Some(shape) => (function.shape.is_same(&shape)
                && (bearing(&function.name).len() == 1 || calls_same(function, &shape)))
            .then_some(Pair::new(new, Code::Same(shape))),
            None => Some(Pair::new(new, Code::Absent)),
        }
    });
    let pairs: Vec<_> = unchanged.collect();
    let is_open =
        |index: usize| pairs[index].is_none() && (may_differ || old[index].is_adopted || twin(&old[index]).is_some());
    let calls_others = |(old, pair): (&Function, &Option<Pair<_>>)| {
        let Some(Pair { code: Code::Same(new), .. }) = pair else { return false };
        let home = |callee: u32| Some(pairs[callee as usize].as_ref()?.new);
        old.shape.sites.iter().zip(&new.sites).any(|(old, new)| old.target.rename(home) != new.target)
    };
    let has_changes = (0..old.len()).any(is_open) || (may_differ && old.par_iter().zip(&pairs).any(calls_others));
    if !has_changes {
        return (pairs, None);
    }
    let mut search = Search::run(old, build, &symbols, pairs, may_differ);
    // The same name is still the best guess, and a merged profile cannot hold it twice.
    let rest = (0..old.len())
        .filter(|&index| search.pairs[index].is_none())
        .filter_map(|index| Some((index, twin(&old[index])?)))
        .collect();
    search.settle(rest);
    (search.pairs, Some(search.keys))
}
