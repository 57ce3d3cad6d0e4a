//! One traced thread: what to do at each of its stops.

use std::time::Duration;

use nix::libc::{c_int, user_regs_struct};

use super::burst::Burst;
use super::polling::Poll;
use super::ptrace::Event;
use super::sampler::Sampler;
use super::trigger::Timer;
use super::{Tracee, calls, procfs};

/// How often to look again at a process of no interest, which might yet load the library that is.
const SECOND_LOOK: Duration = Duration::from_millis(20);

enum Trigger {
    Timer(Timer),
    Poll(Poll),
}

pub struct Thread {
    tracee: Tracee,
    pub process: i32,
    trigger: Trigger,
    /// The CPU time that its next burst stands for.
    period: Duration,
    /// A burst that waits for a system call.
    burst: Option<Burst>,
    /// Whether it has stopped on entering a system call, and not yet on leaving it.
    is_in_call: bool,
    /// Whether it will stop at system calls.
    watches_calls: bool,
    is_leaving: bool,
}

impl Thread {
    pub fn new(tracee: Tracee, use_timer: bool, sampler: &mut Sampler) -> Self {
        let status = procfs::status(tracee.0);
        let timer = status.as_ref().filter(|_| use_timer).and_then(|status| Timer::open(tracee, status).ok());
        let trigger = timer.map_or_else(|| Trigger::Poll(Poll::new(tracee)), Trigger::Timer);
        let process = status.map_or(tracee.0, |status| status.process);
        let mut thread = Self {
            tracee,
            process,
            trigger,
            period: Duration::ZERO,
            burst: None,
            is_in_call: false,
            watches_calls: false,
            is_leaving: false,
        };
        let delay = sampler.pacing.first_delay();
        thread.arm(delay, sampler);
        thread
    }

    pub fn is_polled(&self) -> bool {
        matches!(self.trigger, Trigger::Poll(_))
    }

    /// Brings the thread towards a state in which the tracer can leave it. Returns whether a stop is still to come.
    ///
    /// The kernel wakes a thread that is stopped when its tracer leaves. At the entry to a call, that interrupts it.
    pub fn wind_down(&mut self) -> bool {
        let may_stop_at_entry = self.watches_calls && !self.is_in_call;
        self.is_leaving = true;
        match &mut self.trigger {
            Trigger::Timer(timer) => {
                timer.disarm();
                may_stop_at_entry
            }
            Trigger::Poll(poll) => poll.wind_down(self.tracee, may_stop_at_entry),
        }
    }

    pub fn poll(&mut self) {
        if let Trigger::Poll(poll) = &mut self.trigger
            && self.burst.is_none()
            && !self.is_in_call
        {
            poll.interrupt_if_due(self.tracee);
        }
    }

    /// Deals with a stop, and lets the thread go on. Returns the signal that it was given, or 0.
    ///
    /// Requests fail only if the thread has been killed meanwhile, and then its exit is the next event.
    pub fn on_stop(&mut self, event: Event, sampler: &mut Sampler) -> c_int {
        let Ok(registers) = self.tracee.registers() else { return 0 };
        let (mut signal, mut is_due, mut goes_on) = (0, false, self.burst.is_some());
        match (event, &mut self.trigger) {
            (Event::SystemCall, _) => goes_on = self.on_system_call(&registers, sampler),
            (Event::Signal(number), Trigger::Timer(timer)) if timer.has_fired(self.tracee, number) => is_due = true,
            (Event::Signal(number), _) => (signal, goes_on) = (number, false),
            (Event::Trap, Trigger::Poll(poll)) => is_due = poll.on_trap(&registers),
            _ => {}
        }
        if matches!(event, Event::Signal(_) | Event::Trap) {
            calls::hide_interruption(self.tracee, &registers);
        }
        if let Trigger::Poll(poll) = &mut self.trigger
            && event != Event::SystemCall
        {
            poll.on_other_stop();
        }
        if self.is_leaving {
            goes_on = false;
        } else if is_due && self.burst.is_none() {
            goes_on = self.begin_burst(&registers, sampler);
        }
        let watches = goes_on || matches!(&self.trigger, Trigger::Poll(poll) if poll.watches_calls());
        self.is_in_call &= watches;
        self.watches_calls = watches && event != Event::GroupStop;
        // The timer is set first, and the burst packed last, while the thread runs.
        let finished = if goes_on { None } else { self.burst.take().map(|burst| (burst, self.period)) };
        if finished.is_some() && !self.is_leaving {
            let delay = sampler.pacing.next_delay();
            self.arm(delay, sampler);
        }
        let _ = if event == Event::GroupStop { self.tracee.listen() } else { self.tracee.resume(signal, watches) };
        if let Some((burst, period)) = finished {
            sampler.keep(burst, self.tracee, period);
        }
        signal
    }

    /// The thread is gone, or the recording over.
    pub fn retire(self, sampler: &mut Sampler) {
        if let Some(burst) = self.burst {
            sampler.keep(burst, self.tracee, self.period);
        }
    }

    fn arm(&mut self, delay: Duration, sampler: &Sampler) {
        self.period = sampler.pacing.period();
        match &mut self.trigger {
            Trigger::Timer(timer) => timer.arm(delay),
            Trigger::Poll(poll) => poll.arm(delay),
        }
    }

    /// Returns whether the burst waits for a system call.
    fn begin_burst(&mut self, registers: &user_regs_struct, sampler: &mut Sampler) -> bool {
        self.burst = calls::is_64_bit(registers).then(|| sampler.begin(self.process, self.tracee)).flatten();
        sampler.statistics.is_ptrace_only |= self.is_polled();
        match &mut self.burst {
            Some(burst) => burst.extend(&mut sampler.emulator, self.tracee, registers),
            None => {
                self.arm(SECOND_LOOK.max(sampler.pacing.period()), sampler);
                false
            }
        }
    }

    /// Returns whether a burst still waits for a system call.
    fn on_system_call(&mut self, registers: &user_regs_struct, sampler: &mut Sampler) -> bool {
        self.is_in_call = !self.is_in_call && calls::has_no_result(registers);
        if let Trigger::Poll(poll) = &mut self.trigger {
            if self.is_in_call {
                poll.on_entry(self.tracee, registers);
            } else if poll.on_exit(self.tracee, registers) {
                return self.burst.is_some();
            }
        }
        let Some(burst) = &mut self.burst else { return false };
        self.is_in_call || burst.resume(&mut sampler.emulator, self.tracee, registers)
    }
}
