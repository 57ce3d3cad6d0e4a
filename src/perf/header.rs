//! The header of a recording, with the sections that it points to.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::abi::{self, feature};
use super::event::Events;
use super::fields::Fields;
use super::record::{FileId, records};

/// The most bytes read from the sections outside the data. The build ids of 100,000 files take 16 MiB.
const MAX_SECTION_BYTES: u64 = 64 << 20;

/// What is known of a recording before its records are read. A pipe has all this among its records instead.
#[derive(Debug, Default)]
pub struct Header {
    /// What was sampled.
    pub events: Events,
    /// The build ids of the sampled files.
    pub file_ids: Vec<FileId>,
    /// Where the records are in the file.
    pub data: Range<u64>,
    /// Whether the file ends early, because perf was killed or the copy is incomplete.
    pub is_cut_short: bool,
}

struct Sections<'a> {
    file: &'a File,
    size: u64,
    budget: u64,
}

impl Sections<'_> {
    fn read(&mut self, offset: u64, length: u64) -> Option<Vec<u8>> {
        offset.checked_add(length).filter(|&end| end <= self.size)?;
        self.budget = self.budget.checked_sub(length)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }

    /// Reads the section whose offset and size are the next two fields.
    fn follow(&mut self, fields: &mut Fields) -> Option<Vec<u8>> {
        self.read(fields.u64()?, fields.u64()?)
    }
}

impl Header {
    /// Reads the header of a file that starts with [`abi::MAGIC`].
    pub fn read(file: &File) -> Result<Header> {
        const DAMAGED: &str = "its header is damaged or points beyond the end of the file; copy or record it again";
        let size = file.metadata()?.len();
        let mut sections = Sections { file, size, budget: MAX_SECTION_BYTES };
        let start = sections.read(0, size.min(abi::FILE_HEADER_SIZE)).context(DAMAGED)?;
        let words: Vec<u64> = start.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let (entry_size, attributes, data, features) = match words[..] {
            [_, abi::PIPE_HEADER_SIZE, ..] => {
                return Ok(Header { data: abi::PIPE_HEADER_SIZE..size, ..Header::default() });
            }
            [_, _, entry_size, table, table_size, data, data_size, _, _, features, ..] => {
                (entry_size, sections.read(table, table_size).context(DAMAGED)?, (data, data_size), features)
            }
            _ => bail!(DAMAGED),
        };
        ensure!(entry_size >= 64 + 16 && data.0 <= size, DAMAGED);

        let mut header = Header::default();
        for entry in attributes.chunks_exact(entry_size as usize) {
            let (attribute, place) = entry.split_at(entry.len() - 16);
            header.events.add(attribute, &sections.follow(&mut Fields(place)).context(DAMAGED)?)?;
        }
        // perf writes the size of the data last, so zero means that it never finished.
        let end = data.0.saturating_add(data.1);
        header.is_cut_short = data.1 == 0 || end > size;
        header.data = data.0..if header.is_cut_short { size } else { end };
        if !header.is_cut_short {
            header.read_features(&mut sections, features);
        }
        Ok(header)
    }

    /// The features are optional, so a damaged one is left out.
    fn read_features(&mut self, sections: &mut Sections, present: u64) {
        let table = self.data.end;
        let mut section = |bit: u64| {
            let earlier = u64::from((present & ((1 << bit) - 1)).count_ones());
            let place = sections.read(table + 16 * earlier, 16).filter(|_| present >> bit & 1 != 0)?;
            sections.follow(&mut Fields(&place))
        };
        if let Some(table) = section(feature::BUILD_ID) {
            self.file_ids = records(&table).filter_map(|entry| entry.file_id()).collect();
        }
        if let Some(descriptions) = section(feature::EVENT_DESC) {
            self.events.name(&descriptions);
        }
    }
}
