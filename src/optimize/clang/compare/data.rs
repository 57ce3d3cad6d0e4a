//! The data of an ELF file, as far as a layout leaves that alone.

use std::collections::{BTreeMap, BTreeSet};

use object::read::elf::SectionHeader;
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, SectionKind, SymbolKind, elf};

use crate::optimize::clang::object::Elf;

/// The starts of the names of sections whose contents follow the layout.
const OF_THE_LAYOUT: [&str; 13] = [
    ".rel",
    ".crel",
    ".rodata",
    ".eh_frame",
    ".sframe",
    ".gcc_except_table",
    ".debug",
    ".llvm_bb_addr_map",
    ".llvm_addrsig",
    ".group",
    ".symtab",
    ".strtab",
    ".shstrtab",
];
/// The same in a linked file, which may export more, and whose data is padded by where it starts.
const OF_THE_LINKER: [&str; 9] = [".dyn", ".hash", ".gnu.", ".got", ".data", ".bss", ".tdata", ".tbss", ".ldata"];

/// All the sections of one name.
#[derive(PartialEq)]
pub struct Table {
    pub size: u64,
    flags: elf::SectionFlags,
    alignment: u64,
}

/// The sections that hold no code, and that a layout does not change.
pub fn tables<'a>(elf: &Elf<'a>) -> BTreeMap<&'a [u8], Table> {
    let mut tables = BTreeMap::new();
    for section in elf.sections().filter(|section| section.kind() != SectionKind::Text && section.size() > 0) {
        let name = section.name_bytes().unwrap_or_default();
        if !starts_with_any(name, &OF_THE_LAYOUT) {
            let flags = section.elf_section_header().sh_flags(LittleEndian);
            tables.entry(name).or_insert(Table { size: 0, flags, alignment: section.align() }).size += section.size();
        }
    }
    tables
}

pub fn is_padded_by_the_linker(section: &[u8]) -> bool {
    starts_with_any(section, &OF_THE_LINKER)
}

fn starts_with_any(name: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// The name, the section and the bytes of each variable, and of each string or constant that has no name.
pub fn variables_and_strings<'a>(elf: &Elf<'a>) -> BTreeSet<(&'a [u8], &'a [u8], Vec<u8>)> {
    let mut all = BTreeSet::new();
    for symbol in elf.symbols().filter(|symbol| matches!(symbol.kind(), SymbolKind::Data | SymbolKind::Tls)) {
        let Some(section) = symbol.section_index().and_then(|index| elf.section_by_index(index).ok()) else { continue };
        let bytes = section.data_range(symbol.address(), symbol.size()).ok().flatten().unwrap_or_default();
        all.insert((
            symbol.name_bytes().unwrap_or_default(),
            section.name_bytes().unwrap_or_default(),
            without_times(bytes),
        ));
    }
    for section in elf.sections() {
        let header = section.elf_section_header();
        let (flags, bytes) = (header.sh_flags(LittleEndian), section.data().unwrap_or_default());
        let items = match flags.contains(elf::SHF_STRINGS) {
            _ if !flags.contains(elf::SHF_ALLOC | elf::SHF_MERGE) => continue,
            true => Vec::from_iter(bytes.split(|&byte| byte == 0)),
            false => Vec::from_iter(bytes.chunks(header.sh_entsize(LittleEndian).max(1) as usize)),
        };
        all.extend(items.into_iter().map(|item| (&b""[..], &b""[..], without_times(item))));
    }
    all
}

/// `bytes` with each time of day blanked, since `__TIME__` differs in every compilation.
fn without_times(bytes: &[u8]) -> Vec<u8> {
    const FORM: &[u8] = b"00:00:00";
    let mut blanked = bytes.to_vec();
    for start in memchr::memchr_iter(b':', bytes).filter_map(|colon| colon.checked_sub(2)) {
        let Some(time) = blanked.get_mut(start..start + FORM.len()) else { break };
        if time.iter().zip(FORM).all(|(byte, form)| if *form == b':' { byte == form } else { byte.is_ascii_digit() }) {
            time.copy_from_slice(FORM);
        }
    }
    blanked
}
