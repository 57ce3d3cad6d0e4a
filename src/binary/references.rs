//! Finds the data that points into functions: jump tables, the labels of computed gotos, and the tables that inline
//! assembly adds entries to.
//!
//! A linked file does not say which words are addresses, so any word that holds one is taken for a pointer.

use std::ops::Range;

use anyhow::Result;
use object::read::elf::{Rela, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, elf};

use super::elf::{Elf, Image, Section, is_code};
use crate::address::LinkAddress;

/// The sections of the program's own variables and constants, and the starts of their longer names.
const ORDINARY_DATA: [&[u8]; 5] = [b".data", b".rodata", b".ldata", b".lrodata", b".tdata"];
/// Sections that the toolchain fills, and keeps right under any layout.
const TOOLCHAIN_TABLES: [&[u8]; 11] = [
    b".eh_frame",
    b".gcc_except_table",
    b".sframe",
    b".got",
    b".interp",
    b".kcfi_traps",
    b".debug_gdb_scripts",
    b"__patchable_function_entries",
    b"__mcount_loc",
    b"__llvm_",
    b"__sancov_",
];

/// The most bytes of a table for each address of code in it. A section with fewer addresses holds variables, and some of
/// their values look like addresses by chance.
const LARGEST_ENTRY: usize = 64;

/// An address in code that is stored in data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// Where it points.
    pub target: LinkAddress,
    /// Whether it is in a table that has a section of its own. The compiler puts no jump table in such a section.
    pub is_in_table: bool,
}

struct Scan<'a> {
    wanted: &'a [Range<LinkAddress>],
    /// From the first wanted byte to the last, which rules out most words at once.
    span: Range<u64>,
    found: Vec<Reference>,
}

/// The references into `wanted`, which is sorted, by target. Unless the binary `has_fixed_addresses`, each absolute
/// pointer has a dynamic relocation.
pub fn read(image: &Image, wanted: &[Range<LinkAddress>], has_fixed_addresses: bool) -> Result<Vec<Reference>> {
    let Some((first, last)) = wanted.first().zip(wanted.last()) else { return Ok(Vec::new()) };
    let elf = image.elf()?;
    let mut scan = Scan { wanted, span: first.start.0..last.end.0, found: Vec::new() };
    let sections: Vec<Section> = elf.sections().filter(is_program_data).collect();
    // A packed relocation leaves its addend in place.
    let has_packed_relocations = elf.elf_section_table().iter().any(|it| it.sh_type(LittleEndian) == elf::SHT_RELR);
    for section in &sections {
        let is_writable = section.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_WRITE);
        let holds_pointers = has_fixed_addresses || (has_packed_relocations && is_writable);
        let pointers = if holds_pointers { section.data()?.as_chunks().0 } else { &[] };
        let pointers = pointers.iter().map(|&word| u64::from_le_bytes(word));
        if is_named(section) {
            let all = pointers.clone().chain(short_pointers(section.data()?, section.address(), has_fixed_addresses));
            if is_table(image, section, all.clone()) {
                all.for_each(|target| scan.add(target, true));
                continue;
            }
        }
        pointers.for_each(|target| scan.add(target, false));
    }
    scan.relocations(&elf, &sections)?;
    scan.found.sort_unstable();
    scan.found.dedup();
    Ok(scan.found)
}

impl Scan<'_> {
    #[inline]
    fn is_wanted(&self, address: u64) -> bool {
        self.span.contains(&address)
            && self.wanted[self.wanted.partition_point(|range| range.end.0 <= address)..]
                .first()
                .is_some_and(|range| range.start.0 <= address)
    }

    #[inline]
    fn add(&mut self, target: u64, is_in_table: bool) {
        if self.is_wanted(target) {
            self.found.push(Reference { target: LinkAddress(target), is_in_table });
        }
    }

    fn relocations(&mut self, elf: &Elf, sections: &[Section]) -> Result<()> {
        let holder = |place: u64| sections.iter().find(|it| place.wrapping_sub(it.address()) < it.size());
        for header in elf.elf_section_table().iter().filter(|it| it.sh_flags(LittleEndian).contains(elf::SHF_ALLOC)) {
            let Some((relocations, _)) = header.rela(LittleEndian, elf.data())? else { continue };
            for relocation in relocations.iter().filter(|it| it.r_sym(LittleEndian, false) == 0) {
                let target = relocation.r_addend(LittleEndian) as u64;
                if self.is_wanted(target)
                    && let Some(section) = holder(relocation.r_offset(LittleEndian))
                {
                    self.add(target, is_named(section));
                }
            }
        }
        Ok(())
    }
}

/// Each four bytes of the `data` at `start`, read as `.long label - .` and, where that can be linked, as `.long label`.
/// The first is also the low half of `.quad label - .`. Among ordinary data, jump tables would look like these.
fn short_pointers(data: &[u8], start: u64, has_fixed_addresses: bool) -> impl Iterator<Item = u64> + Clone {
    data.as_chunks().0.iter().enumerate().flat_map(move |(index, &word)| {
        let place = start.wrapping_add(4 * index as u64);
        let relative = place.wrapping_add_signed(i32::from_le_bytes(word).into());
        std::iter::once(relative).chain(has_fixed_addresses.then(|| u32::from_le_bytes(word).into()))
    })
}

fn is_table(image: &Image, section: &Section, pointers: impl Iterator<Item = u64>) -> bool {
    let is_in_code = |&target: &u64| image.segments.iter().any(|code| target.wrapping_sub(code.address.0) < code.size);
    (pointers.filter(is_in_code).count() * LARGEST_ENTRY) as u64 >= section.size()
}

fn is_program_data(section: &Section) -> bool {
    let header = section.elf_section_header();
    header.sh_type(LittleEndian) == elf::SHT_PROGBITS
        && header.sh_flags(LittleEndian).contains(elf::SHF_ALLOC)
        && !is_code(section)
        && !starts_with_any(section, &TOOLCHAIN_TABLES)
}

fn is_named(section: &Section) -> bool {
    !starts_with_any(section, &ORDINARY_DATA)
}

fn starts_with_any(section: &Section, starts: &[&[u8]]) -> bool {
    section.name_bytes().is_ok_and(|name| starts.iter().any(|start| name.starts_with(start)))
}
