//! Marks the parts in a linked file as functions.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::read::elf::SectionHeader;
use object::{LittleEndian, Object, ObjectKind, elf, pod};

use super::{Elf, Symbol, untyped_part};
use crate::binary::Image;

/// Gives the symbols of parts the type `STT_FUNC`, in place. Nothing that is loaded changes, nor does the build id.
///
/// A file with no untyped part, such as a stripped one, is not written to. Call it straight after the link: as any
/// write does, this one clears a file's capabilities.
pub fn type_parts(path: &Path) -> Result<()> {
    rewrite_symbol_table(path).with_context(|| path.display().to_string())
}

fn rewrite_symbol_table(path: &Path) -> Result<()> {
    let image = Image::open(path)?;
    let elf = image.elf()?;
    ensure!(elf.kind() != ObjectKind::Relocatable, "it is not linked yet; name the executable or shared library");
    let Some(symbols) = typed_symbols(&elf) else { return Ok(()) };
    let offset = elf.elf_section_table().section(elf.elf_symbol_table().section())?.sh_offset(LittleEndian);
    drop(image);

    // Only single bytes change, so the table is valid even if the write is cut short.
    let file = File::options().write(true).open(path);
    file.and_then(|file| file.write_all_at(pod::bytes_of_slice(&symbols), offset))
        .context("cannot write it; it must be writable, and not running")
}

/// The whole symbol table with its parts typed, unless it has none to type.
fn typed_symbols(elf: &Elf) -> Option<Vec<Symbol>> {
    let mut symbols = elf.elf_symbol_table().symbols().to_vec();
    let mut has_changed = false;
    for (index, original) in elf.elf_symbol_table().enumerate() {
        if untyped_part(elf, index, original).is_some() {
            symbols[index.0].st_info = elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC);
            // Visibility does nothing to a local symbol. It tells our own readers that this is no function.
            symbols[index.0].st_other = original.st_other.with_visibility(elf::STV_HIDDEN);
            has_changed = true;
        }
    }
    has_changed.then_some(symbols)
}
