//! Decoded code, kept from one burst to the next.
//!
//! A block's bytes are compared with the program's memory on its first use in every run. So one cache serves all
//! processes, and needs no word of `exec`, `dlclose` or code written at run time.

use std::ops::Range;

use iced_x86::{Decoder, DecoderError, DecoderOptions, FlowControl};
use rustc_hash::FxHashMap;

use super::Stop;
use super::memory::Memory;
use super::op::Op;

const LONGEST_INSTRUCTION: usize = 15;
/// Decoding goes on past conditional branches, and so may be wasted. This bounds the waste.
const LONGEST_BLOCK: usize = 96;
/// The cache starts afresh at this many instructions, about 120 MB.
const CAPACITY: usize = 2 << 20;

/// Straight-line code that is entered at its start, and left at any branch.
#[derive(Clone, Copy)]
struct Entry {
    first_op: u32,
    first_byte: u32,
    /// The last run in which the bytes were compared.
    checked_in: u32,
    ops: u8,
    bytes: u8,
}

pub(super) struct Block<'a> {
    pub ops: &'a [Op],
    pub end: u64,
}

#[derive(Default)]
pub(super) struct CodeCache {
    entries: FxHashMap<u64, Entry>,
    ops: Vec<Op>,
    bytes: Vec<u8>,
    run: u32,
}

impl CodeCache {
    /// Stops trusting that the program's code is as it was.
    pub fn begin_run(&mut self) {
        if self.ops.len() > CAPACITY || self.run == u32::MAX {
            *self = Self::default();
        }
        self.run += 1;
    }

    #[inline(always)]
    pub fn block(&mut self, address: u64, memory: &mut Memory) -> Result<Block<'_>, Stop> {
        let entry = match self.entries.get(&address) {
            Some(entry) if entry.checked_in == self.run => *entry,
            _ => self.check_or_decode(address, memory)?,
        };
        Ok(Block { ops: &self.ops[span(entry.first_op, entry.ops)], end: address.wrapping_add(entry.bytes.into()) })
    }

    #[inline(never)]
    fn check_or_decode(&mut self, address: u64, memory: &mut Memory) -> Result<Entry, Stop> {
        let code = memory.code(address)?;
        if let Some(entry) = self.entries.get_mut(&address)
            && code.starts_with(&self.bytes[span(entry.first_byte, entry.bytes)])
        {
            entry.checked_in = self.run;
            return Ok(*entry);
        }
        if let Some(entry) = self.decode(address, code) {
            return Ok(entry);
        }
        // The first instruction crosses into the next page.
        let mut joined = code[..code.len().min(LONGEST_INSTRUCTION)].to_vec();
        let rest = memory.code(address.wrapping_add(joined.len() as u64))?;
        joined.extend(rest.iter().take(LONGEST_INSTRUCTION - joined.len()));
        match self.entries.get_mut(&address) {
            Some(entry) if joined.starts_with(&self.bytes[span(entry.first_byte, entry.bytes)]) => {
                entry.checked_in = self.run;
                Ok(*entry)
            }
            _ => self.decode(address, &joined).ok_or(Stop::Unsupported),
        }
    }

    /// Returns `None` if `code` ends within its first instruction.
    fn decode(&mut self, address: u64, code: &[u8]) -> Option<Entry> {
        let (first_op, first_byte) = (self.ops.len(), self.bytes.len());
        let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
        let mut length = 0;
        while length < LONGEST_BLOCK {
            let instruction = decoder.decode();
            if decoder.last_error() == DecoderError::NoMoreBytes {
                break;
            }
            self.ops.push(Op::new(&instruction, length as u8));
            length += instruction.len();
            if !matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch) {
                break;
            }
        }
        if length == 0 {
            return None;
        }
        self.bytes.extend(&code[..length]);
        let (ops, bytes) = ((self.ops.len() - first_op) as u8, length as u8);
        let entry =
            Entry { first_op: first_op as u32, first_byte: first_byte as u32, checked_in: self.run, ops, bytes };
        self.entries.insert(address, entry);
        Some(entry)
    }
}

#[inline(always)]
fn span(first: u32, count: u8) -> Range<usize> {
    first as usize..first as usize + usize::from(count)
}
