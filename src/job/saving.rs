//! The jobs that make saved profiles: from recordings, and from each other.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Job;
use super::evidence::{Evidence, ProfileMatch, check_match, read_saved};
use super::inputs::check_sampled;
use crate::profile::{Saved, Scale};
use crate::samples::Source;

/// A saved profile that has not been written yet.
pub struct Saving {
    /// The profile.
    pub profile: Saved,
    /// How well each saved profile among the inputs matched its build.
    pub matches: Vec<ProfileMatch>,
    /// The recordings that end early.
    pub cut_short: Vec<PathBuf>,
}

impl Job {
    /// Sums the recordings and profiles of the job's one binary, instead of laying it out.
    pub fn save(&self, progress: &(dyn Fn(&Path, u64, u64) + Sync)) -> Result<Saving> {
        let binaries = self.open_binaries()?;
        ensure!(binaries.len() == 1, "a saved profile is of one binary; save each by itself");
        let Evidence { mut sampled, mut matches, samples } = self.read(&binaries, progress)?;
        check_sampled(&binaries[0], &sampled[0], &samples)?;
        let profile = Saved::new(&binaries[0], sampled.remove(0), samples.stats())?;
        Ok(Saving { profile, matches: matches.remove(0), cut_short: samples.cut_short })
    }
}

/// Which saved profiles to add up, and how.
#[derive(Clone, Debug, Default)]
pub struct Merge {
    /// The profiles, oldest first. The sum is of the last one's build.
    pub profiles: Vec<PathBuf>,
    /// What each is multiplied by. With none, all weigh the same.
    pub weights: Vec<f64>,
    /// What the first is divided by.
    pub decay: Option<f64>,
    /// The share of a profile of another build that must match, if not the default.
    pub min_match: Option<f64>,
}

impl Merge {
    /// Reads the profiles one at a time, so that it holds only the sum and one more.
    pub fn run(&self) -> Result<Saving> {
        let count = self.profiles.len();
        let last = self.profiles.last().context("name a profile")?;
        ensure!(
            [0, count].contains(&self.weights.len()),
            "there are {count} profiles and {} weights; give --weight one number for each profile",
            self.weights.len()
        );
        ensure!(self.weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)), "a weight must be 0 or more");
        ensure!(
            self.decay.is_none_or(|decay| decay >= 1.0),
            "--decay divides the older profile, so it must be 1 or more; 2 halves it"
        );
        let (mut sum, mut matches) = (self.read(count - 1)?, Vec::new());
        // The newest go first, so that a function which the last did not run keeps its latest code.
        for (index, path) in self.profiles.iter().enumerate().rev().skip(1) {
            let gate = |matched, sum: &Saved, other: &Saved| {
                // The later one may have run only a little of the program, and that is no sign of another.
                let check = |matched| check_match(matched, self.min_match, last);
                let is_related = || sum.hot_functions() > 0 && check(sum.matched_onto(other)).is_ok();
                check(matched)
                    .or_else(|error| (self.min_match.is_none() && is_related()).then_some(()).ok_or(error))?;
                matches.insert(0, ProfileMatch { profile: path.clone(), is_stale: true, matched });
                Ok(())
            };
            sum.merge_if(self.read(index)?, gate).with_context(|| path.display().to_string())?;
        }
        ensure!(
            sum.hot_functions() > 0,
            "nothing is left of {}; raise the weights, or lower the decay",
            last.display()
        );
        Ok(Saving { profile: sum, matches, cut_short: Vec::new() })
    }

    fn read(&self, index: usize) -> Result<Saved> {
        let source = Source::open(&self.profiles[index])?;
        let (weight, decay) = (self.weights.get(index).copied(), self.decay.filter(|_| index == 0));
        let mut saved = read_saved(&source)?;
        saved.scale(Scale { weight: weight.unwrap_or(1.0), decay: decay.unwrap_or(1.0) }).context(source.name)?;
        Ok(saved)
    }
}
