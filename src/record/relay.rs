//! Catches the recorder's own signals, and queues them for the thread that watches the program.

use std::io::{PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, Signal::*, raise, sigaction};

const CAUGHT: [Signal; 12] =
    [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT];

/// The pipe that the handler writes to, or -1.
static QUEUE: AtomicI32 = AtomicI32::new(-1);

/// A signal that the recorder received.
pub struct Caught {
    pub signal: Signal,
    /// The process that sent it. The terminal and the kernel are not processes.
    pub sender: Option<i32>,
}

/// What signals did before the relay took them.
#[derive(Clone)]
pub struct Dispositions(Vec<(Signal, SigAction)>);

impl Dispositions {
    /// Safe between `fork` and `exec`.
    pub fn restore(&self) {
        for (signal, action) in &self.0 {
            // SAFETY: the action was in place before.
            let _ = unsafe { sigaction(*signal, action) };
        }
    }
}

/// While it lives, the usual signals neither end nor stop the recorder.
pub struct Relay {
    queue: PipeReader,
    _writer: PipeWriter,
    pub earlier: Dispositions,
}

impl Relay {
    pub fn install() -> Result<Relay> {
        let (reader, writer) = nix::unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        let is_free = QUEUE.compare_exchange(-1, writer.as_raw_fd(), Ordering::SeqCst, Ordering::SeqCst).is_ok();
        ensure!(is_free, "this process is already recording; make one recording at a time");
        let mut relay = Relay { queue: reader.into(), _writer: writer.into(), earlier: Dispositions(Vec::new()) };
        let catch = SigAction::new(SigHandler::SigAction(enqueue), SaFlags::SA_RESTART, SigSet::empty());
        for signal in CAUGHT {
            // SAFETY: the handler only writes to a pipe.
            relay.earlier.0.push((signal, unsafe { sigaction(signal, &catch) }?));
        }
        Ok(relay)
    }

    /// Sleeps until a signal comes, a child changes state or the time is up. Returns the signals, except `SIGCHLD`.
    pub fn wait(&self, timeout: Option<Duration>) -> Vec<Caught> {
        let mut queue = [PollFd::new(self.queue.as_fd(), PollFlags::POLLIN)];
        let _ = ppoll(&mut queue, timeout.map(Into::into), Some(SigSet::empty()));
        let mut bytes = [0; 512];
        let length = (&self.queue).read(&mut bytes).unwrap_or(0);
        let words: Vec<i32> = bytes[..length].as_chunks().0.iter().map(|&word| i32::from_ne_bytes(word)).collect();
        let caught = words.chunks_exact(2).filter_map(|entry| {
            Some(Caught { signal: Signal::try_from(entry[0]).ok()?, sender: (entry[1] >= 0).then_some(entry[1]) })
        });
        caught.filter(|caught| caught.signal != SIGCHLD).collect()
    }

    /// Stops the recorder as `signal` would have, until it is continued.
    pub fn stop_with(&self, signal: Signal) {
        let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
        // SAFETY: one action is the default, and the other was in place a moment ago.
        unsafe {
            if let Ok(catch) = sigaction(signal, &default) {
                let _ = raise(signal);
                let _ = sigaction(signal, &catch);
            }
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.earlier.restore();
        QUEUE.store(-1, Ordering::SeqCst);
    }
}

extern "C" fn enqueue(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: the kernel passes a valid `info`, which names the sender if its code is not positive.
    unsafe {
        let entry = [signal, if (*info).si_code <= 0 { (*info).si_pid() } else { -1 }];
        libc::write(QUEUE.load(Ordering::SeqCst), entry.as_ptr().cast(), size_of_val(&entry));
    }
    Errno::set_raw(errno);
}
