//! A timer that stops one thread after a given amount of CPU time, and only while it runs its own code.
//!
//! It is a `cpu-clock` perf event that signals the thread, and the tracer swallows the signal. The thread is never in
//! a system call then, so nothing is interrupted. The signal is always one that does no harm if the recorder dies.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc::{self, c_int, siginfo_t};
use perf_event_open_sys::{bindings, ioctls, perf_event_open};

use super::Tracee;
use super::procfs::Status;

/// The C library keeps this signal for itself: programs can neither block it nor wait for it, and its handler, if
/// there is one, disregards a signal that the process did not send. Where it would kill, `SIGURG` is used instead.
const RESERVED_SIGNAL: c_int = 33;
/// A real-time signal that cannot be queued is replaced by `SIGIO`, which kills.
const LEAST_QUEUE_ROOM: u64 = 512;
/// The timer repeats at this rate until it finds the thread outside the kernel.
const SHORTEST_DELAY: Duration = Duration::from_micros(50);

// From Linux's `asm-generic/fcntl.h` and `siginfo.h`.
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;
const POLL_IN: c_int = 1;
const POLL_HUP: c_int = 6;

/// Makes the command ignore the reserved signal, as every program started by glibc's `posix_spawn` does anyway.
pub fn prepare(command: &mut Command) {
    let ignore = || {
        let action = [libc::SIG_IGN, 0, 0, 0];
        // SAFETY: that is the kernel's `sigaction`: handler, flags, restorer and mask. libc's wrapper would refuse.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, RESERVED_SIGNAL, action.as_ptr(), 0usize, 8usize) };
        Ok(())
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(ignore) };
}

pub struct Timer(OwnedFd);

impl Timer {
    /// A timer that is not yet running.
    pub fn open(tracee: Tracee, status: &Status) -> nix::Result<Timer> {
        let mut attribute = bindings::perf_event_attr {
            type_: bindings::PERF_TYPE_SOFTWARE,
            size: bindings::PERF_ATTR_SIZE_VER0,
            config: bindings::PERF_COUNT_SW_CPU_CLOCK.into(),
            ..Default::default()
        };
        attribute.__bindgen_anon_1.sample_period = 1_000_000;
        attribute.set_disabled(1);
        attribute.set_exclude_kernel(1);
        attribute.set_exclude_hv(1);
        let is_harmless =
            status.handled_signals >> (RESERVED_SIGNAL - 1) & 1 != 0 && status.queue_room >= LEAST_QUEUE_ROOM;
        let signal = if is_harmless { RESERVED_SIGNAL } else { libc::SIGURG };
        // SAFETY: the pointers are to a whole attribute and to an `f_owner_ex`, and the descriptor is a new one.
        unsafe {
            let fd = Errno::result(perf_event_open(
                &mut attribute,
                tracee.0,
                -1,
                -1,
                bindings::PERF_FLAG_FD_CLOEXEC.into(),
            ))?;
            let timer = Timer(OwnedFd::from_raw_fd(fd));
            Errno::result(libc::fcntl(fd, F_SETOWN_EX, [F_OWNER_TID, tracee.0].as_ptr()))?;
            Errno::result(libc::fcntl(fd, F_SETSIG, signal))?;
            Errno::result(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
            Ok(timer)
        }
    }

    /// Makes it fire once. So signals never pile up, even in a thread that blocks them.
    pub fn arm(&self, delay: Duration) {
        let nanoseconds = delay.max(SHORTEST_DELAY).as_nanos() as u64;
        // SAFETY: the first request takes a pointer to the period, and the second a count.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), bindings::PERIOD as _, &raw const nanoseconds);
            ioctls::REFRESH(self.0.as_raw_fd(), 1);
        }
    }

    pub fn disarm(&self) {
        // SAFETY: the request takes only flags.
        unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) };
    }

    /// Whether the signal that `tracee` has stopped for is this timer's.
    pub fn has_fired(&self, tracee: Tracee, signal: c_int) -> bool {
        let is_own = |info: siginfo_t| {
            // SAFETY: `siginfo_t` is 128 bytes of plain data. With these codes, its seventh word is `si_fd`.
            let words: [c_int; 32] = unsafe { std::mem::transmute(info) };
            matches!(info.si_code, POLL_IN | POLL_HUP) && words[6] == self.0.as_raw_fd()
        };
        matches!(signal, RESERVED_SIGNAL | libc::SIGURG) && tracee.signal_info().is_ok_and(is_own)
    }
}
