//! A program under the test's own ptrace, which the real processor runs one instruction at a time.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use hotblocks::record::emulator::{Cpu, X87_CONTROL};
use hotblocks::record::run_ahead::Tracee;
use nix::libc::{self, SIGTRAP, user_regs_struct};

pub struct Stepper {
    child: Child,
    pub tracee: Tracee,
}

impl Stepper {
    /// Starts `command`, stopped at its first instruction.
    pub fn start(command: &mut Command) -> Stepper {
        // SAFETY: the closure makes one system call.
        unsafe {
            command.pre_exec(|| Ok(nix::errno::Errno::result(libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0)).map(drop)?))
        };
        let child = command.stdout(Stdio::null()).spawn().unwrap();
        let stepper = Stepper { tracee: Tracee(child.id() as i32), child };
        assert_eq!(stepper.wait(), SIGTRAP);
        stepper
    }

    pub fn request(&self, request: u32, address: usize, data: usize) {
        // SAFETY: callers pass what the request expects.
        let result = unsafe { libc::ptrace(request, self.tracee.0, address, data) };
        assert_eq!(result, 0, "request {request}: {}", std::io::Error::last_os_error());
    }

    /// Returns the signal that stopped it.
    pub fn wait(&self) -> i32 {
        let mut status = 0;
        // SAFETY: `status` is writable.
        unsafe { libc::waitpid(self.tracee.0, &mut status, 0) };
        assert!(libc::WIFSTOPPED(status), "the program has ended: {status:#x}");
        libc::WSTOPSIG(status)
    }

    pub fn registers(&self) -> user_regs_struct {
        self.tracee.registers().unwrap()
    }

    pub fn cpu(&self) -> Cpu {
        self.tracee.cpu(&self.registers()).unwrap()
    }

    /// Runs the instruction at `rip`, with all its repeats. Returns the next address, or the signal that it raised.
    pub fn step(&self, rip: u64, repeats: impl Fn() -> bool) -> Result<u64, i32> {
        loop {
            self.request(libc::PTRACE_SINGLESTEP, 0, 0);
            match (self.wait(), self.registers().rip) {
                (SIGTRAP, next) if next == rip && repeats() => {}
                (SIGTRAP, next) => return Ok(next),
                (signal, _) => return Err(signal),
            }
        }
    }

    /// The first register that `predicted` claims to know, and has wrong.
    pub fn disagreement(&self, predicted: &Cpu) -> Option<String> {
        let real = self.cpu();
        let general =
            (0..=X87_CONTROL).map(|n| (n, predicted.general[n], real.general[n])).map(|each| ("general", each));
        let masks = (0..8).map(|n| (n, predicted.masks[n], real.masks[n])).map(|each| ("mask", each));
        for (bank, (number, ours, theirs)) in general.chain(masks) {
            if !ours.unknown && ours.value != theirs.value {
                return Some(format!("{bank} register {number}: {:#x}, not {:#x}", ours.value, theirs.value));
            }
        }
        for number in (0..32).filter(|&number| !predicted.vectors[number].unknown) {
            let known = if predicted.unknown_upper >> number & 1 != 0 { 16 } else { 64 };
            let [ours, theirs] = [predicted, &real].map(|cpu| &cpu.vectors[number].value[..known]);
            if ours != theirs {
                return Some(format!("vector {number}: {}, not {}", hex::encode(ours), hex::encode(theirs)));
            }
        }
        let rflags = self.registers().eflags;
        let is_right =
            predicted.rip == real.rip && predicted.downwards == real.downwards && predicted.flags.agree_with(rflags);
        (!is_right)
            .then(|| format!("{:?} at {:#x}, not {rflags:#x} at {:#x}", predicted.flags, predicted.rip, real.rip))
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
