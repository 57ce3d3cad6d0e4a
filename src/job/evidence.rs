//! Reads recordings and saved profiles into what was sampled of each binary, and refuses those that are not of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Job, path_as_text};
use crate::binary::Binary;
use crate::profile::{self, Matched, Sampled, Saved};
use crate::samples::{self, Format, Recording, Samples, Source, Target};

/// The share of a recording's branches that must fit the code, when no build id shows that it is of this build.
const LEAST_FIT_BY_NAME: f64 = 0.9;
/// The same when build ids agree. It is lower because a kernel patches its own code.
const LEAST_FIT_BY_ID: f64 = 0.5;
/// The share of a saved profile that must match by default. Releases two years apart match twice as well.
pub const LEAST_MATCH: f64 = 0.4;

/// How well a saved profile matches the build that it was used for.
#[derive(Clone, Debug, Serialize)]
pub struct ProfileMatch {
    /// Its path, as given.
    #[serde(serialize_with = "path_as_text")]
    pub profile: PathBuf,
    /// Whether any of it is from another build.
    pub is_stale: bool,
    /// The shares of its weight.
    #[serde(flatten)]
    pub matched: Matched,
}

/// What all inputs say.
pub struct Evidence {
    /// Of each binary.
    pub sampled: Vec<Sampled>,
    pub matches: Vec<Vec<ProfileMatch>>,
    pub samples: Samples,
}

impl Job {
    pub(super) fn read(&self, binaries: &[Binary], progress: &(dyn Fn(&Path, u64, u64) + Sync)) -> Result<Evidence> {
        let mut targets: Vec<_> =
            binaries.iter().map(|binary| Target { ignore_build_id: self.ignore_build_id, ..binary.into() }).collect();
        targets[0].recorded_as = self.recorded_as.as_deref();
        let count = binaries.len();
        let mut evidence = Evidence {
            sampled: vec![Sampled::default(); count],
            matches: vec![Vec::new(); count],
            samples: Samples::new(count),
        };
        let (mut least_fit, mut first_recording, mut fullness) = (LEAST_FIT_BY_ID, None, 0.0);
        let mut totals = vec![samples::Stats::default(); count];
        for path in &self.recordings {
            let source = Source::open(path)?;
            if source.format == Format::Saved {
                let saved = read_saved(&source)?;
                fullness += saved.fullness();
                ensure!(fullness <= 1.0, "{}: {}", source.name, profile::TOO_MUCH);
                totals[self.add_saved(&mut evidence, path, &saved, binaries)?].add(&saved.samples);
                continue;
            }
            let recording = Recording::read_from(&source, &targets, &|done, total| progress(path, done, total))?;
            let findings = binaries.iter().zip(&recording.findings);
            for (binary, finding) in findings.filter(|(_, finding)| !finding.is_verified && !finding.counts.is_empty())
            {
                least_fit = LEAST_FIT_BY_NAME;
                // In the sum, one recording of another build would hide among the good ones.
                if self.recordings.len() > 1 {
                    check_fit(binary, &Sampled::new(binary, &finding.counts), path, least_fit)?;
                }
            }
            evidence.samples.add(path, recording, binaries)?;
            first_recording.get_or_insert(path);
        }
        // The profiles of a program and its libraries may hold the same samples, so only the binary with most counts.
        evidence.samples.add_totals(totals.iter().max_by_key(|totals| totals.used).expect("there is a binary"));
        let all_counts = std::mem::take(&mut evidence.samples.counts);
        for ((binary, counts), sum) in binaries.iter().zip(all_counts).zip(&mut evidence.sampled) {
            let Some(recording) = first_recording else { break };
            ensure!(
                counts.is_empty() || evidence.samples.stats().used > 0,
                "{}: it has straight runs of {}, but none of the branches between them; add the `B` or `T` lines",
                samples::name(recording),
                binary.path.display()
            );
            let sampled = Sampled::new(binary, &counts);
            check_fit(binary, &sampled, recording, least_fit)?;
            sum.add(sampled);
        }
        let used = evidence.samples.stats().used;
        ensure!(
            used >= self.min_samples,
            "{}: {used} samples are of it, and --min-samples asks for {}; record for longer, or add more profiles",
            binaries[0].path.display(),
            self.min_samples
        );
        Ok(evidence)
    }

    /// A saved profile is of one binary: that of its build, or else the one that it matches best. Returns which.
    fn add_saved(&self, evidence: &mut Evidence, path: &Path, saved: &Saved, binaries: &[Binary]) -> Result<usize> {
        let own = binaries.iter().position(|binary| binary.identity() == saved.build);
        let tried = (0..binaries.len()).filter(|&index| own.is_none_or(|own| own == index));
        let (index, (sampled, matched)) = (tried.map(|index| (index, saved.resolve(&binaries[index]))))
            .min_by(|(_, (_, left)), (_, (_, right))| left.unmatched.total_cmp(&right.unmatched))
            .expect("there is a binary");
        check_match(matched, self.min_match, &binaries[index].path).with_context(|| samples::name(path))?;
        evidence.sampled[index].add(sampled);
        evidence.matches[index].push(ProfileMatch {
            profile: path.into(),
            is_stale: own.is_none() || matched.exact < 1.0,
            matched,
        });
        Ok(index)
    }
}

/// Reads an input that must be a saved profile.
pub fn read_saved(source: &Source) -> Result<Saved> {
    ensure!(source.format == Format::Saved, "{}: {}", source.name, profile::FormatError::Foreign);
    Saved::from_bytes(&source.bytes()?).with_context(|| source.name.clone())
}

pub(super) fn check_match(matched: Matched, least: Option<f64>, onto: &Path) -> Result<()> {
    let (share, onto) = (1.0 - matched.unmatched, onto.display());
    let percent = (1000.0 * share).floor() / 10.0;
    match least {
        Some(least) => ensure!(
            share >= least,
            "only {percent}% of it matches {onto}, and --min-match asks for {}%; profile a newer build",
            (1000.0 * least).round() / 10.0
        ),
        None => ensure!(
            share >= LEAST_MATCH,
            "only {percent}% of it matches {onto}, so it is of another program or far too old; profile a newer build, or lower --min-match"
        ),
    }
    Ok(())
}

fn check_fit(binary: &Binary, sampled: &Sampled, recording: &Path, least: f64) -> Result<()> {
    let fit = profile::Stats::of(sampled).fit();
    ensure!(
        fit >= least,
        "{}: only {:.0}% of its samples in {} fit the code, so it is of another build; record this binary, or name the one that was recorded",
        samples::name(recording),
        (100.0 * fit).floor(),
        binary.path.display()
    );
    Ok(())
}
