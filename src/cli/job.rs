//! The arguments of every command that works out a layout.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::inputs;
use super::progress::Bar;
use super::switches::Switches;
use crate::job::{Job, Outcome, Subject};
use crate::part_names::AfterLink;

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

    #[command(flatten)]
    pub switches: Switches,
    /// Split functions for a rebuild on which you will run `hotblocks name-parts`, to keep the names in backtraces
    #[arg(long, help_heading = "Layout", conflicts_with = "allow_unnamed_parts")]
    pub name_parts: bool,
    /// The cluster file of an earlier layout, to keep what is still good of it
    #[arg(long, value_name = "FILE", help_heading = "Layout", requires = "previous_order")]
    pub previous_clusters: Option<PathBuf>,
    /// The symbol order of that layout
    #[arg(long, value_name = "FILE", help_heading = "Layout", requires = "previous_clusters")]
    pub previous_order: Option<PathBuf>,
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
        let settings = self.switches.job();
        Job {
            after_link: if self.name_parts { AfterLink::TypeParts } else { settings.after_link },
            binaries: std::iter::once(&self.inputs.binary).chain(&self.more_binaries).cloned().collect(),
            combine: self.combine,
            previous_clusters: self.previous_clusters.clone(),
            previous_order: self.previous_order.clone(),
            ..self.inputs.add_to(settings)
        }
    }
}
