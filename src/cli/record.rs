//! `hotblocks record`: branch samples from a command, or from a running process.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::libc;

use super::say;
use crate::output;
use crate::record::{DEFAULT_MAX_SIZE, Method, Options, Recording, Source, Target, record};
use crate::report::counted;

const MEGABYTE: u64 = 1_000_000;

/// Records the branches that a program takes, with or without branch hardware
#[derive(clap::Args)]
pub struct Arguments {
    /// The recording to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// Record this running process and its descendants, instead of a command
    #[arg(short, long, conflicts_with = "command", value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// With --pid, stop after this long [default: at Ctrl-C, or when the process exits]
    #[arg(long, value_name = "N", conflicts_with = "command", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Sample only the processes that have this program or library loaded
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// How to get branch stacks
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Sample this many times as often, at as many times the cost
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    density: f64,
    /// The largest recording to write, in megabytes
    #[arg(long, value_name = "MB", default_value_t = DEFAULT_MAX_SIZE / MEGABYTE, value_parser = clap::value_parser!(u64).range(1..))]
    max_size: u64,
    /// Report the lengths of bursts, and the instructions that ended them. It sets no time limit: see --seconds
    #[arg(long)]
    time: bool,
    /// The command to run, with its arguments
    #[arg(required_unless_present = "pid", trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| (1..1 << 40).contains(&duration.as_millis()))
        .ok_or("give a positive number, such as 30 or 0.5")
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { output, pid, seconds, binary, method, density, max_size, time, command } = arguments;
    let target = match command.split_first() {
        Some((program, rest)) => {
            ensure!(
                !(time && program.to_str().is_some_and(|word| parse_seconds(word.trim_end_matches('s')).is_ok())),
                "--time prints statistics, and takes no value; for a time limit, use --seconds with --pid, or run the \
                 command under `timeout`"
            );
            let mut command = Command::new(program);
            command.args(rest);
            Target::Command(command)
        }
        None => Target::Process { pid: pid.unwrap_or_default(), duration: seconds },
    };
    let options = Options { output, method, binary, density, max_size: max_size.saturating_mul(MEGABYTE) };
    let recording = record(target, &options)?;
    say(&describe(&recording, &options));
    if let (true, Source::RunAhead(statistics)) = (time, &recording.source) {
        say(&format!("{statistics}\n"));
    }
    Ok(recording.status.map_or(ExitCode::SUCCESS, end_like))
}

fn describe(recording: &Recording, options: &Options) -> String {
    let (how, warning) = match &recording.source {
        Source::Hardware { event, is_cut_short } => (
            format!("from branch hardware, by perf with {event}"),
            is_cut_short.then(|| "perf stopped at the size limit; raise --max-size to cover the whole run".into()),
        ),
        Source::RunAhead(statistics) => {
            let (branches, bursts) = (statistics.branches_kept, counted(statistics.bursts_kept, "burst"));
            let way = if statistics.is_ptrace_only { "through ptrace alone" } else { "with perf timers" };
            let warning = match &options.binary {
                _ if branches > 0 => None,
                Some(binary) => {
                    Some(format!("nothing was sampled; check that {} ran, and for long enough", binary.display()))
                }
                None => Some("nothing was sampled; give the program more work, as only its own CPU time counts".into()),
            };
            (format!("{branches} branches in {bursts}, by run-ahead sampling {way}"), warning)
        }
    };
    let warning = warning.map_or(String::new(), |warning| format!("hotblocks: warning: {warning}\n"));
    let (path, megabytes) = (output::name(&options.output), recording.size as f64 / MEGABYTE as f64);
    format!("hotblocks: wrote {path} ({megabytes:.1} MB): {how}\n{warning}")
}

/// Exits as the command did. Dying of the same signal is what makes a shell end a loop after Ctrl-C.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // A core file of the recorder would replace the program's.
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: no handler is installed, and nothing is left to do.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
