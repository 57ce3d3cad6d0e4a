//! The arguments of every command that works out a layout.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::inputs;
use super::progress::Bar;
use crate::job::{Job, Outcome, Subject};
use crate::layout::{self, Effort};

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub inputs: inputs::Arguments,

    /// Another binary to lay out from the same recordings, such as a library. May repeat
    #[arg(long = "binary", value_name = "FILE", help_heading = "Binaries")]
    pub more_binaries: Vec<PathBuf>,
    /// Give all the binaries one layout, in one pair of files
    #[arg(long, help_heading = "Binaries")]
    pub combine: bool,

    /// How much time to spend
    #[arg(long, value_enum, default_value_t, help_heading = "Layout")]
    pub effort: Effort,
    /// The cluster file of an earlier layout, to keep what is still good of it
    #[arg(long, value_name = "FILE", help_heading = "Layout", requires = "previous_order")]
    pub previous_clusters: Option<PathBuf>,
    /// The symbol order of that layout
    #[arg(long, value_name = "FILE", help_heading = "Layout", requires = "previous_clusters")]
    pub previous_order: Option<PathBuf>,
    /// Use the counts as sampled, without making them consistent. Nothing is cloned then
    #[arg(long, help_heading = "Layout")]
    pub no_repair: bool,
    /// Clone no paths
    #[arg(long, help_heading = "Layout")]
    pub no_cloning: bool,
    /// Keep the hot code of each function together, instead of cutting it into parts
    #[arg(long, help_heading = "Layout")]
    pub no_pieces: bool,
    /// Keep the cold blocks of each function at its end, instead of in a cold part
    #[arg(long, help_heading = "Layout")]
    pub no_splitting: bool,
    /// Keep the compiler's order of the hot blocks
    #[arg(long, help_heading = "Layout")]
    pub no_block_order: bool,
    /// Order functions by heat alone, not by which run together
    #[arg(long, help_heading = "Layout")]
    pub no_function_order: bool,
    /// Write for this major version of LLVM, not for the one that built the binary
    #[arg(long, value_name = "N", help_heading = "Layout", value_parser = clap::value_parser!(u32).range(12..))]
    pub llvm_version: Option<u32>,
}

impl Arguments {
    /// Runs the job, with a progress bar unless it `is_quiet`, and keeps what the files were made from.
    pub fn study(&self, is_quiet: bool) -> Result<(Outcome, Vec<Subject>)> {
        let bar = self.start(is_quiet)?;
        self.job().study(&|recording, done, total| bar.update(recording, done, total))
    }

    /// Checks the arguments, and gets the threads and the progress bar ready.
    pub fn start(&self, is_quiet: bool) -> Result<Bar> {
        ensure!(
            self.more_binaries.is_empty() || self.combine || self.previous_clusters.is_none(),
            "the previous layout is one pair of files, but each binary gets its own; add --combine, or lay out one at a time"
        );
        self.inputs.start_threads()?;
        Ok(Bar::new(is_quiet))
    }

    /// The files that are read, which no output may replace.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let job = self.job();
        let previous = job.previous_clusters.into_iter().chain(job.previous_order).collect();
        [job.binaries, job.recordings, job.debug_files, previous].concat()
    }

    pub fn job(&self) -> Job {
        Job {
            binaries: std::iter::once(&self.inputs.binary).chain(&self.more_binaries).cloned().collect(),
            combine: self.combine,
            llvm_version: self.llvm_version,
            no_repair: self.no_repair,
            previous_clusters: self.previous_clusters.clone(),
            previous_order: self.previous_order.clone(),
            layout: layout::Options {
                effort: self.effort,
                reorder_blocks: !self.no_block_order,
                split_functions: !self.no_splitting,
                reorder_functions: !self.no_function_order,
                clone_paths: !self.no_cloning,
                place_pieces: !self.no_pieces,
            },
            ..self.inputs.job()
        }
    }
}
