//! The perf.data container: bytes to records, and records to bytes.
//!
//! The layouts are those of Linux's `perf_event.h` and `perf.data-file-format.txt`. Only little-endian files are read.

pub mod abi;
mod chunks;
mod event;
mod fields;
mod header;
mod record;
pub mod spe;
mod write;

pub use chunks::{Chunk, Chunks};
pub use event::{BranchEntry, Event, Events, Sample, Stamp};
pub use header::Header;
pub use record::{Clock, FileId, Mapping, RawRecord, Record, records};
pub use write::Writer;
