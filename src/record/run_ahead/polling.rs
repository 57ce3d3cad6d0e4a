//! Stops threads for a burst where perf events are denied: the tracer looks at their CPU time, and interrupts them.
//!
//! Unlike a timer, an interrupt can land in a system call. A call that it breaks off is restarted, but a transfer that
//! it cuts short cannot be. So a thread's calls are watched, and it is not interrupted in one. Watching costs two
//! stops a call, and is given up for a thread that makes many calls of which none could be cut short.

use std::time::Duration;

use nix::libc::user_regs_struct;

use super::{Tracee, calls, procfs};

/// The calls watched in a new thread, and after each one that could be cut short.
const CALLS_WHEN_WARY: u32 = 1000;
/// The calls added at each burst, so that a thread that makes few is always watched.
const CALLS_FOR_EACH_BURST: u32 = 8;

/// The state of one polled thread.
pub struct Poll {
    /// Its user CPU time at the next burst.
    due: Duration,
    is_interrupted: bool,
    is_leaving: bool,
    calls_to_watch: u32,
    /// The registers that repeat a call that was put off.
    repeat: Option<Box<user_regs_struct>>,
}

impl Poll {
    pub fn new(tracee: Tracee) -> Self {
        let due = procfs::activity(tracee.0).map_or(Duration::ZERO, |activity| activity.user_time);
        Self { due, is_interrupted: false, is_leaving: false, calls_to_watch: CALLS_WHEN_WARY, repeat: None }
    }

    pub fn arm(&mut self, delay: Duration) {
        self.due += delay;
        self.calls_to_watch = CALLS_WHEN_WARY.min(self.calls_to_watch + CALLS_FOR_EACH_BURST);
    }

    pub fn watches_calls(&self) -> bool {
        self.calls_to_watch > 0 && !self.is_leaving || self.is_interrupted || self.repeat.is_some()
    }

    /// Stops watching calls, which takes one more stop. Returns whether a stop is still to come.
    pub fn wind_down(&mut self, tracee: Tracee, needs_stop: bool) -> bool {
        self.is_leaving = true;
        self.is_interrupted = self.is_interrupted || needs_stop && tracee.interrupt().is_ok();
        self.is_interrupted || self.repeat.is_some()
    }

    pub fn interrupt_if_due(&mut self, tracee: Tracee) {
        // The time is rounded down to ticks.
        let is_due = |now: procfs::Activity| now.state == b'R' && now.user_time + procfs::TICK / 2 >= self.due;
        if !self.is_interrupted && procfs::activity(tracee.0).is_some_and(is_due) {
            self.is_interrupted = tracee.interrupt().is_ok();
        }
    }

    /// The thread has trapped. Returns whether that is the place for a burst; if not, one is still due.
    pub fn on_trap(&mut self, registers: &user_regs_struct) -> bool {
        if calls::can_be_cut_short(registers) {
            self.calls_to_watch = CALLS_WHEN_WARY;
        }
        std::mem::take(&mut self.is_interrupted) && !calls::is_in_call(registers)
    }

    pub fn on_entry(&mut self, tracee: Tracee, registers: &user_regs_struct) {
        self.calls_to_watch = self.calls_to_watch.saturating_sub(1);
        if calls::is_64_bit(registers) && calls::can_be_cut_short(registers) {
            self.calls_to_watch = CALLS_WHEN_WARY;
            // An interrupt that came just after the thread had stopped here is still pending.
            if self.is_interrupted {
                self.repeat = calls::put_off(tracee, registers).map(Box::new);
            }
        }
    }

    /// Returns whether the call was only put off, and is about to be made again.
    pub fn on_exit(&mut self, tracee: Tracee, registers: &user_regs_struct) -> bool {
        if std::mem::take(&mut self.is_interrupted) {
            calls::hide_interruption(tracee, registers);
        }
        self.repeat.take().is_some_and(|repeat| tracee.set_registers(&repeat).is_ok())
    }

    /// Any stop takes the place of a pending interrupt.
    pub fn on_other_stop(&mut self) {
        self.is_interrupted = false;
    }
}
