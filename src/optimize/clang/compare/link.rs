//! What the linker has made of the objects of a binary. A script or an option can treat an object by its path, and then
//! treats our copy otherwise.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object as _, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashSet;

use super::data;
use crate::emit::{PartKind, split_symbol};
use crate::optimize::clang::object::{Elf, Object, Symbol};

/// The order in these follows the code: they hold its jump tables, or copies of the other binaries' variables that it uses.
const IN_ANY_ORDER: [&[u8]; 4] = [b".rodata", b".bss", b".bss.rel.ro", b".data.rel.ro"];

#[derive(Default)]
pub struct LinkSummary {
    exports: BTreeSet<Vec<u8>>,
    /// The name and the section of each symbol outside `.text*`, by address.
    places: Vec<(Vec<u8>, Vec<u8>)>,
    /// The names of those inside.
    in_text: FxHashSet<Vec<u8>>,
    sizes: BTreeMap<Vec<u8>, u64>,
}

impl LinkSummary {
    pub fn of(binary: &Object) -> LinkSummary {
        let mut summary = LinkSummary::default();
        let Ok(elf) = Elf::parse(binary.bytes()) else { return summary };
        let exported = elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        summary.exports = exported.filter_map(|symbol| name_unless_of_a_part(&symbol)).collect();

        // What has no size is the linker's own.
        let mut symbols = Vec::from_iter(elf.symbols().filter(|symbol| symbol.size() > 0));
        symbols.sort_by_key(|symbol| (symbol.address(), symbol.name_bytes().ok()));
        for symbol in symbols {
            let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok()?.name_bytes().ok());
            match name_unless_of_a_part(&symbol).zip(section) {
                Some((name, section)) if section.starts_with(b".text") => _ = summary.in_text.insert(name),
                Some((name, section)) => summary.places.push((name, section.into())),
                None => {}
            }
        }
        let is_loaded = |name: &[u8]| elf.section_by_name_bytes(name).is_some_and(|section| section.address() != 0);
        let tables =
            data::tables(&elf).into_iter().filter(|(name, _)| is_loaded(name) && !data::is_padded_by_the_linker(name));
        summary.sizes = tables.map(|(name, table)| (name.to_vec(), table.size)).collect();
        summary
    }

    /// One way in which `other` differs, if any.
    pub fn difference(&self, other: &LinkSummary) -> Option<String> {
        let export = self.exports.symmetric_difference(&other.exports).next().map(|name| ("the export of", name));
        let mut sections = self.sizes.keys().chain(other.sizes.keys());
        let size =
            sections.find(|&name| self.sizes.get(name) != other.sizes.get(name)).map(|name| ("the size of", name));
        let place = self.moved_symbol(other).map(|name| ("the place of", name));
        export.or(place).or(size).map(|(what, name)| format!("{what} {}", name.escape_ascii()))
    }

    /// With a section for each function, `--gc-sections` may drop more. So only symbols that both have are compared.
    fn moved_symbol<'a>(&'a self, other: &'a LinkSummary) -> Option<&'a Vec<u8>> {
        let (own, others) = (self.sections_by_name(), other.sections_by_name());
        let is_in_both =
            |name: &[u8]| own.get(name).zip(others.get(name)).is_some_and(|(own, other)| own.len() == other.len());
        let ordered = |summary: &'a LinkSummary| {
            summary.places.iter().filter(|(name, section)| is_in_both(name) && !IN_ANY_ORDER.contains(&&section[..]))
        };
        let is_moved = |name: &[u8]| match others.get(name) {
            Some(sections) => is_in_both(name) && *sections != own[name],
            None => other.in_text.contains(name) && !self.in_text.contains(name),
        };
        let in_another_section = self.places.iter().find(|(name, _)| is_moved(name));
        let in_another_order =
            || ordered(self).zip(ordered(other)).find(|(own, other)| own != other).map(|(own, _)| own);
        in_another_section.or_else(in_another_order).map(|(name, _)| name)
    }

    /// Static variables of several objects may share a name.
    fn sections_by_name(&self) -> BTreeMap<&[u8], Vec<&[u8]>> {
        let mut sections = BTreeMap::<_, Vec<_>>::new();
        self.places.iter().for_each(|(name, section)| sections.entry(&name[..]).or_default().push(&section[..]));
        sections
    }
}

fn name_unless_of_a_part(symbol: &Symbol) -> Option<Vec<u8>> {
    symbol.name_bytes().ok().filter(|name| split_symbol(name).1 == PartKind::Entry).map(Vec::from)
}
