//! A binary under check, with its symbols by the function that they belong to.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::LinkAddress;
use crate::binary::{CodeSymbol, Linked, Units};
use crate::emit::{ListedFunction, PartKind, split_symbol, without_dot};
use crate::samples::printable;
use crate::sorted::with_key;

pub struct Subject<'a> {
    pub path: &'a Path,
    pub linked: &'a Linked,
    /// By name.
    symbols: Vec<CodeSymbol<'a>>,
    /// What was split off the functions of each name.
    parts: FxHashMap<&'a [u8], Vec<PartKind>>,
    units: OnceLock<Units>,
}

impl<'a> Subject<'a> {
    pub fn new(path: &'a Path, linked: &'a Linked) -> Result<Subject<'a>> {
        let mut symbols = linked.symbols()?;
        symbols.sort_unstable_by_key(|symbol| (symbol.name, symbol.address));
        let mut parts: FxHashMap<_, Vec<_>> = FxHashMap::default();
        // GCC's own `f.cold` is typed as a function.
        for (function, kind) in symbols.iter().filter(|it| !it.is_function).map(|it| split_symbol(it.name)) {
            if kind != PartKind::Entry {
                parts.entry(function).or_default().push(kind);
            }
        }
        Ok(Subject { path, linked, symbols, parts, units: OnceLock::new() })
    }

    /// Its path, fit to print.
    pub fn shown_path(&self) -> String {
        printable(&self.path.to_string_lossy())
    }

    /// The symbols of its code. There are none if it is stripped.
    pub fn symbols(&self) -> &[CodeSymbol<'a>] {
        &self.symbols
    }

    /// The symbols called `name`, by address.
    pub fn named(&self, name: &[u8]) -> impl DoubleEndedIterator<Item = &CodeSymbol<'a>> + Clone + use<'_, 'a> {
        with_key(&self.symbols, name, |symbol| symbol.name).iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.symbols.iter().map(|symbol| symbol.name)
    }

    /// The parts that functions with these names have, apart from their entries.
    pub fn parts_of(&self, listed: &ListedFunction) -> FxHashSet<PartKind> {
        listed.names.iter().filter_map(|name| self.parts.get(&name[..])).flatten().copied().collect()
    }

    /// Whether LLVM split any of its functions.
    pub fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Whether `address` is in the compile unit `unit`, if there is debug info to tell.
    pub fn is_in_unit(&self, address: LinkAddress, unit: &[u8]) -> Option<bool> {
        let own = self.units.get_or_init(|| self.linked.units()).name(address)?;
        Some(without_dot(own) == without_dot(unit))
    }
}
