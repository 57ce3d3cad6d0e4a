//! The arguments of every command that reads a binary and its profiles.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::job::Job;

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Arguments {
    /// The binary, built with -fbasic-block-address-map
    pub binary: PathBuf,
    /// Its recordings in any format, saved profiles of any of its builds, or - for standard input. Several add up
    #[arg(value_name = "PROFILE", default_value = "perf.data")]
    pub recordings: Vec<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<u8>>,

    /// The debug file of a stripped binary. May repeat
    #[arg(long = "debug-file", value_name = "FILE", help_heading = "Binaries")]
    pub debug_files: Vec<PathBuf>,
    /// The binary's file name or full path in a recording that has no build ids
    #[arg(long, value_name = "NAME", help_heading = "Binaries")]
    pub recorded_as: Option<PathBuf>,
    /// Find the binary by name even where the build ids differ. Its code must still fit the samples
    #[arg(long, help_heading = "Binaries")]
    pub ignore_build_id: bool,

    /// Refuse a saved profile unless this much of it matches the binary, such as 90% [default: 40%]
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Gates")]
    pub min_match: Option<f64>,
    /// Fail unless the profiles have this many samples of the binary in all
    #[arg(long, value_name = "N", help_heading = "Gates")]
    pub min_samples: Option<u64>,
}

impl Arguments {
    pub fn start_threads(&self) -> Result<()> {
        // Each pass frees what the next needs, which glibc would hand back to the kernel and fault in again.
        #[cfg(target_env = "gnu")]
        for option in [nix::libc::M_MMAP_THRESHOLD, nix::libc::M_TRIM_THRESHOLD] {
            // SAFETY: It only sets a limit of the allocator.
            unsafe { nix::libc::mallopt(option, 32 << 20) };
        }
        let threads = self.threads.map_or(0, |threads| threads.get().into());
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?)
    }

    pub fn job(&self) -> Job {
        self.add_to(Job::default())
    }

    /// The job `settings`, with these inputs.
    pub fn add_to(&self, settings: Job) -> Job {
        Job {
            binaries: vec![self.binary.clone()],
            recordings: self.recordings.clone(),
            debug_files: self.debug_files.clone(),
            recorded_as: self.recorded_as.clone(),
            ignore_build_id: self.ignore_build_id,
            min_match: self.min_match,
            min_samples: self.min_samples.unwrap_or(0),
            ..settings
        }
    }
}

/// Reads `0.9`, `90%` and `90` alike.
pub fn share(text: &str) -> Result<f64> {
    let percent = text.trim().strip_suffix('%');
    let number = percent.unwrap_or(text).trim().parse::<f64>().ok();
    let share = number.map(|number| if percent.is_some() || number > 1.0 { number / 100.0 } else { number });
    share.filter(|share| (0.0..=1.0).contains(share)).context("give a share from 0% to 100%")
}
