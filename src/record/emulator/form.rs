//! Compiles a handler once for each common form of its operands, so that running it tests nothing about them.

use super::op::{Kind, Op};

/// The kind and size of an operand, as one number.
pub(super) type Shape = u8;

pub(super) const ANY: Shape = 0;
pub(super) const R8: Shape = 0x11;
pub(super) const R16: Shape = 0x12;
pub(super) const R32: Shape = 0x14;
pub(super) const R64: Shape = 0x18;
pub(super) const M8: Shape = 0x21;
pub(super) const M16: Shape = 0x22;
pub(super) const M32: Shape = 0x24;
pub(super) const M64: Shape = 0x28;
/// A memory operand that is not accessed, as in `lea`.
pub(super) const ADDRESS: Shape = 0x20;
pub(super) const IMM: Shape = 0x38;

/// What is known at compile time about an instruction's first two operands.
pub(super) trait Form {
    const SHAPES: [Shape; 4];

    /// The kind and the size in bytes of an operand.
    #[inline(always)]
    fn operand(op: &Op, position: usize) -> (Kind, u8) {
        let shape = Self::SHAPES[position];
        match shape >> 4 {
            1 => (Kind::General, shape & 15),
            2 => (Kind::Memory, shape & 15),
            3 => (Kind::Immediate, shape & 15),
            _ => (op.operands[position].kind, op.operands[position].size),
        }
    }

    /// Whether the address is known to be a 64-bit sum without a segment.
    #[inline(always)]
    fn has_plain_address() -> bool {
        Self::SHAPES[0] >> 4 == 2 || Self::SHAPES[1] >> 4 == 2
    }
}

pub(super) struct Shaped<const FIRST: Shape, const SECOND: Shape>;

impl<const FIRST: Shape, const SECOND: Shape> Form for Shaped<FIRST, SECOND> {
    const SHAPES: [Shape; 4] = [FIRST, SECOND, ANY, ANY];
}

/// The form that fits every instruction.
pub(super) type Any = Shaped<ANY, ANY>;

pub(super) fn shapes(op: &Op) -> (Shape, Shape) {
    let plain_address = !op.address.narrow && op.address.segment == super::cpu::ZERO;
    let shape = |position: usize| match op.operands[position] {
        operand if operand.size > 8 => ANY,
        operand if operand.kind == Kind::General => 0x10 | operand.size,
        operand if operand.kind == Kind::Memory && plain_address => 0x20 | operand.size,
        operand if operand.kind == Kind::Immediate => IMM,
        _ => ANY,
    };
    (shape(0), shape(1))
}

/// Makes a handler from a closure over a [`Step`](super::step::Step): for any form, or also for each of a list.
macro_rules! handler {
    (|$step:ident| $body:expr) => {
        handler!(ANY ANY, |$step| $body)
    };
    ($first:ident $second:ident, |$step:ident| $body:expr) => {{
        use $crate::record::emulator::{form, op::Handler, step::Step};
        let run: Handler = |machine, op| {
            let $step = &mut Step::<form::Shaped<{ form::$first }, { form::$second }>>::new(machine, op);
            $body
        };
        run
    }};
    ($op:ident in [$($first:ident $second:ident),*], |$step:ident| $body:expr) => {{
        use $crate::record::emulator::form;
        match form::shapes($op) {
            $((form::$first, form::$second) => handler!($first $second, |$step| $body),)*
            _ => handler!(|$step| $body),
        }
    }};
    ($op:ident in pairs, |$step:ident| $body:expr) => {
        handler!($op in [
            R64 R64, R64 IMM, R64 M64, M64 R64, M64 IMM, R32 R32, R32 IMM, R32 M32, M32 R32, M32 IMM,
            R16 R16, R16 IMM, M16 R16, M16 IMM, R8 R8, R8 IMM, R8 M8, M8 R8, M8 IMM
        ], |$step| $body)
    };
    ($op:ident in singles, |$step:ident| $body:expr) => {
        handler!($op in [R64 ANY, R32 ANY, R8 ANY, M64 ANY, M32 ANY], |$step| $body)
    };
}

pub(super) use handler;
