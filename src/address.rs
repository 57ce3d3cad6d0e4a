//! The three kinds of address, and the id that ties a file to a recording.
//!
//! ```text
//! RuntimeAddress ──(a process's mapping)──► FileOffset ──(an executable segment)──► LinkAddress
//! ```
//!
//! Only the executable segments take part in the second step. lld does not align segments to pages in the file, so
//! one file page can belong to a read-only segment and to the code, at different link-time addresses.

use std::fmt;

use serde::{Serialize, Serializer};

/// An address in a running process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeAddress(pub u64);

/// A position in a binary's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// An address as the linker assigned it, which symbols and the address map use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkAddress(pub u64);

/// The contents of a GNU build-id note.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(pub Vec<u8>);

impl BuildId {
    /// The bytes of an id that perf.data has room for.
    pub const RECORDED_SIZE: usize = 20;

    /// Whether both name one build. perf cuts longer ids to 20 bytes, and older releases pad shorter ones with zeros.
    pub fn matches(&self, other: &BuildId) -> bool {
        self.padded() == other.padded()
    }

    /// The id as perf.data stores it.
    pub fn padded(&self) -> [u8; Self::RECORDED_SIZE] {
        std::array::from_fn(|index| self.0.get(index).copied().unwrap_or(0))
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(&self.0))
    }
}

impl Serialize for BuildId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
