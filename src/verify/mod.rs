//! Checks how much of a layout took effect in a relinked binary, since compilers and linkers fail at it in silence.
//! It also finds a way in which a misapplied layout breaks a program: a landing pad at offset 0.

mod blocks;
mod cause;
mod diagnosis;
mod difference;
mod functions;
mod landing_pads;
mod order;
mod report;
mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use cause::Cause;
pub use report::{BinaryReport, Report, Share};
use rustc_hash::FxHashSet;

use self::diagnosis::Evidence;
use self::functions::Finding;
use self::subject::Subject;
use crate::binary::Linked;
use crate::emit::{ClusterFile, Dialect, OrderFile, PartKind, split_symbol};

/// The share of each measure that must hold by default. The very build that was profiled reaches all of it, and a
/// later one with a few edits still passes.
pub const LEAST_SHARE: f64 = 0.9;

/// What to verify. With neither file, only the landing pads are checked, and a binary may be stripped.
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

    /// Compares the binaries with the files, and checks their landing pads. A binary that fails is no error: see
    /// [`Report::is_applied`].
    pub fn run(&self) -> Result<Report> {
        let clusters = self.clusters.as_deref().map(ClusterFile::read).transpose()?;
        let clusters = clusters.unwrap_or(ClusterFile { dialect: Dialect::V0, functions: vec![] });
        let order = self.order.as_deref().map(OrderFile::read).transpose()?.unwrap_or_default();

        let named = |path: &Path| path.display().to_string();
        let open = |path: &PathBuf| Linked::open(path, &self.debug_files).with_context(|| named(path));
        let binaries: Vec<Linked> = self.binaries.iter().map(open).collect::<Result<_>>()?;
        let subjects = self.binaries.iter().zip(&binaries);
        let subjects = subjects.map(|(path, linked)| self.subject(path, linked).with_context(|| named(path)));
        let subjects: Vec<Subject> = subjects.collect::<Result<_>>()?;

        let mut report = self.compare(&subjects, &clusters, &order);
        for (subject, measured) in subjects.iter().zip(&mut report.binaries) {
            let pads = landing_pads::check(subject).with_context(|| named(subject.path))?;
            measured.landing_pads = Share { held: pads.functions - pads.lost.len(), total: pads.functions };
            measured.unreadable_frames = pads.unreadable;
            report.causes.extend(diagnosis::of_landing_pads(subject, &pads));
        }
        Ok(report)
    }

    fn has_files(&self) -> bool {
        self.clusters.is_some() || self.order.is_some()
    }

    fn subject<'a>(&self, path: &'a Path, linked: &'a Linked) -> Result<Subject<'a>> {
        let subject = Subject::new(path, linked)?;
        ensure!(
            !self.has_files() || !subject.symbols().is_empty(),
            "it is stripped of its symbols; verify it before it is stripped, or add the --debug-file from the same link"
        );
        Ok(subject)
    }

    /// Measures how much of the layout each binary has.
    fn compare(&self, subjects: &[Subject], clusters: &ClusterFile, order: &OrderFile) -> Report {
        let ordered: FxHashSet<&[u8]> = order.symbols.iter().map(Vec::as_slice).collect();
        let findings = functions::find_all(subjects, clusters, &ordered);
        let (names, absent) = known_names(subjects, clusters, &findings, order);
        let mut report = Report { binaries: vec![], names, has_files: self.has_files(), causes: vec![] };
        for (subject, findings) in subjects.iter().zip(&findings) {
            let placement = order::in_place(subject, order);
            let measured = BinaryReport::new(subject, clusters, findings, placement.in_order);
            let evidence = Evidence { subject, clusters, ordered: &ordered, findings, placement: &placement };
            report.causes.extend(evidence.causes(self, &measured));
            report.binaries.push(measured);
        }
        report.causes.extend(diagnosis::of_names(self, subjects, names, &absent));
        let has_parts = || order.symbols.iter().any(|symbol| split_symbol(symbol).1 != PartKind::Entry);
        if self.clusters.is_some() && clusters.functions.is_empty() && has_parts() {
            report.causes.push(Cause::EmptyClusters);
        }
        if self.has_files() && report.causes.is_empty() && report.binaries.iter().all(BinaryReport::shows_nothing) {
            report.causes.push(if names.total == 0 { Cause::EmptyFiles } else { Cause::NothingToSee });
        }
        report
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
