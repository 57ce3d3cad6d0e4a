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

/// An address in code that is stored in data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// Where it points.
    pub target: LinkAddress,
    /// Whether it is in a section with a name of the program's choosing, where the compiler puts no jump table.
    pub is_in_named_section: bool,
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
        if has_fixed_addresses || (has_packed_relocations && is_writable) {
            scan.absolute_pointers(section, has_fixed_addresses)?;
        }
        // Among ordinary data, the entries of jump tables would look like these.
        if is_named(section) {
            scan.relative_pointers(section)?;
        }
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
    fn add(&mut self, target: u64, is_in_named_section: bool) {
        if self.is_wanted(target) {
            self.found.push(Reference { target: LinkAddress(target), is_in_named_section });
        }
    }

    /// `.quad label`, and where it can be linked, `.long label` in a named section.
    fn absolute_pointers(&mut self, section: &Section, has_fixed_addresses: bool) -> Result<()> {
        let (data, is_named) = (section.data()?, is_named(section));
        if is_named && has_fixed_addresses {
            data.as_chunks().0.iter().for_each(|&word| self.add(u32::from_le_bytes(word).into(), true));
        }
        data.as_chunks().0.iter().for_each(|&word| self.add(u64::from_le_bytes(word), is_named));
        Ok(())
    }

    /// `.long label - .`, which is also the low half of `.quad label - .`.
    fn relative_pointers(&mut self, section: &Section) -> Result<()> {
        for (index, &word) in section.data()?.as_chunks().0.iter().enumerate() {
            let place = section.address().wrapping_add(4 * index as u64);
            self.add(place.wrapping_add_signed(i32::from_le_bytes(word).into()), true);
        }
        Ok(())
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
