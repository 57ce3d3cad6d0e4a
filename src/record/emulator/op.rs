//! An instruction, decoded once into the form that runs fastest.

use std::cell::Cell;

use iced_x86::{EncodingKind, Instruction, Mnemonic, OpKind, Register};

use super::cpu::{BLOCK, FS_BASE, GS_BASE, ZERO};
use super::{Machine, Stop, flags, integer, unknown, vector};

/// Carries out one instruction.
pub(super) type Handler = fn(&mut Machine, &Op) -> Result<(), Stop>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Absent,
    General,
    /// `ah`, `ch`, `dh` or `bh`.
    HighByte,
    Memory,
    Immediate,
    Vector,
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Operand {
    pub kind: Kind,
    pub number: u8,
    /// In bytes.
    pub size: u8,
}

/// The registers of a memory operand, as places in the general bank.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub base: u8,
    pub index: u8,
    pub shift: u8,
    pub segment: u8,
    /// Whether the sum is cut to 32 bits.
    pub narrow: bool,
}

/// What only vector instructions have.
#[derive(Clone, Copy, Default)]
pub(super) struct Lanes {
    /// The size of a lane, in bytes.
    pub size: u8,
    /// The mask register that picks the lanes to write, or 0 for all of them.
    pub mask: u8,
    /// Whether lanes that are not picked become zero.
    pub zeroing: bool,
    /// Whether the rest of the destination register stays as it is, as with SSE.
    pub keeps_upper: bool,
    /// The position of the last operand that is not an immediate.
    pub last: u8,
}

#[derive(Clone)]
pub(super) struct Op {
    pub run: Handler,
    /// The immediate operand. Instructions without one keep a condition or a list of registers here.
    pub immediate: u64,
    /// The constant part of the memory operand's address, or a direct branch's target from the block's start.
    pub displacement: u64,
    pub operands: [Operand; 4],
    pub address: Address,
    pub flags_read: u8,
    pub flags_changed: u8,
    pub flags_undefined: u8,
    /// Bytes from the start of its block.
    pub offset: u8,
    pub lanes: Lanes,
    pub mnemonic: Mnemonic,
    /// For a branch, where the decoded code that it last went to is kept. Only a hint, for prefetching.
    pub successor: Cell<u32>,
}

impl Op {
    /// `instruction` is decoded as if its block started at address 0.
    pub fn new(instruction: &Instruction) -> Self {
        let mut op = Self {
            run: |_, _| Err(Stop::Unsupported),
            immediate: 0,
            displacement: instruction.memory_displacement64(),
            operands: [Operand { kind: Kind::Absent, number: 0, size: 0 }; 4],
            address: Address { base: ZERO, index: ZERO, shift: 0, segment: ZERO, narrow: false },
            flags_read: instruction.rflags_read() as u8 & flags::ALL,
            flags_changed: instruction.rflags_modified() as u8 & flags::ALL,
            flags_undefined: instruction.rflags_undefined() as u8 & flags::ALL,
            offset: instruction.ip() as u8,
            lanes: Lanes::default(),
            mnemonic: instruction.mnemonic(),
            successor: Cell::new(0),
        };
        if let Some(run) = op.emulation(instruction).or_else(|| unknown::handler(instruction, &mut op)) {
            op.run = run;
        }
        op
    }

    fn emulation(&mut self, instruction: &Instruction) -> Option<Handler> {
        if instruction.is_string_instruction() {
            return integer::strings::handler(instruction, self);
        }
        for position in 0..instruction.op_count() {
            *self.operands.get_mut(position as usize)? = self.operand(instruction, position)?;
        }
        let is_vector = self.operands.iter().any(|operand| matches!(operand.kind, Kind::Vector | Kind::Mask));
        match instruction.encoding() {
            _ if is_vector || self.mnemonic == Mnemonic::Vzeroupper => vector::handler(instruction, self),
            EncodingKind::Legacy | EncodingKind::VEX => integer::handler(instruction, self),
            _ => None,
        }
    }

    fn operand(&mut self, instruction: &Instruction, position: u32) -> Option<Operand> {
        let (kind, number, size) = match instruction.op_kind(position) {
            OpKind::Register => {
                let register = instruction.op_register(position);
                let (kind, number) = place(register)?;
                (kind, number, register.size())
            }
            OpKind::Memory => {
                self.address = Address::of(instruction)?;
                (Kind::Memory, 0, instruction.memory_size().size())
            }
            OpKind::NearBranch64 => {
                self.displacement = instruction.near_branch64();
                (Kind::Absent, 0, 0)
            }
            _ => {
                self.immediate = instruction.try_immediate(position).ok()?;
                (Kind::Immediate, 0, 8)
            }
        };
        Some(Operand { kind, number, size: size.try_into().ok()? })
    }

    /// Whether two operands are one register, as in `xor eax, eax`, whose result does not depend on it.
    pub fn same_register(&self, first: usize, second: usize) -> bool {
        self.operands[first] == self.operands[second] && self.operands[first].kind != Kind::Memory
    }
}

impl Address {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let number = |register| match register {
            Register::None => Some(ZERO),
            // The decoder has already added the instruction's place in the block to the displacement.
            Register::RIP | Register::EIP => Some(BLOCK),
            _ => place(register).filter(|&(kind, _)| kind == Kind::General).map(|(_, number)| number),
        };
        let segment = match instruction.memory_segment() {
            _ if instruction.mnemonic() == Mnemonic::Lea => ZERO,
            Register::FS => FS_BASE,
            Register::GS => GS_BASE,
            _ => ZERO,
        };
        let shift = instruction.memory_index_scale().trailing_zeros() as u8;
        let narrow = base.is_gpr32() || base == Register::EIP || index.is_gpr32();
        Some(Self { base: number(base)?, index: number(index)?, shift, segment, narrow })
    }
}

/// The bank and number of a register that the emulator follows.
pub(super) fn place(register: Register) -> Option<(Kind, u8)> {
    let number = register.full_register().number() as u8;
    match register {
        Register::AH | Register::CH | Register::DH | Register::BH => Some((Kind::HighByte, number)),
        _ if register.is_gpr() && number < ZERO => Some((Kind::General, number)),
        _ if register.is_vector_register() => Some((Kind::Vector, number)),
        _ if register.is_k() => Some((Kind::Mask, number)),
        _ => None,
    }
}
