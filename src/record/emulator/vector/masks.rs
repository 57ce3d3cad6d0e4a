//! AVX-512's mask registers. Here the last letter of a name gives the width of the whole operation.

use crate::record::emulator::flags::{CARRY, ZERO, when};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::Handler;
use crate::record::emulator::step::{Outcome, Step, truncate};

pub(super) fn handler(name: &str, stem: &str) -> Option<Handler> {
    Some(match (name, stem) {
        ("kunpckbw" | "kunpckwd" | "kunpckdq", _) => handler!(|s| {
            let half = bits(s) / 2;
            combine(s, |high, low| high << half | truncate(low, half))
        }),
        (_, "kmov") => handler!(|s| s.get(1).and_then(|a| s.set(0, truncate(a, bits(s))))),
        (_, "knot") => handler!(|s| s.get(1).and_then(|a| s.set(0, truncate(!a, bits(s))))),
        (_, "kand") => handler!(|s| combine(s, |a, b| a & b)),
        (_, "kandn") => handler!(|s| combine(s, |a, b| !a & b)),
        (_, "kor") => handler!(|s| combine(s, |a, b| a | b)),
        (_, "kxor") => handler!(|s| combine(s, |a, b| a ^ b)),
        (_, "kxnor") => handler!(|s| combine(s, |a, b| !(a ^ b))),
        (_, "kadd") => handler!(|s| combine(s, u64::wrapping_add)),
        (_, "kshiftl") => handler!(|s| combine(s, |a, count| a.unbounded_shl(count as u32))),
        (_, "kshiftr") => handler!(|s| combine(s, |a, count| a.unbounded_shr(count as u32))),
        (_, "kortest") => handler!(|s| test(s, |a, b| (a | b, !(a | b)))),
        (_, "ktest") => handler!(|s| test(s, |a, b| (a & b, !a & b))),
        _ => return None,
    })
}

fn bits(step: &Step) -> u32 {
    step.lane_size() as u32 * 8
}

fn combine(step: &mut Step, operation: impl Fn(u64, u64) -> u64) -> Outcome {
    let result = operation(truncate(step.get(1)?, bits(step)), step.get(2)?);
    step.set(0, truncate(result, bits(step)))
}

/// `operation` gives the two words whose being zero sets the zero flag and the carry flag.
fn test(step: &mut Step, operation: impl Fn(u64, u64) -> (u64, u64)) -> Outcome {
    let (zero, carry) = operation(step.get(0)?, step.get(1)?);
    step.set_flags(when(truncate(zero, bits(step)) == 0, ZERO) | when(truncate(carry, bits(step)) == 0, CARRY));
    Ok(())
}
