//! Checks how much of a layout took effect in a relinked binary, since compilers and linkers fail at it in silence.

mod blocks;
mod cause;
mod functions;
mod order;
mod report;
mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use cause::Cause;
pub use report::{BinaryReport, Report, Share};
use rustc_hash::FxHashSet;

use self::functions::Finding;
use self::subject::Subject;
use crate::binary::Linked;
use crate::emit::{ClusterFile, Dialect, OrderFile, PartKind, split_symbol};

/// The share of each measure that must hold by default. The very build that was profiled reaches all of it, and a
/// later one with a few edits still passes.
pub const LEAST_SHARE: f64 = 0.9;

/// What to verify.
#[derive(Clone, Debug)]
pub struct Check {
    /// The relinked binaries that the files cover.
    pub binaries: Vec<PathBuf>,
    /// The debug files of stripped ones.
    pub debug_files: Vec<PathBuf>,
    /// The cluster file, if it is to be checked.
    pub clusters: Option<PathBuf>,
    /// The symbol order, if it is to be checked.
    pub order: Option<PathBuf>,
    /// Whether the files also cover other binaries, so that a name in none of these is no fault.
    pub ignore_absent: bool,
    /// The share of each measure that must hold, from 0 to 1.
    pub least_share: f64,
}

impl Check {
    /// The check of `binaries`, which were built with one pair of files.
    pub fn new(binaries: &[PathBuf], clusters: &Path, order: &Path) -> Check {
        Check {
            binaries: binaries.into(),
            debug_files: vec![],
            clusters: Some(clusters.into()),
            order: Some(order.into()),
            ignore_absent: false,
            least_share: LEAST_SHARE,
        }
    }

    /// Compares the binaries with the files. A layout that was not applied is no error: see [`Report::is_applied`].
    pub fn run(&self) -> Result<Report> {
        let clusters = self.clusters.as_deref().map(ClusterFile::read).transpose()?;
        let clusters = clusters.unwrap_or(ClusterFile { dialect: Dialect::V0, functions: vec![] });
        let order = self.order.as_deref().map(OrderFile::read).transpose()?.unwrap_or_default();
        let ordered: FxHashSet<&[u8]> = order.symbols.iter().map(Vec::as_slice).collect();

        let named = |path: &Path| path.display().to_string();
        let open = |path: &PathBuf| Linked::open(path, &self.debug_files).with_context(|| named(path));
        let binaries: Vec<Linked> = self.binaries.iter().map(open).collect::<Result<_>>()?;
        let subjects = self.binaries.iter().zip(&binaries);
        let subjects = subjects.map(|(path, linked)| Subject::new(path, linked).with_context(|| named(path)));
        let subjects: Vec<Subject> = subjects.collect::<Result<_>>()?;

        let findings = functions::find_all(&subjects, &clusters, &ordered);
        let mut report = Report { binaries: vec![], names: Share::default(), causes: vec![] };
        for (subject, findings) in subjects.iter().zip(&findings) {
            let measured = BinaryReport::new(subject, &clusters, findings, order::in_place(subject, &order));
            report.causes.extend(cause::of_binary(self, subject, &clusters, findings, &measured));
            report.binaries.push(measured);
        }
        let absent;
        (report.names, absent) = known_names(&subjects, &clusters, &findings, &order);
        report.causes.extend(cause::of_names(self, &subjects, report.names, &absent));
        let has_parts = || order.symbols.iter().any(|symbol| split_symbol(symbol).1 != PartKind::Entry);
        if self.clusters.is_some() && clusters.functions.is_empty() && has_parts() {
            report.causes.push(Cause::EmptyClusters);
        }
        if report.causes.is_empty() && report.binaries.iter().all(BinaryReport::shows_nothing) {
            report.causes.push(if report.names.total == 0 { Cause::EmptyFiles } else { Cause::NothingToSee });
        }
        Ok(report)
    }
}

/// How many of the functions in the files are in any binary, and the names of the others.
fn known_names<'a>(
    subjects: &[Subject],
    clusters: &'a ClusterFile,
    findings: &[Vec<Option<Finding>>],
    order: &'a OrderFile,
) -> (Share, Vec<&'a [u8]>) {
    let (mut known, mut absent, mut seen) = (Share::default(), Vec::new(), FxHashSet::default());
    let mut count = |name: &'a [u8], is_known: bool| {
        known.count(1, is_known);
        absent.extend((!is_known).then_some(name));
    };
    for (index, function) in clusters.functions.iter().enumerate() {
        seen.extend(function.names.iter().map(Vec::as_slice));
        count(&function.names[0], findings.iter().any(|findings| findings[index].is_some()));
    }
    for symbol in &order.symbols {
        let name = split_symbol(symbol).0;
        if seen.insert(name) {
            count(name, subjects.iter().any(|subject| subject.named(name).next().is_some()));
        }
    }
    (known, absent)
}
