//! Copies of whole vectors and of their parts.

use super::lanes::{gather_bits, lane, set_lane};
use crate::record::emulator::form::handler;
use crate::record::emulator::op::{Handler, Kind, Op};
use crate::record::emulator::step::{Outcome, Step, signed};

pub(super) fn maskable(name: &str, stem: &str) -> Option<Handler> {
    Some(match (name, stem) {
        ("lddqu" | "movntdq" | "movntdqa", _) | (_, "movap" | "movup" | "movntp" | "movdqa" | "movdqu") => {
            handler!(|s| s.vector(1).and_then(|source| s.put(source)))
        }
        (_, "pbroadcast" | "broadcasts") => handler!(|s| {
            let value = s.get(1)?;
            s.put_lanes(s.lane_size(), |_| value)
        }),
        _ => return None,
    })
}

pub(super) fn handler(name: &str, stem: &str, op: &mut Op) -> Option<Handler> {
    let (stores, loads) = (op.operands[0].kind == Kind::Memory, op.operands[1].kind == Kind::Memory);
    if let Some(sizes) = name.strip_prefix("pmovzx").or(name.strip_prefix("pmovsx")) {
        op.immediate = super::split_lane_size(&sizes[..1]).1.into();
        return Some(if name.starts_with("pmovz") {
            handler!(|s| widen(s, false))
        } else {
            handler!(|s| widen(s, true))
        });
    }
    Some(match (name, stem) {
        ("movd" | "movq", _) => handler!(|s| extract(s, 0)),
        (_, "movs") if stores || loads => handler!(|s| extract(s, 0)),
        (_, "movs") => handler!(|s| insert(s, s.lane_size(), 0, 0)),
        (_, "movlp") if stores => handler!(|s| s.vector(1).and_then(|source| s.put(source))),
        (_, "movhp") if stores => handler!(|s| s.vector(1).and_then(|source| s.set(0, lane(&source, 8, 1)))),
        (_, "movlp") => handler!(|s| insert(s, 8, 0, 0)),
        (_, "movhp" | "movlhp") => handler!(|s| insert(s, 8, 0, 1)),
        (_, "movhlp") => handler!(|s| insert(s, 8, 1, 0)),
        (_, "pinsr") => handler!(|s| insert(s, s.lane_size(), 0, chosen_lane(s))),
        (_, "pextr") => handler!(|s| extract(s, chosen_lane(s))),
        ("broadcasti128" | "broadcastf128", _) => {
            handler!(|s| s.vector(1).and_then(|half| s.put_lanes(8, |index| lane(&half, 8, index % 2))))
        }
        ("extracti128" | "extractf128", _) => handler!(|s| {
            let (source, half) = (s.vector(1)?, s.op.immediate as usize % 2);
            s.put_lanes(8, |index| lane(&source, 8, half * 2 + index))
        }),
        ("inserti128" | "insertf128", _) => handler!(|s| {
            let (mut result, half) = (s.vector(1)?, s.op.immediate as usize % 2);
            result[half * 16..][..16].copy_from_slice(&s.vector(2)?[..16]);
            s.put(result)
        }),
        (_, "pmovmsk" | "movmskp") => handler!(|s| {
            let (source, size) = (s.vector(1)?, s.lane_size());
            s.set(0, gather_bits(s.width(1) / size, |index| source[index * size + size - 1] >= 0x80))
        }),
        ("zeroupper", _) => |machine, _| {
            (0..16).for_each(|number| machine.cpu.vectors[number].value[16..].fill(0));
            machine.cpu.unknown_upper &= !0xffff;
            Ok(())
        },
        _ => return None,
    })
}

fn chosen_lane(step: &Step) -> usize {
    step.op.immediate as usize % (16 / step.lane_size())
}

/// Copies one lane to the bottom of the destination, and clears the rest.
fn extract(step: &mut Step, index: usize) -> Outcome {
    let mut result = [0; 64];
    set_lane(&mut result, 8, 0, lane(&step.vector(1)?, step.lane_size(), index));
    step.put(result)
}

/// Replaces lane `to` of the first source by lane `from` of the second.
fn insert(step: &mut Step, size: usize, from: usize, to: usize) -> Outcome {
    let mut result = step.vector(step.last() - 1)?;
    set_lane(&mut result, size, to, lane(&step.vector(step.last())?, size, from));
    step.put(result)
}

fn widen(step: &mut Step, is_signed: bool) -> Outcome {
    let (source, from) = (step.vector(1)?, step.op.immediate as usize);
    step.put_lanes(step.lane_size(), |index| match lane(&source, from, index) {
        value if is_signed => signed(value, from as u32 * 8) as u64,
        value => value,
    })
}
