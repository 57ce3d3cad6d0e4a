//! The loop that follows every thread of the program, through fork and exec, until the recording ends.
//!
//! It never detaches: the kernel does that when the tracing thread exits, without disturbing the program. The end of
//! a recording is thus the same as the recorder's death.

use std::time::{Duration, Instant};

use anyhow::Result;
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustc_hash::FxHashMap;

use super::burst::cpu_time;
use super::ptrace::{self, Event};
use super::sampler::Sampler;
use super::thread::Thread;
use super::{Tracee, attach, procfs};
use crate::record::subject::Subject;
use crate::record::{Method, Options};

/// The stops seen to before the recorder looks at the clock and at its own signals.
const BATCH: usize = 64;
/// Looking at polled threads may take one part in this many of a core.
const POLLING_THRIFT: u32 = 20;
/// How long the end of a recording waits for threads that are about to stop.
const LONGEST_SETTLING: Duration = Duration::from_secs(2);

struct Tracer<'a> {
    subject: Subject<'a>,
    sampler: Sampler,
    threads: FxHashMap<Tracee, Thread>,
    use_timers: bool,
    /// When to look at the polled threads next, if there are any.
    next_poll: Option<Instant>,
    has_ended: bool,
}

pub fn trace(mut subject: Subject, options: &Options) -> Result<Sampler> {
    subject.pid = procfs::status(subject.pid).map_or(subject.pid, |status| status.process);
    let seized = attach::seize_tree(subject.pid, subject.is_child)?;
    // Each thread takes a descriptor. The command already has its own limit.
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    let (sampler, use_timers) = (Sampler::new(options), options.method != Method::PtraceOnly);
    let mut tracer =
        Tracer { subject, sampler, threads: FxHashMap::default(), use_timers, next_poll: None, has_ended: false };
    // A command is taken up at its exec: until then it runs the recorder's code.
    if !tracer.subject.is_child {
        seized.into_iter().for_each(|tracee| tracer.adopt(tracee));
    }
    tracer.subject.release();
    tracer.run()?;
    tracer.threads.into_values().for_each(|thread| thread.retire(&mut tracer.sampler));
    let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
    Ok(tracer.sampler)
}

impl Tracer<'_> {
    fn run(&mut self) -> Result<()> {
        while !self.has_ended {
            let is_idle = self.see_to_stops()?;
            self.poll();
            let until_poll = self.next_poll.map(|time| time.saturating_duration_since(Instant::now()));
            let timeout = if is_idle && !self.has_ended { until_poll } else { Some(Duration::ZERO) };
            self.has_ended |= self.subject.wait(timeout).is_break();
        }
        self.settle();
        Ok(())
    }

    /// Returns whether none is left.
    fn see_to_stops(&mut self) -> Result<bool> {
        for _ in 0..BATCH {
            match ptrace::peek(None) {
                Ok(None) => return Ok(true),
                // The first process is left for its parent to reap.
                Ok(Some((tracee, Event::Exited))) if tracee.0 == self.subject.pid => self.has_ended = true,
                Ok(Some((tracee, event))) => self.on_event(tracee, event),
                Err(Errno::ECHILD) => self.has_ended = true,
                Err(error) => return Err(error.into()),
            }
            if self.has_ended {
                break;
            }
        }
        Ok(false)
    }

    fn on_event(&mut self, tracee: Tracee, event: Event) {
        if matches!(event, Event::Exited | Event::Exec) {
            tracee.acknowledge(event);
            self.retire(tracee);
            self.sampler.spaces.forget(tracee.0);
        }
        match event {
            Event::Exited => return,
            Event::Exec => self.retire(tracee.former_self().unwrap_or(tracee)),
            _ => {}
        }
        if !self.threads.contains_key(&tracee) {
            self.adopt(tracee);
        }
        let Some(thread) = self.threads.get_mut(&tracee) else { return };
        let signal = thread.on_stop(event, &mut self.sampler);
        if thread.process == self.subject.pid {
            self.subject.note_signal(signal);
            if matches!(event, Event::GroupStop | Event::Trap) {
                self.subject.note_stopped(event == Event::GroupStop);
            }
        }
    }

    fn adopt(&mut self, tracee: Tracee) {
        let thread = Thread::new(tracee, self.use_timers, &mut self.sampler);
        if thread.is_polled() {
            self.next_poll.get_or_insert_with(Instant::now);
        }
        self.threads.insert(tracee, thread);
    }

    fn retire(&mut self, tracee: Tracee) {
        if let Some(thread) = self.threads.remove(&tracee) {
            thread.retire(&mut self.sampler);
        }
    }

    fn poll(&mut self) {
        if self.has_ended || self.next_poll.is_none_or(|time| time > Instant::now()) {
            return;
        }
        let began = cpu_time();
        self.threads.values_mut().for_each(Thread::poll);
        // Twice in a period, so that a thread that was in a system call can catch up.
        let pause = (self.sampler.pacing.next_delay() / 2).max(cpu_time().saturating_sub(began) * POLLING_THRIFT);
        self.next_poll = self.threads.values().any(Thread::is_polled).then(|| Instant::now() + pause);
    }

    /// Sees to the stops that the recorder has caused, since leaving a thread in one could disturb it.
    fn settle(&mut self) {
        let began = Instant::now();
        for tracee in self.threads.keys().copied().collect::<Vec<_>>() {
            while let Some(is_awaited) = self.threads.get_mut(&tracee).map(Thread::wind_down) {
                match ptrace::peek(Some(tracee)) {
                    _ if began.elapsed() > LONGEST_SETTLING => break,
                    Ok(None) if is_awaited => std::thread::yield_now(),
                    Ok(None) => break,
                    Ok(Some((_, Event::Exited))) | Err(_) => self.retire(tracee),
                    Ok(Some((_, event))) => self.on_event(tracee, event),
                }
            }
        }
    }
}
