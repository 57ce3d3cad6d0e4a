//! What a block's code is like, in a form that outlasts a rebuild.
//!
//! Saved profiles hold fingerprints, so a change here needs a new version of their format.

use iced_x86::{ConditionCode, FlowControl, Mnemonic, OpKind, Register};

/// A constant of this size or more may be an address, which the next build moves.
const LEAST_ADDRESS: u64 = 1 << 16;

/// Two layers of likeness. Neither depends on addresses, on padding, or on which way a branch was turned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    /// A hash of the instructions in their order, with their operands.
    pub exact: u16,
    /// A set: the low half has a bit for each operation, and the high half for each constant. Registers, copies
    /// between them and the stack frame are left out, since any edit can change those.
    pub features: u32,
}

/// What one instruction adds to a fingerprint.
#[derive(Clone, Copy, Default)]
pub struct Essence {
    exact: Option<u64>,
    features: u32,
}

impl Fingerprint {
    /// Takes in the block's next instruction.
    #[inline]
    pub(crate) fn add(&mut self, essence: Essence) {
        self.exact = essence.exact.map_or(self.exact, |exact| (mix(exact, self.exact.into()) >> 48) as u16);
        self.features |= essence.features;
    }

    /// The share of their features that both have.
    pub fn likeness(self, other: Fingerprint) -> f32 {
        match (self.features | other.features).count_ones() {
            0 => 1.0,
            either => (self.features & other.features).count_ones() as f32 / either as f32,
        }
    }
}

/// A hash of two numbers, whose high bits are the best. It is spelled out since it must never change.
#[inline]
pub fn mix(left: u64, right: u64) -> u64 {
    (left.rotate_left(29) ^ right).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn operation(value: u64) -> u32 {
    1 << (mix(0, value) >> 60)
}

#[inline]
fn constant(value: u64) -> u32 {
    operation(value) << 16
}

impl Essence {
    #[inline]
    pub(super) fn of_x86(instruction: &iced_x86::Instruction) -> Essence {
        let mnemonic = instruction.mnemonic();
        match instruction.flow_control() {
            FlowControl::UnconditionalBranch => return Essence::default(),
            FlowControl::ConditionalBranch if instruction.condition_code() != ConditionCode::None => {
                // The conditions come in pairs of opposites.
                return Essence::only(u64::from(u32::MAX) + (instruction.condition_code() as u64).div_ceil(2));
            }
            _ if mnemonic == Mnemonic::Nop => return Essence::default(),
            _ => {}
        }
        let (mut exact, mut constants, mut memory) = (mnemonic as u64, 0, 0);
        for operand in 0..instruction.op_count() {
            let (part, value) = match instruction.op_kind(operand) {
                OpKind::Register => (instruction.op_register(operand) as u64, None),
                OpKind::Memory => {
                    let base = instruction.memory_base();
                    // Without a frame pointer RBP may be any pointer, but the frame lies below it.
                    let offset = instruction.memory_displacement64();
                    let is_frame = base == Register::RSP || (base == Register::RBP && (offset as i64) < 0);
                    memory = if is_frame { 0 } else { 1 + u64::from(operand) };
                    let offset = small(offset).filter(|_| !matches!(base, Register::RIP | Register::None));
                    let place = mix(base as u64, instruction.memory_index() as u64);
                    (mix(place, offset.unwrap_or(0)), offset.filter(|_| !is_frame))
                }
                _ => {
                    let value = instruction.try_immediate(operand).ok().and_then(small);
                    (value.unwrap_or(0), value.filter(|_| instruction.op0_register() != Register::RSP))
                }
            };
            exact = mix(exact, part);
            constants |= value.map_or(0, constant);
        }
        let is_copy = memory == 0 && matches!(mnemonic, Mnemonic::Mov | Mnemonic::Push | Mnemonic::Pop);
        let own = if is_copy { 0 } else { operation(mix(mnemonic as u64, memory)) };
        Essence { exact: Some(exact), features: own | constants }
    }

    /// `pages` has a bit for each register that an ADRP has set. What is added to one is part of an address.
    pub(super) fn of_aarch64(word: u32, pages: &mut u32) -> Essence {
        const NOP: u32 = 0xd503_201f;
        let (destination, base, offset) = (word & 31, word >> 5 & 31, word >> 10 & 0xfff);
        let (is_address, is_access) = (*pages >> base & 1 != 0, word & 0x0a00_0000 == 0x0800_0000);
        let has_offset = word & 0x3b00_0000 == 0x3900_0000;
        if word & 0x1c00_0000 == 0x1000_0000 || word & 0x0e00_0000 == 0x0a00_0000 || (has_offset && word >> 22 & 3 != 0)
        {
            *pages = *pages & !(1 << destination) | u32::from(word & 0x9f00_0000 == 0x9000_0000) << destination;
        }
        let (exact, value) = match word >> 24 {
            _ if word == NOP => return Essence::default(),
            0x14..=0x17 => return Essence::default(),                  // B
            0x94..=0x97 => return Essence::only(0x94),                 // BL
            0x54 => return Essence::only((word & 0xff00_000e).into()), // B.cond
            0x34..=0x37 | 0xb4..=0xb7 => return Essence::only((word & 0xfe00_0000).into()), // CBZ, TBZ, and opposites
            _ if word & 0x1f00_0000 == 0x1000_0000 => return Essence::only(0x10), // ADR, ADRP
            _ if word & 0x3b00_0000 == 0x1800_0000 => return Essence::only(0x18), // LDR literal
            // For a near address, lld turns ADRP and ADD into NOP and ADR.
            0x91 if is_address => return Essence::default(),
            _ if has_offset && is_address => (word & !0x3f_fc00, None),
            _ if word & 0x1f80_0000 == 0x1280_0000 => (word, Some(word >> 5 & 0xffff)), // MOVZ, MOVN, MOVK
            _ if has_offset || word & 0x1c00_0000 == 0x1000_0000 => (word, Some(offset)), // other immediates
            _ => (word, None),
        };
        let is_frame = matches!(base, 29 | 31) && (is_access || word & 0xbf80_0000 == 0x9100_0000);
        let is_copy = word & 0x7fe0_ffe0 == 0x2a00_03e0;
        let own = operation((word >> if is_access { 22 } else { 23 }).into());
        let features = if is_frame || is_copy { 0 } else { own | value.map_or(0, |value| constant(value.into())) };
        Essence { exact: Some(exact.into()), features }
    }

    fn only(kind: u64) -> Essence {
        Essence { exact: Some(kind), features: operation(kind) }
    }
}

fn small(value: u64) -> Option<u64> {
    Some(value).filter(|&value| (value as i32).unsigned_abs() < LEAST_ADDRESS as u32)
}
