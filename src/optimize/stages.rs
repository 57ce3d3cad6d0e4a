//! The stages of a run, in order, and what is left in the tree when it ends.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::backup::{self, Backup};
use super::kept::{Kept, Profiles};
use super::lock::Lock;
use super::proof::{self, Rejected};
use super::source::{Input, Source};
use super::{Build, Built, Event, Optimizer, Product, Runner, Stage, name_for_user, readable, retry, shortened};
use crate::toolchain::flags::LayoutFiles;
use crate::verify::Check;

/// The most builds with a layout. Each but the first asks less of some code, in one of five steps.
const MAX_ATTEMPTS: usize = 8;

/// How a run ended.
#[derive(Debug)]
pub struct Verdict {
    /// The binaries.
    pub products: Vec<Product>,
    /// Whether they have the layout. If not, it was measurably slower, and they are the baseline.
    pub is_laid_out: bool,
}

impl Optimizer {
    /// Runs all stages. If the result proves wrong, the baseline stays. After any other failure, the binaries are those
    /// from before, or else the baseline, or else absent.
    pub fn run(&self, build: &mut dyn Build, runner: &Runner) -> Result<Verdict> {
        let _lock = Lock::take(&build.folders())?;
        clear_killed_runs(build, runner)?;
        let kept = self.read_folder()?;
        let inputs = self.source.gather(&build.expected(), runner)?;
        let earlier = back_up(build, &build.expected(), runner)?;
        let profiles = Profiles::default();
        let mut run = Run { settings: self, build, runner, earlier, baseline: None, profiles };
        let verdict = run.stages(kept, &inputs);
        match &verdict {
            Ok(verdict) if verdict.is_laid_out => {}
            Ok(_) => run.return_to_baseline()?,
            Err(error) => run.recover_from(error),
        }
        // A build may have made a file of another name than before, and left a link to that.
        let restored = run.earlier.restore_missing();
        verdict.and_then(|verdict| restored.map(|_| verdict))
    }
}

/// A run in progress, with what it needs to undo its work.
struct Run<'a> {
    settings: &'a Optimizer,
    build: &'a mut dyn Build,
    runner: &'a Runner<'a>,
    /// The binaries from before the run.
    earlier: Backup<'a>,
    baseline: Option<Backup<'a>>,
    profiles: Profiles,
}

