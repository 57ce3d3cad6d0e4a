//! The program being recorded: starting it, and standing in for it towards the shell.

use std::io::{self, PipeWriter, Read, Write, pipe};
use std::ops::ControlFlow;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, Signal::*, kill};
use nix::unistd::Pid;

use super::Target;
use super::relay::{Caught, Relay};

/// How long a signal that went to the whole process group is given to show itself in the program.
const GRACE: Duration = Duration::from_millis(50);
/// A program that stops later than this after Ctrl-Z has stopped for some other reason.
const LONGEST_STOP_DELAY: Duration = Duration::from_secs(5);

/// The first process of a recording.
pub struct Subject<'a> {
    pub pid: i32,
    /// Whether the recorder started it.
    pub is_child: bool,
    relay: &'a Relay,
    /// A child waits to run its command until this is written to.
    gate: Option<PipeWriter>,
    duration: Option<Duration>,
    released: Instant,
    /// When it last woke. The program's stops until then have been seen to before it waits again.
    woke: Instant,
    /// Signals to pass on, with the times at which they came.
    held: Vec<(Signal, Instant)>,
    /// When the program last received each of the classic signals.
    received: [Option<Instant>; 32],
    stop_request: Option<(Signal, Instant)>,
    stopped_at: Option<Instant>,
}

/// Runs `watch` on a thread of its own, whose end detaches all that it traces. Then waits for the command, if any.
pub fn supervise<T: Send>(
    target: Target,
    relay: &Relay,
    watch: impl FnOnce(Subject) -> Result<T> + Send,
) -> Result<(T, Option<ExitStatus>)> {
    let joined = |outcome: std::thread::Result<Result<T>>| outcome.map_err(|_| anyhow!("the recorder failed"))?;
    std::thread::scope(|scope| match target {
        Target::Process { pid, duration } => {
            ensure!(
                pid > 0 && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH),
                "there is no process {pid}; check --pid"
            );
            let subject = Subject::new(pid, relay, None, duration);
            Ok((joined(scope.spawn(|| watch(subject)).join())?, None))
        }
        Target::Command(mut command) => {
            let ((mut pid_reader, pid_writer), (gate_reader, gate)) = (pipe()?, pipe()?);
            wait_before_exec(&mut command, relay, pid_writer, gate_reader, &gate);
            let watcher = scope.spawn(move || {
                let mut pid = [0; 4];
                pid_reader.read_exact(&mut pid).context("cannot start the command")?;
                watch(Subject::new(i32::from_ne_bytes(pid), relay, Some(gate), None))
            });
            let (child, name) = (command.spawn(), command.get_program().display().to_string());
            // This closes our copies of the pipes, so that the watcher hears of a failed `fork`.
            drop(command);
            let watched = joined(watcher.join());
            let status = match child {
                Ok(mut child) => Some(child.wait()?),
                Err(error) if error.raw_os_error() == Some(libc::ECANCELED) => None,
                Err(error) => return Err(error).context(format!("cannot run {name}; check its name and permissions")),
            };
            Ok((watched?, status))
        }
    })
}

/// Makes the child announce its pid, and wait at the gate. If the gate is dropped instead, the command never runs.
fn wait_before_exec(command: &mut Command, relay: &Relay, pid: PipeWriter, gate: io::PipeReader, opener: &PipeWriter) {
    let (dispositions, opener) = (relay.earlier.clone(), opener.as_raw_fd());
    let wait = move || {
        dispositions.restore();
        // SAFETY: this is the child's own copy of the descriptor, which nothing there uses.
        unsafe { libc::close(opener) };
        (&pid).write_all(&std::process::id().to_ne_bytes())?;
        (&gate).read_exact(&mut [0]).map_err(|_| io::Error::from_raw_os_error(libc::ECANCELED))
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(wait) };
}

impl<'a> Subject<'a> {
    fn new(pid: i32, relay: &'a Relay, gate: Option<PipeWriter>, duration: Option<Duration>) -> Self {
        let (is_child, released, held, received) = (gate.is_some(), Instant::now(), Vec::new(), [None; 32]);
        let (woke, stop_request, stopped_at) = (released, None, None);
        Self { pid, is_child, relay, gate, duration, released, woke, held, received, stop_request, stopped_at }
    }

    /// Lets the command start, and starts the clock.
    pub fn release(&mut self) {
        self.released = Instant::now();
        if let Some(mut gate) = self.gate.take() {
            // If the child has been killed, the watcher is about to see that.
            let _ = gate.write_all(&[0]);
        }
    }

    /// The program has received a signal, so a copy that came to the recorder need not be passed on.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub fn note_signal(&mut self, signal: i32) {
        if let Some(time) = self.received.get_mut(signal as usize) {
            *time = Some(Instant::now());
        }
    }

    /// Job control has stopped the program, or continued it.
    pub fn note_stopped(&mut self, is_stopped: bool) {
        self.stopped_at = is_stopped.then(Instant::now);
    }

    /// Sleeps until something may have happened, at most for `timeout`. Breaks when the recording should end.
    pub fn wait(&mut self, timeout: Option<Duration>) -> ControlFlow<()> {
        self.pass_on_signals();
        let remaining = self.duration.map(|duration| duration.saturating_sub(self.released.elapsed()));
        let chores = (!self.held.is_empty() || self.stop_request.is_some()).then_some(GRACE / 2);
        for caught in self.relay.wait([timeout, remaining, chores].into_iter().flatten().min()) {
            match caught.signal {
                _ if self.is_child => self.hold(caught),
                // Ctrl-Z too: a stopped recorder would hold up a process that it has nothing to do with.
                SIGINT | SIGQUIT | SIGTERM | SIGHUP | SIGTSTP => return ControlFlow::Break(()),
                _ => {}
            }
        }
        self.woke = Instant::now();
        self.follow_stop();
        if remaining == Some(Duration::ZERO) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn hold(&mut self, Caught { signal, sender }: Caught) {
        match signal {
            SIGTSTP | SIGTTIN | SIGTTOU => self.stop_request = Some((signal, Instant::now())),
            SIGCONT => self.stop_request = None,
            _ => {}
        }
        // The terminal signals the whole group by itself, but a hang-up goes only to the session's leader.
        if sender.map_or(matches!(signal, SIGHUP | SIGALRM), |sender| sender != self.pid) {
            self.held.push((signal, Instant::now()));
        }
    }

    fn pass_on_signals(&mut self) {
        for (signal, came) in self.held.extract_if(.., |(_, came)| *came + GRACE <= self.woke) {
            if self.received[signal as usize].is_none_or(|received| received + GRACE < came) {
                let _ = kill(Pid::from_raw(self.pid), signal);
            }
        }
    }

    /// The shell sees only the recorder, which therefore stops once the program has.
    fn follow_stop(&mut self) {
        let Some((signal, asked)) = self.stop_request else { return };
        if self.stopped_at.is_some_and(|stopped| stopped.elapsed() >= GRACE) {
            self.stop_request = None;
            self.relay.stop_with(signal);
        } else if asked.elapsed() > LONGEST_STOP_DELAY {
            self.stop_request = None;
        }
    }
}
