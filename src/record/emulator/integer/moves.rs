//! Copies between general registers, memory and the stack.

use iced_x86::{Code, Instruction, Mnemonic::*};

use crate::record::emulator::cpu::{RAX, RBP, RDX, RSP, X87_CONTROL};
use crate::record::emulator::form::{Form, handler};
use crate::record::emulator::op::{Handler, Kind, Op};
use crate::record::emulator::step::{Outcome, Step, signed};

pub(super) fn handler(instruction: &Instruction, op: &Op) -> Option<Handler> {
    Some(match op.mnemonic {
        Nop | Reservednop | Endbr64 | Lfence | Sfence | Mfence => |_, _| Ok(()),
        Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchw => |_, _| Ok(()),
        Mov | Movnti => handler!(op in pairs, |s| copy(s, |value, _| value)),
        Movzx => handler!(op in [R32 M8, R32 M16, R32 R8, R32 R16], |s| copy(s, |value, _| value)),
        Movsx | Movsxd => {
            handler!(op in [R64 R32, R64 M32, R32 M8, R32 M16, R64 M16], |s| {
                copy(s, |value, bits| signed(value, bits) as u64)
            })
        }
        Movbe => handler!(|s| copy(s, |value, bits| value.swap_bytes() >> (64 - bits))),
        Lea => handler!(op in [R64 ADDRESS, R32 ADDRESS], |s| {
            let address = s.note(s.address());
            s.set(0, address)
        }),
        Xchg => handler!(|s| {
            let (first, second) = (s.get(0)?, s.get(1)?);
            s.set(0, second)?;
            s.set(1, first)
        }),
        Push if instruction.stack_pointer_increment() == -8 => {
            handler!(op in [R64 ANY], |s| s.get(0).and_then(|value| s.push(value)))
        }
        Pop if instruction.stack_pointer_increment() == 8 && op.operands[0].kind == Kind::General => {
            handler!(R64 ANY, |s| s.pop().and_then(|value| s.set(0, value)))
        }
        Leave if instruction.code() == Code::Leaveq => handler!(|s| {
            s.machine.cpu.general[RSP] = s.machine.cpu.general[RBP];
            s.pop().map(|frame| s.set_register(RBP, 64, frame))
        }),
        Fnstcw => handler!(|s| {
            let control = s.register(X87_CONTROL);
            s.set(0, control)
        }),
        Cbw => handler!(|s| widen(s, 16)),
        Cwde => handler!(|s| widen(s, 32)),
        Cdqe => handler!(|s| widen(s, 64)),
        Cwd => handler!(|s| spread_sign(s, 16)),
        Cdq => handler!(|s| spread_sign(s, 32)),
        Cqo => handler!(|s| spread_sign(s, 64)),
        _ => return None,
    })
}

#[inline(always)]
fn copy(step: &mut Step<impl Form>, convert: impl Fn(u64, u32) -> u64) -> Outcome {
    let value = step.get(1)?;
    step.set(0, convert(value, step.bits(1)))
}

fn widen(step: &mut Step, bits: u32) -> Outcome {
    let value = signed(step.register(RAX), bits / 2);
    step.set_register(RAX, bits, value as u64);
    Ok(())
}

fn spread_sign(step: &mut Step, bits: u32) -> Outcome {
    let sign = signed(step.register(RAX), bits) >> 63;
    step.set_register(RDX, bits, sign as u64);
    Ok(())
}
