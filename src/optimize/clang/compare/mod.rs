//! Checks that what takes the place of an object or of a link differs from it in its layout alone.

mod code;
mod data;
mod link;

use std::collections::BTreeMap;

pub use link::LinkSummary;
use object::{Object as _, ObjectSymbol};

use super::object::{Object, Symbol};

/// Whether `new` has the symbols, the data and the instructions of `old`. Only the functions that `is_laid_out` may have
/// their instructions in another order.
pub fn is_same_object(old: &Object, new: &Object, is_laid_out: &dyn Fn(&[u8]) -> bool) -> bool {
    old.elf().zip(new.elf()).is_some_and(|(old, new)| {
        interface(old.symbols()) == interface(new.symbols())
            && data::tables(&old) == data::tables(&new)
            && data::variables_and_strings(&old) == data::variables_and_strings(&new)
            && code::functions(&old, is_laid_out) == code::functions(&new, is_laid_out)
    })
}

/// A section of the program's own that has grown in `new`, as when a clone has copied assembly that adds to a table.
pub fn grown_table(old: &Object, new: &Object) -> Option<String> {
    let (old, new) = (data::tables(&old.elf()?), data::tables(&new.elf()?));
    let (name, _) = old.iter().find(|(name, table)| new.get(*name).is_some_and(|new| new.size > table.size))?;
    Some(name.escape_ascii().to_string())
}

/// What the linker sees of an object: the name, binding, type and visibility of each symbol that is not local, and
/// whether it is defined.
fn interface<'a: 'file, 'file>(symbols: impl Iterator<Item = Symbol<'a, 'file>>) -> BTreeMap<&'a [u8], impl PartialEq> {
    let entry = |symbol: Symbol<'a, '_>| {
        let raw = symbol.elf_symbol();
        (symbol.name_bytes().unwrap_or_default(), (raw.st_info, raw.st_other, symbol.is_undefined()))
    };
    symbols.filter(|symbol| !symbol.is_local()).map(entry).collect()
}
