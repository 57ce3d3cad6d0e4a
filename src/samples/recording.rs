//! One recording: opens it, and runs the reader for its format.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::counts::{Counts, sum_by_key};
use super::formats::aggregated::Aggregated;
use super::formats::frequencies::Frequencies;
use super::formats::perf_data::PerfData;
use super::formats::script::Script;
use super::formats::{self, SAMPLE_SIZE};
use super::history::listed_name;
use super::inventory::{EventShare, FileShare, Format, Inventory};
use super::scan::{Scan, scan};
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
        let targets = Targets::new(targets)?;
        open(path).and_then(|(main, rest)| read(&main, &rest, &targets, progress)).with_context(|| name(path))
    }
}

/// How messages name a recording.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// The main file, and the others of a `perf record --threads` folder.
fn open(path: &Path) -> Result<(File, Vec<File>)> {
    const CANNOT_OPEN: &str = "cannot open it; name a recording, such as that of `perf record -b -- COMMAND`";
    if path == "-" || !path.is_dir() {
        let opened =
            if path == "-" { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let mut file = opened.context(CANNOT_OPEN)?;
        let is_whole_file = file.metadata()?.is_file() && file.stream_position()? == 0;
        return Ok((if is_whole_file { file } else { spool(file)? }, Vec::new()));
    }
    let main =
        File::open(path.join("data")).context("it is a folder that perf did not write; name the recordings in it")?;
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let number = |path: &Path| path.file_name()?.to_str()?.strip_prefix("data.")?.parse::<u32>().ok();
    paths.retain(|path| number(path).is_some());
    paths.sort();
    Ok((main, paths.iter().map(File::open).collect::<io::Result<_>>().context(CANNOT_OPEN)?))
}

/// A stream is copied into a nameless file, because it may have to be read twice.
fn spool(mut stream: File) -> Result<File> {
    // What is no recording may be endless, so it is refused before it can fill the disk.
    let mut start = Vec::new();
    (&stream).take(SAMPLE_SIZE).read_to_end(&mut start)?;
    formats::detect(&start)?;
    let copy = tempfile::tempfile().and_then(|mut file| {
        file.write_all(&start)?;
        io::copy(&mut stream, &mut file).map(|_| file)
    });
    copy.context("cannot copy it to a temporary file; set TMPDIR to a folder with room for it")
}

fn read(main: &File, rest: &[File], targets: &Targets, progress: Progress) -> Result<Recording> {
    let mut start = vec![0; main.metadata()?.len().min(SAMPLE_SIZE) as usize];
    main.read_exact_at(&mut start, 0)?;
    let format = formats::detect(&start)?;
    ensure!(
        rest.is_empty() || format == Format::PerfData,
        "it is a folder that perf did not write; name the recordings in it"
    );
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
    let sampled = scan.history.files.iter().zip(&scan.totals.by_file).filter(|&(_, &samples)| samples > 0);
    let mut files: Vec<_> =
        sampled.map(|(file, &samples)| (listed_name(&file.path), file.build_id.as_ref(), samples)).collect();
    let unknown = scan.totals.samples - files.iter().map(|file| file.2).sum::<u64>();
    files.extend((unknown > 0).then_some((&b"[unknown]"[..], None, unknown)));
    sum_by_key(&mut files, |file| (file.0, file.1), |file| &mut file.2);
    files.sort_by_key(|file| std::cmp::Reverse(file.2));
    let share = |(path, build_id, samples): (&[u8], Option<&BuildId>, u64)| FileShare {
        path: String::from_utf8_lossy(path).into_owned(),
        build_id: build_id.cloned(),
        samples,
        share: samples as f64 / scan.totals.samples as f64,
    };
    files.into_iter().map(share).collect()
}
