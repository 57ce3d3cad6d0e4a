//! Instructions on general registers. Each family is a table from mnemonics to handlers.

mod arithmetic;
mod bits;
mod control;
mod moves;
mod shifts;
pub(super) mod strings;

use iced_x86::{ConditionCode, Instruction};

use super::flags;
use super::op::{Handler, Op};

pub(super) fn handler(instruction: &Instruction, op: &mut Op) -> Option<Handler> {
    if instruction.condition_code() != ConditionCode::None {
        op.immediate = flags::outcomes(instruction.condition_code());
        return control::conditional(instruction, op);
    }
    moves::handler(instruction, op)
        .or_else(|| arithmetic::handler(instruction, op))
        .or_else(|| control::handler(instruction, op))
        .or_else(|| shifts::handler(op))
        .or_else(|| bits::handler(op))
}
