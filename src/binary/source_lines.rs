//! The source lines of machine code, from the debug info.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use gimli::{EndianSlice, LineProgramHeader, LittleEndian, UnitRef};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::elf::Image;
use super::units::debug_sections;
use crate::address::LinkAddress;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A line of a source file. For inlined code it is the innermost one.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SourceLine {
    /// The file, relative to the compiler's working folder if it is under that.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

/// The lines of some of a binary's code.
#[derive(Default)]
pub struct SourceLines {
    /// By address.
    rows: Vec<(Range<u64>, SourceLine)>,
}

impl SourceLines {
    /// Reads the lines of the code in `wanted`, which is sorted. A unit that cannot be read has none.
    pub(super) fn read(image: &Image, wanted: &[Range<LinkAddress>]) -> Result<SourceLines> {
        let sections = debug_sections(image)?;
        let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let mut headers = dwarf.units();
        let headers: Vec<_> = std::iter::from_fn(|| headers.next().ok()?).collect();
        let rows_of = |header| unit_rows(dwarf.unit(header)?.unit_ref(&dwarf), wanted);
        let mut rows: Vec<_> =
            headers.into_par_iter().flat_map_iter(|header| rows_of(header).unwrap_or_default()).collect();
        rows.par_sort_by_key(|(range, _)| range.start);
        Ok(SourceLines { rows })
    }

    /// The line of the first instruction in `range` that has one.
    pub fn first_in(&self, range: Range<LinkAddress>) -> Option<&SourceLine> {
        let (row, line) = self.rows.get(self.rows.partition_point(|(row, _)| row.end <= range.start.0))?;
        (row.start < range.end.0 && !range.is_empty()).then_some(line)
    }
}

fn unit_rows(unit: UnitRef<Reader>, wanted: &[Range<LinkAddress>]) -> Result<Vec<(Range<u64>, SourceLine)>> {
    let is_wanted = |start: u64, end: u64| {
        wanted.get(wanted.partition_point(|range| range.end.0 <= start)).is_some_and(|range| range.start.0 < end)
    };
    let (mut ranges, mut found) = (unit.unit_ranges()?, Vec::new());
    let has_wanted = std::iter::from_fn(|| ranges.next().ok()?).any(|range| is_wanted(range.begin, range.end));
    let Some(program) = unit.line_program.clone().filter(|_| has_wanted) else { return Ok(found) };

    let (mut rows, mut files) = (program.rows(), FxHashMap::default());
    let (mut open, mut is_dead) = (None::<gimli::LineRow>, false);
    while let Some((header, row)) = rows.next_row()? {
        match open {
            // Linkers move dead code to 0 or 1, where its lines would cover live code.
            None => is_dead = row.address() <= 1,
            Some(last) if is_dead || last.address() >= row.address() || !is_wanted(last.address(), row.address()) => {}
            Some(last) => {
                let file = files.entry(last.file_index()).or_insert_with(|| file_name(unit, header, last.file_index()));
                let line =
                    file.clone().zip(last.line()).map(|(file, line)| SourceLine { file, line: line.get() as u32 });
                found.extend(line.map(|line| (last.address()..row.address(), line)));
            }
        }
        open = (!row.end_sequence()).then_some(*row);
    }
    Ok(found)
}

fn file_name<'a>(unit: UnitRef<Reader<'a>>, header: &LineProgramHeader<Reader<'a>>, index: u64) -> Option<Arc<str>> {
    let (file, text) = (header.file(index)?, |value| Some(unit.attr_string(value).ok()?.to_string_lossy()));
    // Folder 0 is the compiler's working folder.
    let folder = file.directory(header).filter(|_| file.directory_index() > 0).and_then(text).unwrap_or_default();
    Some(Path::new(&*folder).join(&*text(file.path_name())?).to_string_lossy().into())
}
