//! Addition, logic, multiplication and division.

use iced_x86::{Instruction, Mnemonic::*};

use crate::record::emulator::Stop;
use crate::record::emulator::cpu::{RAX, RDX};
use crate::record::emulator::flags::{self, CARRY, OVERFLOW, when};
use crate::record::emulator::form::{Form, handler};
use crate::record::emulator::op::{Handler, Op};
use crate::record::emulator::step::{Outcome, Step, signed, truncate};

/// A result and its flags.
type Computed = (u64, u8);

pub(super) fn handler(instruction: &Instruction, op: &Op) -> Option<Handler> {
    Some(match op.mnemonic {
        // The result does not depend on the register, which may therefore be unknown.
        Xor | Sub if op.same_register(0, 1) => handler!(op in [R32 R32], |s| finish(s, logic(0, s.bits(0)))),
        Sbb if op.same_register(0, 1) => handler!(|s| {
            let borrow = s.carry();
            finish(s, subtract(0, 0, borrow, s.bits(0)))
        }),
        Add => handler!(op in pairs, |s| update(s, |a, b, bits| add(a, b, false, bits))),
        Sub => handler!(op in pairs, |s| update(s, |a, b, bits| subtract(a, b, false, bits))),
        And => handler!(op in pairs, |s| update(s, |a, b, bits| logic(a & b, bits))),
        Or => handler!(op in pairs, |s| update(s, |a, b, bits| logic(a | b, bits))),
        Xor => handler!(op in pairs, |s| update(s, |a, b, bits| logic(a ^ b, bits))),
        Cmp => handler!(op in pairs, |s| compare(s, |a, b, bits| subtract(a, b, false, bits))),
        Test => handler!(op in pairs, |s| compare(s, |a, b, bits| logic(a & b, bits))),
        Adc => handler!(|s| with_carry(s, add)),
        Sbb => handler!(|s| with_carry(s, subtract)),
        Inc => handler!(op in singles, |s| s.get(0).and_then(|a| finish(s, add(a, 1, false, s.bits(0))))),
        Dec => handler!(op in singles, |s| s.get(0).and_then(|a| finish(s, subtract(a, 1, false, s.bits(0))))),
        Neg => handler!(|s| s.get(0).and_then(|a| finish(s, subtract(0, a, false, s.bits(0))))),
        Not => handler!(|s| s.get(0).and_then(|a| s.set(0, !a))),
        Xadd if !op.same_register(0, 1) => handler!(|s| {
            let old = s.get(0)?;
            update(s, |a, b, bits| add(a, b, false, bits))?;
            s.set(1, old)
        }),
        Cmpxchg => handler!(|s| compare_and_exchange(s)),
        Imul if instruction.op_count() == 3 => handler!(op in [R64 R64, R32 R32], |s| multiply(s, 1)),
        Imul if instruction.op_count() == 2 => handler!(op in [R64 R64, R32 R32], |s| multiply(s, 0)),
        Imul => handler!(|s| multiply_wide(s, true)),
        Mul => handler!(|s| multiply_wide(s, false)),
        Mulx => handler!(|s| {
            let bits = s.bits(0);
            let product = u128::from(truncate(s.register(RDX), bits)) * u128::from(s.get(2)?);
            s.set(1, product as u64)?;
            s.set(0, (product >> bits) as u64)
        }),
        Idiv => handler!(|s| divide(s, true)),
        Div => handler!(|s| divide(s, false)),
        _ => return None,
    })
}

#[inline(always)]
fn add(a: u64, b: u64, carry: bool, bits: u32) -> Computed {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    let (a, b) = (truncate(a, bits), truncate(b, bits));
    let carried = if carry { truncate(sum, bits) <= a } else { truncate(sum, bits) < a };
    let overflowed = signed((a ^ sum) & (b ^ sum), bits) < 0;
    (sum, flags::of_result(sum, bits) | when(carried, CARRY) | when(overflowed, OVERFLOW))
}

