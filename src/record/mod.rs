//! Branch sampling of a running program, with branch hardware or without.

#[cfg(target_arch = "x86_64")]
pub mod emulator;
mod hardware;
mod inputs;
mod relay;
#[cfg(target_arch = "x86_64")]
pub mod run_ahead;
mod statistics;
mod subject;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::output::{self, Draft};
use relay::Relay;
pub use statistics::Statistics;

/// The default limit on the size of a recording, in bytes.
pub const DEFAULT_MAX_SIZE: u64 = 500_000_000;

/// The values that [`Options::density`] may have.
pub const DENSITIES: RangeInclusive<f64> = 0.01..=100.0;

/// What to record.
pub enum Target {
    /// A command, with all that it starts, until it exits.
    Command(Command),
    /// A process that is already running, with its descendants.
    Process {
        /// Its id.
        pid: i32,
        /// When to stop, if it has not exited and the recorder has not been interrupted by then.
        duration: Option<Duration>,
    },
}

/// How to get branch stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// Hardware if it works, and otherwise run-ahead
    #[default]
    Auto,
    /// The processor's branch records, through `perf record`
    Hardware,
    /// Stop a thread now and then, and emulate what it is about to do
    RunAhead,
    /// Run-ahead without perf events, even where they are allowed
    PtraceOnly,
}

/// The settings of a recording.
#[derive(Clone, Debug)]
pub struct Options {
    /// The perf.data file to write. If that is standard output, a command's own goes to standard error.
    pub output: PathBuf,
    /// How to get branch stacks.
    pub method: Method,
    /// Run-ahead samples only the processes that have this program or library loaded.
    pub binary: Option<PathBuf>,
    /// Multiplies the time that run-ahead spends on sampling. Within [`DENSITIES`].
    pub density: f64,
    /// The limit on the file's size, in bytes.
    pub max_size: u64,
}

impl Options {
    /// The defaults, for a recording into `output`.
    pub fn new(output: PathBuf) -> Self {
        Self { output, method: Method::Auto, binary: None, density: 1.0, max_size: DEFAULT_MAX_SIZE }
    }
}

/// How a recording was made.
#[derive(Debug)]
pub enum Source {
    /// By `perf record`.
    Hardware {
        /// The event that it sampled.
        event: &'static str,
        /// Whether perf stopped early, at the size limit.
        is_cut_short: bool,
    },
    /// By run-ahead sampling.
    RunAhead(Statistics),
}

/// A finished recording.
#[derive(Debug)]
pub struct Recording {
    /// How it was made.
    pub source: Source,
    /// The size of the file, in bytes.
    pub size: u64,
    /// How the command ended. A recording is written even if it failed.
    pub status: Option<ExitStatus>,
}

/// Records `target`.
///
/// Meanwhile this process passes its signals on to a command, and stops when job control stops the command. So one
/// process can make only one recording at a time.
pub fn record(mut target: Target, options: &Options) -> Result<Recording> {
    ensure!(
        DENSITIES.contains(&options.density),
        "--density must be from {} to {}",
        DENSITIES.start(),
        DENSITIES.end()
    );
    output::check_not_terminal(&options.output)?;
    inputs::check_output(&target, options)?;
    // A recording shows where a live process has its code.
    let mut draft = Draft::private(&options.output)?;
    if let (Target::Command(command), true) = (&mut target, output::is_standard_output(&options.output)) {
        command.stdout(std::io::stderr());
    }
    let binary = options.binary.as_ref().map(|path| {
        path.canonicalize().with_context(|| format!("cannot find {}; check the path after --binary", path.display()))
    });
    let options = &Options { binary: binary.transpose()?, ..options.clone() };
    let event = match options.method {
        Method::Hardware => Some(hardware::working_event()?),
        Method::Auto if hardware::has_counters() => hardware::working_event().ok(),
        _ => None,
    };
    let relay = Relay::install()?;
    let (source, status) = match event {
        Some(event) => hardware::record(target, event, options, &relay, draft.file())?,
        None => run_ahead::record(target, options, &relay, draft.file())?,
    };
    let size = draft.file().metadata()?.len();
    draft.commit()?;
    Ok(Recording { source, size, status })
}

#[cfg(not(target_arch = "x86_64"))]
mod run_ahead {
    use super::{ExitStatus, Options, Relay, Result, Source, Target};

    pub fn record(_: Target, _: &Options, _: &Relay, _: &mut std::fs::File) -> Result<(Source, Option<ExitStatus>)> {
        anyhow::bail!(
            "run-ahead sampling needs an x86-64 processor. Here, `--method hardware` needs branch records (BRBE); \
             without them, use `perf record -e arm_spe/branch_filter=1/u`, or plain `perf record`: \
             `hotblocks layout` reads both"
        )
    }
}
