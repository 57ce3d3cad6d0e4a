//! What a binary's dynamic symbols say about the crash reports that can name its functions.

use std::path::Path;

use anyhow::{Context, Result};
use object::read::elf::{Dyn, Sym};
use object::{LittleEndian, Object, ObjectKind, elf};
use rustc_hash::FxHashSet;

use super::Elf;
use crate::address::LinkAddress;
use crate::binary::Image;

/// The functions that name an address by the exported symbols: glibc's, and that of LLVM's libunwind. libstdc++ and
/// libgcc call none of them.
const DLADDR_FAMILY: [&[u8]; 7] = [
    b"dladdr",
    b"dladdr1",
    b"backtrace_symbols",
    b"backtrace_symbols_fd",
    b"__backtrace_symbols",
    b"__backtrace_symbols_fd",
    b"unw_get_proc_name",
];

/// Whether the binary is an executable whose crash reports go by `dladdr`, and whose link would export the symbols
/// that [`export_parts`](super::export_parts) adds. It is never true of a shared library.
pub fn needs_exported_parts(path: &Path) -> Result<bool> {
    let symbols = DynamicSymbols::read(path)?;
    Ok(symbols.can_export_parts() && symbols.may_be_named_by_dladdr())
}

pub struct DynamicSymbols {
    /// The entries of the exported functions.
    pub exported: FxHashSet<LinkAddress>,
    /// The names that it takes from other binaries.
    pub imported: Vec<Vec<u8>>,
    is_executable: bool,
    entry_point: LinkAddress,
}

impl DynamicSymbols {
    pub fn read(path: &Path) -> Result<DynamicSymbols> {
        let symbols = Image::open(path).and_then(|image| DynamicSymbols::of(&image.elf()?));
        symbols.with_context(|| path.display().to_string())
    }

    fn of(elf: &Elf) -> Result<DynamicSymbols> {
        const DAMAGED: &str = "its dynamic section or symbols are damaged; link it again";
        let table = elf.elf_dynamic_symbol_table();
        let (mut exported, mut imported) = (FxHashSet::default(), Vec::new());
        for symbol in table.iter().filter(|symbol| !symbol.is_local()) {
            if symbol.is_undefined(LittleEndian) {
                imported.push(table.symbol_name(LittleEndian, symbol).context(DAMAGED)?.into());
            } else if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC) {
                exported.insert(LinkAddress(symbol.st_value(LittleEndian)));
            }
        }
        let is_executable = elf.kind() == ObjectKind::Executable || is_pie(elf).context(DAMAGED)?;
        Ok(DynamicSymbols { exported, imported, is_executable, entry_point: LinkAddress(elf.entry()) })
    }

    /// A library cannot know what its host calls.
    pub fn may_be_named_by_dladdr(&self) -> bool {
        !self.is_executable || self.imported.iter().any(|name| DLADDR_FAMILY.contains(&&name[..]))
    }

    /// Only `-rdynamic` exports `_start`, and any other global symbol with it. A list of exports would omit the parts.
    pub fn can_export_parts(&self) -> bool {
        self.is_executable && self.exported.contains(&self.entry_point)
    }
}

fn is_pie(elf: &Elf) -> Result<bool> {
    let Some((entries, _)) = elf.elf_section_table().dynamic(LittleEndian, elf.data())? else { return Ok(false) };
    let flags = entries.iter().find(|entry| entry.d_tag(LittleEndian) == elf::DT_FLAGS_1);
    Ok(flags.is_some_and(|flags| flags.d_val(LittleEndian) & elf::DF_1_PIE.0 != 0))
}
