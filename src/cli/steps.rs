//! The arguments of the loop, whatever builds the program.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::events::{conclude, fail, tell};
use super::switches::Switches;
use crate::optimize::timing::{Clock, ROUNDS};
use crate::optimize::{Build, Optimizer, Runner, Source, Task};
use crate::record::DENSITIES;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The shell command that runs the program on typical work. It is recorded, and by default run again as the check
    #[arg(long, value_name = "COMMAND", help_heading = "Profile")]
    pub train: Option<OsString>,
    #[command(flatten)]
    sampling: Sampling,
    /// Use this recording or saved profile instead of training. May repeat
    #[arg(long = "recording", value_name = "FILE", conflicts_with = "train", help_heading = "Profile")]
    pub recordings: Vec<PathBuf>,
    /// The binary that was recorded, if it is of another build. May repeat
    #[arg(long = "profiled-binary", value_name = "FILE", requires = "recordings", conflicts_with_all = ["train", "apply"], help_heading = "Profile")]
    pub profiled: Vec<PathBuf>,

    /// The folder in which the layout files are kept [default: hotblocks-layout]
    #[arg(long, value_name = "DIR", value_parser = super::output_folder(), help_heading = "Layout")]
    pub layout_dir: Option<PathBuf>,
    /// Build once, with the layout files that an earlier run kept
    #[arg(long, conflicts_with_all = ["train", "recordings"], help_heading = "Layout")]
    pub apply: bool,
    /// Keep what is still good of the layout that an earlier run kept
    #[arg(long, conflicts_with = "apply", help_heading = "Layout")]
    pub stable: bool,
    #[command(flatten)]
    switches: Switches,

    /// A shell command that the result must pass [default: the test, or else the training]
    #[arg(long, value_name = "COMMAND", help_heading = "Checking")]
    pub check: Option<OsString>,
    /// Accept a result with which the test prints something else than with the baseline
    #[arg(long, requires = "test", help_heading = "Checking")]
    pub ignore_output: bool,
    /// The share of the recorded work that the layout must reach [default: 10%, and most of the project's own]
    #[arg(long, value_name = "SHARE", value_parser = super::inputs::share, help_heading = "Checking")]
    pub min_coverage: Option<f64>,

    /// A shell command to time with the baseline and with the result. It is run many times, and must succeed
    #[arg(long, value_name = "COMMAND", help_heading = "Timing")]
    pub test: Option<OsString>,
    /// How often to time each [default: as fits 30 seconds, from 10 to 100]
    #[arg(long, value_name = "N", requires = "test", value_parser = parse_rounds, help_heading = "Timing")]
    pub rounds: Option<usize>,
    /// Which time counts
    #[arg(long, value_enum, default_value_t, help_heading = "Timing")]
    pub clock: Clock,

    /// Show the output of the builds and the training, not only of a step that fails
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Sampling {
    /// Sample the training this many times as often as `hotblocks record` would
    #[arg(long, value_name = "FACTOR", default_value_t = 3.0, value_parser = parse_density, help_heading = "Profile")]
    pub density: f64,
}

fn parse_density(text: &str) -> Result<f64, String> {
    let density = text.parse().ok().filter(|density| DENSITIES.contains(density));
    density.ok_or(format!("give a number from {} to {}", DENSITIES.start(), DENSITIES.end()))
}

fn parse_rounds(text: &str) -> Result<usize, String> {
    let rounds = text.parse().ok().filter(|rounds| ROUNDS.contains(rounds));
    rounds.ok_or(format!("give a whole number from {} to {}", ROUNDS.start(), ROUNDS.end()))
}

impl Arguments {
    /// The settings of the loop. Unless told otherwise, it keeps its files in `folder`, and trains by running the first
    /// binary with `arguments`.
    pub fn optimizer(&self, folder: PathBuf, arguments: Vec<OsString>) -> Result<Optimizer> {
        let source = if self.apply {
            Source::Kept
        } else if self.recordings.is_empty() {
            let task = self.train.clone().map_or(Task::Product(arguments), Task::Shell);
            Source::Training { task, density: self.sampling.density }
        } else {
            Source::Recordings { paths: self.recordings.clone(), profiled: self.profiled.clone() }
        };
        Ok(Optimizer {
            check: self.check.clone().map(Task::Shell),
            ignores_output: self.ignore_output,
            min_coverage: self.min_coverage,
            test: self.test.clone().map(Task::Shell),
            rounds: self.rounds,
            clock: self.clock,
            is_stable: self.stable,
            ..Optimizer::new(source, self.layout_dir.clone().unwrap_or(folder), self.switches.job())?
        })
    }

    /// Runs the loop, and tells the user of each step.
    pub fn run(&self, optimizer: &Optimizer, build: &mut dyn Build) -> Result<ExitCode> {
        let outcome = optimizer.run(build, &Runner::new(self.verbose, &tell)?);
        let verdict = match outcome {
            Ok(verdict) => verdict,
            Err(error) => return fail(error),
        };
        conclude(optimizer, &verdict);
        Ok(ExitCode::SUCCESS)
    }
}
