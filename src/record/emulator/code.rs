//! Decoded code, kept from one burst to the next.
//!
//! Blocks are found by their bytes, so each is decoded once for all processes, wherever it is loaded. What lies at
//! an address is looked up again in every run, unless it is a file's code and the mappings are as they were. That is
//! all it takes to follow `exec`, `dlclose` and code written at run time.

use std::arch::x86_64::__cpuid;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderError, DecoderOptions, FlowControl};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Stop;
use super::memory::{Access, Memory};
use super::op::Op;

const LONGEST_INSTRUCTION: usize = 15;
/// Decoding goes on past conditional branches, and so may be wasted. This bounds the waste.
const LONGEST_BLOCK: usize = 96;
/// The decoded code is dropped at this many instructions, about 120 MB.
const MOST_OPS: usize = 2 << 20;
/// The addresses are dropped at this many. Most belong to processes that have exited.
const MOST_SITES: usize = 200_000;
/// Even a file's code is looked at again after this many runs, in case the program has patched it.
const LONGEST_TRUST: u32 = 256;

/// AMD's processors read a few prefixes differently.
static DIALECT: LazyLock<u32> =
    LazyLock::new(|| if __cpuid(0).ebx.to_le_bytes() == *b"Auth" { DecoderOptions::AMD } else { DecoderOptions::NONE });

/// Straight-line code that is entered at its start, and left at any branch.
#[derive(Clone, Copy)]
struct Decoded {
    first_op: u32,
    first_byte: u32,
    ops: u8,
    bytes: u8,
}

/// The block at an address.
#[derive(Clone, Copy)]
struct Site {
    decoded: Decoded,
    /// The run that looked it up or, for a file's code, the first run of that version of the mappings.
    stamp: u32,
}

pub(super) struct Block<'a> {
    pub ops: &'a [Op],
    pub end: u64,
}

#[derive(Default)]
pub(super) struct CodeCache {
    sites: FxHashMap<u64, Site>,
    by_content: FxHashMap<u64, Decoded>,
    ops: Vec<Op>,
    bytes: Vec<u8>,
    run: u32,
    version: u64,
    version_stamp: u32,
}

impl CodeCache {
    pub fn begin_run(&mut self, version: u64) {
        if self.ops.len() > MOST_OPS || self.run > u32::MAX - 2 {
            *self = Self::default();
        }
        if self.sites.len() > MOST_SITES {
            self.sites.clear();
        }
        self.run += 1;
        if version != self.version || self.run - self.version_stamp > LONGEST_TRUST {
            (self.version, self.version_stamp) = (version, self.run);
            self.run += 1;
        }
    }

    #[inline(always)]
    pub fn block(&mut self, address: u64, memory: &mut Memory) -> Result<Block<'_>, Stop> {
        let decoded = match self.sites.get(&address) {
            Some(site) if site.stamp == self.version_stamp || site.stamp == self.run => site.decoded,
            _ => self.look_up(address, memory)?,
        };
        Ok(Block {
            ops: &self.ops[span(decoded.first_op, decoded.ops)],
            end: address.wrapping_add(decoded.bytes.into()),
        })
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, memory: &mut Memory) -> Result<Decoded, Stop> {
        let (code, access) = memory.code(address)?;
        let mut is_fixed = access == Access::Fixed;
        let decoded = match self.find(code) {
            Some(decoded) => decoded,
            // The first instruction crosses into the next page.
            None => {
                let mut joined = code.to_vec();
                let (rest, access) = memory.code(address.wrapping_add(joined.len() as u64))?;
                joined.extend(&rest[..LONGEST_INSTRUCTION]);
                is_fixed &= access == Access::Fixed;
                self.find(&joined).ok_or(Stop::Unsupported)?
            }
        };
        self.sites.insert(address, Site { decoded, stamp: if is_fixed { self.version_stamp } else { self.run } });
        Ok(decoded)
    }

    /// The block that `code` starts with, or `None` if `code` ends within its first instruction.
    fn find(&mut self, code: &[u8]) -> Option<Decoded> {
        let key = FxBuildHasher.hash_one(&code[..code.len().min(LONGEST_BLOCK)]);
        if let Some(&known) = self.by_content.get(&key)
            && code.starts_with(&self.bytes[span(known.first_byte, known.bytes)])
        {
            return Some(known);
        }
        let decoded = self.decode(code)?;
        self.by_content.insert(key, decoded);
        Some(decoded)
    }

    fn decode(&mut self, code: &[u8]) -> Option<Decoded> {
        let (first_op, first_byte) = (self.ops.len(), self.bytes.len());
        let mut decoder = Decoder::new(64, code, *DIALECT);
        let mut length = 0;
        while length < LONGEST_BLOCK {
            let instruction = decoder.decode();
            if decoder.last_error() == DecoderError::NoMoreBytes {
                break;
            }
            self.ops.push(Op::new(&instruction));
            length += instruction.len();
            if !matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch) {
                break;
            }
        }
        self.bytes.extend(&code[..length]);
        let (ops, bytes) = ((self.ops.len() - first_op) as u8, length as u8);
        (length > 0).then_some(Decoded { first_op: first_op as u32, first_byte: first_byte as u32, ops, bytes })
    }
}

#[inline(always)]
fn span(first: u32, count: u8) -> Range<usize> {
    first as usize..first as usize + usize::from(count)
}
