//! How much of the recorded work a layout would reach, and where the rest is.
//!
//! Work is counted in samples of the processes that run the binaries. Code of the system, such as libc, is out
//! of the user's hands. So a run fails if most of the *project's* work is missed, or if next to nothing is reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Product, Runner, is_of_the_system, shortened};
use crate::address::LinkAddress;
use crate::binary::Binary;
use crate::job::Outcome;
use crate::layout::own_share;
use crate::output;
use crate::samples::{Recording, Target, printable};

/// A profile of fewer separate samples shows little but chance.
const LEAST_SAMPLES: u64 = 6;
/// By default the layout must reach this share of all work, and also most of the project's.
const LEAST_SHARE: f64 = 0.1;
/// The project's code that gets no layout is reported from this share on, and the system's from the next.
const NOTABLE: f64 = 0.02;
const NOTABLE_IN_THE_SYSTEM: f64 = 0.1;

/// A place whose code gets no layout.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Missed {
    /// A program or a shared library of the project.
    Unnamed(PathBuf),
    /// An object or an archive of the project, which was not compiled by the watched build.
    Prebuilt(PathBuf),
    /// The PLT, or static libraries of the system, in this binary.
    Unmapped(PathBuf),
    System(PathBuf),
}

/// Shares of all the work.
pub struct Coverage {
    pub reached: f64,
    missed: Vec<(Missed, f64)>,
    samples: u64,
}

impl Coverage {
    /// Measures `recordings` of these very `products`. There is nothing to say if they never ran.
    pub fn of_recordings(products: &[Product], recordings: &[PathBuf]) -> Option<Coverage> {
        let open = |product: &Product| Binary::open(product.readable(), &[]).ok();
        let binaries: Vec<Binary> = products.iter().map(open).collect::<Option<_>>()?;
        let mut work = Work::default();
        // The layout tells of a file that cannot be read.
        recordings.iter().try_for_each(|recording| work.add(recording, &binaries, products)).ok()?;
        let total = work.reached + work.missed.values().sum::<f64>();
        let mut missed = Vec::from_iter(work.missed.into_iter().map(|(place, work)| (place, work / total)));
        missed.sort_by(|left, right| right.1.total_cmp(&left.1));
        (total > 0.0).then_some(Coverage { reached: work.reached / total, missed, samples: work.separate_samples })
    }

    /// Measures a layout from saved profiles, which say how much is missed, but not where.
    pub fn of_profiles(outcome: &Outcome) -> Coverage {
        let hot = outcome.files[0].binaries.iter().filter(|binary| binary.layout.hot_functions > 0);
        let reached = hot.map(|binary| own_share(&binary.branches, &outcome.samples)).sum();
        Coverage { reached, missed: Vec::new(), samples: outcome.samples.independent }
    }

    /// Tells of the hot code that gets no layout, and fails if the layout is not worth a rebuild. `least` is the share
    /// that the user asks for instead of the default.
    pub fn judge(&self, least: Option<f64>, how_to_add: &str, runner: &Runner) -> Result<()> {
        for (place, share) in &self.missed {
            if *share >= if place.is_of_the_project() { NOTABLE } else { NOTABLE_IN_THE_SYSTEM } {
                runner.note(place.describe(*share, how_to_add));
            }
        }
        let of_the_project = || self.missed.iter().filter(|(place, _)| place.is_of_the_project());
        let curable: f64 = of_the_project().map(|(_, share)| share).sum();
        let is_enough = self.reached >= least.unwrap_or(LEAST_SHARE.max(curable));
        let cure = match of_the_project().next().filter(|_| curable > NOTABLE) {
            Some((place, share)) => place.describe(*share, how_to_add),
            None => {
                "train on work that keeps the program's own code busy, or name the library that does the work".into()
            }
        };
        let percent = (100.0 * self.reached).floor();
        let override_hint = format!(". To go on all the same, add --min-coverage {percent}%");
        let hint = if percent > 0.0 { &override_hint } else { "" };
        ensure!(is_enough, "the layout would reach only {percent}% of the work: {cure}{hint}");
        ensure!(
            self.samples >= LEAST_SAMPLES,
            "the layout would rest on only {} of the {LEAST_SAMPLES} samples that it needs at least; train or record for \
             longer, a second or more",
            self.samples
        );
        Ok(())
    }
}

