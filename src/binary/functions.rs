//! An index of the address map: which function is where. Blocks are decoded only for the functions that are asked for.

use std::ops::Range;

use anyhow::Result;
use object::read::elf::SectionHeader;
use object::{LittleEndian, Object};

use super::address_map::{self, SECTION_TYPE, SECTION_TYPE_V0, Visitor};
use super::block::{Block, BlockId};
use super::body::Outline;
use super::elf::{Bytes, Image, Section};
use crate::address::LinkAddress;

/// A function of one binary. The indices follow the functions' addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionIndex(pub u32);

struct Function {
    entry: LinkAddress,
    section: u32,
    offset: usize,
    /// Functions with other block ids were folded into this one, and the map does not say whose name is whose.
    is_ambiguous: bool,
}

#[derive(Default)]
pub struct Functions {
    /// The contents of each map section, and whether it has the V0 type.
    sections: Vec<(Bytes, bool)>,
    functions: Vec<Function>,
    ranges: Vec<(Range<LinkAddress>, FunctionIndex)>,
    pub oldest_version: Option<u8>,
    /// Whether any function is in several parts, as after a layout.
    pub has_parts: bool,
}

struct Ranges(Vec<Range<LinkAddress>>);

impl Visitor for Ranges {
    fn block(&mut self, _: Block) {}

    fn range(&mut self, start: LinkAddress, end: LinkAddress) {
        self.0.push(start..end);
    }
}

impl Visitor for Vec<u32> {
    fn block(&mut self, block: Block) {
        self.push(block.id.0);
    }

    fn range(&mut self, _: LinkAddress, _: LinkAddress) {}
}

impl Visitor for Vec<(BlockId, u64)> {
    fn block(&mut self, _: Block) {}

    fn hash(&mut self, id: BlockId, hash: u64) {
        self.push((id, hash));
    }

    fn range(&mut self, _: LinkAddress, _: LinkAddress) {}
}

/// `None` for a section that is no address map.
fn is_v0_map(section: &Section) -> Option<bool> {
    match section.elf_section_header().sh_type(LittleEndian).0 {
        SECTION_TYPE => Some(false),
        SECTION_TYPE_V0 => Some(true),
        _ => None,
    }
}

pub fn has_map(image: &Image) -> bool {
    image.elf().is_ok_and(|elf| elf.sections().any(|section| is_v0_map(&section).is_some()))
}

impl Functions {
    /// Indexes the records of `image` whose code `is_live`.
    pub fn read(image: &Image, is_live: impl Fn(&Range<LinkAddress>) -> bool) -> Result<Functions> {
        let (mut map, mut ranges, mut records) = (Functions::default(), Ranges(Vec::new()), Vec::new());
        for section in image.elf()?.sections() {
            let Some(is_v0) = is_v0_map(&section) else { continue };
            let contents = image.contents(&section)?;
            let mut rest = &contents[..];
            while !rest.is_empty() {
                let (offset, first) = (contents.len() - rest.len(), ranges.0.len());
                let version = address_map::read_record(&mut rest, is_v0, &mut ranges)?;
                map.oldest_version = Some(map.oldest_version.map_or(version, |oldest| oldest.min(version)));
                let own = &ranges.0[first..];
                if !own[0].is_empty() && own.iter().all(&is_live) {
                    let function = Function {
                        entry: own[0].start,
                        section: map.sections.len() as u32,
                        offset,
                        is_ambiguous: false,
                    };
                    records.push((function, first..ranges.0.len()));
                }
            }
            map.sections.push((contents, is_v0));
        }
        records.sort_by_key(|(function, _)| function.entry);
        for (function, own) in records {
            map.add(function, &ranges.0[own]);
        }
        map.ranges.sort_by_key(|(range, _)| range.start);
        Ok(map)
    }

    /// Gold and mold keep the record of a function that they fold into its twin.
    fn add(&mut self, function: Function, ranges: &[Range<LinkAddress>]) {
        let index = self.functions.len();
        if let Some(twin) = self.functions.last().filter(|last| last.entry == function.entry) {
            self.functions[index - 1].is_ambiguous |= self.visit::<Vec<u32>>(twin) != self.visit::<Vec<u32>>(&function);
            return;
        }
        self.has_parts |= ranges.len() > 1;
        self.ranges.extend(
            ranges.iter().filter(|range| !range.is_empty()).map(|range| (range.clone(), FunctionIndex(index as u32))),
        );
        self.functions.push(function);
    }

    fn visit<V: Visitor + Default>(&self, function: &Function) -> V {
        let ((contents, is_v0), mut visitor) = (&self.sections[function.section as usize], V::default());
        address_map::read_record(&mut &contents[function.offset..], *is_v0, &mut visitor).expect("it was read before");
        visitor
    }

    pub fn outline(&self, function: FunctionIndex) -> Outline {
        self.visit(&self.functions[function.0 as usize])
    }

    pub fn block_hashes(&self, function: FunctionIndex) -> Vec<(BlockId, u64)> {
        self.visit(&self.functions[function.0 as usize])
    }

    pub fn hash(&self) -> u64 {
        self.sections.iter().fold(0, |seed, (contents, _)| xxhash_rust::xxh3::xxh3_64_with_seed(contents, seed))
    }

    pub fn count(&self) -> usize {
        self.functions.len()
    }

    pub fn entry(&self, function: FunctionIndex) -> LinkAddress {
        self.functions[function.0 as usize].entry
    }

    pub fn starting_at(&self, entry: LinkAddress) -> Option<FunctionIndex> {
        self.part_at(entry).map(|(_, function)| function).filter(|&function| self.entry(function) == entry)
    }

    pub fn is_ambiguous(&self, function: FunctionIndex) -> bool {
        self.functions[function.0 as usize].is_ambiguous
    }

    /// The contiguous parts of all functions, by address.
    pub fn parts(&self) -> &[(Range<LinkAddress>, FunctionIndex)] {
        &self.ranges
    }

    pub fn part_at(&self, address: LinkAddress) -> Option<(Range<LinkAddress>, FunctionIndex)> {
        let (range, function) =
            &self.ranges[self.ranges.partition_point(|(range, _)| range.start <= address).checked_sub(1)?];
        range.contains(&address).then(|| (range.clone(), *function))
    }
}
