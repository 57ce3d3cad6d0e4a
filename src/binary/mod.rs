//! A binary: its segments, its symbols, and the blocks of its functions.

pub mod address_map;
mod block;
mod body;
mod compiler;
mod debug_file;
mod decode;
mod demangle;
mod elf;
mod fingerprint;
mod functions;
mod linked;
mod loaded_sections;
mod references;
mod source_lines;
mod stable_name;
mod symbols;
mod units;
mod unwind;
mod versions;

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use block::{Block, BlockId, BlockIndex, Traits};
pub use body::{Body, Cursor, Outline, Part};
pub use compiler::{Compiler, Driver, versions_after};
pub use decode::{Architecture, Flow, Instruction, Instructions, Operands};
pub use demangle::{demangle, demangle_without_parameters};
pub use elf::Segment;
pub use fingerprint::Fingerprint;
pub(crate) use fingerprint::mix;
pub use functions::FunctionIndex;
pub use linked::{CodeSymbol, Linked};
pub use loaded_sections::LoadedSections;
use object::{Object, ObjectKind, ObjectSection};
pub use references::Reference;
use rustc_hash::FxHashSet;
pub use source_lines::{SourceLine, SourceLines};
pub use stable_name::stable_name;
use thiserror::Error;
pub use units::Units;

pub(crate) use self::elf::Image;
use self::functions::Functions;
use self::symbols::Symbols;
use crate::address::{BuildId, LinkAddress};

/// How a binary's addresses relate to those at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loading {
    /// An executable that runs at its link-time addresses.
    Fixed,
    /// A position-independent executable or a shared library.
    Anywhere,
    /// The Linux kernel, which may slide as a whole.
    Kernel,
    /// A kernel module: a relocatable file, whose sections are given addresses as the kernel would.
    Module,
}

/// The error for a binary with no usable address map. The cure depends on its compiler.
#[derive(Debug, Error)]
#[error("it has no basic-block address map")]
pub struct NoMap(pub Compiler);

/// An ELF file that was built with an address map.
pub struct Binary {
    /// The path that it was opened by.
    pub path: PathBuf,
    /// The separate debug file in use.
    pub debug_path: Option<PathBuf>,
    /// How it is loaded.
    pub loading: Loading,
    /// What built it.
    pub compiler: Compiler,
    image: Image,
    debug: Option<Image>,
    functions: Functions,
    symbols: Symbols,
    /// The code in sections with names of their own, such as the kernel's `.init.text`.
    special_sections: Vec<Range<LinkAddress>>,
}

impl Binary {
    /// Opens a binary. What was stripped from it comes from the one of `debug_files` that belongs to it, or from a
    /// debug file in the usual places.
    pub fn open(path: &Path, debug_files: &[PathBuf]) -> Result<Binary> {
        Binary::read(path, debug_files).with_context(|| path.display().to_string())
    }

    fn read(path: &Path, debug_files: &[PathBuf]) -> Result<Binary> {
        let image = Image::open(path)?;
        let elf = image.elf()?;
        let code: Vec<_> = elf.sections().filter(elf::is_code).collect();
        ensure!(
            code.is_empty() || code.iter().any(elf::is_stored),
            "it is a debug file, with no code; name the binary itself, and this file with --debug-file"
        );
        let (debug_path, debug) = debug_file::find(path, &image, debug_files)?.unzip();
        let richer = debug.as_ref().unwrap_or(&image);
        let (functions, symbols) = rayon::join(|| live_functions(&image, richer), || Symbols::read(richer));
        let (functions, symbols) = (functions?, symbols?);

        let compiler = Compiler::identify(comment(richer)?, functions.oldest_version);
        ensure!(functions.count() > 0, NoMap(compiler));
        let symbols = symbols.context(
            "it is stripped of its symbols; use the unstripped binary, or add the --debug-file from the same link",
        )?;
        let loading = match elf.kind() {
            ObjectKind::Relocatable => Loading::Module,
            _ if !symbols.kernel_anchors().is_empty() => Loading::Kernel,
            ObjectKind::Executable => Loading::Fixed,
            _ => Loading::Anywhere,
        };
        let special_sections = (code.iter())
            .filter(|section| !section.name_bytes().is_ok_and(is_ordinary_code))
            .map(|section| (image.place(Some(section.index()), section.address()), section.size()))
            .map(|(start, size)| start..LinkAddress(start.0.saturating_add(size)))
            .collect();
        Ok(Binary {
            path: path.into(),
            debug_path,
            loading,
            compiler,
            image,
            debug,
            functions,
            symbols,
            special_sections,
        })
    }

    /// Whether it is the Linux kernel or one of its modules.
    pub fn is_kernel_code(&self) -> bool {
        matches!(self.loading, Loading::Kernel | Loading::Module)
    }

