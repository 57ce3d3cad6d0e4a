//! Decoded code, kept from one burst to the next.
//!
//! Blocks are found by their bytes, so each is decoded once for all processes, wherever it is loaded. What lies at
//! an address is looked up again in every run, unless it is a file's code and the mappings are as they were. That is
//! all it takes to follow `exec`, `dlclose` and code written at run time.

use std::arch::x86_64::{__cpuid, _MM_HINT_T0, _mm_prefetch};
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderError, DecoderOptions, FlowControl};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::memory::{Access, Memory};
use super::op::Op;
use super::{Stop, huge};

const LONGEST_INSTRUCTION: usize = 15;
/// Decoding goes on past conditional branches, and so may be wasted. This bounds the waste.
const LONGEST_BLOCK: usize = 96;
/// The decoded code is dropped at this many instructions, about 120 MB.
const MOST_OPS: usize = 2 << 20;
const SITES: usize = 1 << 18;
/// A block's first cache lines are asked for together, and not one by one as its instructions run.
const PREFETCHED_LINES: usize = 6;
/// Even a file's code is looked at again after this many runs, in case the program has patched it.
const LONGEST_TRUST: u16 = 1024;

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
#[derive(Clone, Copy, Default)]
struct Site {
    address: u64,
    first_op: u32,
    ops: u8,
    bytes: u8,
    /// The run that looked it up or, for a file's code, the first run of that version of the mappings.
    stamp: u16,
}

pub(super) struct Block<'a> {
    pub ops: &'a [Op],
    /// The number of its first instruction.
    pub first: usize,
    pub end: u64,
}

pub(super) struct CodeCache {
    /// Indexed by the address's low bits, so that the blocks of a function lie together.
    sites: Vec<Site>,
    by_content: FxHashMap<u64, Decoded>,
    ops: Vec<Op>,
    bytes: Vec<u8>,
    run: u16,
    version: Option<u64>,
    version_stamp: u16,
}

impl Default for CodeCache {
    fn default() -> Self {
        let (ops, bytes) = (huge::with_capacity(2 * MOST_OPS), huge::with_capacity(8 * MOST_OPS));
        let (sites, by_content) = (huge::filled(Site::default(), SITES), FxHashMap::default());
        Self { sites, by_content, ops, bytes, run: 0, version: None, version_stamp: 0 }
    }
}

impl CodeCache {
    pub fn begin_run(&mut self, version: u64) {
        if self.ops.len() > MOST_OPS {
            *self = Self::default();
        }
        if self.run > u16::MAX - 2 {
            self.sites.fill(Site::default());
            (self.run, self.version) = (0, None);
        }
        self.run += 1;
        if self.version != Some(version) || self.run - self.version_stamp > LONGEST_TRUST {
            (self.version, self.version_stamp) = (Some(version), self.run);
            self.run += 1;
        }
    }

    /// The block at `address`. `branch` is the number of the instruction that went there.
    #[inline(always)]
    pub fn block(&mut self, address: u64, branch: usize, memory: &mut Memory) -> Result<Block<'_>, Stop> {
        // Both the site and the block are likely to miss the cache, so they are fetched side by side.
        let guess = self.ops.get(branch).map_or(0, |branch| branch.successor.get());
        for line in 0..PREFETCHED_LINES {
            let place = self.ops.as_ptr().wrapping_add(guess as usize).cast::<i8>().wrapping_add(line * 64);
            // SAFETY: a prefetch never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(place) };
        }
        let slot = (address / 4) as usize % SITES;
        let mut site = self.sites[slot];
        if site.address != address || site.stamp != self.version_stamp && site.stamp != self.run {
            site = self.look_up(address, memory)?;
            self.sites[slot] = site;
        }
        if let Some(branch) = self.ops.get(branch).filter(|_| guess != site.first_op) {
            branch.successor.set(site.first_op);
        }
        let (ops, first) = (&self.ops[span(site.first_op, site.ops)], site.first_op as usize);
        Ok(Block { ops, first, end: address.wrapping_add(site.bytes.into()) })
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, memory: &mut Memory) -> Result<Site, Stop> {
        let (code, access) = memory.code(address)?;
        let mut is_fixed = access == Access::Fixed;
        let Decoded { first_op, ops, bytes, .. } = match self.find(code) {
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
        Ok(Site { address, first_op, ops, bytes, stamp: if is_fixed { self.version_stamp } else { self.run } })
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
