//! The loop: build, train, lay out, rebuild, verify and time.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::kept::Kept;
use super::source::{self, Input, Source};
use super::stash::Stash;
use super::timing::{self, Clock, Comparison, Side};
use super::{Build, Event, Product, Runner, Stage, Task, distinct};
use crate::emit::{ClusterFile, OrderFile};
use crate::job::Job;
use crate::layout::{self, Effort};
use crate::samples::printable;
use crate::toolchain::flags::LayoutFiles;
use crate::verify::Check;

/// The settings of the loop.
#[derive(Clone, Debug)]
pub struct Optimizer {
    /// Where the layout comes from.
    pub source: Source,
    /// The command to time.
    pub test: Option<Task>,
    /// How many times to time it with each build.
    pub rounds: Option<usize>,
    /// Which time counts.
    pub clock: Clock,
    /// The folder in which the layout files are kept.
    pub folder: PathBuf,
    /// Whether to keep what is still good of the layout in that folder.
    pub is_stable: bool,
    /// How the layout is made. The loop fills in the binaries and the recordings.
    pub job: Job,
    /// The program that records, and that stands in for the linker. It is called by the names `hotblocks` and `ld`,
    /// and must then hand over to [`cli::main`](crate::cli::main).
    pub hotblocks: PathBuf,
}

/// How a run ended.
#[derive(Debug)]
pub struct Verdict {
    /// The binaries.
    pub products: Vec<Product>,
    /// Whether they have the layout. If not, it was measurably slower, and they are the baseline.
    pub is_laid_out: bool,
}

impl Optimizer {
    /// A loop that times nothing, and records with the running program.
    pub fn new(source: Source, folder: PathBuf, effort: Effort) -> Result<Optimizer> {
        let job = Job { layout: layout::Options { effort, ..Default::default() }, ..Job::default() };
        let (clock, hotblocks) = (Clock::default(), std::env::current_exe()?);
        Ok(Optimizer { source, test: None, rounds: None, clock, folder, is_stable: false, job, hotblocks })
    }

    /// Runs the loop. If it fails, the binaries are those from before it, or else the baseline, or else absent.
    pub fn run(&self, build: &mut dyn Build, runner: &Runner) -> Result<Verdict> {
        let kept = match self.source {
            Source::Kept => Some(Kept::read(&self.folder)?),
            _ => Kept::check_folder(&self.folder).map(|()| None)?,
        };
        if let Some([clusters, order]) = self.previous() {
            ClusterFile::read(&clusters).and(OrderFile::read(&order))?;
        }
        let inputs = self.source.gather(&build.expected(), runner)?;
        let mut fallback = Stash::new(build.expected(), runner.scratch())?;
        let verdict = self.attempt(build, kept, &inputs, &mut fallback, runner);
        if verdict.is_err()
            && let Err(error) = fallback.restore()
        {
            runner.tell(Event::Note(&format!("the earlier binary could not be put back: {error:#}")));
        }
        if !verdict.as_ref().is_ok_and(|verdict| verdict.is_laid_out) {
            build.abandon();
        }
        verdict
    }

    /// Does one step alone: lays out `products` from `recordings` of them, and keeps the files.
    pub fn keep_layout(&self, products: &[Product], recordings: &[PathBuf], runner: &Runner) -> Result<()> {
        self.lay_out(products, &[], recordings, runner)?.write(&self.folder).map(drop)
    }

    fn attempt(
        &self,
        build: &mut dyn Build,
        kept: Option<Kept>,
        inputs: &[Input],
        fallback: &mut Stash,
        runner: &Runner,
    ) -> Result<Verdict> {
        let stash = |products: &[Product]| Stash::new(products.iter().map(|product| &product.path), runner.scratch());
        let (mut before, mut baseline) = (Vec::new(), None);
        if kept.is_none() || self.test.is_some() {
            before = build.build(Stage::Profile, runner)?;
            ensure!(!before.is_empty(), "the build made no binary");
            fallback.fill_from(stash(&before)?);
            baseline = self.test.as_ref().map(|_| stash(&before)).transpose()?;
        }
        let kept = match kept {
            Some(kept) => kept,
            None => {
                let training = self.train(build, &before, runner)?;
                self.lay_out(&before, inputs, &training, runner).context(self.source.cure())?
            }
        };
        // The files of an earlier run stay until these have proved themselves.
        let files = kept.write(&runner.scratch().join("layout"))?;
        let products = build.build(Stage::Layout(&files, kept.compiler()), runner)?;
        verify(&products, &files, runner)?;

        if let Some((test, mut baseline)) = self.test.as_ref().zip(baseline) {
            let result = stash(&products)?;
            baseline.date_like(&result);
            if self.time(test, &products, [&baseline, &result], runner)?.is_slower() {
                baseline.restore()?;
                return Ok(Verdict { products, is_laid_out: false });
            }
            result.restore()?;
        }
        runner.check()?;
        if !matches!(self.source, Source::Kept) {
            kept.write(&self.folder)?;
        }
        Ok(Verdict { products, is_laid_out: true })
    }