impl Missed {
    fn is_of_the_project(&self) -> bool {
        matches!(self, Missed::Unnamed(_) | Missed::Prebuilt(_))
    }

    fn describe(&self, share: f64, how_to_add: &str) -> String {
        let (Missed::Unnamed(path) | Missed::Prebuilt(path) | Missed::Unmapped(path) | Missed::System(path)) = self;
        let (name, percent) = (printable(&shortened(path).to_string_lossy()), 100.0 * share);
        match self {
            Missed::Unnamed(_) => format!("{name} has {percent:.0}% of the work, but gets no layout; {how_to_add}"),
            Missed::Prebuilt(_) => format!(
                "{name} has {percent:.0}% of the work, but gets no layout, as this build did not compile it from a file in \
                 one call of clang; if it is left from an earlier build, add a --clean command that removes it"
            ),
            Missed::Unmapped(_) => format!(
                "code of {name} with no address map, such as the PLT and prebuilt libraries, has {percent:.0}% of the \
                 work, and gets no layout"
            ),
            Missed::System(_) => format!("the system's {name} has {percent:.0}% of the work, and gets no layout"),
        }
    }
}

/// Amounts of work, in samples.
#[derive(Default)]
struct Work {
    reached: f64,
    missed: BTreeMap<Missed, f64>,
    separate_samples: u64,
}

impl Work {
    fn add(&mut self, recording: &Path, binaries: &[Binary], products: &[Product]) -> Result<()> {
        let targets = Vec::from_iter(binaries.iter().map(Target::from));
        let recording = Recording::read(recording, &targets, &|_, _| {})?;
        self.separate_samples += recording.stats.independent;
        for file in &recording.inventory.binaries {
            let (path, samples) = (PathBuf::from(&file.path), file.samples_beside_targets as f64);
            let is_this = |(binary, product): (&Binary, &Product)| match &file.build_id {
                Some(id) => binary.build_id().is_some_and(|own| own.matches(id)),
                None => output::is_same(&path, &product.path),
            };
            let Some(index) = binaries.iter().zip(products).position(is_this) else {
                let is_system = !path.is_absolute() || !path.exists() || is_of_the_system(&path);
                *self
                    .missed
                    .entry(if is_system { Missed::System(path) } else { Missed::Unnamed(path) })
                    .or_default() += samples;
                continue;
            };
            let counts = &recording.findings[index].counts;
            let branches = counts.traces.iter().filter_map(|trace| Some((trace.from.address()?, trace.count)));
            let places = Vec::from_iter(branches.chain(counts.points.iter().copied()));
            self.share_out(samples, &places, &binaries[index], &products[index]);
        }
        Ok(())
    }

    /// Divides a binary's `samples` among its kinds of code, by the counts at `places`.
    fn share_out(&mut self, samples: f64, places: &[(LinkAddress, u64)], binary: &Binary, product: &Product) {
        let symbols = Vec::from_iter(binary.symbols());
        let total: u64 = places.iter().map(|(_, count)| count).sum();
        for &(address, count) in places {
            let work = samples * count as f64 / total.max(1) as f64;
            let symbol = symbols[..symbols.partition_point(|&(start, _)| start <= address)].last();
            let place = match symbol.and_then(|(_, name)| product.prebuilt.get(*name)) {
                Some(file) => Missed::Prebuilt(file.clone()),
                None if binary.function_at(address).is_none() => Missed::Unmapped(product.path.clone()),
                None => {
                    self.reached += work;
                    continue;
                }
            };
            *self.missed.entry(place).or_default() += work;
        }
    }
}
