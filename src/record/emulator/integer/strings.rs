//! `movs` and `stos`, which `memcpy` and `memset` use for long runs.

use iced_x86::{Instruction, Mnemonic::*, OpKind, Register};

use crate::record::emulator::Stop;
use crate::record::emulator::cpu::{RAX, RCX, RDI, RSI};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Op};
use crate::record::emulator::step::{Outcome, Step};

/// The bytes moved at a time, which count as one instruction's work.
const CHUNK: u64 = 64;
/// A longer run takes the processor longer than a whole burst does.
const MOST_BYTES: u64 = 1 << 20;

pub(in crate::record::emulator) fn handler(instruction: &Instruction, op: &mut Op) -> Option<Handler> {
    let has_segment = matches!(instruction.segment_prefix(), Register::FS | Register::GS);
    if instruction.op0_kind() != OpKind::MemoryESRDI || has_segment || instruction.has_repne_prefix() {
        return None;
    }
    op.operands[0].size = instruction.memory_size().size() as u8;
    op.immediate = instruction.has_rep_prefix().into();
    match op.mnemonic {
        Movsb | Movsw | Movsd | Movsq => Some(handler!(|s| transfer(s, true))),
        Stosb | Stosw | Stosd | Stosq => Some(handler!(|s| transfer(s, false))),
        _ => None,
    }
}

fn transfer(step: &mut Step, copies: bool) -> Outcome {
    let (size, repeats) = (u64::from(step.op.operands[0].size), step.op.immediate != 0);
    let count = if repeats { step.register(RCX) } else { 1 };
    let distance = if copies { step.register(RDI).abs_diff(step.register(RSI)) } else { CHUNK };
    step.require_known()?;
    let mut left = count.checked_mul(size).filter(|&bytes| bytes <= MOST_BYTES).ok_or(Stop::Limit)?;
    let downwards = step.machine.cpu.downwards;
    // Where the two ranges overlap, later elements are copies of earlier ones.
    let stride = if downwards || distance < CHUNK { size } else { CHUNK };
    let mut buffer = [0; CHUNK as usize];
    if !copies {
        let element = step.register(RAX).to_le_bytes();
        buffer = std::array::from_fn(|index| element[index % size as usize]);
    }
    while left > 0 {
        let length = left.min(stride);
        let change = if downwards { length.wrapping_neg() } else { length };
        let chunk = &mut buffer[..length as usize];
        if copies {
            let source = advance(step, RSI, change);
            step.load(source, chunk)?;
        }
        let destination = advance(step, RDI, change);
        step.store(destination, chunk)?;
        step.machine.memory.work.done += 1;
        left -= length;
    }
    if repeats {
        step.machine.cpu.general[RCX].value = 0;
    }
    Ok(())
}

/// Returns the register as it was.
fn advance(step: &mut Step, number: u8, change: u64) -> crate::record::emulator::Register<u64> {
    let before = step.machine.cpu.general[number];
    step.machine.cpu.general[number].value = before.value.wrapping_add(change);
    before
}
