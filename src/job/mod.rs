//! The main job as a list of passes: binaries and recordings in, the text of the layout files out.

mod evidence;
mod files;
mod inputs;
mod name_pattern;
mod outcome;
mod previous;
mod rules;
mod saving;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use evidence::{LEAST_MATCH, ProfileMatch, read_saved};
pub use name_pattern::NamePattern;
pub(crate) use outcome::path_as_text;
pub use outcome::{BinaryStats, Files, Outcome, Phases, Subject};
pub use rules::{Hazard, Limits};
pub use saving::{Merge, Saving};

use self::evidence::Evidence;
use crate::binary::Binary;
use crate::layout;
use crate::part_names::AfterLink;
use crate::profile::Profile;
use crate::threads::free_later;

/// What to lay out, and how.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The binaries that were profiled.
    pub binaries: Vec<PathBuf>,
    /// The recordings and saved profiles, which add up. `-` is standard input.
    pub recordings: Vec<PathBuf>,
    /// Files that hold what was stripped from the binaries.
    pub debug_files: Vec<PathBuf>,
    /// The first binary's name or path in the recordings, where no build id tells.
    pub recorded_as: Option<PathBuf>,
    /// Whether to find the binaries by name even where both sides have a build id.
    pub ignore_build_id: bool,
    /// The share of a saved profile that must match its binary, if not [`LEAST_MATCH`].
    pub min_match: Option<f64>,
    /// The fewest samples that will do.
    pub min_samples: u64,
    /// Whether all binaries share one pair of files. Those with no sample are then passed over.
    pub combine: bool,
    /// The major version of the LLVM that will read the files, if not the one that built the binaries.
    pub llvm_version: Option<u32>,
    /// Whether the cluster file also gets the counts and block hashes with which clang 22 matches changed code by
    /// itself. Clang then makes its own order, so the layout should have no clones and no pieces.
    pub block_hashes: bool,
    /// Whether to use the counts as sampled, without making them consistent. Nothing is cloned then.
    pub no_repair: bool,
    /// The cluster file of an earlier layout, whose block orders and clones stay unless new ones are clearly better.
    pub previous_clusters: Option<PathBuf>,
    /// Its symbol order, whose places stay likewise.
    pub previous_order: Option<PathBuf>,
    /// The functions to leave alone, by any of their names. They are in neither file.
    pub skip: Vec<NamePattern>,
    /// What the caller will do about the symbols of parts. A function stays whole where a crash report would otherwise
    /// lose its name.
    pub after_link: AfterLink,
    /// How the layout is made.
    pub layout: layout::Options,
}

impl Job {
    /// A job with the default settings.
    pub fn new(binary: impl Into<PathBuf>, recording: impl Into<PathBuf>) -> Job {
        Job { binaries: vec![binary.into()], recordings: vec![recording.into()], ..Job::default() }
    }

    /// Runs the job. `progress` is told the recording being read, how many of its bytes are done, and how many it has.
    pub fn run(&self, progress: &(dyn Fn(&Path, u64, u64) + Sync)) -> Result<Outcome> {
        let (outcome, subjects) = self.work(progress, false)?;
        free_later(subjects);
        Ok(outcome)
    }

    /// Runs the job, and keeps what its files were made from, in the order of their binaries.
    pub fn study(&self, progress: &(dyn Fn(&Path, u64, u64) + Sync)) -> Result<(Outcome, Vec<Subject>)> {
        self.work(progress, true)
    }

    fn work(&self, progress: &(dyn Fn(&Path, u64, u64) + Sync), keeps_sites: bool) -> Result<(Outcome, Vec<Subject>)> {
        let mut phases = Phases::default();
        let previous = self.read_previous()?;
        let binaries = phases.time("binaries", || self.open_binaries())?;
        let Evidence { sampled, matches, samples } = phases.time("recordings", || self.read(&binaries, progress))?;
        let mut profiles = phases.time("profile", || self.profile(&binaries, sampled, &samples))?;
        profiles.iter_mut().filter(|_| !keeps_sites).for_each(|profile| profile.sampled = Default::default());
        let mut profiled: Vec<(&Binary, Profile)> = binaries.iter().zip(profiles).collect();
        let builds = profiled.chunks_mut(if self.combine { binaries.len() } else { 1 });
        let (mut files, layouts): (Vec<Files>, Vec<_>) = builds
            .map(|build| self.lay_out(build, previous.as_ref(), samples.stats().independent, &mut phases))
            .collect::<Result<_>>()?;
        let profiles: Vec<_> = profiled.into_iter().map(|(_, profile)| profile).collect();
        let subjects = (binaries.into_iter().zip(profiles).zip(layouts.into_iter().flatten()))
            .map(|((binary, profile), layout)| Subject { binary, profile, layout });
        let mut subjects: Vec<_> = subjects.collect();
        let all_stats = files.iter_mut().flat_map(|files| &mut files.binaries);
        for ((subject, stats), matches) in subjects.iter_mut().zip(all_stats).zip(matches) {
            subject.layout.stats.widen_forecast(&subject.profile.stats, &samples.stats());
            (stats.layout, stats.matches) = (subject.layout.stats.clone(), matches);
        }
        Ok((Outcome { files, samples: samples.stats(), cut_short: samples.cut_short, phases }, subjects))
    }
}
