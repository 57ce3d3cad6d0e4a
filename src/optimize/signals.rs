//! Turns Ctrl-C and its kin into errors, so that the loop can put things back before it ends.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use anyhow::Result;
use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, Signal::*, sigaction};
use thiserror::Error;

/// The first signal that came, or 0.
static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// The process group of the running step, or 0.
static GROUP: AtomicI32 = AtomicI32::new(0);

/// The error of a loop that a signal ended.
#[derive(Debug, Error)]
#[error("interrupted by {0}")]
pub struct Interrupted(pub Signal);

/// While it lives, the signals that would end this process go to the running step instead.
pub struct Trap(Vec<(Signal, SigAction)>);

impl Trap {
    pub fn set() -> Result<Trap> {
        CAUGHT.store(0, SeqCst);
        let catch = SigAction::new(SigHandler::Handler(pass_on), SaFlags::SA_RESTART, SigSet::empty());
        let mut trap = Trap(Vec::new());
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            // SAFETY: the handler only uses atomics and `kill`.
            let earlier = unsafe { sigaction(signal, &catch) }?;
            if matches!(earlier.handler(), SigHandler::SigIgn) {
                // SAFETY: the action was in place a moment ago, as under nohup.
                unsafe { sigaction(signal, &earlier) }?;
            }
            trap.0.push((signal, earlier));
        }
        Ok(trap)
    }

    /// Sends signals to this process group from now on, with one that has come already. 0 is none.
    pub fn aim(&self, group: i32) {
        GROUP.store(group, SeqCst);
        if let Err(Interrupted(signal)) = self.check() {
            send(signal as c_int);
        }
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> Result<(), Interrupted> {
        Signal::try_from(CAUGHT.load(SeqCst)).map_or(Ok(()), |signal| Err(Interrupted(signal)))
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        for (signal, earlier) in &self.0 {
            // SAFETY: the action was in place before.
            let _ = unsafe { sigaction(*signal, earlier) };
        }
    }
}

/// A step that has outlived one signal is killed by the next.
extern "C" fn pass_on(signal: c_int) {
    let errno = Errno::last_raw();
    send(if CAUGHT.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() { signal } else { libc::SIGKILL });
    Errno::set_raw(errno);
}

fn send(signal: c_int) {
    if let group @ 1.. = GROUP.load(SeqCst) {
        // SAFETY: it takes no pointers.
        unsafe { libc::kill(-group, signal) };
    }
}
