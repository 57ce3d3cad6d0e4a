//! Branches, conditions, and instructions that end a burst on purpose.

use iced_x86::{Code, Instruction, Mnemonic};

use crate::record::emulator::Stop;
use crate::record::emulator::cpu::{BLOCK, RAX, RCX, RDX, RSP};
use crate::record::emulator::form::{Form, handler};
use crate::record::emulator::op::{Handler, Op};
use crate::record::emulator::step::{Outcome, Step};

pub(super) fn handler(instruction: &Instruction, op: &Op) -> Option<Handler> {
    Some(match instruction.code() {
        Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => handler!(|s| jump(s, target(s))),
        Code::Jmp_rm64 => handler!(op in singles, |s| s.get(0).and_then(|target| jump(s, target))),
        Code::Call_rel32_64 => handler!(|s| call(s, target(s))),
        Code::Call_rm64 => handler!(op in singles, |s| s.get(0).and_then(|target| call(s, target))),
        Code::Retnq | Code::Retnq_imm16 => handler!(|s| {
            let target = s.pop()?;
            let top = &mut s.machine.cpu.general[RSP].value;
            *top = top.wrapping_add(s.op.immediate);
            jump(s, target)
        }),
        Code::Jrcxz_rel8_64 => handler!(|s| {
            let taken = s.register(RCX) == 0;
            jump_if(s, taken)
        }),
        Code::Syscall => |_, _| Err(Stop::SystemCall),
        Code::Pause => |_, _| Err(Stop::Spin),
        // The time is an input like any other, and now is a time at which the thread could have asked for it.
        Code::Rdtsc | Code::Rdtscp => handler!(|s| {
            // SAFETY: reading the time-stamp counter has no preconditions.
            let now = unsafe { std::arch::x86_64::_rdtsc() };
            s.set_register(RAX, 32, now);
            s.set_register(RDX, 32, now >> 32);
            s.machine.cpu.general[RCX].unknown |= s.op.mnemonic == Mnemonic::Rdtscp;
            Ok(())
        }),
        _ => return None,
    })
}

/// `jcc`, `setcc` and `cmovcc`.
pub(super) fn conditional(instruction: &Instruction, op: &Op) -> Option<Handler> {
    Some(match instruction.op_count() {
        _ if instruction.is_loopcc() => return None,
        1 if instruction.is_jcc_short_or_near() => handler!(|s| {
            let taken = s.condition();
            jump_if(s, taken)
        }),
        1 => handler!(op in [R8 ANY], |s| {
            let holds = s.condition();
            s.set(0, holds.into())
        }),
        2 => handler!(op in [R64 R64, R32 R32], |s| {
            let chosen = if s.condition() { s.get(1)? } else { s.get(0)? };
            s.set(0, chosen)
        }),
        _ => return None,
    })
}

#[inline(always)]
fn target(step: &Step) -> u64 {
    step.machine.cpu.general[BLOCK].value.wrapping_add(step.op.displacement)
}

#[inline(always)]
fn jump(step: &mut Step<impl Form>, target: u64) -> Outcome {
    step.require_known()?;
    step.machine.cpu.rip = target;
    Err(Stop::Branch)
}

#[inline(always)]
fn jump_if(step: &mut Step, taken: bool) -> Outcome {
    if taken { jump(step, target(step)) } else { step.require_known() }
}

#[inline(always)]
fn call(step: &mut Step<impl Form>, target: u64) -> Outcome {
    step.require_known()?;
    step.push(step.machine.cpu.rip)?;
    jump(step, target)
}