impl Run<'_> {
    fn stages(&mut self, kept: Option<Kept>, inputs: &[Input]) -> Result<Verdict> {
        let (settings, runner) = (self.settings, self.runner);
        let needs_baseline = kept.is_none() || settings.test.is_some();
        let baseline = if needs_baseline { self.build_baseline()? } else { Vec::new() };
        let recorded = if kept.is_none() { self.build.recorded(&baseline, runner)? } else { Vec::new() };
        let has_trained = recorded.is_empty();
        let mut layout = match kept {
            Some(kept) => kept,
            None => {
                let training =
                    if has_trained { settings.source.train(&settings.hotblocks, &baseline, runner)? } else { recorded };
                settings.lay_out(self.build, &baseline, inputs, &training, &mut self.profiles, runner)?
            }
        };
        ensure!(
            !layout.is_empty(),
            "every hot function must be left alone, for the reasons above; the program stays as it is"
        );
        let (products, files) = self.rebuild(&mut layout)?;
        layout.check_dialect(&products)?;
        verify(&products, &files, runner)?;
        let mut result = back_up(self.build, &paths(&products), runner)?;
        self.check(&products, &result, has_trained)?;
        let is_laid_out = !self.is_slower(&products, &mut result)?;
        runner.check()?;
        // The files of an earlier run stay until these have proved themselves.
        if is_laid_out && !matches!(settings.source, Source::Kept) {
            layout.write(&settings.folder, &self.profiles)?;
        }
        Ok(Verdict { products, is_laid_out })
    }

    fn build_baseline(&mut self) -> Result<Vec<Product>> {
        let products = self.build(Stage::Profile)?.products()?;
        self.baseline = Some(back_up(self.build, &paths(&products), self.runner)?);
        Ok(products)
    }

    /// Builds with `layout`, and takes from it what the compiler cannot do.
    fn rebuild(&mut self, layout: &mut Kept) -> Result<(Vec<Product>, LayoutFiles)> {
        for attempt in 0..MAX_ATTEMPTS {
            let files = layout.write(&self.runner.scratch().join(format!("layout-{attempt}")), &Profiles::default())?;
            let complaints = match self.build(Stage::Layout(&files))? {
                Built::Products(products) => return Ok((products, files)),
                Built::Complaints(complaints) => complaints,
            };
            for complaint in &complaints {
                self.runner.note(retry::ask_less(layout, complaint)?);
            }
            ensure!(
                self.settings
                    .min_coverage
                    .map_or(layout.share_left() >= 0.5, |least| layout.coverage * layout.share_left() >= least),
                "only {:.0}% of the hot code can be compiled again; remove the causes above, or give a --min-coverage that allows it",
                (100.0 * layout.share_left()).floor()
            );
        }
        bail!("the compiler still refuses the layout after {MAX_ATTEMPTS} builds; leave functions out with --skip")
    }

    fn check(&self, products: &[Product], result: &Backup, has_trained: bool) -> Result<()> {
        match (&self.settings.check, &self.settings.source) {
            (Some(check), _) => proof::check(check, "--check", products, result, self.runner),
            // The timing runs it.
            _ if self.settings.test.is_some() => Ok(()),
            (_, Source::Training { task, .. }) if has_trained => {
                proof::check(task, "--train", products, result, self.runner)
            }
            _ => {
                self.runner.note("the result has not been run; give --check a command that tests it");
                Ok(())
            }
        }
    }

    fn is_slower(&mut self, products: &[Product], result: &mut Backup) -> Result<bool> {
        let Some((test, baseline)) = self.settings.test.as_ref().zip(self.baseline.as_mut()) else { return Ok(false) };
        let comparison = proof::compare(self.settings, test, products, baseline, result, self.runner)?;
        self.runner.tell(Event::Timed(&comparison));
        Ok(comparison.is_slower())
    }

    /// Runs the build, with the binaries out of its way, so that it links them again.
    fn build(&mut self, stage: Stage) -> Result<Built> {
        let outputs = self.build.link_outputs();
        for backup in std::iter::once(&self.earlier).chain(&self.baseline) {
            backup.take_out_of(&outputs)?;
        }
        // Any that are still there are from a build of ours that is given up.
        for output in outputs.iter().filter_map(|output| output.canonicalize().ok()) {
            fs::remove_file(&output).with_context(|| format!("cannot remove {}", output.display()))?;
        }
        self.build.build(stage, self.runner)
    }

    /// The build's later steps may have copied the result to other names. Only the build can undo that.
    fn undo_later_steps(&mut self) -> bool {
        if !self.build.may_have_copied_layout() {
            return false;
        }
        let failure = self.runner.check().and_then(|()| self.build(Stage::Profile)).err();
        failure
            .inspect(|error| {
                self.runner
                    .note(format!("any copy that the build has made of a binary may still have the layout: {error:#}"))
            })
            .is_none()
    }

    fn return_to_baseline(&mut self) -> Result<()> {
        let is_rebuilt = self.undo_later_steps();
        match &mut self.baseline {
            Some(baseline) => baseline.restore(None),
            None if is_rebuilt => Ok(()),
            None => self.earlier.restore(None),
        }
    }

    fn recover_from(&mut self, error: &anyhow::Error) {
        let restored = if error.is::<Rejected>() && self.runner.check().is_ok() {
            self.return_to_baseline()
        } else {
            self.undo_later_steps();
            if let Some(path) = self.baseline.as_ref().and(self.earlier.changed()).map(shortened) {
                let advice = "if its sources or settings have changed since, remove it before the next build";
                self.runner.note(format!("{} is put back as it was before this run; {advice}", path.display()));
            }
            self.earlier.restore(self.baseline.as_mut())
        };
        restored.unwrap_or_else(|error| self.runner.note(format!("{error:#}")));
        match self.profiles.write_unapplied(&self.settings.folder) {
            Ok(paths) => paths.iter().for_each(|path| {
                self.runner
                    .note(format!("the profile is kept; to try again with it, use --recording {}", path.display()))
            }),
            Err(error) => self.runner.note(format!("the profile could not be kept: {error:#}")),
        }
    }
}

/// Saves `binaries`, with the files that the build makes on its way to them.
fn back_up<'a>(build: &dyn Build, binaries: &[PathBuf], runner: &'a Runner) -> Result<Backup<'a>> {
    let trees = build.folders_with_hard_links();
    Backup::new(&[binaries, &build.link_outputs()].concat(), &trees, &runner.scratch)
}

fn clear_killed_runs(build: &dyn Build, runner: &Runner) -> Result<()> {
    for folder in runner.scratch.left_behind()? {
        for path in backup::recover(&folder, |path| build.was_made_by_run(path, &folder))? {
            runner.note(format!("{} is back in its place, after a run that was killed", shortened(&path).display()));
        }
        // That run's build may still be writing there. The next run then tries again.
        let _ = fs::remove_dir_all(folder);
    }
    Ok(())
}

fn verify(products: &[Product], files: &LayoutFiles, runner: &Runner) -> Result<()> {
    let mut report = Check::new(&readable(products), &files.clusters, &files.order).run()?;
    report.binaries.iter_mut().for_each(|binary| name_for_user(&mut binary.path, products));
    runner.tell(Event::Verified(&report));
    ensure!(report.is_applied(), report.failure());
    Ok(())
}

fn paths(products: &[Product]) -> Vec<PathBuf> {
    products.iter().map(|product| product.path.clone()).collect()
}