    /// Its instruction set.
    pub fn architecture(&self) -> Architecture {
        self.image.architecture
    }

    /// Its build id, if it was linked with one.
    pub fn build_id(&self) -> Option<&BuildId> {
        self.image.build_id.as_ref()
    }

    /// What tells its build from others: its build id, or else a hash of its address map.
    pub fn identity(&self) -> BuildId {
        self.build_id().cloned().unwrap_or_else(|| BuildId(self.functions.hash().to_le_bytes().into()))
    }

    /// Whether both are one file, or copies of one build.
    pub fn is_same(&self, other: &Binary) -> bool {
        let is_same_file = || self.path.canonicalize().ok() == other.path.canonicalize().ok();
        self.build_id() == other.build_id() && (self.build_id().is_some() || is_same_file())
    }

    /// Its executable segments, by address. There is at least one.
    pub fn segments(&self) -> &[Segment] {
        &self.image.segments
    }

    /// From the first executable byte to the last.
    pub fn code_span(&self) -> Range<LinkAddress> {
        let end = self.segments().iter().map(|segment| segment.address.0 + segment.size).max();
        self.segments()[0].address..LinkAddress(end.unwrap_or(0))
    }

    /// In a kernel, the address of `_text` or `_stext`.
    pub fn kernel_anchor(&self, name: &[u8]) -> Option<LinkAddress> {
        self.symbols.kernel_anchors().iter().find(|(anchor, _)| *anchor == name).map(|&(_, address)| address)
    }

