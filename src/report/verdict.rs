//! Whether a layout is worth the rebuild, in words.

use indicatif::HumanBytes;
use serde::Serialize;

use super::words::{counted, percent};
use crate::job::{BinaryStats, ProfileMatch, Subject};
use crate::layout::cost::CACHE_SIZE;
use crate::layout::own_share;
use crate::profile::Profile;
use crate::samples;

/// A smaller saving in taken branches is lost in the noise of a clock.
const LEAST_GAIN: f64 = 0.02;
/// The most of the program's taken branches that an ample profile misses.
const MOST_UNSEEN: f64 = 0.01;
/// Fewer independent samples can miss whole phases of a program, however many branches each holds.
const FEWEST_SAMPLES: u64 = 100;
/// The most of a saved profile that may find no place in a newer build.
const MOST_UNMATCHED: f64 = 0.1;

/// The answers to three questions, and what follows from them.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// What to do, in a sentence.
    pub advice: &'static str,
    /// Does the layout save taken branches?
    pub gain: Finding,
    /// Is the program large enough to gain in the caches?
    pub size: Finding,
    /// Does the profile have enough samples?
    pub samples: Finding,
}

/// The answer to one question.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Whether it speaks for the layout.
    pub is_good: bool,
    /// The answer, in a few words.
    pub answer: String,
    /// The figures behind it, and the cure if there is one.
    pub reason: String,
}

impl Verdict {
    /// Judges one binary of a job whose recordings had these `samples`, and whose binaries take the `mapped_share` of
    /// the taken branches.
    pub fn new(subject: &Subject, stats: &BinaryStats, samples: &samples::Stats, mapped_share: f64) -> Verdict {
        let (gain, size, samples) =
            (gain(subject, samples, mapped_share), size(subject), enough(&subject.profile, samples));
        let samples = with_age(samples, &stats.matches);
        let advice = match (gain.is_good, size.is_good, samples.is_good) {
            (true, true, true) => "Worth rebuilding with this layout",
            (true, true, false) => "Worth rebuilding, and a better recording would gain more",
            (false, _, true) if subject.binary.is_laid_out() => "Keep the layout that it has",
            (false, true, true) => "Few branches to save: any gain must come from the caches",
            (true, false, true) => "Too small to gain much: time it before you keep the layout",
            (false, false, true) => "Nothing to gain from a layout of this binary",
            (.., false) => "Make a better recording before you judge",
        };
        Verdict { advice, gain, size, samples }
    }
}

fn gain(Subject { binary, profile, layout }: &Subject, samples: &samples::Stats, mapped_share: f64) -> Finding {
    let (saved, own) = (layout.stats.taken_branches_saved, own_share(&profile.stats, samples));
    let answer = format!("{} {} taken branches", percent(saved.abs()), if saved < 0.0 { "more" } else { "fewer" });
    let mut reason = match own < 1.0 {
        true => format!(
            "That is for the whole process, on the profiled work. This binary's mapped code takes {} of its branches.",
            percent(own)
        ),
        false => "That is for the profiled work, of which the profile shows only this binary's branches.".into(),
    };
    if binary.is_laid_out() {
        reason += " It was built with a layout already, so the forecast is against that one.";
    } else if mapped_share < 0.5 {
        reason += " Build the libraries with an address map too, and add them with --binary.";
    }
    Finding { is_good: saved >= LEAST_GAIN, answer, reason }
}

fn size(Subject { layout, .. }: &Subject) -> Finding {
    let (stats, cache) = (&layout.stats, CACHE_SIZE / 1024.0);
    let ran = format!("{} ran, in {}.", HumanBytes(stats.hot_bytes), counted(stats.hot_functions as u64, "function"));
    let (answer, reason) = match stats.fits_cache {
        true => ("Too small", format!("{ran} The hot code fits an instruction cache of {cache} KiB already.")),
        false => ("Large enough", format!("{ran} The hot code overflows an instruction cache of {cache} KiB.")),
    };
    Finding { is_good: !stats.fits_cache, answer: answer.into(), reason }
}

fn enough(profile: &Profile, samples: &samples::Stats) -> Finding {
    let used = match samples.independent < samples.used {
        true => format!("{} in {}", counted(samples.used, "sample"), counted(samples.independent, "burst")),
        false => counted(samples.used, "sample"),
    };
    if profile.stats.plain_samples > 0 {
        let reason =
            format!("{used}, with no branches, so the edges are estimates. Use hotblocks record, or perf record -b.");
        return Finding { is_good: false, answer: "Plain samples only".into(), reason };
    }
    let unseen = unseen_share(profile);
    let mut reason =
        format!("{used}. An estimated {} of the taken branches go a way that none of them shows.", percent(unseen));
    let is_good = unseen <= MOST_UNSEEN && samples.independent >= FEWEST_SAMPLES;
    if unseen > MOST_UNSEEN {
        let most = percent(MOST_UNSEEN);
        reason += &format!(" Above {most} the forecast runs high; record more of the work, or more often.");
    } else if !is_good {
        reason += " So few can miss whole phases of a program; record for longer, or more often.";
    }
    Finding { is_good, answer: if is_good { "Enough samples" } else { "Too few samples" }.into(), reason }
}

/// Adds what is known of the saved profile of another build that matches worst.
fn with_age(mut finding: Finding, matches: &[ProfileMatch]) -> Finding {
    let stale = matches.iter().filter(|one| one.is_stale);
    let Some(worst) = stale.max_by(|left, right| left.matched.unmatched.total_cmp(&right.matched.unmatched)) else {
        return finding;
    };
    let (name, unmatched) = (samples::name(&worst.profile), worst.matched.unmatched);
    finding.reason += &format!(" {name} is of another build, and {} of it matches nothing here.", percent(unmatched));
    if unmatched > MOST_UNMATCHED {
        (finding.is_good, finding.answer) = (false, "An outdated profile".into());
        finding.reason += " Record this build.";
    }
    finding
}

/// The chance that the next taken branch is a new one is about the share of those that were seen once (Good and Turing).
fn unseen_share(profile: &Profile) -> f64 {
    let branches = profile.sampled.functions.iter().flat_map(|(_, tally)| &tally.branches);
    let (once, all) =
        branches.fold((0.0, 0.0), |(once, all), one| (once + f64::from(one.count == 1), all + one.count as f64));
    if all > 0.0 { once / all } else { 1.0 }
}
