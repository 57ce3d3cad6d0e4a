//! The compile units in the debug info, whose names tell static functions apart.

use std::ops::Range;

use anyhow::Result;
use gimli::{DwarfSections, EndianSlice, LittleEndian};
use object::Object;

use super::elf::{Bytes, Image};
use crate::address::LinkAddress;

/// Which compile unit each address belongs to.
#[derive(Default)]
pub struct Units {
    names: Vec<Vec<u8>>,
    ranges: Vec<(Range<u64>, usize)>,
}

impl Units {
    pub(super) fn read(image: &Image) -> Result<Units> {
        let sections = debug_sections(image)?;
        let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let (mut units, mut headers) = (Units::default(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let Some(name) = unit.name else { continue };
            let mut ranges = dwarf.unit_ranges(&unit)?;
            while let Some(range) = ranges.next()? {
                // Linkers move the ranges of dead code to 0 or 1, where they would cover live code.
                if range.begin > 1 {
                    units.ranges.push((range.begin..range.end, units.names.len()));
                }
            }
            units.names.push(name.slice().into());
        }
        units.ranges.sort_by_key(|(range, _)| range.start);
        Ok(units)
    }

    /// The name of the unit at `address`, as the compiler was given it.
    pub fn name(&self, address: LinkAddress) -> Option<&[u8]> {
        let (range, unit) =
            &self.ranges[self.ranges.partition_point(|(range, _)| range.start <= address.0).checked_sub(1)?];
        range.contains(&address.0).then(|| &self.names[*unit][..])
    }
}

/// The debug info, without the locations of variables.
pub(super) fn debug_sections(image: &Image) -> Result<DwarfSections<Bytes>> {
    let elf = image.elf()?;
    DwarfSections::load(|id| match elf.section_by_name(id.name()) {
        Some(section) if !id.name().starts_with(".debug_loc") => image.contents(&section),
        _ => Ok(Bytes::Owned(Vec::new())),
    })
}
