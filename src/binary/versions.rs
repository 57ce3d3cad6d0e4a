//! The exported functions that `.symver` may have renamed.
//!
//! After `.symver old, f@V1, remove` the function has no symbol but `f`, while the compiler knows it as `old`. GNU ld
//! keeps the `@V1` in the symbol table. The other linkers do not, so that a renamed function of the default version
//! looks just like one that a version script exports.

use anyhow::Result;
use object::read::elf::Sym;
use object::{LittleEndian, elf};
use rustc_hash::FxHashSet;

use super::elf::Image;
use super::symbols::Symbols;
use crate::address::LinkAddress;

/// The entries of the functions that have no name but a versioned one, in a binary that is seen to rename some.
pub fn possibly_renamed(image: &Image, symbols: &Symbols) -> Result<FxHashSet<LinkAddress>> {
    let elf = image.elf()?;
    let Some((versions, _)) = elf.elf_section_table().gnu_versym(LittleEndian, elf.data())? else {
        return Ok(FxHashSet::default());
    };
    let table = elf.elf_dynamic_symbol_table();
    let (mut found, mut renames_any) = (FxHashSet::default(), false);
    for (symbol, version) in table.iter().zip(versions) {
        let version = version.0.get(LittleEndian);
        let is_defined = symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(LittleEndian);
        if !is_defined || version.index().is_special() {
            continue;
        }
        let (entry, name) = (LinkAddress(symbol.st_value(LittleEndian)), table.symbol_name(LittleEndian, symbol)?);
        if symbols.at(entry).all(|own| own == name) {
            found.insert(entry);
            // Only `.symver` makes a version that is not the default one.
            renames_any |= version.is_hidden();
        }
    }
    Ok(if renames_any { found } else { FxHashSet::default() })
}
