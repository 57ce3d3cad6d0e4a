//! `cargo hotblocks optimize`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::cli::{events, steps};
use crate::optimize::cargo::{Cargo, Options};
use crate::optimize::{Event, Runner, Source, Task};

/// Builds, trains, lays out, rebuilds and verifies
#[derive(clap::Args)]
pub struct Arguments {
    /// With no --train, the binary is run with these. With neither, what `run` recorded of this build is used, if any
    #[arg(last = true, conflicts_with_all = ["train", "recordings", "apply"])]
    arguments: Vec<OsString>,
    #[command(flatten)]
    steps: steps::Arguments,
    #[command(flatten)]
    options: Options,
}

pub fn run(Arguments { arguments, steps, options }: Arguments) -> Result<ExitCode> {
    let runner = Runner::new(steps.verbose, &events::tell)?;
    let mut cargo = Cargo::new(options, &runner)?;
    let optimizer = steps.optimizer(cargo.layout_folder(), arguments)?;
    if let Source::Training { task: Task::Product(arguments), .. } = &optimizer.source {
        cargo.uses_recordings = arguments.is_empty() && cargo.recordings().exist();
        cargo.runs_first = !cargo.uses_recordings;
    }
    steps.train.iter().chain(&steps.test).chain(&steps.check).for_each(warn_of_cargo);
    drop(runner);
    steps.run(&optimizer, &mut cargo)
}

/// Such a command would be trained on, or timed, without ever running our build.
pub fn warn_of_cargo(command: &OsString) {
    let text = command.to_string_lossy();
    let words = Vec::from_iter(text.split_whitespace().filter(|word| !word.starts_with('+')));
    if let Some(pair) = words.windows(2).find(|pair| matches!(pair, ["cargo", "run" | "r" | "test" | "t" | "bench"])) {
        let note =
            format!("`{}` builds binaries of its own, with no layout; run the binary by its path", pair.join(" "));
        events::tell(Event::Note(&note));
    }
}
