//! Adds up several recordings, and explains why they hold nothing of a binary.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};

use super::counts::Counts;
use super::formats::script;
use super::inventory::{Format, Inventory};
use super::recording::Recording;
use super::source::name;
use super::stats::{SampleDrop, Stats};
use crate::binary::Binary;

/// How many recordings, and how many files of each, an error lists.
const LISTED: usize = 5;

/// The sum of the recordings of some binaries.
pub struct Samples {
    /// The counts of each binary, in their order.
    pub counts: Vec<Counts>,
    /// The recordings that end early. What is whole of them is used.
    pub cut_short: Vec<PathBuf>,
    stats: Stats,
    /// The first few recordings, each with whether it has mappings.
    inventories: Vec<(PathBuf, Inventory, bool)>,
}

impl Samples {
    /// Starts with nothing of each of `binaries` binaries.
    pub fn new(binaries: usize) -> Samples {
        Samples {
            counts: vec![Counts::default(); binaries],
            cut_short: vec![],
            stats: Stats::default(),
            inventories: vec![],
        }
    }

    /// Adds the recording from `path`, which was read for `binaries`. Refuses one that is of another build.
    pub fn add(&mut self, path: &Path, recording: Recording, binaries: &[Binary]) -> Result<()> {
        if recording.stats.used == recording.stats.plain && recording.stats.dropped.get(SampleDrop::PartialStack) > 0 {
            bail!(
                "{}: it holds call stacks (--call-graph lbr) or only some kinds of branch, which trace no path; \
                 record with `perf record -j any,u -- COMMAND`",
                name(path)
            );
        }
        for ((sum, finding), binary) in self.counts.iter_mut().zip(recording.findings).zip(binaries) {
            if let (true, Some(recorded), Some(own)) =
                (finding.counts.is_empty(), finding.other_build, binary.build_id())
            {
                bail!(
                    "{}: it is of another build of {}: the recording has build id {recorded}, and the binary {own}; \
                     record this binary, or name the one that was recorded",
                    name(path),
                    binary.path.display()
                );
            }
            sum.add(finding.counts);
        }
        self.stats.add(&recording.stats);
        self.cut_short.extend(recording.inventory.cut_short.then(|| path.into()));
        if self.inventories.len() < LISTED {
            self.inventories.push((path.into(), recording.inventory, recording.has_mappings));
        }
        Ok(())
    }

    /// Adds the totals of samples that were counted earlier.
    pub fn add_totals(&mut self, totals: &Stats) {
        self.stats.add(totals);
    }

    /// What was used.
    pub fn stats(&self) -> Stats {
        let mut stats = self.stats.clone();
        stats.prefer_branches();
        stats
    }

    /// The error for a binary of which nothing was seen. It lists what was recorded instead.
    pub fn nothing_of(&self, binary: &Binary) -> Error {
        let id = binary.build_id().map_or("no build id".into(), |id| format!("build id {id}"));
        let mut message = format!("{} ({id}): no sample is in this binary; ", binary.path.display());
        let lacks_mappings = |(_, inventory, has_mappings): &(_, Inventory, bool)| {
            inventory.format == Format::PerfScript && !has_mappings
        };
        if !self.inventories.is_empty() && self.inventories.iter().all(|(_, inventory, _)| inventory.samples == 0) {
            message += "nothing was sampled at all, so record a longer run";
        } else if self.inventories.iter().any(lacks_mappings) {
            let _ = write!(message, "the text lacks its mappings, so make it with `{}`", script::COMMAND);
        } else {
            message += "record a run of it or, if it was recorded under another name and with no build id, add --recorded-as NAME";
        }
        for (path, inventory, _) in &self.inventories {
            let _ = write!(message, "\n{} has {} samples", name(path), inventory.samples);
            for file in inventory.binaries.iter().take(LISTED) {
                let _ = write!(message, "\n  {file}");
            }
        }
        anyhow!(message)
    }
}
