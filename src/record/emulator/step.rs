//! Reading and writing the operands of one instruction.
//!
//! Handlers compute with plain numbers. Once a step has read anything unknown, all that it writes is unknown.

use std::marker::PhantomData;

use super::cpu::{RSP, Register};
use super::form::{Any, Form};
use super::op::{Kind, Op};
use super::{Machine, Stop, flags};

pub(super) type Outcome = Result<(), Stop>;

pub(super) struct Step<'s, 'm, F = Any> {
    pub machine: &'s mut Machine<'m>,
    pub op: &'s Op,
    pub unknown: bool,
    form: PhantomData<F>,
}

/// The low `bits` bits of `value`, for `bits` from 1 to 64.
#[inline(always)]
pub(super) fn truncate(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits)
}

/// The low `bits` bits of `value`, read as a signed number.
#[inline(always)]
pub(super) fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl<'s, 'm, F: Form> Step<'s, 'm, F> {
    #[inline(always)]
    pub fn new(machine: &'s mut Machine<'m>, op: &'s Op) -> Self {
        Self { machine, op, unknown: false, form: PhantomData }
    }

    /// The width of an operand.
    #[inline(always)]
    pub fn bits(&self, position: usize) -> u32 {
        u32::from(F::operand(self.op, position).1) * 8
    }

    /// Ends the burst if this step has read anything unknown.
    #[inline(always)]
    pub fn require_known(&self) -> Outcome {
        if self.unknown { Err(Stop::UnknownValue) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn note<T>(&mut self, register: Register<T>) -> T {
        self.unknown |= register.unknown;
        register.value
    }

    #[inline(always)]
    pub fn register(&mut self, number: u8) -> u64 {
        self.note(self.machine.cpu.general[number])
    }

    /// Writes the low bits of a register. As on the processor, a 32-bit write clears the rest and a smaller one keeps it.
    #[inline(always)]
    pub fn set_register(&mut self, number: u8, bits: u32, value: u64) {
        let register = &mut self.machine.cpu.general[number];
        if bits >= 32 {
            *register = Register { value: truncate(value, bits), unknown: self.unknown };
        } else {
            register.value ^= truncate(register.value ^ value, bits);
            register.unknown |= self.unknown;
        }
    }

    /// The address of the memory operand.
    #[inline(always)]
    pub fn address(&self) -> Register<u64> {
        let (address, general) = (&self.op.address, &self.machine.cpu.general);
        let (base, index) = (general[address.base], general[address.index]);
        let mut value = base.value.wrapping_add(index.value << (address.shift & 3)).wrapping_add(self.op.displacement);
        if !F::has_plain_address() {
            value = truncate(value, if address.narrow { 32 } else { 64 }).wrapping_add(general[address.segment].value);
        }
        Register { value, unknown: base.unknown | index.unknown }
    }

    #[inline(always)]
    pub fn load(&mut self, address: Register<u64>, bytes: &mut [u8]) -> Outcome {
        self.unknown |= address.unknown || self.machine.memory.load(address.value, bytes)?;
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, address: Register<u64>, bytes: &[u8]) -> Outcome {
        if address.unknown {
            return Err(Stop::UnknownValue);
        }
        self.machine.memory.store(address.value, bytes, self.unknown)
    }

    #[inline(always)]
    pub fn load_number(&mut self, address: Register<u64>, size: u8) -> Result<u64, Stop> {
        let mut bytes = [0; 8];
        self.load(address, &mut bytes[..size.min(8).into()])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// An operand, zero-extended; of a vector, the low 64 bits. Immediates come sign-extended to 64 bits.
    #[inline(always)]
    pub fn get(&mut self, position: usize) -> Result<u64, Stop> {
        let ((kind, size), number) = (F::operand(self.op, position), self.op.operands[position].number);
        Ok(match kind {
            Kind::General => truncate(self.register(number), self.bits(position)),
            Kind::HighByte => self.register(number) >> 8 & 0xff,
            Kind::Memory => self.load_number(self.address(), size)?,
            Kind::Immediate => self.op.immediate,
            Kind::Mask => self.note(self.machine.cpu.masks[number]),
            Kind::Vector => super::vector::lane(&self.note(self.machine.cpu.vectors[number]), 8, 0),
            Kind::Absent => return Err(Stop::Unsupported),
        })
    }

    #[inline(always)]
    pub fn set(&mut self, position: usize, value: u64) -> Outcome {
        let ((kind, size), number) = (F::operand(self.op, position), self.op.operands[position].number);
        match kind {
            Kind::General => self.set_register(number, self.bits(position), value),
            Kind::HighByte => self.set_register(number, 16, value << 8 | self.machine.cpu.general[number].value & 0xff),
            Kind::Memory => self.store(self.address(), &value.to_le_bytes()[..size.min(8).into()])?,
            Kind::Mask => self.machine.cpu.masks[number] = Register { value, unknown: self.unknown },
            Kind::Immediate | Kind::Vector | Kind::Absent => return Err(Stop::Unsupported),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, value: u64) -> Outcome {
        let top = &mut self.machine.cpu.general[RSP];
        top.value = top.value.wrapping_sub(8);
        let top = *top;
        self.store(top, &value.to_le_bytes())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Result<u64, Stop> {
        let top = self.machine.cpu.general[RSP];
        self.machine.cpu.general[RSP].value = top.value.wrapping_add(8);
        self.load_number(top, 8)
    }

    /// Sets the flags that this instruction changes. Those that the manuals leave undefined become unknown.
    #[inline(always)]
    pub fn set_flags(&mut self, set: u8) {
        self.set_some_flags(set, self.op.flags_changed, self.op.flags_undefined);
    }

    #[inline(always)]
    pub fn set_some_flags(&mut self, set: u8, changed: u8, undefined: u8) {
        let (flags, [set, changed, undefined]) =
            (&mut self.machine.cpu.flags, [set, changed, undefined].map(u32::from));
        flags.set = flags.set & !changed | set & changed;
        flags.unknown = flags.unknown & !changed | if self.unknown { changed } else { undefined };
    }

    /// The flags, of which the instruction may use those that it is listed as reading.
    #[inline(always)]
    fn flags(&mut self) -> u32 {
        self.unknown |= self.machine.cpu.flags.unknown & u32::from(self.op.flags_read) != 0;
        self.machine.cpu.flags.set
    }

    #[inline(always)]
    pub fn carry(&mut self) -> bool {
        self.flags() & u32::from(flags::CARRY) != 0
    }

    /// Whether the instruction's condition holds.
    #[inline(always)]
    pub fn condition(&mut self) -> bool {
        self.op.immediate >> (self.flags() % 64) & 1 != 0
    }
}
