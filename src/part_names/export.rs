//! Adds global symbols for the parts in an object file, so that a link with `-rdynamic` exports them.
//!
//! Local symbols must come first in a symbol table, so making a part's own symbol global would renumber others. Instead
//! each part gets a second symbol at the end. Relocations, groups and `.llvm_addrsig` refer to symbols by index, and
//! stay valid. The longer tables are appended to the file, and their section headers are pointed at them.

use anyhow::{Context, Result, ensure};
use object::read::elf::{FileHeader, Sym};
use object::{Architecture, LittleEndian, Object, ObjectKind, SectionIndex, SymbolIndex, elf, pod};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Elf, Symbol, untyped_part};

const DAMAGED: &str = "it is a damaged object file; compile it again";

/// A symbol to add.
struct Export {
    name: Vec<u8>,
    binding: elf::SymbolBind,
    /// The part's local symbol, whose section, value and size it takes.
    part: SymbolIndex,
}

/// `object` with a global `STT_FUNC` symbol for each part of a function that a link can export. With none to add, as
/// on a second call, the bytes are unchanged.
///
/// Each has its function's binding, so the parts of a weak or inline function give way as the function does. Do not
/// link the result into a shared library: the new symbols would become part of its ABI.
pub fn export_parts(object: &[u8]) -> Result<Vec<u8>> {
    ensure!(object.starts_with(&elf::ELFMAG), "it is not an ELF object file; the parts of bitcode cannot be exported");
    let elf = Elf::parse(object).context(DAMAGED)?;
    ensure!(elf.kind() == ObjectKind::Relocatable, "it is linked already; name an object file");
    ensure!(
        matches!(elf.architecture(), Architecture::X86_64 | Architecture::Aarch64),
        "it is not for x86-64 or aarch64, the only processors for which LLVM takes a layout"
    );
    let exports = find_exports(&elf).context(DAMAGED)?;
    if exports.is_empty() { Ok(object.into()) } else { add_symbols(&elf, &exports).context(DAMAGED) }
}

fn find_exports(elf: &Elf) -> Result<Vec<Export>> {
    let table = elf.elf_symbol_table();
    let mut global_names = FxHashSet::default();
    let mut entry_by_name = FxHashMap::default();
    let mut exportable_by_entry: FxHashMap<_, Vec<(&[u8], elf::SymbolBind)>> = FxHashMap::default();
    for (index, symbol) in table.enumerate() {
        let name = table.symbol_name(LittleEndian, symbol)?;
        if !symbol.is_local() {
            global_names.insert(name);
        }
        if symbol.st_type() == elf::STT_FUNC
            && let Some(section) = table.symbol_section(LittleEndian, symbol, index)?
        {
            let entry = (section, symbol.st_value(LittleEndian));
            entry_by_name.insert(name, entry);
            if is_exportable(symbol, name) {
                exportable_by_entry.entry(entry).or_default().push((name, symbol.st_bind()));
            }
        }
    }

    let mut exports = Vec::new();
    for (part, symbol) in table.enumerate() {
        let Some((function, suffix)) = untyped_part(elf, part, symbol) else { continue };
        let Some(aliases) = entry_by_name.get(function).and_then(|entry| exportable_by_entry.get(entry)) else {
            continue;
        };
        // A static function may be exported through an alias. Only the alias's name is unique in the link.
        let &(public_name, binding) = aliases.iter().find(|(name, _)| *name == function).unwrap_or(&aliases[0]);
        let name = [public_name, suffix].concat();
        if !global_names.contains(&name[..]) {
            exports.push(Export { name, binding, part });
        }
    }
    Ok(exports)
}

fn is_exportable(symbol: &Symbol, name: &[u8]) -> bool {
    // The linker would read a suffix after `f@V1` as part of the version.
    !symbol.is_local()
        && matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED)
        && !name.contains(&b'@')
}

fn add_symbols(elf: &Elf, exports: &[Export]) -> Result<Vec<u8>> {
    let table = elf.elf_symbol_table();
    let contents = |section| elf.section_by_index(section).and_then(|it| object::ObjectSection::data(&it));
    let mut strings = contents(table.string_section())?.to_vec();
    let mut symbols = table.symbols().to_vec();
    for export in exports {
        let mut symbol = symbols[export.part.0];
        symbol.st_name.set(LittleEndian, strings.len().try_into()?);
        symbol.st_info = elf::SymbolInfo::new(export.binding, elf::STT_FUNC);
        // Nothing may interpose a part. This also tells our own readers that the symbol is no function.
        symbol.st_other = symbol.st_other.with_visibility(elf::STV_PROTECTED);
        symbols.push(symbol);
        strings.extend(&export.name);
        strings.push(0);
    }

    let mut file = elf.data().to_vec();
    replace_section(&mut file, elf, table.section(), pod::bytes_of_slice(&symbols))?;
    replace_section(&mut file, elf, table.string_section(), &strings)?;
    // With over 65,279 sections, a parallel table holds each symbol's section index.
    if table.shndx_section() != SectionIndex(0) {
        let (indices, _) = contents(table.shndx_section())?.as_chunks::<4>();
        ensure!(indices.len() == table.len(), "its table of section indices has the wrong length");
        let added = exports.iter().map(|export| &indices[export.part.0]);
        let extended = Vec::from_iter(indices.iter().chain(added).flatten().copied());
        replace_section(&mut file, elf, table.shndx_section(), &extended)?;
    }
    Ok(file)
}

/// Appends `contents` to `file`, which is a copy of `elf`, and makes them those of `section`.
fn replace_section(file: &mut Vec<u8>, elf: &Elf, section: SectionIndex, contents: &[u8]) -> Result<()> {
    let offset = file.len().next_multiple_of(size_of::<u64>());
    file.resize(offset, 0);
    file.extend(contents);

    let mut header = *elf.elf_section_table().section(section)?;
    header.sh_offset.set(LittleEndian, offset as u64);
    header.sh_size.set(LittleEndian, contents.len() as u64);
    let header_offset = elf.elf_header().e_shoff(LittleEndian) as usize + section.0 * size_of_val(&header);
    file[header_offset..][..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Ok(())
}
