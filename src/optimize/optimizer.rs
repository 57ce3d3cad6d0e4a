//! The settings of a run, and the stage that makes its layout by them.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::coverage::Coverage;
use super::kept::{Kept, Profiles};
use super::source::{self, Input, Source};
use super::timing::Clock;
use super::{Build, Event, Product, Runner, Task, name_for_user, readable};
use crate::emit::{ClusterFile, OrderFile};
use crate::job::Job;
use crate::part_names::AfterLink;

/// The settings of a run.
#[derive(Clone, Debug)]
pub struct Optimizer {
    /// Where the layout comes from.
    pub source: Source,
    /// The command that the result must pass. Without one, the test or else the training stands in.
    pub check: Option<Task>,
    /// The command to time.
    pub test: Option<Task>,
    /// Whether the test may print something else with the result than with the baseline.
    pub ignores_output: bool,
    /// How many times to time it with each build.
    pub rounds: Option<usize>,
    /// Which time counts.
    pub clock: Clock,
    /// The share of the recorded work that the layout must reach, if not the default.
    pub min_coverage: Option<f64>,
    /// The folder in which the layout files are kept.
    pub folder: PathBuf,
    /// Whether to keep what is still good of the layout in that folder.
    pub is_stable: bool,
    /// How the layout is made. The run fills in the binaries and the recordings.
    pub job: Job,
    /// The program that records, and that stands in for the linker. Whatever name it is called by, it must hand over
    /// to [`cli::main`](crate::cli::main).
    pub hotblocks: PathBuf,
}

impl Optimizer {
    /// A run that times nothing, and records with the running program.
    pub fn new(source: Source, folder: PathBuf, job: Job) -> Result<Optimizer> {
        Ok(Optimizer {
            source,
            check: None,
            test: None,
            ignores_output: false,
            rounds: None,
            clock: Clock::default(),
            min_coverage: None,
            folder,
            is_stable: false,
            job,
            hotblocks: std::env::current_exe()?,
        })
    }

    /// Does one stage alone: lays out `products` from `recordings` of them, and keeps the files.
    pub fn keep_layout(
        &self,
        build: &dyn Build,
        products: &[Product],
        recordings: &[PathBuf],
        runner: &Runner,
    ) -> Result<()> {
        let mut profiles = Profiles::default();
        let layout = self.lay_out(build, products, &[], recordings, &mut profiles, runner)?;
        layout.write(&self.folder, &profiles).map(drop)
    }

    /// Finds what is wrong with the layout folder before any work is done. Returns the layout to apply, if it has that.
    pub(super) fn read_folder(&self) -> Result<Option<Kept>> {
        if let Some([clusters, order]) = self.previous() {
            ClusterFile::read(&clusters).and(OrderFile::read(&order))?;
        }
        match self.source {
            Source::Kept => Kept::read(&self.folder).map(Some),
            _ => Kept::check_folder(&self.folder).map(|()| None),
        }
    }

    /// Makes the layout of `products`, if it is worth a rebuild. The training's profiles go into `profiles`.
    pub(super) fn lay_out(
        &self,
        build: &dyn Build,
        products: &[Product],
        inputs: &[Input],
        training: &[PathBuf],
        profiles: &mut Profiles,
        runner: &Runner,
    ) -> Result<Kept> {
        let recordings = inputs.iter().map(|input| &input.path).chain(training).cloned().collect();
        let mut job = Job { binaries: readable(products), recordings, combine: true, ..self.job.clone() };
        if job.after_link == AfterLink::Nothing {
            let can_export = products.iter().all(|product| product.can_export_parts);
            job.after_link = if can_export { AfterLink::TypeAndExportParts } else { AfterLink::TypeParts };
        }
        if let Some(previous) = self.previous() {
            [job.previous_clusters, job.previous_order] = previous.map(Some);
        }
        let studied = job.study(&|_, _, _| {});
        if studied.is_err() {
            // With no sample to lay out from, the likely cause is that the work is done elsewhere.
            Coverage::of_recordings(products, training).iter().try_for_each(|all| self.judge(all, build, runner))?;
        }
        let (mut outcome, subjects) = studied.context(self.source.cure())?;
        let coverage = Coverage::of_recordings(products, training).unwrap_or_else(|| Coverage::of_profiles(&outcome));

        for binary in &mut outcome.files[0].binaries {
            let is_trained = !training.is_empty() && binary.layout.hot_functions > 0;
            let profile = is_trained.then(|| source::save(&binary.path, training)).transpose()?;
            name_for_user(&mut binary.path, products);
            profile.into_iter().for_each(|profile| profiles.add(&binary.path, profile));
            for matched in &mut binary.matches {
                let input = inputs.iter().find(|input| input.path == matched.profile);
                input.into_iter().for_each(|input| matched.profile.clone_from(&input.name));
            }
        }
        self.judge(&coverage, build, runner)?;
        runner.tell(Event::LaidOut(&outcome));
        Kept::new(&outcome.files[0], &subjects, coverage.reached)
    }

    fn judge(&self, coverage: &Coverage, build: &dyn Build, runner: &Runner) -> Result<()> {
        coverage.judge(self.min_coverage, build.how_to_add(), runner)
    }

    /// The files of the previous layout, if it is wanted and there is one.
    fn previous(&self) -> Option<[PathBuf; 2]> {
        Some(Kept::paths(&self.folder)).filter(|paths| self.is_stable && paths.iter().any(|path| path.exists()))
    }
}
