//! SSE 4.2's comparison of zero-terminated strings, which libc uses for `strspn`, `strcspn` and `strpbrk`.

use super::lanes::{gather_bits, lane};
use crate::record::emulator::cpu::RCX;
use crate::record::emulator::flags::{CARRY, OVERFLOW, SIGN, ZERO, when};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::Handler;
use crate::record::emulator::step::{Outcome, Step, signed, truncate};

pub(super) fn handler(name: &str) -> Option<Handler> {
    (name == "pcmpistri").then_some(handler!(|s| find(s)))
}

fn find(step: &mut Step) -> Outcome {
    let mode = step.op.immediate;
    let size = 1 + mode as usize % 2;
    let count = 16 / size;
    let characters = |vector| -> Vec<i64> {
        let units = (0..count).map(|index| lane(&vector, size, index)).take_while(|&unit| unit != 0);
        units.map(|unit| if mode & 2 != 0 { signed(unit, size as u32 * 8) } else { unit as i64 }).collect()
    };
    let (pattern, text) = (characters(step.vector(0)?), characters(step.vector(1)?));
    let matches = gather_bits(count, |at| match mode >> 2 & 3 {
        0 => text.get(at).is_some_and(|unit| pattern.contains(unit)),
        1 => text.get(at).is_some_and(|unit| pattern.chunks_exact(2).any(|ends| (ends[0]..=ends[1]).contains(unit))),
        2 => text.get(at) == pattern.get(at),
        _ => pattern.iter().zip(at..count).all(|(unit, at)| text.get(at) == Some(unit)),
    });
    let found = match mode >> 4 & 3 {
        1 => truncate(!matches, count as u32),
        3 => matches ^ ((1 << text.len()) - 1),
        _ => matches,
    };
    let index = match found {
        0 => count as u32,
        _ if mode & 0x40 != 0 => found.ilog2(),
        _ => found.trailing_zeros(),
    };
    step.set_register(RCX, 32, index.into());
    let ends = when(text.len() < count, ZERO) | when(pattern.len() < count, SIGN);
    step.set_flags(ends | when(found != 0, CARRY) | when(found & 1 != 0, OVERFLOW));
    Ok(())
}
