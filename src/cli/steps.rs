//! The arguments and the messages of the loop, whatever builds the program.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;

use super::{say, summary};
use crate::build::timing::{Clock, ROUNDS};
use crate::build::{Build, Event, Failed, Interrupted, Optimizer, Runner, Source, Task, Verdict};
use crate::layout::Effort;
use crate::record::DENSITIES;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The shell command that runs the program on typical work. It is run once, and recorded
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
    #[arg(long, value_name = "DIR", help_heading = "Layout")]
    pub layout_dir: Option<PathBuf>,
    /// Build once, with the layout files that an earlier run kept
    #[arg(long, conflicts_with_all = ["train", "recordings"], help_heading = "Layout")]
    pub apply: bool,
    /// Keep what is still good of the layout that an earlier run kept
    #[arg(long, conflicts_with = "apply", help_heading = "Layout")]
    pub stable: bool,
    /// How much time to spend on the layout
    #[arg(long, value_enum, default_value_t, help_heading = "Layout")]
    pub effort: Effort,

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
            test: self.test.clone().map(Task::Shell),
            rounds: self.rounds,
            clock: self.clock,
            is_stable: self.stable,
            ..Optimizer::new(source, self.layout_dir.clone().unwrap_or(folder), self.effort)?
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

/// Prints an event of the loop.
pub fn tell(event: Event) {
    match event {
        Event::Step(name, what) => line(name, what),
        Event::Note(note) => line("note", note),
        Event::LaidOut(outcome) => say(&summary::Forecast(outcome).to_string()),
        Event::Verified(report) => say(&report.to_string()),
        Event::Timed(comparison) => line("timing", &comparison.to_string()),
    }
}

/// Shows the output of the step that failed. After a signal, ends by that signal, as a calling shell expects.
pub fn fail(error: anyhow::Error) -> Result<ExitCode> {
    if let Some(Failed { output, .. }) = error.downcast_ref() {
        let _ = io::stderr().write_all(output);
        say(if output.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" });
    }
    let Some(interrupted @ Interrupted(signal)) = error.downcast_ref() else { return Err(error) };
    say(&format!("hotblocks: {interrupted}\n"));
    Ok(super::record::end_like(ExitStatus::from_raw(*signal as i32)))
}

fn conclude(optimizer: &Optimizer, verdict: &Verdict) {
    let paths: Vec<_> = verdict.products.iter().map(|product| product.path.display().to_string()).collect();
    let (paths, folder) = (paths.join(", "), optimizer.folder.display());
    let what = match (verdict.is_laid_out, &optimizer.source) {
        (false, _) => format!("the baseline stays at {paths}, as the layout made it slower"),
        (true, Source::Kept) => format!("optimised {paths}, with the layout in {folder}"),
        (true, _) => format!("optimised {paths}; the layout is kept in {folder}, for --apply"),
    };
    line("done", &what);
}

fn line(label: &str, text: &str) {
    say(&format!("{:10}{text}\n", format!("{label}:")));
}
