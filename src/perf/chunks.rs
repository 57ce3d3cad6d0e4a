//! Cuts a recording's data into chunks of whole records, small enough to stay in the processor's cache.
//!
//! `perf record -z` wraps records in others, whose payloads form one zstd stream. An inner record can straddle two
//! payloads, with plain records between them, so each of the two streams keeps its own unfinished record.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use zstd::stream::raw::{Decoder, Operation};

use super::abi::{self, kind};
use super::fields::Fields;
use super::record::{RawRecord, records};
use super::spe::{Trace, TraceSource};

const CHUNK_SIZE: usize = 256 << 10;

/// A buffer to reuse for one chunk after another.
#[derive(Default)]
pub struct Chunk<'a> {
    buffer: Vec<u8>,
    length: usize,
    /// The buffer of Arm SPE packets that follows the last record.
    pub trace: Option<Trace<'a>>,
}

impl Chunk<'_> {
    /// Whole records.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    fn space(&mut self, size: usize) -> &mut [u8] {
        if self.buffer.len() < size {
            self.buffer.resize(size, 0);
        }
        &mut self.buffer[..size]
    }
}

/// Reads the chunks of one file in order.
pub struct Chunks<'a> {
    file: &'a File,
    unread: Range<u64>,
    inflater: Option<Inflater>,
    has_spe: bool,
    is_cut_short: bool,
}

impl<'a> Chunks<'a> {
    /// Starts on the records in the range `data` of `file`.
    pub fn new(file: &'a File, data: Range<u64>) -> Chunks<'a> {
        Chunks { file, unread: data, inflater: None, has_spe: false, is_cut_short: false }
    }

    /// How many bytes of the file are still to come.
    pub fn remaining(&self) -> u64 {
        self.unread.end - self.unread.start
    }

    /// Whether the data ended inside a record. Known once all chunks are read.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short || self.inflater.as_ref().is_some_and(|inflater| !inflater.unfinished.is_empty())
    }

    /// Fills `chunk`, and shows `visit` each of its records that is not a sample. Returns false at the end.
    pub fn next(
        &mut self,
        chunk: &mut Chunk<'a>,
        mut visit: impl FnMut(RawRecord, usize) -> Result<()>,
    ) -> Result<bool> {
        chunk.trace = None;
        if let Some(inflater) = &mut self.inflater
            && inflater.next(chunk, &mut visit)?
        {
            return Ok(true);
        }
        // Between trace buffers there are only a few records, so a whole chunk would be read in vain.
        let size = if self.has_spe { CHUNK_SIZE / 4 } else { CHUNK_SIZE };
        let bytes = chunk.space(self.remaining().min(size as u64) as usize);
        self.file.read_exact_at(bytes, self.unread.start)?;
        let mut payload = None;
        let length = frame(bytes, |record, offset| {
            payload = self.unwrap(record)?;
            visit(record, offset).map(|()| payload.is_none())
        })?;
        chunk.length = length;
        self.unread.start += length as u64;
        if let Some((size, source)) = payload {
            self.is_cut_short |= size > self.remaining();
            let place = self.unread.start..self.unread.start + size.min(self.remaining());
            self.unread.start = place.end;
            chunk.trace = source.map(|source| Trace { file: self.file, place, source });
        }
        self.is_cut_short |= length == 0 && self.remaining() > 0;
        Ok(length > 0)
    }

    /// Handles the records that carry other data. Returns the size of a payload that follows the record.
    fn unwrap(&mut self, record: RawRecord) -> Result<Option<(u64, Option<TraceSource>)>> {
        const SHORT: &str = "a record is too short for its payload; record it again";
        let mut fields = Fields(record.body);
        match record.kind {
            kind::COMPRESSED => self.inflate(record.body)?,
            kind::COMPRESSED2 => self.inflate(fields.u64().and_then(|size| fields.bytes(size)).context(SHORT)?)?,
            kind::AUXTRACE_INFO => self.has_spe = fields.u32() == Some(abi::AUXTRACE_ARM_SPE),
            kind::HEADER_TRACING_DATA => {
                return Ok(Some((u64::from(fields.u32().context(SHORT)?).next_multiple_of(8), None)));
            }
            kind::AUXTRACE => {
                let size = fields.u64().context(SHORT)?;
                fields.bytes(20).context(SHORT)?;
                let mut known = || fields.u32().filter(|&id| id != u32::MAX);
                return Ok(Some((size, self.has_spe.then_some(TraceSource { tid: known(), cpu: known() }))));
            }
            _ => {}
        }
        Ok(None)
    }

    fn inflate(&mut self, payload: &[u8]) -> Result<()> {
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => none.insert(Inflater { decoder: Decoder::new()?, input: vec![], used: 0, unfinished: vec![] }),
        };
        inflater.input.drain(..std::mem::take(&mut inflater.used));
        inflater.input.extend(payload);
        Ok(())
    }
}

/// Returns the length of the whole records at the start of `bytes`, up to the first for which `visit` says to stop.
fn frame(bytes: &[u8], mut visit: impl FnMut(RawRecord, usize) -> Result<bool>) -> Result<usize> {
    let mut length = 0;
    for record in records(bytes) {
        let goes_on = record.kind == kind::SAMPLE || visit(record, length)?;
        length += abi::RECORD_HEADER_SIZE + record.body.len();
        if !goes_on {
            return Ok(length);
        }
    }
    let size = bytes.get(length + 6..).and_then(|rest| Fields(rest).u16());
    ensure!(
        size.is_none_or(|size| usize::from(size) >= abi::RECORD_HEADER_SIZE),
        "it is damaged: a record is shorter than its own header; copy or record it again"
    );
    Ok(length)
}

struct Inflater {
    decoder: Decoder<'static>,
    input: Vec<u8>,
    used: usize,
    unfinished: Vec<u8>,
}

impl Inflater {
    /// Returns false when it needs more input.
    fn next(&mut self, chunk: &mut Chunk, mut visit: impl FnMut(RawRecord, usize) -> Result<()>) -> Result<bool> {
        let bytes = chunk.space(CHUNK_SIZE);
        let mut filled = self.unfinished.len();
        bytes[..filled].copy_from_slice(&self.unfinished);
        while filled < bytes.len() {
            let step = self.decoder.run_on_buffers(&self.input[self.used..], &mut bytes[filled..]);
            let step = step.context("its compressed data is damaged; copy or record it again")?;
            if step.bytes_read + step.bytes_written == 0 {
                break;
            }
            self.used += step.bytes_read;
            filled += step.bytes_written;
        }
        let length = frame(&bytes[..filled], |record, offset| visit(record, offset).map(|()| true))?;
        self.unfinished = bytes[length..filled].into();
        chunk.length = length;
        Ok(length > 0)
    }
}
