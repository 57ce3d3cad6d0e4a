//! One burst: the path ahead of a stopped thread.
//!
//! At a system call the thread is let go, really makes the call, and stops again so that the burst can go on.
//! Otherwise the code that follows system calls would seem colder than it is.

use std::sync::Arc;
use std::time::Duration;

use nix::libc::{self, user_regs_struct};
use nix::time::ClockId;

use super::spaces::Space;
use super::{ProcessMemory, Tracee, calls};
use crate::record::emulator::{Emulator, Jump, Stop};

/// The native time that a burst covers, in quick instructions: some 20 µs, or 10,000 taken branches.
const LENGTH: u64 = 180_000;
/// What a system call counts as, for the caches that it leaves cold. This also bounds the stops in a burst.
const CALL_LENGTH: u64 = 30_000;
/// Calls after which the mappings are read again.
const MAPPING_CALLS: [i64; 4] = [libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_mprotect];

pub struct Burst {
    pub space: Arc<Space>,
    pub jumps: Vec<Jump>,
    pub instructions: u64,
    pub system_calls: u32,
    /// The recorder's CPU time.
    pub cost: Duration,
    /// Why it ended, or would if it went no further.
    pub ending: (Stop, Option<iced_x86::Mnemonic>),
    memory: ProcessMemory,
    work_left: u64,
    /// The address after the system call that it waits for.
    resumes_at: u64,
}

/// The CPU time of the calling thread. Unlike the clock, it does not count waiting for a busy machine.
pub fn cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from)
}

impl Burst {
    pub fn new(space: Arc<Space>, memory: ProcessMemory, cost: Duration) -> Self {
        let (jumps, ending) = (Vec::with_capacity(LENGTH as usize / 8), (Stop::Unsupported, None));
        Self { space, jumps, instructions: 0, system_calls: 0, cost, ending, memory, work_left: LENGTH, resumes_at: 0 }
    }

    /// Emulates from where the thread stands. Returns whether the burst can go on after a system call.
    pub fn extend(&mut self, emulator: &mut Emulator, tracee: Tracee, registers: &user_regs_struct) -> bool {
        let began = cpu_time();
        let Ok(cpu) = tracee.cpu(registers) else { return false };
        let run = emulator.run(cpu, &mut self.memory, self.work_left, &mut self.jumps);
        self.instructions += run.instructions;
        self.work_left = self.work_left.saturating_sub(run.work + CALL_LENGTH);
        self.resumes_at = run.machine.cpu.rip.wrapping_add(calls::INSTRUCTION_SIZE);
        self.ending = if self.work_left == 0 { (Stop::Limit, None) } else { (run.stop, run.culprit) };
        self.cost += cpu_time().saturating_sub(began);
        self.ending.0 == Stop::SystemCall
    }

    /// Goes on after a system call, if it is the one that was foreseen. Returns as [`Burst::extend`] does.
    pub fn resume(&mut self, emulator: &mut Emulator, tracee: Tracee, registers: &user_regs_struct) -> bool {
        if registers.rip != self.resumes_at || calls::is_interrupted(registers) {
            return false;
        }
        if MAPPING_CALLS.contains(&(registers.orig_rax as i64)) {
            let began = cpu_time();
            self.memory = ProcessMemory::new(tracee);
            self.cost += cpu_time().saturating_sub(began);
            if !self.space.is_current(&self.memory.regions) {
                return false;
            }
        }
        self.system_calls += 1;
        self.extend(emulator, tracee, registers)
    }

    /// The reason for its end, for people.
    pub fn describe_ending(&self) -> String {
        let culprit = self.ending.1.map_or("an instruction".into(), |mnemonic| format!("{mnemonic:?}").to_lowercase());
        match self.ending.0 {
            Stop::Limit | Stop::Branch => "reaching full length".into(),
            Stop::SystemCall => "a system call that exited, mapped code or met a signal".into(),
            Stop::UnknownValue => format!("an unknown value after {culprit}"),
            Stop::Unsupported => format!("{culprit} that cannot be followed"),
            Stop::Fault => format!("a fault in {culprit}"),
            Stop::CodeWritten => "a store to a page of code".into(),
            Stop::Spin => "pause, in a spin loop".into(),
        }
    }
}
