//! An ELF file: its sections, its executable segments and its symbols.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ElfSection64, ProgramHeader, SectionHeader};
use object::{
    CompressionFormat, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, elf,
};

use super::decode::Architecture;
use crate::address::{BuildId, FileOffset, LinkAddress};

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;
pub type Section<'a, 'file> = ElfSection64<'a, 'file, LittleEndian>;

/// The largest section that is decompressed.
const MAX_SECTION_SIZE: u64 = 4 << 30;
/// Where a relocatable file's code is taken to start. Not 0, which marks a dead function.
const MODULE_BASE: u64 = 0x1000;

/// Executable bytes of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where they are linked.
    pub address: LinkAddress,
    /// Where they are in the file.
    pub offset: FileOffset,
    /// How many there are.
    pub size: u64,
}

/// A section's contents: a part of the mapped file, or a copy that was decompressed or relocated.
pub enum Bytes {
    Mapped(Arc<Mmap>, Range<usize>),
    Owned(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Mapped(file, range) => &file[range.clone()],
            Bytes::Owned(bytes) => bytes,
        }
    }
}

/// An open ELF file.
pub struct Image {
    pub file: File,
    mapped: Arc<Mmap>,
    pub architecture: Architecture,
    pub build_id: Option<BuildId>,
    pub segments: Vec<Segment>,
    /// For a relocatable file, the address given to each section. Empty for a linked one.
    section_bases: Vec<u64>,
}

impl Image {
    pub fn open(path: &Path) -> Result<Image> {
        const CANNOT_OPEN: &str = "cannot open it; check the path";
        // Opening a named pipe would wait for its writer.
        ensure!(path.metadata().context(CANNOT_OPEN)?.is_file(), "it is not a file; name the binary that was profiled");
        let file = File::open(path).context(CANNOT_OPEN)?;
        // SAFETY: like every tool that maps its input, we assume that nobody rewrites the file meanwhile.
        let mapped = Arc::new(unsafe { Mmap::map(&file) }?);
        ensure!(
            mapped.starts_with(&elf::ELFMAG),
            "it is not an ELF file; name the binary that was profiled, before its recordings"
        );
        const UNSUPPORTED: &str = "it is not for x86-64 or aarch64, the only processors for which LLVM takes a layout";
        ensure!(mapped.get(4..6) == Some(&[2, 1]), UNSUPPORTED);
        let elf = parse(&mapped)?;
        let architecture = match elf.architecture() {
            object::Architecture::X86_64 => Architecture::X86_64,
            object::Architecture::Aarch64 => Architecture::Aarch64,
            _ => bail!(UNSUPPORTED),
        };
        let build_id = elf.build_id().ok().flatten().map(|id| BuildId(id.into()));
        let (mut segments, section_bases) = match elf.kind() {
            object::ObjectKind::Relocatable => load_as_module(&elf),
            _ => (executable_segments(&elf), Vec::new()),
        };
        let is_in_file = |segment: &Segment| segment.offset.0.checked_add(segment.size) <= Some(mapped.len() as u64);
        segments
            .retain(|segment| segment.size > 0 && segment.size < u64::MAX - segment.address.0 && is_in_file(segment));
        segments.sort_by_key(|segment| segment.address);
        Ok(Image { file, mapped: mapped.clone(), architecture, build_id, segments, section_bases })
    }

