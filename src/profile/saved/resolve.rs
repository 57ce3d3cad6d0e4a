//! Binds a saved profile to a binary: of its own build, or of another.

use std::borrow::Cow;

use rayon::prelude::*;

use super::Saved;
use crate::address::LinkAddress;
use crate::binary::Binary;
use crate::profile::sampled::Sampled;
use crate::profile::shape::Shape;
use crate::profile::stale::{Build, Matched, Matching, Symbol};

impl Saved {
    /// What it says of `binary`, and how well the two match.
    pub fn resolve(&self, binary: &Binary) -> (Sampled, Matched) {
        let (carried, matched) = Matching::new(&self.functions, binary, true).resolve(binary);
        let functions = carried
            .into_iter()
            .filter_map(|(entry, tally)| Some((binary.function_starting_at(entry)?, tally)))
            .collect();
        let mut sampled = Sampled::default();
        sampled.add(Sampled { functions, dropped: self.dropped.clone() });
        (sampled, matched)
    }
}

impl Build for Binary {
    type Function = LinkAddress;
    const IS_WHOLE: bool = true;

    fn symbols(&self) -> Vec<Symbol<'_, LinkAddress>> {
        let nameless = self.functions().filter(|&function| self.names(function).next().is_none());
        let all = self.symbols().chain(nameless.map(|function| (self.entry(function), &[][..])));
        let mut symbols: Vec<_> = all.map(|(function, name)| Symbol { name, twin: 0, function }).collect();
        symbols.par_sort_unstable_by_key(|symbol| (symbol.name, symbol.function));
        symbols.dedup_by_key(|symbol| (symbol.name, symbol.function));
        for twins in symbols.chunk_by_mut(|left, right| left.name == right.name) {
            (0..).zip(twins).for_each(|(twin, symbol)| symbol.twin = twin);
        }
        symbols
    }

    fn is_mapped(&self, entry: LinkAddress) -> bool {
        self.function_starting_at(entry).is_some()
    }

    fn shape(&self, entry: LinkAddress) -> Option<Cow<'_, Shape<LinkAddress>>> {
        Some(Cow::Owned(Shape::decode(self, self.function_starting_at(entry)?)))
    }
}