    fn train(&self, build: &mut dyn Build, products: &[Product], runner: &Runner) -> Result<Vec<PathBuf>> {
        let recorded = build.recorded(products, runner)?;
        if !recorded.is_empty() {
            return Ok(recorded);
        }
        let recording = self.source.train(&self.hotblocks, products, runner)?;
        for file in recording.iter().flat_map(|recording| source::overlooked(recording, products)) {
            let (name, percent, cure) = (printable(&file.path), 100.0 * file.share, build.how_to_add());
            runner.tell(Event::Note(&format!("{name} has {percent:.0}% of the samples, but gets no layout; {cure}")));
        }
        Ok(Vec::from_iter(recording))
    }

    fn lay_out(&self, products: &[Product], inputs: &[Input], training: &[PathBuf], runner: &Runner) -> Result<Kept> {
        let recordings = inputs.iter().map(|input| &input.path).chain(training).cloned().collect();
        let mut job = Job { binaries: readable(products), recordings, combine: true, ..self.job.clone() };
        if let Some(previous) = self.previous() {
            [job.previous_clusters, job.previous_order] = previous.map(Some);
        }
        let mut outcome = job.run(&|_, _, _| {})?;

        let mut kept = Kept::new(&outcome.files[0]);
        for binary in &mut outcome.files[0].binaries {
            let is_trained = !training.is_empty() && binary.layout.hot_functions > 0;
            let profile = is_trained.then(|| source::save(&binary.path, training)).transpose()?;
            name_for_user(&mut binary.path, products);
            profile.into_iter().for_each(|profile| kept.add_profile(&binary.path, profile));
            for matched in &mut binary.matches {
                let input = inputs.iter().find(|input| input.path == matched.profile);
                input.into_iter().for_each(|input| matched.profile.clone_from(&input.name));
            }
        }
        runner.tell(Event::LaidOut(&outcome));
        Ok(kept)
    }

    /// The files of the previous layout, if it is wanted and there is one.
    fn previous(&self) -> Option<[PathBuf; 2]> {
        Some(Kept::paths(&self.folder)).filter(|paths| self.is_stable && paths.iter().any(|path| path.exists()))
    }

    fn time(&self, test: &Task, products: &[Product], builds: [&Stash; 2], runner: &Runner) -> Result<Comparison> {
        runner.tell(Event::Step("test", &test.text(products)));
        let comparison = timing::compare(self.rounds, self.clock, |side| {
            let (build, step) = match side {
                Side::Baseline => (builds[0], "the test command, with the baseline,"),
                Side::Result => (builds[1], "the test command, with the layout,"),
            };
            build.restore()?;
            let time = runner.time(step, test.command(products), self.clock)?;
            if let Some(path) = build.changed() {
                bail!("the test command wrote {} anew; make --test run it without building it", path.display());
            }
            Ok(time)
        })?;
        runner.tell(Event::Timed(&comparison));
        Ok(comparison)
    }
}

fn verify(products: &[Product], files: &LayoutFiles, runner: &Runner) -> Result<()> {
    let mut report = Check::new(&readable(products), &files.clusters, &files.order).run()?;
    report.binaries.iter_mut().for_each(|binary| name_for_user(&mut binary.path, products));
    runner.tell(Event::Verified(&report));
    ensure!(report.is_applied(), report.failure());
    Ok(())
}

fn readable(products: &[Product]) -> Vec<PathBuf> {
    distinct(products.iter().map(Product::readable))
}

/// The user knows nothing of an unstripped copy.
fn name_for_user(path: &mut PathBuf, products: &[Product]) {
    if let Some(product) = products.iter().find(|product| product.readable() == path) {
        path.clone_from(&product.path);
    }
}