    pub fn elf(&self) -> Result<Elf<'_>> {
        parse(&self.mapped)
    }

    /// Whether its GNU property note has aarch64's BTI feature.
    pub fn is_marked_for_bti(&self) -> Result<bool> {
        let elf = self.elf()?;
        let Some(section) = elf.section_by_name(".note.gnu.property") else { return Ok(false) };
        let Some(mut notes) = section.elf_section_header().notes(LittleEndian, elf.data())? else { return Ok(false) };
        while let Some(note) = notes.next()? {
            let Some(mut properties) = note.gnu_properties(LittleEndian) else { continue };
            while let Some(property) = properties.next()? {
                if property.pr_type() == elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND {
                    return Ok(property.data_u32(LittleEndian)? & elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI != 0);
                }
            }
        }
        Ok(false)
    }

    /// The address of a symbol with this value in this section.
    pub fn place(&self, section: Option<object::SectionIndex>, value: u64) -> LinkAddress {
        LinkAddress(value.wrapping_add(section.and_then(|index| self.section_bases.get(index.0)).copied().unwrap_or(0)))
    }

    /// A section's contents, as they would be after a link.
    pub fn contents(&self, section: &Section) -> Result<Bytes> {
        const DAMAGED: &str = "one of its sections is damaged; link it again";
        let stored = section.compressed_data().context(DAMAGED)?;
        if stored.format == CompressionFormat::None && self.section_bases.is_empty() {
            let start =
                if stored.data.is_empty() { 0 } else { stored.data.as_ptr().addr() - self.mapped.as_ptr().addr() };
            return Ok(Bytes::Mapped(self.mapped.clone(), start..start + stored.data.len()));
        }
        ensure!(
            stored.uncompressed_size <= MAX_SECTION_SIZE,
            "it has a compressed section of over 4 GiB; link it without compression"
        );
        let mut bytes = stored.decompress().context(DAMAGED)?.into_owned();
        // A linked file keeps its relocations only for the record.
        for (offset, relocation) in section.relocations().take_while(|_| !self.section_bases.is_empty()) {
            let (RelocationKind::Absolute, RelocationTarget::Symbol(index)) = (relocation.kind(), relocation.target())
            else {
                continue;
            };
            let symbol = section.elf_file().symbol_by_index(index).context(DAMAGED)?;
            let value = self.place(symbol.section_index(), symbol.address()).0.wrapping_add_signed(relocation.addend());
            let size = usize::from(relocation.size() / 8);
            let field = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size)).context(DAMAGED)?;
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(Bytes::Owned(bytes))
    }
}

/// Whether the section has bytes in the file. In a debug file, the code has none.
pub fn is_stored(section: &Section) -> bool {
    section.elf_section_header().sh_type(LittleEndian) != elf::SHT_NOBITS
}

pub fn is_code(section: &Section) -> bool {
    section.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_ALLOC | elf::SHF_EXECINSTR)
}

fn parse(bytes: &[u8]) -> Result<Elf<'_>> {
    Elf::parse(bytes).context("it is a damaged ELF file; copy or link it again")
}

fn executable_segments(elf: &Elf) -> Vec<Segment> {
    let loads = elf.elf_program_headers().iter().filter(|header| header.p_type(LittleEndian) == elf::PT_LOAD);
    loads
        .filter(|header| header.p_flags(LittleEndian).contains(elf::PF_X))
        .map(|header| Segment {
            address: LinkAddress(header.p_vaddr(LittleEndian)),
            offset: FileOffset(header.p_offset(LittleEndian)),
            size: header.p_filesz(LittleEndian),
        })
        .collect()
}

/// Places the code as Linux places a module's: section after section, each at its alignment. The kernel loads the
/// `.init` sections elsewhere, and frees them; here they come last.
fn load_as_module(elf: &Elf) -> (Vec<Segment>, Vec<u64>) {
    let (mut segments, mut bases) = (Vec::new(), vec![0; elf.elf_section_table().len()]);
    let (mut code, mut used) = (Vec::from_iter(elf.sections().filter(is_code)), 0u64);
    code.sort_by_key(|section| section.name_bytes().is_ok_and(|name| name.starts_with(b".init")));
    for section in code {
        let start = used.checked_next_multiple_of(section.align().max(1)).unwrap_or(u64::MAX);
        used = start.saturating_add(section.size());
        let address = start.saturating_add(MODULE_BASE);
        bases[section.index().0] = address;
        if let Some((offset, size)) = section.file_range() {
            segments.push(Segment { address: LinkAddress(address), offset: FileOffset(offset), size });
        }
    }
    (segments, bases)
}
