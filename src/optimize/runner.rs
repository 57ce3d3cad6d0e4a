//! Runs the commands of the loop, one at a time, and keeps their output for when they fail.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::prctl;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, killpg};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setsid};
use tempfile::TempDir;
use thiserror::Error;

use super::Event;
use super::signals::Trap;
use super::timing::Clock;

/// How much of the end of a failed step's output is kept.
const MAX_OUTPUT: u64 = 1 << 20;
/// How long the processes that a failed step leaves behind get to clean up.
const GRACE: Duration = Duration::from_secs(5);

/// The error of a step whose command failed.
#[derive(Debug, Error)]
#[error("{step} failed ({status})")]
pub struct Failed {
    /// What the step is called.
    pub step: String,
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed, unless that was shown as it came.
    pub output: Vec<u8>,
}

/// Runs steps. While it lives, Ctrl-C ends the running step, and gives the error [`Interrupted`](super::Interrupted).
pub struct Runner<'a> {
    scratch: TempDir,
    is_verbose: bool,
    listener: &'a dyn Fn(Event),
    trap: Trap,
}

impl<'a> Runner<'a> {
    /// If it `is_verbose`, the output of steps goes to standard error as it comes.
    pub fn new(is_verbose: bool, listener: &'a dyn Fn(Event)) -> Result<Runner<'a>> {
        // Neither RUSTFLAGS nor CCC_OVERRIDE_OPTIONS can quote a path.
        let is_plain = |folder: &PathBuf| folder.to_str().is_some_and(|text| !text.contains(char::is_whitespace));
        let parent = std::env::temp_dir().canonicalize().ok().filter(is_plain).unwrap_or_else(|| "/tmp".into());
        let scratch = TempDir::with_prefix_in("hotblocks-", &parent)
            .with_context(|| format!("cannot write in {}; set TMPDIR to another folder", parent.display()))?;
        // A step's orphans become our children, so that we can wait for them.
        prctl::set_child_subreaper(true)?;
        Ok(Runner { scratch, is_verbose, listener, trap: Trap::set()? })
    }

    /// A folder that lasts as long as the runner. Its path is absolute, and holds no white space.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Passes an event to the listener.
    pub fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// Fails if a signal has come.
    pub fn check(&self) -> Result<()> {
        Ok(self.trap.check()?)
    }

    /// Runs `command`, with no input. `step` names it in errors, as in "the build".
    pub fn run(&self, step: &str, command: Command) -> Result<()> {
        self.supervise(step, command, None, self.is_verbose).map(drop)
    }

    /// Runs `command`, and returns its standard output.
    pub fn output(&self, step: &str, command: Command) -> Result<Vec<u8>> {
        let path = self.scratch().join("output");
        self.supervise(step, command, Some(File::create(&path)?), self.is_verbose)?;
        Ok(fs::read(path)?)
    }

    /// Runs `command`, and returns how long it took. It never writes to a terminal, whose speed would count.
    pub(super) fn time(&self, step: &str, command: Command, clock: Clock) -> Result<Duration> {
        let before = cpu_time_of_children()?;
        let wall = self.supervise(step, command, None, false)?;
        Ok(if clock == Clock::Wall { wall } else { cpu_time_of_children()? - before })
    }

    fn supervise(&self, step: &str, mut command: Command, stdout: Option<File>, is_shown: bool) -> Result<Duration> {
        self.check()?;
        let mut log = tempfile::tempfile_in(self.scratch())?;
        let sink = || if is_shown { Ok(Stdio::from(io::stderr())) } else { log.try_clone().map(Stdio::from) };
        command.stdin(Stdio::null()).stderr(sink()?).stdout(stdout.map_or_else(sink, |file| Ok(file.into()))?);
        // A session of its own lets one signal reach all of it, and makes a prompt on the terminal fail, not hang.
        // SAFETY: the closure makes only system calls.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| prctl::set_pdeathsig(Signal::SIGTERM))?)) };
        let (start, program) = (Instant::now(), command.get_program().display().to_string());
        let mut child = command.spawn().with_context(|| format!("{step} cannot start; check the name {program}"))?;
        let group = Pid::from_raw(child.id() as i32);
        self.trap.aim(group.as_raw());
        let (status, time) = (child.wait()?, start.elapsed());
        if !status.success() || self.trap.check().is_err() {
            end_group(group);
        }
        self.trap.aim(0);

        let mut output = Vec::new();
        let outcome = self.trap.check();
        if status.success() && outcome.is_ok() {
            return Ok(time);
        }
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(MAX_OUTPUT)))?;
        log.take(MAX_OUTPUT).read_to_end(&mut output)?;
        let failed = anyhow::Error::from(Failed { step: step.into(), status, output });
        Err(match outcome {
            Ok(()) => failed,
            Err(interrupted) => failed.context(interrupted),
        })
    }
}

fn cpu_time_of_children() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
}

/// Returns when nothing of the group is left that could still write a binary.
fn end_group(group: Pid) {
    let _ = killpg(group, Signal::SIGTERM);
    let start = Instant::now();
    while let Ok(status) = waitpid(Pid::from_raw(-group.as_raw()), Some(WaitPidFlag::WNOHANG)) {
        if status == WaitStatus::StillAlive {
            if start.elapsed() > GRACE && killpg(group, Signal::SIGKILL).is_err() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
