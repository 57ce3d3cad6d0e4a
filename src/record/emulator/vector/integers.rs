//! Lane-by-lane integer arithmetic, logic and comparison.

use std::cmp::Ordering;

use super::lanes::lane;
use crate::record::emulator::flags::{CARRY, ZERO, when};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Kind, Op};
use crate::record::emulator::step::{Outcome, Step, signed, truncate};

pub(super) fn maskable(name: &str, stem: &str, op: &Op) -> Option<Handler> {
    let last = usize::from(op.lanes.last);
    let is_idiom = last > 0 && op.same_register(last - 1, last) && op.operands[0].kind == Kind::Vector;
    Some(match (name, stem) {
        // The result does not depend on the register, which may therefore be unknown.
        (_, "pxor" | "xorp" | "psub") if is_idiom => handler!(|s| s.put([0; 64])),
        (_, "pcmpeq") if is_idiom => handler!(|s| s.put([0xff; 64])),
        (_, "pan" | "pand" | "andp") => handler!(|s| s.lanewise(|a, b, _| a & b)),
        (_, "pandn" | "andnp") => handler!(|s| s.lanewise(|a, b, _| !a & b)),
        (_, "por" | "orp") => handler!(|s| s.lanewise(|a, b, _| a | b)),
        (_, "pxor" | "xorp") => handler!(|s| s.lanewise(|a, b, _| a ^ b)),
        (_, "pternlog") => handler!(|s| ternary_logic(s)),
        (_, "padd") => handler!(|s| s.lanewise(|a, b, _| a.wrapping_add(b))),
        (_, "psub") => handler!(|s| s.lanewise(|a, b, _| a.wrapping_sub(b))),
        (_, "paddus") => handler!(|s| s.lanewise(|a, b, bits| (a + b).min(truncate(u64::MAX, bits)))),
        (_, "psubus") => handler!(|s| s.lanewise(|a, b, _| a.saturating_sub(b))),
        (_, "pavg") => handler!(|s| s.lanewise(|a, b, _| (a + b).div_ceil(2))),
        (_, "pmull") => handler!(|s| s.lanewise(|a, b, _| a.wrapping_mul(b))),
        (_, "pmulhu") => handler!(|s| s.lanewise(|a, b, bits| (a * b) >> bits)),
        ("pmuludq", _) => handler!(|s| s.lanewise(|a, b, _| truncate(a, 32) * truncate(b, 32))),
        ("pmaddwd", _) => handler!(|s| {
            s.lanewise(|a, b, _| (signed(a, 16) * signed(b, 16) + signed(a >> 16, 16) * signed(b >> 16, 16)) as u64)
        }),
        (_, "pminu") => handler!(|s| s.lanewise(|a, b, _| a.min(b))),
        (_, "pmaxu") => handler!(|s| s.lanewise(|a, b, _| a.max(b))),
        (_, "pmins") => handler!(|s| s.lanewise(|a, b, bits| signed(a, bits).min(signed(b, bits)) as u64)),
        (_, "pmaxs") => handler!(|s| s.lanewise(|a, b, bits| signed(a, bits).max(signed(b, bits)) as u64)),
        (_, "psllv") => handler!(|s| s.lanewise(shift_left)),
        (_, "psrlv") => handler!(|s| s.lanewise(shift_right)),
        (_, "psrav") => handler!(|s| s.lanewise(shift_right_signed)),
        (_, "psll") => handler!(|s| shift_all(s, shift_left)),
        (_, "psrl") => handler!(|s| shift_all(s, shift_right)),
        (_, "psra") => handler!(|s| shift_all(s, shift_right_signed)),
        (_, "pcmpeq") => handler!(|s| s.compare(|a, b, _| a == b)),
        (_, "pcmpgt") => handler!(|s| s.compare(|a, b, bits| signed(a, bits) > signed(b, bits))),
        (_, "ptestm") => handler!(|s| s.compare(|a, b, _| a & b != 0)),
        (_, "ptestnm") => handler!(|s| s.compare(|a, b, _| a & b == 0)),
        (_, "pcmpu") => handler!(|s| compare_as_told(s, |a, b, _| a.cmp(&b))),
        (_, "pcmp") => handler!(|s| compare_as_told(s, |a, b, bits| signed(a, bits).cmp(&signed(b, bits)))),
        _ => return None,
    })
}

pub(super) fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "ptest" => handler!(|s| {
            let (a, b) = s.sources()?;
            let none = |combine: fn(u8, u8) -> u8| (0..s.width(0)).all(|byte| combine(a[byte], b[byte]) == 0);
            s.set_flags(when(none(|a, b| a & b), ZERO) | when(none(|a, b| !a & b), CARRY));
            Ok(())
        }),
        "psadbw" => handler!(|s| {
            let (a, b) = s.sources()?;
            s.put_lanes(8, |index| (index * 8..index * 8 + 8).map(|byte| u64::from(a[byte].abs_diff(b[byte]))).sum())
        }),
        _ => return None,
    })
}

fn shift_left(value: u64, count: u64, _bits: u32) -> u64 {
    value.unbounded_shl(count.min(64) as u32)
}

fn shift_right(value: u64, count: u64, _bits: u32) -> u64 {
    value.unbounded_shr(count.min(64) as u32)
}

fn shift_right_signed(value: u64, count: u64, bits: u32) -> u64 {
    (signed(value, bits) >> count.min(63)) as u64
}

/// Shifts every lane by one count, which is the last operand.
fn shift_all(step: &mut Step, shift: impl Fn(u64, u64, u32) -> u64) -> Outcome {
    let by_immediate = step.op.operands[step.last() + 1].kind == Kind::Immediate;
    let count_at = step.last() + usize::from(by_immediate);
    let (source, count, size) = (step.source(count_at - 1)?, step.get(count_at)?, step.lane_size());
    step.put_lanes(size, |index| shift(lane(&source, size, index), count, size as u32 * 8))
}

/// The immediate picks equal, less, less or equal, or never; its third bit negates that.
fn compare_as_told(step: &mut Step, order: impl Fn(u64, u64, u32) -> Ordering) -> Outcome {
    let predicate = step.op.immediate as usize;
    step.compare(|a, b, bits| {
        let order = order(a, b, bits);
        [order.is_eq(), order.is_lt(), order.is_le(), false][predicate % 4] != (predicate & 4 != 0)
    })
}

/// The immediate is a truth table of three inputs.
fn ternary_logic(step: &mut Step) -> Outcome {
    let (inputs, table) = ([step.source(2)?, step.vector(1)?, step.vector(0)?], step.op.immediate);
    step.put_lanes(8, |index| {
        let literal =
            |row: usize, input: usize| lane(&inputs[input], 8, index) ^ (row as u64 >> input & 1).wrapping_sub(1);
        let rows = (0..8).filter(|row| table >> row & 1 != 0);
        rows.fold(0, |result, row| result | literal(row, 0) & literal(row, 1) & literal(row, 2))
    })
}
