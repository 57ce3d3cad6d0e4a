//! The registers of one thread.

use std::ops::{Index, IndexMut};

/// The bytes of a vector register at its widest, lowest first.
pub type Vector = [u8; 64];

pub(super) const RAX: u8 = 0;
pub(super) const RCX: u8 = 1;
pub(super) const RDX: u8 = 2;
pub(super) const RSP: u8 = 4;
pub(super) const RBP: u8 = 5;
pub(super) const RSI: u8 = 6;
pub(super) const RDI: u8 = 7;
/// Always zero: stands for the absent parts of an address.
pub(super) const ZERO: u8 = 16;
/// The place of the `fs` segment's base in [`Cpu::general`].
pub const FS_BASE: u8 = 17;
/// The place of the `gs` segment's base in [`Cpu::general`].
pub const GS_BASE: u8 = 18;
/// The place of the x87 control word in [`Cpu::general`]. `printf` and `strtod` branch on its rounding mode.
pub const X87_CONTROL: u8 = 19;
/// The address of the current block. Decoded code is relative to it, and so fits wherever its file is loaded.
pub(super) const BLOCK: u8 = 20;

/// A register's contents, which mean nothing while `unknown` is set.
#[derive(Clone, Copy, Debug)]
pub struct Register<T> {
    /// The contents.
    pub value: T,
    /// Whether they depend on an instruction that was not emulated.
    pub unknown: bool,
}

/// Registers of one kind, by their number in machine code.
#[derive(Clone, Debug)]
pub struct Bank<T>([Register<T>; 32]);

impl<T: Copy> Bank<T> {
    fn filled(value: T) -> Self {
        Self([Register { value, unknown: false }; 32])
    }
}

impl<T> Index<u8> for Bank<T> {
    type Output = Register<T>;

    #[inline(always)]
    fn index(&self, number: u8) -> &Register<T> {
        &self.0[usize::from(number % 32)]
    }
}

impl<T> IndexMut<u8> for Bank<T> {
    #[inline(always)]
    fn index_mut(&mut self, number: u8) -> &mut Register<T> {
        &mut self.0[usize::from(number % 32)]
    }
}

/// The part of a thread's state that the emulator follows. The x87 and MMX registers are never known.
#[derive(Clone, Debug)]
pub struct Cpu {
    /// The address of the next instruction.
    pub rip: u64,
    /// `rax` to `r15`, then [`FS_BASE`], [`GS_BASE`] and [`X87_CONTROL`].
    pub general: Bank<u64>,
    /// `zmm0` to `zmm31`.
    pub vectors: Bank<Vector>,
    /// Bit n is set if vector n is unknown above its first 16 bytes, as when SSE overwrites an unknown register.
    pub unknown_upper: u32,
    /// `k0` to `k7`.
    pub masks: Bank<u64>,
    /// The status flags.
    pub flags: super::Flags,
    /// Whether string instructions run downwards.
    pub downwards: bool,
    /// Whether floating point rounds to nearest, keeps denormals and masks exceptions, as the emulator's own does.
    pub default_float_mode: bool,
}

impl Default for Cpu {
    fn default() -> Self {
        Self {
            rip: 0,
            general: Bank::filled(0),
            vectors: Bank::filled([0; 64]),
            unknown_upper: 0,
            masks: Bank::filled(0),
            flags: super::Flags::from_rflags(0),
            downwards: false,
            default_float_mode: true,
        }
    }
}
