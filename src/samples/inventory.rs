//! What a recording holds.

use std::fmt;

use serde::Serialize;

use crate::address::BuildId;

/// The formats that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// What `perf record` writes: a file, a pipe or a folder.
    PerfData,
    /// What `perf script` prints.
    PerfScript,
    /// BOLT's pre-aggregated text.
    PreAggregated,
    /// Propeller's protobuf of branch frequencies.
    Frequencies,
    /// What `hotblocks save` writes. It is no recording: [`Saved`](crate::profile::Saved) reads it.
    Saved,
}

/// The totals of one recording.
#[derive(Clone, Debug, Serialize)]
pub struct Inventory {
    /// Its format.
    pub format: Format,
    /// Its samples, of all events.
    pub samples: u64,
    /// The entries of all its branch stacks, usable or not.
    pub branch_entries: u64,
    /// The samples that the kernel had no room for.
    pub lost_samples: u64,
    /// Whether it ends early. What is whole was read.
    pub cut_short: bool,
    /// What was sampled.
    pub events: Vec<EventShare>,
    /// The files that were sampled, the busiest first.
    pub binaries: Vec<FileShare>,
}

/// One event of a recording.
#[derive(Clone, Debug, Serialize)]
pub struct EventShare {
    /// perf's name for it.
    pub name: String,
    /// How many samples it has.
    pub samples: u64,
    /// Whether it was recorded with branch stacks.
    pub branch_stacks: bool,
}

/// One sampled file.
#[derive(Clone, Debug, Serialize)]
pub struct FileShare {
    /// Its path on the recorded machine, or a name in brackets.
    pub path: String,
    /// Its build id, if the recording has it.
    pub build_id: Option<BuildId>,
    /// The samples that were taken while it ran.
    pub samples: u64,
    /// Those as a fraction of all samples.
    pub share: f64,
    /// Those in the processes that had one of the wanted binaries loaded.
    #[serde(skip)]
    pub samples_beside_targets: u64,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Format::PerfData => "perf.data",
            Format::PerfScript => "perf script text",
            Format::PreAggregated => "BOLT's pre-aggregated text",
            Format::Frequencies => "Propeller's branch frequencies",
            Format::Saved => "saved profile",
        })
    }
}

impl fmt::Display for FileShare {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let id = self.build_id.as_ref().map_or("no build id".into(), BuildId::to_string);
        write!(formatter, "{:6.2}%  {id:40}  {}", 100.0 * self.share, printable(&self.path))
    }
}

/// `text` with its control characters escaped, so that a name from a file cannot drive the terminal or turn a line round.
pub fn printable(text: &str) -> String {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
