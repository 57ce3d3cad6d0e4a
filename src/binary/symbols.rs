//! The names of functions.

use std::ops::Range;

use anyhow::{Context, Result};
use object::read::elf::Sym;
use object::{LittleEndian, Object, elf};

use super::elf::{Bytes, Image};
use crate::address::LinkAddress;

/// The symbols by which perf reports where the kernel was loaded.
const KERNEL_ANCHORS: [&[u8]; 2] = [b"_text", b"_stext"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Symbol {
    address: LinkAddress,
    /// An offset in the strings.
    name: u32,
    size: u32,
    is_static: bool,
    is_weak: bool,
}

pub struct Symbols {
    strings: Bytes,
    /// By address.
    functions: Vec<Symbol>,
    /// The addresses of symbols with no type, such as the labels of inline assembly, in order.
    labels: Vec<LinkAddress>,
    kernel_anchors: Vec<(&'static [u8], LinkAddress)>,
}

/// Whether an `STT_FUNC` symbol is no function, but a part that [`part_names`](crate::part_names) typed or exported.
/// Those are hidden or protected, unlike the `f.cold` that GCC writes.
pub fn is_typed_part<'a>(symbol: &elf::Sym64<LittleEndian>, name: impl FnOnce() -> &'a [u8]) -> bool {
    if symbol.st_visibility() == elf::STV_DEFAULT {
        return false;
    }
    let name = name();
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name.ends_with(b".cold") || name.ends_with(b".eh") || name[..name.len() - digits].ends_with(b".__part.")
}

impl Symbols {
    /// Returns `None` for a stripped file.
    pub fn read(image: &Image) -> Result<Option<Symbols>> {
        let elf = image.elf()?;
        let table = elf.elf_symbol_table();
        if table.is_empty() {
            return Ok(None);
        }
        let strings =
            elf.section_by_index(table.string_section()).context("its symbols have no names; link it again")?;
        let mut symbols =
            Symbols { strings: image.contents(&strings)?, functions: vec![], labels: vec![], kernel_anchors: vec![] };
        for (index, symbol) in table.enumerate() {
            let Ok(Some(section)) = table.symbol_section(LittleEndian, symbol, index) else { continue };
            let (address, name) =
                (image.place(Some(section), symbol.st_value(LittleEndian)), symbol.st_name(LittleEndian));
            if symbol.st_type() == elf::STT_FUNC && !is_typed_part(symbol, || symbols.name(name)) {
                // The linker makes hidden symbols local too, but leaves them their visibility.
                let is_static = symbol.is_local() && symbol.st_visibility() == elf::STV_DEFAULT;
                let size = symbol.st_size(LittleEndian) as u32;
                symbols.functions.push(Symbol { address, name, size, is_static, is_weak: symbol.is_weak() });
            }
            // On aarch64, `$x` marks where code starts. The parts of a laid-out function have sizes, as no label has.
            if symbol.st_type() == elf::STT_NOTYPE
                && symbol.st_size(LittleEndian) == 0
                && !symbols.name(name).starts_with(b"$")
            {
                symbols.labels.push(address);
            }
            if address.0 >> 63 == 1
                && let Some(anchor) = KERNEL_ANCHORS.into_iter().find(|&anchor| anchor == symbols.name(name))
            {
                symbols.kernel_anchors.push((anchor, address));
            }
        }
        symbols.functions.sort_unstable();
        symbols.labels.sort_unstable();
        Ok(Some(symbols))
    }

    fn name(&self, offset: u32) -> &[u8] {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
    }

    fn starting_at(&self, address: LinkAddress) -> impl Iterator<Item = &Symbol> {
        let rest = &self.functions[self.functions.partition_point(|symbol| symbol.address < address)..];
        rest.iter().take_while(move |symbol| symbol.address == address)
    }

    /// The names of the function at `address`.
    pub fn at(&self, address: LinkAddress) -> impl Iterator<Item = &[u8]> {
        self.starting_at(address).map(|symbol| self.name(symbol.name))
    }

    /// The same, each with its size.
    pub fn sized_at(&self, address: LinkAddress) -> impl Iterator<Item = (&[u8], u64)> {
        self.starting_at(address).map(|symbol| (self.name(symbol.name), symbol.size.into()))
    }

    /// The names of the functions that start in `range`.
    pub fn within(&self, range: Range<LinkAddress>) -> impl Iterator<Item = &[u8]> {
        let rest = &self.functions[self.functions.partition_point(|symbol| symbol.address < range.start)..];
        rest.iter().take_while(move |symbol| symbol.address < range.end).map(|symbol| self.name(symbol.name))
    }

    /// The labels in `range`.
    pub fn labels(&self, range: Range<LinkAddress>) -> &[LinkAddress] {
        let rest = &self.labels[self.labels.partition_point(|&label| label < range.start)..];
        &rest[..rest.partition_point(|&label| label < range.end)]
    }

    pub fn is_weak(&self, address: LinkAddress) -> bool {
        self.starting_at(address).any(|symbol| symbol.is_weak)
    }

    pub fn is_static(&self, address: LinkAddress) -> bool {
        self.starting_at(address).any(|symbol| symbol.is_static)
    }

    /// Every function symbol, by address.
    pub fn all(&self) -> impl Iterator<Item = (LinkAddress, &[u8])> {
        self.functions.iter().map(|symbol| (symbol.address, self.name(symbol.name)))
    }

    pub fn kernel_anchors(&self) -> &[(&'static [u8], LinkAddress)] {
        &self.kernel_anchors
    }
}
