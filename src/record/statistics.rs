//! What run-ahead sampling did, and what it cost.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// How many reasons for the end of a burst are listed.
const ENDINGS_SHOWN: usize = 12;

/// The figures of one run-ahead recording. Its `Display` is a table of burst lengths and of what ended them.
#[derive(Debug, Default)]
pub struct Statistics {
    /// Whether any thread had no perf timer, and was stopped through ptrace alone.
    pub is_ptrace_only: bool,
    /// The bursts in the file.
    pub bursts_kept: u64,
    /// The taken branches in the file. One that joins two stacks counts once.
    pub branches_kept: u64,
    /// The user CPU time that a whole burst in the file stands for.
    pub period: Duration,
    /// The taken branches of each burst, kept or not.
    pub lengths: Vec<u32>,
    /// The instructions emulated.
    pub instructions: u64,
    /// The system calls that bursts went on beyond.
    pub system_calls: u64,
    /// The recorder's CPU time while a thread waited for it.
    pub cost: Duration,
    /// How many bursts ended for each reason.
    pub endings: BTreeMap<String, u64>,
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lengths = self.lengths.clone();
        lengths.sort_unstable();
        let [low, median, high] = [1, 5, 9].map(|tenths| lengths.get(lengths.len() * tenths / 10).unwrap_or(&0));
        let (taken, period) = (lengths.len(), self.period);
        writeln!(out, "bursts: {taken}, thinned to the weight of one for each {period:.1?} of CPU time")?;
        writeln!(out, "branches in a burst: median {median}, 10th percentile {low}, 90th percentile {high}")?;
        let (millions, calls) = (self.instructions as f64 / 1e6, self.system_calls);
        writeln!(
            out,
            "emulated: {millions:.1} million instructions in {:.1?}, across {calls} system calls",
            self.cost
        )?;
        write!(out, "bursts ended by:")?;
        let mut endings: Vec<_> = self.endings.iter().collect();
        endings.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        endings.iter().take(ENDINGS_SHOWN).try_for_each(|(reason, count)| write!(out, "\n{count:8}  {reason}"))
    }
}
