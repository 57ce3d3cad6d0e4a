//! Instructions that move lanes about. Most work on each 16-byte group by itself.

use super::lanes::lane;
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Op};
use crate::record::emulator::step::{Outcome, Step, signed, truncate};

pub(super) fn handler(name: &str, stem: &str, op: &Op) -> Option<Handler> {
    Some(match (name, stem) {
        ("punpcklbw", _) => handler!(|s| interleave(s, 1, 0)),
        ("punpckhbw", _) => handler!(|s| interleave(s, 1, 1)),
        ("punpcklwd", _) => handler!(|s| interleave(s, 2, 0)),
        ("punpckhwd", _) => handler!(|s| interleave(s, 2, 1)),
        ("punpckldq" | "unpcklps", _) => handler!(|s| interleave(s, 4, 0)),
        ("punpckhdq" | "unpckhps", _) => handler!(|s| interleave(s, 4, 1)),
        ("punpcklqdq" | "unpcklpd", _) => handler!(|s| interleave(s, 8, 0)),
        ("punpckhqdq" | "unpckhpd", _) => handler!(|s| interleave(s, 8, 1)),
        ("movddup", _) => handler!(|s| permute(s, 8, |_, _| 0)),
        ("pshufd", _) => handler!(|s| permute(s, 4, field)),
        ("pshuflw", _) => handler!(|s| permute(s, 2, |order, at| if at < 4 { field(order, at) } else { at })),
        ("pshufhw", _) => handler!(|s| permute(s, 2, |order, at| if at < 4 { at } else { 4 + field(order, at - 4) })),
        ("pslldq", _) => handler!(|s| permute(s, 1, |count, at| at.wrapping_sub(count))),
        ("psrldq", _) => handler!(|s| permute(s, 1, |count, at| at + count)),
        ("permq" | "permpd", _) if op.lanes.last == 1 => handler!(|s| {
            let (source, order) = (s.vector(1)?, s.op.immediate as usize);
            s.put_lanes(8, |index| lane(&source, 8, index / 4 * 4 + field(order, index % 4)))
        }),
        ("shufps", _) => handler!(|s| pick(s, 4, |order, index| (index % 4 >= 2, field(order, index % 4)))),
        ("shufpd", _) => handler!(|s| pick(s, 8, |order, index| (index % 2 == 1, order >> index & 1))),
        ("palignr", _) => handler!(|s| pick(s, 1, |count, index| match index % 16 + count {
            at @ ..16 => (true, at),
            at => (false, at - 16),
        })),
        (_, "pblend" | "blendp") => handler!(|s| {
            let size = s.lane_size();
            pick(s, size, |choices, index| (choices >> (index % 8) & 1 != 0, index % (16 / size)))
        }),
        (_, "pblendv" | "blendvp") => handler!(|s| blend(s)),
        ("pshufb", _) => handler!(|s| {
            let (source, order) = s.sources()?;
            s.put_lanes(1, |index| in_group(&source, 1, index, usize::from(order[index] & 0x8f)))
        }),
        ("packuswb", _) => handler!(|s| pack(s, 1, false)),
        ("packusdw", _) => handler!(|s| pack(s, 2, false)),
        ("packsswb", _) => handler!(|s| pack(s, 1, true)),
        ("packssdw", _) => handler!(|s| pack(s, 2, true)),
        _ => return None,
    })
}

/// One of the four two-bit fields of an immediate.
fn field(order: usize, index: usize) -> usize {
    order >> (index * 2) & 3
}

/// Lane `at` of the group that holds lane `index`, or zero if the group has no such lane.
fn in_group(source: &[u8; 64], size: usize, index: usize, at: usize) -> u64 {
    let count = 16 / size;
    if at < count { lane(source, size, index / count * count + at) } else { 0 }
}

/// `choose` maps the immediate and a place in a group to the place that it is filled from.
fn permute(step: &mut Step, size: usize, choose: impl Fn(usize, usize) -> usize) -> Outcome {
    let (source, immediate) = (step.vector(step.last())?, step.op.immediate as usize);
    step.put_lanes(size, |index| in_group(&source, size, index, choose(immediate, index % (16 / size))))
}

/// `choose` maps the immediate and a lane to whether it is filled from the second source, and from where in the group.
fn pick(step: &mut Step, size: usize, choose: impl Fn(usize, usize) -> (bool, usize)) -> Outcome {
    let ((first, second), immediate) = (step.sources()?, step.op.immediate as usize);
    step.put_lanes(size, |index| {
        let (from_second, at) = choose(immediate, index);
        in_group(if from_second { &second } else { &first }, size, index, at)
    })
}

fn interleave(step: &mut Step, size: usize, half: usize) -> Outcome {
    let count = 16 / size;
    pick(step, size, |_, index| (index % 2 == 1, (half * count + index % count) / 2))
}

/// Chooses by the top bit of each lane of a third source, which for SSE is `xmm0`.
fn blend(step: &mut Step) -> Outcome {
    let (first, choices) = match step.last() {
        1 => (0, step.note(step.machine.cpu.vectors[0])),
        _ => (1, step.vector(3)?),
    };
    let (sources, size) = ([step.vector(first)?, step.vector(first + 1)?], step.lane_size());
    step.put_lanes(size, |index| lane(&sources[usize::from(choices[index * size + size - 1] >> 7)], size, index))
}

/// Narrows the lanes of both sources to `size` bytes, with saturation.
fn pack(step: &mut Step, size: usize, is_signed: bool) -> Outcome {
    let (first, second) = (step.vector(step.last() - 1)?, step.vector(step.last())?);
    let (bits, half) = (size as u32 * 8, 8 / size);
    let most = truncate(u64::MAX, bits - u32::from(is_signed)) as i64;
    step.put_lanes(size, |index| {
        let source = if index / half % 2 == 0 { &first } else { &second };
        let wide = signed(in_group(source, size * 2, index / 2, index % half), bits * 2);
        wide.clamp(if is_signed { !most } else { 0 }, most) as u64
    })
}
