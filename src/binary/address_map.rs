//! The `.llvm_bb_addr_map` section: where each basic block of each function is.
//!
//! The section is a run of function records with no lengths, so finding one record means reading all before it.
//!
//! ```text
//! u8    version                      not in the V0 section type
//! u8    features                     u16 from version 5; not in V0
//! uleb  range count                  with SEVERAL_RANGES; otherwise one
//! each range:
//!   u64   base address
//!   uleb  block count
//!   each block, unless BLOCKS_OMITTED:
//!     uleb  id                       from version 2; before, the id is the position
//!     uleb  gap                      after the previous block; in V0, after the base
//!     uleb  n, then n uleb           with CALL_SITES: the distances from call to call
//!     uleb  size                     of what is left
//!     uleb  traits
//!     u64   hash                     with HASHES
//! profile data                       with ENTRY_COUNT, FREQUENCIES or PROBABILITIES
//! ```

use thiserror::Error;

use super::block::{Block, BlockId, Traits};
use crate::address::LinkAddress;

/// The ELF section type of the map.
pub const SECTION_TYPE: u32 = 0x6fff_4c0a;
/// The section type that compilers before LLVM 15 wrote, whose records have no version.
pub const SECTION_TYPE_V0: u32 = 0x6fff_4c08;
const NEWEST_VERSION: u8 = 5;

const ENTRY_COUNT: u16 = 1;
const FREQUENCIES: u16 = 1 << 1;
const PROBABILITIES: u16 = 1 << 2;
const SEVERAL_RANGES: u16 = 1 << 3;
const BLOCKS_OMITTED: u16 = 1 << 4;
const CALL_SITES: u16 = 1 << 5;
const HASHES: u16 = 1 << 6;
const POST_LINK_COUNTS: u16 = 1 << 7;

/// Why a record cannot be read.
#[derive(Debug, Error, PartialEq, Eq)]
pub enum MapError {
    /// A newer compiler wrote it.
    #[error("its address map has version {0}, and the newest known is {NEWEST_VERSION}; upgrade hotblocks")]
    Version(u8),
    /// A newer compiler wrote it.
    #[error("its address map has the unknown feature bits {0:#x}; upgrade hotblocks")]
    Features(u16),
    /// It ends early, or holds an impossible number.
    #[error("its address map is damaged; link it again")]
    Damaged,
}

/// Receives the parts of a record in order.
pub trait Visitor {
    /// The next block of the current range.
    fn block(&mut self, block: Block);
    /// The compiler's hash of the block that comes next, if the map has hashes.
    fn hash(&mut self, _id: BlockId, _hash: u64) {}
    /// The blocks since the last call lie in `start..end`. The first range holds the entry block.
    fn range(&mut self, start: LinkAddress, end: LinkAddress);
}

/// Reads the record at the front of `bytes`, moves past it, and returns its version.
#[inline]
pub fn read_record(bytes: &mut &[u8], is_v0: bool, visitor: &mut impl Visitor) -> Result<u8, MapError> {
    let mut reader = Reader(bytes);
    let (version, features) = if is_v0 { (0, 0) } else { reader.header()? };
    reader.body(version, features, visitor).ok_or(MapError::Damaged)?;
    *bytes = reader.0;
    Ok(version)
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn header(&mut self) -> Result<(u8, u16), MapError> {
        let mut byte = || self.0.split_off_first().copied().ok_or(MapError::Damaged);
        let version = byte()?;
        if version > NEWEST_VERSION {
            return Err(MapError::Version(version));
        }
        match u16::from_le_bytes([byte()?, if version >= 5 { byte()? } else { 0 }]) {
            features @ ..=0xff => Ok((version, features)),
            features => Err(MapError::Features(features & !0xff)),
        }
    }

    #[inline]
    fn body(&mut self, version: u8, features: u16, visitor: &mut impl Visitor) -> Option<()> {
        let has = |feature| features & feature != 0;
        let ranges = if has(SEVERAL_RANGES) { self.number().filter(|&count| count > 0)? } else { 1 };
        let mut position = 0u64;
        for _ in 0..ranges {
            // Linkers mark dead functions with addresses such as -1, so sums may wrap.
            let base = self.word()?;
            let (count, mut end) = (self.number()?, base);
            for _ in 0..if has(BLOCKS_OMITTED) { 0 } else { count } {
                let id = if version >= 2 { self.number()? } else { position as u32 };
                let start = if version == 0 { base } else { end }.wrapping_add(self.number()?.into());
                let mut size = 0u32;
                if has(CALL_SITES) {
                    for _ in 0..self.number()? {
                        size = size.checked_add(self.number()?)?;
                    }
                }
                size = size.checked_add(self.number()?)?;
                let traits = Traits(self.number()? as u8);
                if has(HASHES) {
                    visitor.hash(BlockId(id), self.word()?);
                }
                visitor.block(Block { id: BlockId(id), address: LinkAddress(start), size, traits });
                end = start.wrapping_add(size.into());
                position += 1;
            }
            visitor.range(LinkAddress(base), LinkAddress(end));
        }
        self.skip_profile(features, position)
    }

    /// Passes over what the compiler believed of the function's counts.
    fn skip_profile(&mut self, features: u16, blocks: u64) -> Option<()> {
        let has = |feature| features & feature != 0;
        let post_link = u64::from(has(POST_LINK_COUNTS));
        self.skip(has(ENTRY_COUNT).into())?;
        for _ in 0..if has(FREQUENCIES | PROBABILITIES) { blocks } else { 0 } {
            if has(FREQUENCIES) {
                self.skip(1 + post_link)?;
            }
            if has(PROBABILITIES) {
                let successors = u64::from(self.number()?);
                self.skip(successors * (2 + post_link))?;
            }
        }
        Some(())
    }

    fn skip(&mut self, numbers: u64) -> Option<()> {
        (0..numbers).try_for_each(|_| {
            self.0 = &self.0[self.0.iter().position(|&byte| byte < 0x80)? + 1..];
            Some(())
        })
    }

    #[inline]
    fn word(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    /// A ULEB128 of at most 32 bits.
    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let mut value = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).ok();
            }
        }
        None
    }
}
