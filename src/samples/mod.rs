//! From recordings to counts by link-time address.
//!
//! [`Recording::read`] reads one recording of any format, and [`Samples`] adds several up.

mod counts;
mod formats;
mod history;
mod inventory;
mod recording;
mod sampler;
mod scan;
mod source;
mod space;
mod stats;
mod sum;
mod table;
mod targets;

pub use counts::{Counts, Dropped, Frequency, Misprediction, Place, Trace, fold_by_key, sum_by_key};
pub(crate) use formats::{SAVED_MAGIC, SAVED_TEXT_START};
pub use inventory::{EventShare, FileShare, Format, Inventory, printable};
pub use recording::{Finding, Progress, Recording};
pub(crate) use sampler::MAX_TOTAL;
pub use source::{Source, name};
pub use stats::{EntryDrop, SampleDrop, Stats};
pub use sum::Samples;
pub use targets::Target;
