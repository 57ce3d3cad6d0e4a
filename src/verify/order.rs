//! How much of a symbol order holds in a binary.

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::Share;
use super::subject::Subject;
use crate::address::LinkAddress;
use crate::binary::CodeSymbol;
use crate::emit::OrderFile;

/// How a binary's symbols stand against the order.
pub struct Placement<'a> {
    pub in_order: Share,
    /// Two symbols that are listed one after the other, and lie the other way round. There are such unless all hold.
    pub first_inversion: Option<(&'a [u8], &'a [u8])>,
}

/// Of the listed symbols that the binary has, the most that stand in their order: a longest increasing subsequence.
/// A linker orders each output section by itself, and each range that a script gathers in one, so each is judged by itself.
pub fn in_place<'a>(subject: &Subject<'a>, order: &OrderFile) -> Placement<'a> {
    let borders = borders(subject);
    let range = |symbol: &CodeSymbol| (symbol.section, borders.partition_point(|&border| border <= symbol.address));
    // For each range and each length, the lowest address at which a run of that length can end.
    let mut ends: FxHashMap<_, Vec<LinkAddress>> = FxHashMap::default();
    let (mut placed, mut total) = (FxHashSet::default(), 0);
    let (mut last_in_range, mut first_inversion) = (FxHashMap::default(), None);
    for name in order.symbols.iter().filter(|name| !is_static_initializer(name)) {
        // An alias, or a function that was folded into its twin, has been placed already.
        let namesakes = Vec::from_iter(subject.named(name).filter(|symbol| placed.insert(symbol.address)));
        let Some(first) = namesakes.first() else { continue };
        total += 1;
        if let Some(previous) = last_in_range.insert(range(first), *first)
            && previous.address > first.address
        {
            first_inversion.get_or_insert((previous.name, first.name));
        }
        let ends = ends.entry(range(first)).or_default();
        // Going down, at most one of the namesakes joins any run.
        for symbol in namesakes.iter().rev().filter(|symbol| range(symbol) == range(first)) {
            let length = ends.partition_point(|&end| end < symbol.address);
            match ends.get_mut(length) {
                Some(end) => *end = symbol.address,
                None => ends.push(symbol.address),
            }
        }
    }
    Placement { in_order: Share { held: ends.values().map(Vec::len).sum(), total }, first_inversion }
}

/// Those of one object share the section `.text.startup`, so no linker can place one by itself.
fn is_static_initializer(name: &[u8]) -> bool {
    name.starts_with(b"_GLOBAL__sub_I_") || name.starts_with(b"__cxx_global_var_init")
}

/// The kernel's script keeps cold parts, hot code, the scheduler and more apart, between symbols such as `__sched_text_start`.
fn borders(subject: &Subject) -> Vec<LinkAddress> {
    let is_border =
        |name: &&[u8]| name.starts_with(b"__") && (name.ends_with(b"_text_start") || name.ends_with(b"_text_end"));
    let symbols = subject.names().filter(is_border).flat_map(|name| subject.named(name));
    let mut borders = Vec::from_iter(symbols.filter(|symbol| !symbol.is_function).map(|symbol| symbol.address));
    borders.sort_unstable();
    borders
}
