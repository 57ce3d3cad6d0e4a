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

/// An exported function that has no name but its versioned one.
struct Export<'a> {
    entry: LinkAddress,
    name: &'a [u8],
    version: elf::VersionIndex,
    is_default: bool,
}

/// The entries of the exports that `.symver` has renamed, or that share a version with one.
pub fn possibly_renamed(image: &Image, symbols: &Symbols) -> Result<FxHashSet<LinkAddress>> {
    let exports = exports_with_one_name(image, symbols)?;
    // Only `.symver` makes an old version of a function, and the function's default version then comes from it too.
    let old_names: FxHashSet<&[u8]> = exports.iter().filter(|it| !it.is_default).map(|it| it.name).collect();
    let successors = exports.iter().filter(|it| it.is_default && old_names.contains(it.name));
    let suspect_versions: FxHashSet<u16> = successors.map(|it| it.version.0).collect();
    let suspects = exports.iter().filter(|it| !it.is_default || suspect_versions.contains(&it.version.0));
    Ok(suspects.map(|it| it.entry).collect())
}

fn exports_with_one_name<'a>(image: &'a Image, symbols: &Symbols) -> Result<Vec<Export<'a>>> {
    let (elf, mut exports) = (image.elf()?, Vec::new());
    let Some((versions, _)) = elf.elf_section_table().gnu_versym(LittleEndian, elf.data())? else { return Ok(exports) };
    let table = elf.elf_dynamic_symbol_table();
    for (symbol, version) in table.iter().zip(versions) {
        let version = version.0.get(LittleEndian);
        let is_defined = symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(LittleEndian);
        if !is_defined || version.index().is_special() {
            continue;
        }
        let (entry, name) = (LinkAddress(symbol.st_value(LittleEndian)), table.symbol_name(LittleEndian, symbol)?);
        if symbols.at(entry).all(|own| own == name) {
            exports.push(Export { entry, name, version: version.index(), is_default: !version.is_hidden() });
        }
    }
    Ok(exports)
}
