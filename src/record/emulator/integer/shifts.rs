//! Shifts and rotations.

use iced_x86::Mnemonic::*;

use crate::record::emulator::flags::{self, ALL, CARRY, OVERFLOW, when};
use crate::record::emulator::form::{Form, handler};
use crate::record::emulator::op::{Handler, Op};
use crate::record::emulator::step::{Outcome, Step, signed, truncate};

/// A result, and the last bit shifted out.
type Shifted = (u64, bool);

pub(super) fn handler(op: &Op) -> Option<Handler> {
    Some(match op.mnemonic {
        Shl | Sal => handler!(op in [R64 IMM, R32 IMM], |s| shift(s, 1, ALL, left)),
        Shr => handler!(op in [R64 IMM, R32 IMM], |s| shift(s, 1, ALL, right)),
        Sar => handler!(op in [R64 IMM, R32 IMM], |s| shift(s, 1, ALL, right_signed)),
        Rol => handler!(op in [R64 IMM, R32 IMM], |s| shift(s, 1, CARRY | OVERFLOW, rotate_left)),
        Ror => handler!(op in [R64 IMM, R32 IMM], |s| shift(s, 1, CARRY | OVERFLOW, rotate_right)),
        // At 16 bits, a large count gives an undefined result.
        Shld if op.operands[0].size > 2 => handler!(|s| {
            let fill = s.get(1)?;
            shift(s, 2, ALL, |a, count, bits| (a << count | fill >> (bits - count), left(a, count, bits).1))
        }),
        Shrd if op.operands[0].size > 2 => handler!(|s| {
            let fill = s.get(1)?;
            shift(s, 2, ALL, |a, count, bits| (a >> count | fill << (bits - count), right(a, count, bits).1))
        }),
        Shlx => handler!(|s| without_flags(s, left)),
        Shrx => handler!(|s| without_flags(s, right)),
        Sarx => handler!(|s| without_flags(s, right_signed)),
        Rorx => handler!(|s| without_flags(s, rotate_right)),
        _ => return None,
    })
}

fn left(value: u64, count: u32, bits: u32) -> Shifted {
    (value << count, signed(value << (count - 1), bits) < 0)
}

fn right(value: u64, count: u32, _bits: u32) -> Shifted {
    (value >> count, value >> (count - 1) & 1 != 0)
}

fn right_signed(value: u64, count: u32, bits: u32) -> Shifted {
    ((signed(value, bits) >> count) as u64, signed(value, bits) >> (count - 1) & 1 != 0)
}

fn rotate_left(value: u64, count: u32, bits: u32) -> Shifted {
    let result = truncate(value << (count % bits) | value.unbounded_shr(bits - count % bits), bits);
    (result, result & 1 != 0)
}

fn rotate_right(value: u64, count: u32, bits: u32) -> Shifted {
    let (result, _) = rotate_left(value, bits - count % bits, bits);
    (result, signed(result, bits) < 0)
}

#[inline(always)]
fn masked(count: u64, bits: u32) -> u32 {
    count as u32 % bits.max(32)
}

#[inline(always)]
fn shift(step: &mut Step<impl Form>, count_at: usize, changed: u8, by: impl Fn(u64, u32, u32) -> Shifted) -> Outcome {
    let (value, bits) = (step.get(0)?, step.bits(0));
    let count = masked(step.get(count_at)?, bits);
    if count == 0 && !step.unknown {
        return step.set(0, value);
    }
    let (result, carry) = by(value, count.max(1), bits);
    let overflow = signed(result ^ value, bits) < 0;
    let undefined = when(count > 1, OVERFLOW) | when(count >= bits, CARRY);
    step.set_some_flags(
        flags::of_result(result, bits) | when(carry, CARRY) | when(overflow, OVERFLOW),
        changed,
        undefined,
    );
    step.set(0, result)
}

fn without_flags(step: &mut Step, by: impl Fn(u64, u32, u32) -> Shifted) -> Outcome {
    let (value, bits) = (step.get(1)?, step.bits(0));
    let count = masked(step.get(2)?, bits);
    step.set(0, if count == 0 { value } else { by(value, count, bits).0 })
}
