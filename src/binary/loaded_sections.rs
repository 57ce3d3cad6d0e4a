//! The contents of a linked file, by name and by address.

use object::read::elf::SectionHeader;
use object::{LittleEndian, Object, ObjectKind, ObjectSection, elf};

use super::elf::Elf;
use crate::address::LinkAddress;

/// The sections that a linked file loads. A relocatable file has none, as its pointers are not filled in yet.
pub struct LoadedSections<'a> {
    sections: Vec<LoadedSection<'a>>,
}

struct LoadedSection<'a> {
    name: &'a [u8],
    address: LinkAddress,
    contents: &'a [u8],
}

impl<'a> LoadedSections<'a> {
    pub(super) fn of(elf: &Elf<'a>) -> LoadedSections<'a> {
        let mut sections = Vec::new();
        for section in elf.sections().filter(|_| elf.kind() != ObjectKind::Relocatable) {
            if section.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_ALLOC)
                && let (Ok(name), Ok(contents)) = (section.name_bytes(), section.data())
            {
                sections.push(LoadedSection { name, address: LinkAddress(section.address()), contents });
            }
        }
        LoadedSections { sections }
    }

    /// The address and contents of the section called `name`.
    pub fn named(&self, name: &str) -> Option<(LinkAddress, &'a [u8])> {
        let section = self.sections.iter().find(|section| section.name == name.as_bytes())?;
        Some((section.address, section.contents))
    }

    /// The bytes from `address` to the end of its section.
    pub fn starting_at(&self, address: LinkAddress) -> Option<&'a [u8]> {
        self.sections.iter().find_map(|section| {
            let offset = usize::try_from(address.0.checked_sub(section.address.0)?).ok()?;
            section.contents.get(offset..).filter(|rest| !rest.is_empty())
        })
    }
}