    /// The functions in its address map.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionIndex> + use<> {
        (0..self.functions.count() as u32).map(FunctionIndex)
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: LinkAddress) -> Option<FunctionIndex> {
        self.part_at(address).map(|(_, function)| function)
    }

    /// The function that starts at `entry`.
    pub fn function_starting_at(&self, entry: LinkAddress) -> Option<FunctionIndex> {
        self.functions.starting_at(entry)
    }

    /// The contiguous part of a function that holds `address`.
    pub fn part_at(&self, address: LinkAddress) -> Option<(Range<LinkAddress>, FunctionIndex)> {
        self.functions.part_at(address)
    }

    /// The address that a call to the function goes to.
    pub fn entry(&self, function: FunctionIndex) -> LinkAddress {
        self.functions.entry(function)
    }

    /// The function's names: its own, its aliases, and those of the functions that the linker folded into it.
    pub fn names(&self, function: FunctionIndex) -> impl Iterator<Item = &[u8]> {
        self.names_at(self.entry(function))
    }

    /// Those of its names that may be the compiler's. The others have a symbol version, or come from `--defsym`, which
    /// does not give a symbol the function's size, and may take the name from another function.
    pub fn own_names(&self, function: FunctionIndex) -> impl Iterator<Item = &[u8]> {
        let entry = self.entry(function);
        let size = self.part_at(entry).map(|(part, _)| part.end.0 - part.start.0);
        let is_size_known = self.symbols.sized_at(entry).any(|(_, own)| Some(own) == size);
        let fitting = self.symbols.sized_at(entry).filter(move |&(_, own)| Some(own) == size || !is_size_known);
        fitting.map(|(name, _)| name).filter(|name| !name.contains(&b'@'))
    }

    /// The names of the function that starts at `address`, with or without a record in the map.
    pub fn names_at(&self, address: LinkAddress) -> impl Iterator<Item = &[u8]> {
        self.symbols.at(address)
    }

    /// Whether the function is visible only in its compile unit, so that any other unit may have one of that name.
    pub fn is_static(&self, function: FunctionIndex) -> bool {
        self.symbols.is_static(self.entry(function))
    }

    /// Every function symbol, with or without a record in the map, by address.
    pub fn symbols(&self) -> impl Iterator<Item = (LinkAddress, &[u8])> {
        self.symbols.all()
    }

    /// Whether the function's names stand for folded twins whose block ids differ.
    pub fn is_ambiguous(&self, function: FunctionIndex) -> bool {
        self.functions.is_ambiguous(function)
    }

    /// Whether other units of the build may define the function differently: a C++ inline function, or `main`.
    pub fn has_other_definitions(&self, function: FunctionIndex) -> bool {
        self.symbols.is_weak(self.entry(function)) || self.names(function).any(|name| name == b"main")
    }

    /// The symbols with no type, such as the labels of inline assembly, that lie strictly inside `range`.
    pub fn labels_inside(&self, range: Range<LinkAddress>) -> &[LinkAddress] {
        self.symbols.labels(after_start(range))
    }

    /// Whether a function symbol lies strictly inside `range`.
    pub fn has_entry_inside(&self, range: Range<LinkAddress>) -> bool {
        self.symbols.within(after_start(range)).next().is_some()
    }

    /// Whether the function is in a section with a name of its own, which it must not leave.
    pub fn is_in_special_section(&self, function: FunctionIndex) -> bool {
        self.special_sections.iter().any(|section| section.contains(&self.entry(function)))
    }

    /// The names of all functions in such sections.
    pub fn names_in_special_sections(&self) -> impl Iterator<Item = &[u8]> {
        self.special_sections.iter().flat_map(|section| self.symbols.within(section.clone()))
    }

    /// The entries of the exported functions that the compiler may know by another name, though no symbol shows it.
    pub fn possibly_renamed(&self) -> FxHashSet<LinkAddress> {
        versions::possibly_renamed(&self.image, &self.symbols).unwrap_or_default()
    }

    /// The data that points into `functions`, which are sorted, by target.
    pub fn references(&self, functions: &[FunctionIndex]) -> Vec<Reference> {
        references::read(&self.image, &self.parts_of(functions), self.loading == Loading::Fixed).unwrap_or_default()
    }

    /// The entries of those of `functions` whose unwind tables hold only at calls.
    pub fn with_synchronous_unwind_tables(&self, functions: &[FunctionIndex]) -> FxHashSet<LinkAddress> {
        let entries = functions.iter().map(|&function| self.entry(function)).collect();
        unwind::synchronous(&self.image, &entries).unwrap_or_default()
    }

    /// Whether it asks the loader to enforce aarch64's branch target identification.
    pub fn is_marked_for_bti(&self) -> bool {
        self.image.is_marked_for_bti().unwrap_or_default()
    }

    /// Whether it was built with a layout already, so that its blocks are not in the compiler's order.
    pub fn is_laid_out(&self) -> bool {
        self.functions.has_parts
    }

    /// Decodes a function's blocks and reads its code.
    pub fn body(&self, function: FunctionIndex) -> Body {
        // Read, not mapped: the kernel maps many pages around each one touched, and they count as our memory.
        Body::new(self.functions.outline(function), self.architecture(), |range| {
            let mut code = vec![0; (range.end.0 - range.start.0) as usize];
            let read =
                file_offset(self.segments(), &range).map(|offset| self.image.file.read_exact_at(&mut code, offset));
            if matches!(read, Some(Ok(()))) { code } else { Vec::new() }
        })
    }

    /// Reads the source lines of `functions`, which are sorted. There are none without debug info.
    pub fn source_lines(&self, functions: &[FunctionIndex]) -> SourceLines {
        SourceLines::read(self.debug.as_ref().unwrap_or(&self.image), &self.parts_of(functions)).unwrap_or_default()
    }

    /// The parts of `functions`, which are sorted, by address.
    fn parts_of(&self, functions: &[FunctionIndex]) -> Vec<Range<LinkAddress>> {
        let parts = self.functions.parts().iter().filter(|(_, function)| functions.binary_search(function).is_ok());
        parts.map(|(range, _)| range.clone()).collect()
    }

    /// The compiler's own hashes of a function's blocks. There are none unless it was built with `-emit-bb-hash`.
    pub fn block_hashes(&self, function: FunctionIndex) -> Vec<(BlockId, u64)> {
        self.functions.block_hashes(function)
    }

    /// Reads the compile units. There are none without debug info, or if it cannot be read.
    pub fn units(&self) -> Units {
        Units::read(self.debug.as_ref().unwrap_or(&self.image)).unwrap_or_default()
    }
}

/// The functions whose code is in `image`. The map is its own, or else that of its `richer` debug file.
fn live_functions(image: &Image, richer: &Image) -> Result<Functions> {
    let mapped = if functions::has_map(image) { image } else { richer };
    Functions::read(mapped, |range| range.start.0 != 0 && file_offset(&image.segments, range).is_some())
}

/// Whether a section of this name holds functions that asked for no section. `.ltext` is the large code model's.
fn is_ordinary_code(name: &[u8]) -> bool {
    let suffix = name.strip_prefix(b".text").or(name.strip_prefix(b".ltext"));
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(b"."))
}

fn after_start(range: Range<LinkAddress>) -> Range<LinkAddress> {
    LinkAddress(range.start.0.saturating_add(1))..range.end
}

/// What the compilers and the linker have said of themselves.
fn comment(image: &Image) -> Result<&[u8]> {
    Ok(image.elf()?.section_by_name(".comment").and_then(|section| section.data().ok()).unwrap_or_default())
}

/// Where `range` starts in the file, if one segment holds all of it.
fn file_offset(segments: &[Segment], range: &Range<LinkAddress>) -> Option<u64> {
    let segment = &segments[segments.partition_point(|segment| segment.address <= range.start).checked_sub(1)?];
    let is_inside = range.start <= range.end && range.end.0 - segment.address.0 <= segment.size;
    is_inside.then(|| segment.offset.0 + (range.start.0 - segment.address.0))
}
