//! What was used of the recordings, and what was not.

use serde::Serialize;

use super::counts::Dropped;

/// Why a whole sample was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleDrop {
    /// No part of it is in the binary.
    OtherCode,
    /// It has no branch, and other samples have.
    NoBranch,
    /// It holds a call stack, or only some kinds of branch.
    PartialStack,
    /// The kernel had no room for it.
    Lost,
}

/// Why one entry of a branch stack was left out. The runs before and after it go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryDrop {
    /// Both its ends are in other code.
    OtherCode,
    /// One of its addresses is zero, or both are.
    Zeroed,
    /// The processor took it only speculatively.
    WrongPath,
    /// It is an interrupt or an abort, or has a kernel address in a recording of user code.
    Interrupt,
}

/// Totals over all the recordings that were read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// The samples that count toward the profile. In a format that holds sums, each count is that many samples.
    pub used: u64,
    /// Those of them that were taken apart from each other: the stacks cut from one burst count once.
    pub independent: u64,
    /// The sampled taken branches of the processes that run the binaries, in whatever code.
    pub taken_branches: u64,
    /// The other samples.
    pub dropped: Dropped<SampleDrop>,
    /// The entries that were left out of the samples used.
    pub dropped_entries: Dropped<EntryDrop>,
    /// The plain samples among those used.
    #[serde(skip)]
    pub(crate) plain: u64,
}

impl Stats {
    /// Plain samples are of no use beside branches.
    pub(crate) fn prefer_branches(&mut self) {
        if self.plain < self.used {
            self.used -= self.plain;
            self.independent = self.independent.saturating_sub(self.plain);
            self.dropped.add(SampleDrop::NoBranch, std::mem::take(&mut self.plain));
        }
    }

    pub(crate) fn add(&mut self, other: &Stats) {
        self.used = self.used.saturating_add(other.used);
        self.independent = self.independent.saturating_add(other.independent);
        self.taken_branches = self.taken_branches.saturating_add(other.taken_branches);
        self.plain = self.plain.saturating_add(other.plain);
        self.dropped.merge(&other.dropped);
        self.dropped_entries.merge(&other.dropped_entries);
    }
}
