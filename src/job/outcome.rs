//! What a job gives back.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::binary::{Binary, Compiler};
use crate::{layout, profile, samples};

/// One pair of files, and the binaries that it is for.
pub struct Files {
    /// The text of the cluster file.
    pub clusters: Vec<u8>,
    /// The text of the symbol order.
    pub order: Vec<u8>,
    /// The compiler that they are written for.
    pub compiler: Compiler,
    /// What became of each binary.
    pub binaries: Vec<BinaryStats>,
}

/// The figures of one binary.
#[derive(Clone, Debug, serde::Serialize)]
pub struct BinaryStats {
    /// Its path, as given.
    #[serde(serialize_with = "path_as_text")]
    pub path: PathBuf,
    /// Its build id.
    pub build_id: Option<crate::address::BuildId>,
    /// How well each of its saved profiles matched.
    pub matches: Vec<super::ProfileMatch>,
    /// What became of its branches.
    pub branches: profile::Stats,
    /// What its layout holds.
    #[serde(flatten)]
    pub layout: layout::Stats,
    /// Whether a previous layout was given.
    #[serde(skip)]
    pub has_previous: bool,
    /// The hot functions that get less than a full layout.
    #[serde(flatten)]
    pub limits: super::Limits,
}

/// The result of a [`Job`]. Nothing has been written yet.
pub struct Outcome {
    /// A pair of files for each binary, or one for all.
    pub files: Vec<Files>,
    /// What was used of the recordings.
    pub samples: samples::Stats,
    /// The recordings that end early.
    pub cut_short: Vec<PathBuf>,
    /// How long each pass took.
    pub phases: Phases,
}

/// A binary with all that was worked out about it.
pub struct Subject {
    /// The binary.
    pub binary: Binary,
    /// How it ran.
    pub profile: profile::Profile,
    /// Its new layout, with a function for each graph of the profile.
    pub layout: layout::Layout,
}

/// The time of each pass, in order.
#[derive(Clone, Debug, Default)]
pub struct Phases(pub Vec<(&'static str, Duration)>);

impl Phases {
    /// Runs `work`, and adds its time to the phase `name`.
    pub fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, time)) => *time += start.elapsed(),
            None => self.0.push((name, start.elapsed())),
        }
        result
    }
}

/// JSON has no way to write a path that is not UTF-8.
pub(crate) fn path_as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
