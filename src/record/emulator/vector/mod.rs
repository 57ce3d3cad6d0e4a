//! SSE, AVX and AVX-512 instructions.
//!
//! The tables go by name, without the `v` of the later encodings, and mostly without the last letter, which gives
//! the size of a lane. So `"padd"` stands for `paddb` to `vpaddq`, at every width, with or without a mask.

mod floats;
mod integers;
mod lanes;
mod masks;
mod moves;
mod shuffles;
mod text;

use iced_x86::{EncodingKind, Instruction, Register, RoundingControl};

use super::op::{Handler, Kind, Lanes, Op};
pub(super) use lanes::lane;

pub(super) fn handler(instruction: &Instruction, op: &mut Op) -> Option<Handler> {
    if instruction.rounding_control() != RoundingControl::None || instruction.suppress_all_exceptions() {
        return None;
    }
    let name = format!("{:?}", op.mnemonic).to_ascii_lowercase();
    let name = name.strip_prefix('v').unwrap_or(&name);
    let (stem, size) = split_lane_size(name);
    let is_value = |kind| !matches!(kind, Kind::Absent | Kind::Immediate);
    op.lanes = Lanes {
        size,
        mask: if instruction.op_mask() == Register::None { 0 } else { instruction.op_mask().number() as u8 },
        zeroing: instruction.zeroing_masking(),
        keeps_upper: instruction.encoding() == EncodingKind::Legacy,
        last: op.operands.iter().rposition(|operand| is_value(operand.kind)).unwrap_or(0) as u8,
    };
    if instruction.is_broadcast() && instruction.memory_size().size() != usize::from(size) {
        return None;
    }
    let maskable = moves::maskable(name, stem).or_else(|| integers::maskable(name, stem, op));
    if maskable.is_some() || op.lanes.mask != 0 || instruction.is_broadcast() {
        return maskable;
    }
    moves::handler(name, stem, op)
        .or_else(|| integers::handler(name))
        .or_else(|| shuffles::handler(name, stem, op))
        .or_else(|| floats::handler(name, stem, op))
        .or_else(|| masks::handler(name, stem))
        .or_else(|| text::handler(name))
}

/// Splits off the ending that gives the size of a lane. Floating-point stems keep their `p` (packed) or `s` (scalar).
fn split_lane_size(name: &str) -> (&str, u8) {
    let is_float = !name.starts_with(['p', 'k']) && ["ps", "pd", "ss", "sd"].iter().any(|end| name.ends_with(end));
    let endings: &[(&str, u8)] = match is_float {
        true => &[("s", 4), ("d", 8)],
        false => &[("b", 1), ("w", 2), ("d", 4), ("q", 8), ("8", 1), ("16", 2), ("32", 4), ("64", 8)],
    };
    endings.iter().find_map(|&(ending, size)| Some((name.strip_suffix(ending)?, size))).unwrap_or((name, 8))
}
