//! One recording: runs the reader for its format.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::counts::Counts;
use super::formats::aggregated::Aggregated;
use super::formats::frequencies::Frequencies;
use super::formats::perf_data::PerfData;
use super::formats::script::Script;
use super::history::listed_name;
use super::inventory::{EventShare, FileShare, Format, Inventory};
use super::scan::{Scan, scan};
use super::source::Source;
use super::stats::{SampleDrop, Stats};
use super::targets::{Claim, Target, Targets};
use crate::address::BuildId;

/// Is told how many bytes of a recording have been read, and how many it has.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// What one recording holds.
pub struct Recording {
    /// Its totals.
    pub inventory: Inventory,
    /// What was used of it.
    pub stats: Stats,
    /// What it says of each target, in their order.
    pub findings: Vec<Finding>,
    /// Whether it says where any file was mapped.
    pub has_mappings: bool,
}

/// What one recording says of one binary.
pub struct Finding {
    /// The binary's samples.
    pub counts: Counts,
    /// Whether a build id shows that all of them are from this very build.
    pub is_verified: bool,
    /// The build id of a sampled file that has the binary's name and is another build.
    pub other_build: Option<BuildId>,
}

impl Recording {
    /// Reads the file or folder at `path`, or standard input for `-`, and counts the samples in `targets`.
    pub fn read(path: &Path, targets: &[Target], progress: Progress) -> Result<Recording> {
        Recording::read_from(&Source::open(path)?, targets, progress)
    }

    /// The same, of an input that is open already.
    pub fn read_from(source: &Source, targets: &[Target], progress: Progress) -> Result<Recording> {
        read(source, &Targets::new(targets)?, progress).with_context(|| source.name.clone())
    }
}

fn read(Source { format, main, rest, .. }: &Source, targets: &Targets, progress: Progress) -> Result<Recording> {
    let format = *format;
    let size = rest.iter().chain([main]).map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
    let progress = &|remaining| progress(size.saturating_sub(remaining), size);

    let mut inventory = Inventory {
        format,
        samples: 0,
        branch_entries: 0,
        lost_samples: 0,
        cut_short: false,
        events: vec![],
        binaries: vec![],
    };
    let scan = match format {
        Format::Saved => bail!("it is a saved profile, where a recording is needed"),
        Format::PerfScript => scan(|| Script::new(main), targets, progress)?.0,
        Format::PreAggregated => scan(|| Aggregated::new(main), targets, progress)?.0,
        Format::Frequencies => scan(|| Frequencies::new(main), targets, progress)?.0,
        Format::PerfData => {
            let (scan, reader) = scan(|| PerfData::new(main, rest), targets, progress)?;
            (inventory.lost_samples, inventory.cut_short) = (reader.state.lost(), reader.is_cut_short);
            let samples = scan.totals.by_event.iter().copied().chain(std::iter::repeat(0));
            inventory.events = (reader.state.events.list().iter().zip(samples))
                .map(|(event, samples)| EventShare {
                    name: event.name.clone(),
                    samples,
                    branch_stacks: event.has_branch_stacks(),
                })
                .collect();
            scan
        }
    };
    (inventory.samples, inventory.branch_entries) = (scan.totals.samples, scan.totals.branch_entries);
    inventory.binaries = shares(&scan);
    let mut stats = scan.totals.stats();
    stats.dropped.add(SampleDrop::Lost, inventory.lost_samples);
    let findings =
        targets.counts(&scan.slots).into_iter().enumerate().map(|(target, counts)| finding(&scan, target, counts));
    Ok(Recording { inventory, stats, findings: findings.collect(), has_mappings: !scan.history.files.is_empty() })
}

fn finding(scan: &Scan, target: usize, counts: Counts) -> Finding {
    let files = scan.history.files.iter().enumerate();
    let claims: Vec<_> = files
        .filter_map(|(index, file)| file.claim.filter(|claim| claim.1 == target).map(|claim| (claim.0, index)))
        .collect();
    let has = |wanted| claims.iter().any(|&(claim, _)| claim == wanted);
    let was_sampled = |file: usize| scan.totals.by_file.get(file).is_some_and(|&samples| samples > 0);
    let other = claims.iter().find(|&&(claim, file)| claim == Claim::OtherBuild && was_sampled(file));
    Finding {
        counts,
        is_verified: has(Claim::BuildId) && !has(Claim::Name) && !has(Claim::Path),
        other_build: other.and_then(|&(_, file)| scan.history.files[file].build_id.clone()),
    }
}

fn shares(scan: &Scan) -> Vec<FileShare> {
    let totals = &scan.totals;
    let sampled = scan.history.files.iter().zip(totals.by_file.iter().zip(&totals.by_file_beside_targets));
    // A file that was mapped in several ways is listed once.
    let mut files: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for (file, (samples, beside_targets)) in sampled.filter(|(_, (samples, _))| **samples > 0) {
        let sums = files.entry((listed_name(&file.path), file.build_id.as_ref())).or_default();
        *sums = (sums.0 + samples, sums.1 + beside_targets);
    }
    let unknown = totals.samples - totals.by_file.iter().sum::<u64>();
    if unknown > 0 {
        files.entry((b"[unknown]", None)).or_default().0 += unknown;
    }
    let mut shares = Vec::from_iter(files.into_iter().map(|((path, build_id), (samples, beside_targets))| FileShare {
        path: String::from_utf8_lossy(path).into_owned(),
        build_id: build_id.cloned(),
        samples,
        share: samples as f64 / totals.samples as f64,
        samples_beside_targets: beside_targets,
    }));
    shares.sort_by_key(|file| std::cmp::Reverse(file.samples));
    shares
}
