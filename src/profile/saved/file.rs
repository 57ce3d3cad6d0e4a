//! The envelope of a saved profile: a header, and its columns in one zstd frame. `docs/profiles.md` has the format.

use std::io::Read;

use thiserror::Error;
use xxhash_rust::xxh3::xxh3_64;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Saved;
use super::columns::Columns;
use crate::samples::SAVED_MAGIC;

/// The version of the format that is written.
pub const VERSION: u32 = 1;
/// The most bytes of columns, unpacked. A compiler's profile has a few million.
const MAX_SIZE: u64 = 1 << 30;
/// Higher levels take three times as long, for a twentieth less.
const COMPRESSION_LEVEL: i32 = 3;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: U32,
    frame_size: U64,
    checksum: U64,
}

/// Why bytes are no saved profile that can be read.
#[derive(Debug, Error, PartialEq, Eq)]
pub enum FormatError {
    /// They are something else.
    #[error("it is not a saved profile; make one with `hotblocks save BINARY RECORDING -o FILE`")]
    Foreign,
    /// A later release wrote them.
    #[error("it is a profile of format version {0}, and the newest known is {VERSION}; upgrade hotblocks")]
    Future(u32),
    /// They end early.
    #[error("it is a profile that was cut short; copy or save it again")]
    Truncated,
    /// They are not what was written.
    #[error("it is a profile that was altered, as its checksum does not match; copy it as binary, or save it again")]
    Altered,
    /// They match their checksum, but make no sense.
    #[error("it is a profile with impossible contents; save it again")]
    Invalid,
    /// They unpack to more than the limit.
    #[error("it is a profile of over 1 GiB unpacked, which is the limit; save each binary apart")]
    TooLarge,
}

impl Saved {
    /// The contents of its file.
    pub fn into_bytes(mut self) -> Vec<u8> {
        let mut columns = Columns::for_writing();
        self.code(&mut columns);
        let frame = zstd::bulk::compress(&columns.join(), COMPRESSION_LEVEL).expect("the level is valid");
        let (frame_size, checksum) = ((frame.len() as u64).into(), xxh3_64(&frame).into());
        [Header { magic: *SAVED_MAGIC, version: VERSION.into(), frame_size, checksum }.as_bytes(), &frame].concat()
    }

    /// Reads the contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Saved, FormatError> {
        if !bytes.starts_with(SAVED_MAGIC) && !SAVED_MAGIC.starts_with(bytes) {
            return Err(FormatError::Foreign);
        }
        let (header, frame) = Header::ref_from_prefix(bytes).map_err(|_| FormatError::Truncated)?;
        match header.version.get() {
            version if version > VERSION => return Err(FormatError::Future(version)),
            _ if (frame.len() as u64) < header.frame_size.get() => return Err(FormatError::Truncated),
            VERSION if frame.len() as u64 == header.frame_size.get() && xxh3_64(frame) == header.checksum.get() => {}
            _ => return Err(FormatError::Altered),
        }
        let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().ok_or(FormatError::Invalid)?;
        if size > MAX_SIZE {
            return Err(FormatError::TooLarge);
        }
        let mut joined = Vec::new();
        let unpacked = zstd::Decoder::with_buffer(frame).and_then(|frame| frame.take(size).read_to_end(&mut joined));
        let mut columns = unpacked.ok().and_then(|_| Columns::for_reading(&joined)).ok_or(FormatError::Invalid)?;
        let mut saved = Saved::default();
        saved.code(&mut columns);
        (columns.is_read_whole() && saved.is_valid()).then_some(saved).ok_or(FormatError::Invalid)
    }
}