#[inline(always)]
pub(super) fn subtract(a: u64, b: u64, borrow: bool, bits: u32) -> Computed {
    let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
    let (a, b) = (truncate(a, bits), truncate(b, bits));
    let borrowed = if borrow { a <= b } else { a < b };
    let overflowed = signed((a ^ b) & (a ^ difference), bits) < 0;
    (difference, flags::of_result(difference, bits) | when(borrowed, CARRY) | when(overflowed, OVERFLOW))
}

#[inline(always)]
fn logic(result: u64, bits: u32) -> Computed {
    (result, flags::of_result(result, bits))
}

#[inline(always)]
pub(super) fn finish(step: &mut Step<impl Form>, (result, flags): Computed) -> Outcome {
    step.set_flags(flags);
    step.set(0, result)
}

#[inline(always)]
fn update(step: &mut Step<impl Form>, operation: impl Fn(u64, u64, u32) -> Computed) -> Outcome {
    let computed = operation(step.get(0)?, step.get(1)?, step.bits(0));
    finish(step, computed)
}

#[inline(always)]
fn compare(step: &mut Step<impl Form>, operation: impl Fn(u64, u64, u32) -> Computed) -> Outcome {
    let (_, flags) = operation(step.get(0)?, step.get(1)?, step.bits(0));
    step.set_some_flags(flags, flags::ALL, 0);
    Ok(())
}

fn with_carry(step: &mut Step, operation: fn(u64, u64, bool, u32) -> Computed) -> Outcome {
    let carry = step.carry();
    update(step, |a, b, bits| operation(a, b, carry, bits))
}

fn compare_and_exchange(step: &mut Step) -> Outcome {
    let (found, new, bits) = (step.get(0)?, step.get(1)?, step.bits(0));
    let expected = truncate(step.register(RAX), bits);
    // Which register it writes depends on the outcome.
    step.require_known()?;
    step.set_flags(subtract(expected, found, false, bits).1);
    if found == expected {
        return step.set(0, new);
    }
    step.set_register(RAX, bits, found);
    Ok(())
}

fn extend(value: u64, bits: u32, is_signed: bool) -> i128 {
    if is_signed { signed(value, bits).into() } else { truncate(value, bits).into() }
}

#[inline(always)]
fn multiply(step: &mut Step<impl Form>, first: usize) -> Outcome {
    let bits = step.bits(0);
    let (product, overflowed) = signed(step.get(first)?, bits).overflowing_mul(signed(step.get(first + 1)?, bits));
    finish(step, (product as u64, when(overflowed || product != signed(product as u64, bits), CARRY | OVERFLOW)))
}

fn multiply_wide(step: &mut Step, is_signed: bool) -> Outcome {
    let bits = step.bits(0);
    let product = extend(step.register(RAX), bits, is_signed).wrapping_mul(extend(step.get(0)?, bits, is_signed));
    step.set_flags(when(product != extend(product as u64, bits, is_signed), CARRY | OVERFLOW));
    set_pair(step, (product >> bits) as u64, product as u64);
    Ok(())
}

fn divide(step: &mut Step, is_signed: bool) -> Outcome {
    let (divisor, bits, low) = (step.get(0)?, step.bits(0), step.register(RAX));
    let high = if bits == 8 { low >> 8 } else { step.register(RDX) };
    let dividend = extend(high, bits, is_signed) << bits | i128::from(truncate(low, bits));
    let divisor = extend(divisor, bits, is_signed);
    let quotient = match is_signed {
        true => dividend.checked_div(divisor),
        false => (dividend as u128).checked_div(divisor as u128).map(|quotient| quotient as i128),
    };
    let quotient = match quotient {
        Some(quotient) if quotient == extend(quotient as u64, bits, is_signed) => quotient,
        _ if step.unknown => 0,
        _ => return Err(Stop::Fault),
    };
    step.set_flags(0);
    set_pair(step, dividend.wrapping_sub(quotient.wrapping_mul(divisor)) as u64, quotient as u64);
    Ok(())
}

/// Writes `rdx:rax` at the operand's width, or `ah:al`.
fn set_pair(step: &mut Step, high: u64, low: u64) {
    match step.bits(0) {
        8 => step.set_register(RAX, 16, high << 8 | low & 0xff),
        bits => {
            step.set_register(RAX, bits, low);
            step.set_register(RDX, bits, high);
        }
    }
}
