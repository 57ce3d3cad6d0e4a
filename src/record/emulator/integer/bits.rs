//! Testing, counting and gathering bits.

use iced_x86::Mnemonic::*;

use super::arithmetic::finish;
use crate::record::emulator::flags::{self, CARRY, ZERO, when};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Kind, Op};
use crate::record::emulator::step::{Outcome, Step};

pub(super) fn handler(op: &Op) -> Option<Handler> {
    let reaches_beyond_operand = op.operands[0].kind == Kind::Memory && op.operands[1].kind == Kind::General;
    Some(match op.mnemonic {
        Bt | Bts | Btr | Btc if reaches_beyond_operand => return None,
        Bt => handler!(|s| test_bit(s).map(drop)),
        Bts => handler!(|s| test_bit(s).and_then(|(value, bit)| s.set(0, value | bit))),
        Btr => handler!(|s| test_bit(s).and_then(|(value, bit)| s.set(0, value & !bit))),
        Btc => handler!(|s| test_bit(s).and_then(|(value, bit)| s.set(0, value ^ bit))),
        Bsf => handler!(|s| scan(s, u64::trailing_zeros)),
        Bsr => handler!(|s| scan(s, u64::ilog2)),
        // Older processors run these as `bsf` and `bsr`.
        Tzcnt if is_x86_feature_detected!("bmi1") => {
            handler!(|s| unary(s, |a, bits| (a.trailing_zeros().min(bits).into(), a == 0)))
        }
        Lzcnt if is_x86_feature_detected!("lzcnt") => {
            handler!(|s| unary(s, |a, bits| ((a.leading_zeros() - (64 - bits)).into(), a == 0)))
        }
        Popcnt => handler!(|s| s.get(1).and_then(|a| finish(s, (a.count_ones().into(), when(a == 0, ZERO))))),
        Bswap if op.operands[0].size > 2 => {
            handler!(|s| s.get(0).and_then(|a| s.set(0, a.swap_bytes() >> (64 - s.bits(0)))))
        }
        Blsi => handler!(|s| unary(s, |a, _| (a & a.wrapping_neg(), a != 0))),
        Blsr => handler!(|s| unary(s, |a, _| (a & a.wrapping_sub(1), a == 0))),
        Blsmsk => handler!(|s| unary(s, |a, _| (a ^ a.wrapping_sub(1), a == 0))),
        Andn => handler!(|s| binary(s, |a, b, _| (!a & b, false))),
        Bzhi => handler!(|s| binary(s, |a, b, bits| (low_bits(a, b as u8), u32::from(b as u8) >= bits))),
        Bextr => {
            handler!(|s| binary(s, |a, b, _| (low_bits(a.unbounded_shr((b as u8).into()), (b >> 8) as u8), false)))
        }
        Pext => handler!(|s| binary(s, |a, b, _| (places(b).map(|(low, high)| (a >> high & 1) << low).sum(), false))),
        Pdep => handler!(|s| binary(s, |a, b, _| (places(b).map(|(low, high)| (a >> low & 1) << high).sum(), false))),
        _ => return None,
    })
}

fn low_bits(value: u64, count: u8) -> u64 {
    value & !u64::MAX.unbounded_shl(count.into())
}

/// The rank and the position of each bit that is set.
fn places(mask: u64) -> impl Iterator<Item = (usize, u32)> {
    (0..64).filter(move |bit| mask >> bit & 1 != 0).enumerate()
}

/// Copies the chosen bit to the carry flag. Returns the operand, and a mask of that bit.
fn test_bit(step: &mut Step) -> Result<(u64, u64), crate::record::emulator::Stop> {
    let (value, bit) = (step.get(0)?, 1 << (step.get(1)? % u64::from(step.bits(0))));
    step.set_flags(when(value & bit != 0, CARRY));
    Ok((value, bit))
}

fn scan(step: &mut Step, find: fn(u64) -> u32) -> Outcome {
    let value = step.get(1)?;
    step.set_flags(when(value == 0, ZERO));
    if value != 0 || step.unknown {
        return step.set(0, find(value.max(1)).into());
    }
    // Compilers rely on the destination being kept, but makers differ on the upper half of a 32-bit one.
    let is_narrow = step.bits(0) == 32;
    let destination = &mut step.machine.cpu.general[step.op.operands[0].number];
    destination.unknown |= is_narrow && destination.value >> 32 != 0;
    Ok(())
}

/// `operation` gives the result and the carry flag.
fn unary(step: &mut Step, operation: impl Fn(u64, u32) -> (u64, bool)) -> Outcome {
    let (result, carry) = operation(step.get(1)?, step.bits(0));
    finish(step, (result, flags::of_result(result, step.bits(0)) | when(carry, CARRY)))
}

fn binary(step: &mut Step, operation: impl Fn(u64, u64, u32) -> (u64, bool)) -> Outcome {
    let second = step.get(2)?;
    unary(step, |first, bits| operation(first, second, bits))
}
