//! One reader for each format, and the test that tells them apart.

pub mod aggregated;
pub mod frequencies;
mod lines;
pub mod perf_data;
pub mod script;

use anyhow::{Result, bail};

use super::inventory::Format;
use crate::perf::abi::MAGIC;

/// How much of a file [`detect`] needs.
pub const SAMPLE_SIZE: u64 = 256 << 10;

/// How a saved profile starts. Its odd bytes do not survive being copied as text.
pub const SAVED_MAGIC: &[u8; 8] = b"\x89hotpr\r\n";
/// How its text form starts.
pub const SAVED_TEXT_START: &str = "hotblocks profile";

/// Tells the format from the first bytes of a file.
pub fn detect(start: &[u8]) -> Result<Format> {
    const RECORD: &str = "record one with `hotblocks record -- COMMAND`, or with `perf record -b`";
    Ok(match start.first_chunk() {
        Some(MAGIC) => Format::PerfData,
        Some(SAVED_MAGIC) => Format::Saved,
        Some([_, b'h', b'o', b't', b'p', b'r', ..]) => {
            bail!("it is a saved profile that was altered, as by being copied as text; copy it as binary")
        }
        _ if start.starts_with(SAVED_TEXT_START.as_bytes()) => {
            bail!("it is the text form of a saved profile, which is only for reading; name the profile itself")
        }
        Some(b"2ELIFREP") => bail!("it was recorded on a big-endian machine, for which LLVM takes no layout"),
        Some([0x7f, b'E', b'L', b'F', ..]) => {
            bail!("it is an ELF file, not a recording; name further binaries with --binary")
        }
        Some([0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..]) => {
            bail!("it is a compressed file; decompress it, or pipe it in as `-`")
        }
        _ if start.is_empty() => bail!("it is empty; if it was copied, copy it again, or else {RECORD}"),
        _ if SAVED_MAGIC.starts_with(start) => Format::Saved,
        _ if frequencies::is_start(start) => Format::Frequencies,
        _ if let Err(error) = crate::text::check(start) => return Err(error),
        _ if aggregated::is_start(start) => Format::PreAggregated,
        _ if script::is_start(start) => Format::PerfScript,
        _ => bail!("it is not a recording in any known format; {RECORD}"),
    })
}
