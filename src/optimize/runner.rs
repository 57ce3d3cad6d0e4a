//! Runs the commands of the loop, one at a time, and keeps their output for when they fail.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::prctl;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, killpg};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setsid};
use thiserror::Error;
use xxhash_rust::xxh3::Xxh3;

use super::Event;
use super::scratch::Scratch;
use super::signals::Trap;
use super::timing::Clock;

/// How much of the end of a failed step's output is kept.
const MAX_OUTPUT: u64 = 1 << 20;
/// How often a running step is looked at. Each compilation of a watched build waits half as long, on average.
const WATCH_PERIOD: Duration = Duration::from_millis(3);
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
    /// The end of what it printed.
    pub output: Vec<u8>,
    /// Whether that was shown as it came.
    pub was_shown: bool,
}

/// What a step printed.
pub(super) struct Printed {
    pub stdout: Vec<u8>,
    /// The end of its standard error.
    pub stderr: Vec<u8>,
}

/// One run of a command that is timed.
pub(super) struct Timed {
    pub time: Duration,
    /// Hashes of its standard output and of its standard error.
    pub output: [u64; 2],
}

/// Is called often while a step runs. An error ends the step.
pub(super) type Watcher<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Runs steps. While it lives, Ctrl-C ends the running step, and gives the error [`Interrupted`](super::Interrupted).
pub struct Runner<'a> {
    pub(super) scratch: Scratch,
    is_verbose: bool,
    listener: &'a dyn Fn(Event),
    trap: Trap,
}

impl<'a> Runner<'a> {
    /// If it `is_verbose`, the output of steps goes to standard error as it comes.
    pub fn new(is_verbose: bool, listener: &'a dyn Fn(Event)) -> Result<Runner<'a>> {
        // A step's orphans become our children, so that we can wait for them.
        prctl::set_child_subreaper(true)?;
        Ok(Runner { scratch: Scratch::new()?, is_verbose, listener, trap: Trap::set()? })
    }

    /// A private folder that lasts as long as the runner. Its path is absolute, and holds no white space.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Passes an event to the listener.
    pub fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// Tells the listener of something that the user may not expect.
    pub fn note(&self, text: impl AsRef<str>) {
        self.tell(Event::Note(text.as_ref()));
    }

    /// Fails if a signal has come.
    pub fn check(&self) -> Result<()> {
        Ok(self.trap.check()?)
    }

    /// Runs `command`, with no input. `step` names it in errors, as in "the build".
    pub fn run(&self, step: &str, command: Command) -> Result<()> {
        self.watch(step, command, &mut || Ok(()))
    }

    /// Runs `command` under the eyes of `watcher`.
    pub(super) fn watch(&self, step: &str, command: Command, watcher: Watcher) -> Result<()> {
        let log = self.log()?;
        self.run_shown(step, command, [&log, &log], watcher)
    }

    /// Runs `command`, and returns what it printed.
    pub(super) fn output(&self, step: &str, command: Command) -> Result<Printed> {
        let (stdout, stderr) = (self.log()?, self.log()?);
        self.run_shown(step, command, [&stdout, &stderr], &mut || Ok(()))?;
        Ok(Printed { stdout: end_of(&stdout, u64::MAX)?, stderr: end_of(&stderr, MAX_OUTPUT)? })
    }

    /// Runs `command`, and measures it. It never writes to a terminal, whose speed would count.
    pub(super) fn time(&self, step: &str, command: Command, clock: Clock) -> Result<Timed> {
        let logs = [&self.log()?, &self.log()?];
        let (before, start) = (cpu_time_of_children()?, Instant::now());
        self.supervise(step, command, logs, &logs, |child| Ok(child.wait()?))?;
        let time = if clock == Clock::Wall { start.elapsed() } else { cpu_time_of_children()? - before };
        Ok(Timed { time, output: [hash(logs[0])?, hash(logs[1])?] })
    }

    fn log(&self) -> Result<File> {
        Ok(tempfile::Builder::new().append(true).tempfile_in(self.scratch())?.into_file())
    }

    /// The user is shown the second of `logs`: as it grows, or else if the step fails.
    fn run_shown(&self, step: &str, command: Command, logs: [&File; 2], watcher: Watcher) -> Result<()> {
        let (mut shown, mut buffer) = (0, vec![0; 1 << 16]);
        let wait = |child: &mut Child| loop {
            let status = child.try_wait()?;
            while self.is_verbose
                && let count @ 1.. = logs[1].read_at(&mut buffer, shown)?
            {
                let _ = io::stderr().write_all(&buffer[..count]);
                shown += count as u64;
            }
            watcher()?;
            match status {
                Some(status) => return Ok(status),
                None => std::thread::sleep(WATCH_PERIOD),
            }
        };
        self.supervise(step, command, logs, &logs[1..], wait).map_err(|mut error| {
            error.downcast_mut().into_iter().for_each(|failed: &mut Failed| failed.was_shown = self.is_verbose);
            error
        })
    }

    fn supervise(
        &self,
        step: &str,
        mut command: Command,
        [stdout, stderr]: [&File; 2],
        on_failure: &[&File],
        wait: impl FnOnce(&mut Child) -> Result<ExitStatus>,
    ) -> Result<()> {
        self.check()?;
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // A session of its own lets one signal reach all of it, and makes a prompt on the terminal fail, not hang.
        // SAFETY: the closure makes only system calls.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| prctl::set_pdeathsig(Signal::SIGTERM))?)) };
        let program = command.get_program().display().to_string();
        let mut child = command.spawn().with_context(|| format!("{step} cannot start; check the name {program}"))?;
        let group = Pid::from_raw(child.id() as i32);
        self.trap.aim(group.as_raw());
        let status = wait(&mut child);
        let has_succeeded = status.as_ref().is_ok_and(ExitStatus::success) && self.trap.check().is_ok();
        if !has_succeeded {
            end_group(group);
        }
        self.trap.aim(0);
        if has_succeeded {
            return Ok(());
        }

        let output = on_failure.iter().map(|log| end_of(log, MAX_OUTPUT)).collect::<Result<Vec<_>>>()?.concat();
        let failed = anyhow::Error::from(Failed { step: step.into(), status: status?, output, was_shown: false });
        Err(match self.trap.check() {
            Ok(()) => failed,
            Err(interrupted) => failed.context(interrupted),
        })
    }
}

/// The last bytes of `log`, at `most` so many.
fn end_of(log: &File, most: u64) -> Result<Vec<u8>> {
    let size = log.metadata()?.len();
    let mut end = vec![0; size.min(most) as usize];
    log.read_exact_at(&mut end, size.saturating_sub(most))?;
    Ok(end)
}

fn hash(mut log: &File) -> Result<u64> {
    let mut hasher = Xxh3::new();
    log.rewind()?;
    io::copy(&mut log, &mut hasher)?;
    Ok(hasher.digest())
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
