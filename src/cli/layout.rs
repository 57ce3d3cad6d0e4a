//! `hotblocks layout`.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::progress::Bar;
use super::summary::{Pair, Summary};
use crate::job::{Files, Job};
use crate::layout::{self, Effort};
use crate::output;

/// Writes the cluster file and the symbol order with which to rebuild a binary
#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The binary that was profiled, built with -fbasic-block-address-map
    pub binary: PathBuf,
    /// Its recordings, in any format, or - for standard input. Several add up
    #[arg(value_name = "PROFILE", default_value = "perf.data")]
    pub recordings: Vec<PathBuf>,

    /// The cluster file to write [default: NAME.clusters, after the binary]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub clusters: Option<PathBuf>,
    /// The symbol order to write [default: NAME.order]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub order: Option<PathBuf>,
    /// Write for this major version of LLVM, not for the one that built the binary
    #[arg(long, value_name = "N", help_heading = "Output", value_parser = clap::value_parser!(u32).range(12..))]
    pub llvm_version: Option<u32>,

    /// Another binary to lay out from the same recordings, such as a library. May repeat
    #[arg(long = "binary", value_name = "FILE", help_heading = "Binaries")]
    pub more_binaries: Vec<PathBuf>,
    /// Write one pair of files for all the binaries, not a pair for each
    #[arg(long, help_heading = "Binaries")]
    pub combine: bool,
    /// The debug file of a stripped binary. May repeat
    #[arg(long = "debug-file", value_name = "FILE", help_heading = "Binaries")]
    pub debug_files: Vec<PathBuf>,
    /// The binary's file name or full path in a recording that has no build ids
    #[arg(long, value_name = "NAME", help_heading = "Binaries")]
    pub recorded_as: Option<PathBuf>,
    /// Find the binary by name even where the build ids differ. Its code must still fit the samples
    #[arg(long, help_heading = "Binaries")]
    pub ignore_build_id: bool,

    /// How much time to spend
    #[arg(long, value_enum, default_value_t, help_heading = "Layout")]
    pub effort: Effort,
    /// Use the counts as sampled, without making them consistent. Nothing is cloned then
    #[arg(long, help_heading = "Layout")]
    pub no_repair: bool,
    /// Clone no paths
    #[arg(long, help_heading = "Layout")]
    pub no_cloning: bool,
    /// Keep the hot code of each function in one piece
    #[arg(long, help_heading = "Layout")]
    pub no_pieces: bool,
    /// Keep each function whole, with its cold blocks at its end
    #[arg(long, help_heading = "Layout")]
    pub no_splitting: bool,
    /// Keep the compiler's order of the hot blocks
    #[arg(long, help_heading = "Layout")]
    pub no_block_order: bool,
    /// Order functions by heat alone, not by which run together
    #[arg(long, help_heading = "Layout")]
    pub no_function_order: bool,

    /// Write the summary as JSON
    #[arg(long, value_name = "FILE", help_heading = "Messages")]
    pub stats: Option<PathBuf>,
    /// Print the time of each phase
    #[arg(long, help_heading = "Messages")]
    pub time: bool,
    /// Print no summary and no progress
    #[arg(long, short, help_heading = "Messages")]
    pub quiet: bool,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<u8>>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    ensure!(
        arguments.more_binaries.is_empty()
            || arguments.combine
            || (arguments.clusters.is_none() && arguments.order.is_none()),
        "--clusters and --order name one pair of files, but each binary gets its own; add --combine, or leave them out"
    );
    let threads = arguments.threads.map_or(0, |threads| threads.get().into());
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    let job = arguments.job();
    let bar = Bar::new(arguments.quiet);
    let mut outcome = job.run(&|recording, done, total| bar.update(recording, done, total))?;
    drop(bar);

    let pairs = outcome.files.iter().map(|files| arguments.pair(files)).collect::<Result<Vec<Pair>>>()?;
    let mut contents = Vec::new();
    for (pair, files) in pairs.iter().zip(&mut outcome.files) {
        contents.push((pair.clusters.clone(), std::mem::take(&mut files.clusters)));
        contents.push((pair.order.clone(), std::mem::take(&mut files.order)));
    }
    let summary = Summary { samples: outcome.samples, cut_short: outcome.cut_short, outputs: pairs };
    if let Some(path) = &arguments.stats {
        contents.push((path.clone(), (serde_json::to_string_pretty(&summary)? + "\n").into()));
    }
    let inputs = [job.binaries, job.recordings, job.debug_files].concat();
    outcome.phases.time("write", || output::write_all(&contents, &inputs))?;

    if !arguments.quiet {
        super::say(&summary.to_string());
    }
    for (name, time) in outcome.phases.0.iter().filter(|_| arguments.time) {
        super::say(&format!("{:8.1} ms  {name}\n", time.as_secs_f64() * 1e3));
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn job(&self) -> Job {
        Job {
            binaries: std::iter::once(&self.binary).chain(&self.more_binaries).cloned().collect(),
            recordings: self.recordings.clone(),
            debug_files: self.debug_files.clone(),
            recorded_as: self.recorded_as.clone(),
            ignore_build_id: self.ignore_build_id,
            combine: self.combine,
            llvm_version: self.llvm_version,
            no_repair: self.no_repair,
            layout: layout::Options {
                effort: self.effort,
                reorder_blocks: !self.no_block_order,
                split_functions: !self.no_splitting,
                reorder_functions: !self.no_function_order,
                clone_paths: !self.no_cloning,
                place_pieces: !self.no_pieces,
            },
        }
    }

    fn pair(&self, files: &Files) -> Result<Pair> {
        let name = Path::new(files.binaries[0].path.file_name().unwrap_or_default());
        let path =
            |given: &Option<PathBuf>, extension| given.clone().unwrap_or_else(|| name.with_added_extension(extension));
        Pair::new(files, path(&self.clusters, "clusters"), path(&self.order, "order"))
    }
}
