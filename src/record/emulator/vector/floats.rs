//! Floating point, computed by the emulator's own processor.
//!
//! Single precision goes by way of double, which rounds the same for these operations. A result is unknown if it is
//! a NaN, whose bits would depend on the order of operands, or if the thread is not in the default mode.

use super::lanes::{lane, set_lane};
use crate::record::emulator::cpu::Vector;
use crate::record::emulator::flags::{CARRY, PARITY, ZERO, when};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Kind, Op};
use crate::record::emulator::step::{Outcome, Step, signed};

pub(super) fn handler(name: &str, stem: &str, op: &mut Op) -> Option<Handler> {
    if let Some(handler) = conversion(name) {
        return Some(handler);
    }
    let is_scalar = stem.ends_with('s');
    let operation = stem.strip_suffix(['s', 'p'])?;
    if let Some((signs, order)) =
        ["132", "213", "231"].iter().find_map(|order| Some((operation.strip_suffix(order)?, order)))
    {
        let signs = ["fmadd", "fmsub", "fnmadd", "fnmsub"].iter().position(|&known| known == signs)?;
        op.immediate = order.parse::<u64>().ok()? * 10 + signs as u64;
        return (is_scalar && op.lanes.size == 8).then_some(handler!(|s| fused_multiply_add(s)));
    }
    macro_rules! arithmetic {
        ($operation:expr) => {
            if is_scalar { handler!(|s| scalar(s, $operation)) } else { handler!(|s| packed(s, $operation)) }
        };
    }
    Some(match operation {
        "add" => arithmetic!(|a, b| a + b),
        "sub" => arithmetic!(|a, b| a - b),
        "mul" => arithmetic!(|a, b| a * b),
        "div" => arithmetic!(|a, b| a / b),
        "min" => arithmetic!(|a, b| if a < b { a } else { b }),
        "max" => arithmetic!(|a, b| if a > b { a } else { b }),
        "sqrt" if is_scalar => handler!(|s| scalar(s, |_, b| b.sqrt())),
        "round" if is_scalar => handler!(|s| {
            let mode = if s.op.immediate & 4 == 0 { s.op.immediate as usize % 4 } else { 0 };
            scalar(s, |_, b| [f64::round_ties_even, f64::floor, f64::ceil, f64::trunc][mode](b))
        }),
        "comi" | "ucomi" => handler!(|s| {
            let (a, b, size) = (s.vector(0)?, s.vector(1)?, s.lane_size());
            let order = float(&a, size, 0).partial_cmp(&float(&b, size, 0));
            s.unknown |= !s.machine.cpu.default_float_mode;
            s.set_flags(
                order.map_or(ZERO | PARITY | CARRY, |order| when(order.is_eq(), ZERO) | when(order.is_lt(), CARRY)),
            );
            Ok(())
        }),
        "cmp" if op.operands[0].kind == Kind::Vector => match is_scalar {
            true => handler!(|s| compare(s, 1)),
            false => handler!(|s| compare(s, s.width(0) / s.lane_size())),
        },
        _ => return None,
    })
}

fn conversion(name: &str) -> Option<Handler> {
    Some(match name {
        // A 64-bit integer would be rounded twice on its way through a double.
        "cvtsi2ss" => handler!(|s| from_integer(s, |integer| (integer as f32).into())),
        "cvtsi2sd" => handler!(|s| from_integer(s, |integer| integer as f64)),
        "cvtss2sd" => {
            handler!(|s| s.vector(s.last()).and_then(|source| put_scalar(s, s.last() - 1, float(&source, 4, 0))))
        }
        "cvtsd2ss" => {
            handler!(|s| s.vector(s.last()).and_then(|source| put_scalar(s, s.last() - 1, float(&source, 8, 0))))
        }
        "cvttss2si" => handler!(|s| to_integer(s, 4, f64::trunc)),
        "cvttsd2si" => handler!(|s| to_integer(s, 8, f64::trunc)),
        "cvtss2si" => handler!(|s| to_integer(s, 4, f64::round_ties_even)),
        "cvtsd2si" => handler!(|s| to_integer(s, 8, f64::round_ties_even)),
        "cvttps2dq" => handler!(|s| to_integers(s, 4)),
        "cvttpd2dq" => handler!(|s| to_integers(s, 8)),
        "cvtdq2ps" | "cvtdq2pd" => handler!(|s| {
            let (source, size) = (s.vector(1)?, s.lane_size());
            s.unknown |= !s.machine.cpu.default_float_mode;
            s.put_lanes(size, |index| encode(signed(lane(&source, 4, index), 32) as f64, size))
        }),
        _ => return None,
    })
}

