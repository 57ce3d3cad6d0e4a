//! Predicts the branches that a stopped x86-64 thread is about to take, by emulating it.
//!
//! The emulator works on copies of the thread's registers and memory. An instruction that it does not know makes
//! its results unknown, and a run ends when a branch or the address of a store depends on one of them.

mod code;
mod cpu;
mod flags;
mod form;
mod huge;
mod integer;
mod memory;
mod op;
mod step;
mod unknown;
mod vector;
mod work;

use iced_x86::Mnemonic;

use code::CodeCache;
pub use cpu::{Bank, Cpu, FS_BASE, GS_BASE, Register, Vector, X87_CONTROL};
pub use flags::Flags;
pub use memory::{Access, Memory, PAGE_SIZE, PageSource};
use work::Work;

/// A run ends when it has fetched this many pages.
const MOST_PAGES: usize = 1536;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// It had done as much as was asked.
    Limit,
    /// The next instruction is `syscall`.
    SystemCall,
    /// A branch or the address of a store depends on an unknown value.
    UnknownValue,
    /// The effects of the next instruction cannot even be listed.
    Unsupported,
    /// The next instruction would raise a signal, or touches memory that cannot be read from outside.
    Fault,
    /// The program wrote to a page whose code it had run.
    CodeWritten,
    /// The thread is waiting in a spin loop for another, which the emulator never sees move.
    Spin,
    /// A taken branch. This ends a block, never a run.
    #[doc(hidden)]
    Branch,
}

/// A taken branch, by run-time addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
#[repr(C)]
pub struct Jump {
    /// The address of the branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
}

/// The emulated thread.
pub struct Machine<'a> {
    /// Its registers.
    pub cpu: Cpu,
    /// Its memory.
    pub memory: Memory<'a>,
    /// The latest instruction that was passed over, leaving unknown values.
    pub last_unemulated: Option<Mnemonic>,
}

/// How a run went.
pub struct Run<'a> {
    /// The thread at the end. `rip` is the first instruction that was not carried out.
    pub machine: Machine<'a>,
    /// Why it ended.
    pub stop: Stop,
    /// The instruction that ended it or, for an unknown value, the latest one that made any.
    pub culprit: Option<Mnemonic>,
    /// How many instructions were carried out.
    pub instructions: u64,
    /// How much of the limit it used.
    pub work: u64,
}

/// Runs threads ahead. It may serve any number of processes in turn.
pub struct Emulator {
    code: CodeCache,
    arena: Vec<u8>,
    work: Work,
}

impl Default for Emulator {
    fn default() -> Self {
        Self { code: CodeCache::default(), arena: huge::filled(0, MOST_PAGES * PAGE_SIZE), work: Work::default() }
    }
}

impl Emulator {
    /// Tells the estimate of work that the next run does not go on from the last.
    pub fn begin_burst(&mut self) {
        self.work.begin_burst();
    }

    /// Runs for about the time of `limit` quick instructions, and appends the taken branches to `jumps`.
    pub fn run<'a>(
        &'a mut self,
        cpu: Cpu,
        source: &'a mut dyn PageSource,
        limit: u64,
        jumps: &mut Vec<Jump>,
    ) -> Run<'a> {
        self.code.begin_run(source.code_version());
        self.work.done = 0;
        let memory = Memory::new(source, &mut self.arena, &mut self.work);
        let mut machine = Machine { cpu, memory, last_unemulated: None };
        let (mut instructions, mut latest) = (0, 0);
        let (stop, culprit) = 'run: loop {
            if instructions + machine.memory.work.done >= limit {
                break (Stop::Limit, None);
            }
            let start = machine.cpu.rip;
            machine.memory.work.use_code(start);
            let block = match self.code.block(start, latest, &mut machine.memory) {
                Ok(block) => block,
                Err(stop) => break (stop, None),
            };
            // A call is always last in its block, so this is also its return address.
            machine.cpu.rip = block.end;
            machine.cpu.general[cpu::BLOCK].value = start;
            for (number, op) in (block.first..).zip(block.ops) {
                let outcome = (op.run)(&mut machine, op);
                (instructions, latest) = (instructions + 1, number);
                if let Err(stop) = outcome {
                    let from = start.wrapping_add(op.offset.into());
                    if stop == Stop::Branch {
                        jumps.push(Jump { from, to: machine.cpu.rip });
                        break;
                    }
                    (machine.cpu.rip, instructions) = (from, instructions - 1);
                    let culprit = if stop == Stop::UnknownValue { machine.last_unemulated } else { Some(op.mnemonic) };
                    break 'run (stop, culprit);
                }
            }
        };
        Run { work: instructions + machine.memory.work.done, machine, stop, culprit, instructions }
    }
}