fn float(vector: &Vector, size: usize, index: usize) -> f64 {
    let bits = lane(vector, size, index);
    if size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn encode(value: f64, size: usize) -> u64 {
    if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// Writes the lowest lane, and copies the others from an operand.
fn put_scalar(step: &mut Step, rest_from: usize, value: f64) -> Outcome {
    let (mut result, size) = (step.vector(rest_from)?, step.lane_size());
    set_lane(&mut result, size, 0, encode(value, size));
    step.unknown |= value.is_nan() || !step.machine.cpu.default_float_mode;
    step.put(result)
}

fn scalar(step: &mut Step, operation: impl Fn(f64, f64) -> f64) -> Outcome {
    let (a, b, size) = (step.vector(step.last() - 1)?, step.vector(step.last())?, step.lane_size());
    put_scalar(step, step.last() - 1, operation(float(&a, size, 0), float(&b, size, 0)))
}

fn packed(step: &mut Step, operation: impl Fn(f64, f64) -> f64) -> Outcome {
    let ((a, b), size, mut result) = (step.sources()?, step.lane_size(), [0; 64]);
    for index in 0..step.width(0) / size {
        let value = operation(float(&a, size, index), float(&b, size, index));
        set_lane(&mut result, size, index, encode(value, size));
        step.unknown |= value.is_nan() || !step.machine.cpu.default_float_mode;
    }
    step.put(result)
}

/// The immediate's decimal digits are the two factors and the addend, counted from 1, and then the signs.
fn fused_multiply_add(step: &mut Step) -> Outcome {
    let recipe = step.op.immediate as usize;
    let mut input = |digit: usize| step.get(recipe / digit % 10 - 1).map(f64::from_bits);
    let (a, b, addend, signs) = (input(1000)?, input(100)?, input(10)?, recipe % 10);
    put_scalar(step, 0, (if signs & 2 != 0 { -a } else { a }).mul_add(b, if signs & 1 != 0 { -addend } else { addend }))
}

fn compare(step: &mut Step, count: usize) -> Outcome {
    let (mut result, b, size) = (step.vector(step.last() - 1)?, step.vector(step.last())?, step.lane_size());
    let predicate = step.op.immediate as usize % if step.op.lanes.keeps_upper { 8 } else { 16 };
    for index in 0..count {
        // Bit 2 negates the outcome, and bit 3 flips it for unordered operands.
        let holds = match float(&result, size, index).partial_cmp(&float(&b, size, index)) {
            Some(order) => [order.is_eq(), order.is_lt(), order.is_le(), false][predicate % 4],
            None => (predicate % 4 == 3) != (predicate & 8 != 0),
        };
        set_lane(&mut result, size, index, u64::from(holds != (predicate & 4 != 0)).wrapping_neg());
    }
    step.unknown |= !step.machine.cpu.default_float_mode;
    step.put(result)
}

fn from_integer(step: &mut Step, convert: fn(i64) -> f64) -> Outcome {
    let integer = signed(step.get(step.last())?, step.bits(step.last()));
    put_scalar(step, step.last() - 1, convert(integer))
}

fn to_integer(step: &mut Step, size: usize, round: fn(f64) -> f64) -> Outcome {
    let value = round(float(&step.vector(1)?, size, 0));
    step.unknown |= !step.machine.cpu.default_float_mode;
    step.set(0, integer(value, step.bits(0)))
}

fn to_integers(step: &mut Step, size: usize) -> Outcome {
    let (source, count) = (step.vector(1)?, step.width(1) / size);
    step.put_lanes(4, |index| if index < count { integer(float(&source, size, index).trunc(), 32) } else { 0 })
}

/// A whole number as an integer of `bits` bits, or the lowest such integer if it does not fit.
fn integer(value: f64, bits: u32) -> u64 {
    let lowest = i64::MIN >> (64 - bits);
    (if value >= lowest as f64 && value < -(lowest as f64) { value as i64 } else { lowest }) as u64
}
