//! Arm's Statistical Profiling Extension: a stream of packets, in which each run of packets describes one instruction.

use crate::address::RuntimeAddress;

const PADDING: u8 = 0x00;
const END: u8 = 0x01;
const TIMESTAMP: u8 = 0x71;
const PC: u8 = 0xb0;
const TARGET: u8 = 0xb1;
const BRANCH: u8 = 0x4a;
const CONDITIONAL: u64 = 1;
const RETIRED: u64 = 1 << 1;
const NOT_TAKEN: u64 = 1 << 6;

/// One sampled instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    pc: Option<u64>,
    target: Option<u64>,
    branch: Option<u64>,
    events: u64,
    /// The thread, if the recording has context packets.
    pub tid: Option<u32>,
    /// The value of the system counter.
    pub ticks: Option<u64>,
}

/// What a branch instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It went to this address.
    Taken(RuntimeAddress),
    /// It went on to the next instruction.
    NotTaken,
}

impl Operation {
    /// The instruction's address.
    #[inline]
    pub fn address(&self) -> Option<RuntimeAddress> {
        self.pc.map(full_address)
    }

    /// What the instruction did, if it is a branch that retired.
    #[inline]
    pub fn outcome(&self) -> Option<Outcome> {
        let class = self.branch.filter(|_| self.events & RETIRED != 0)?;
        // Some processors mark unconditional branches as not taken too.
        if class & CONDITIONAL != 0 && self.events & NOT_TAKEN != 0 {
            return Some(Outcome::NotTaken);
        }
        self.target.map(|target| Outcome::Taken(full_address(target)))
    }
}

/// A packet has 56 bits of address, and the exception level above them. The kernel's top byte is all ones.
#[inline]
fn full_address(payload: u64) -> RuntimeAddress {
    let is_kernel = matches!(payload >> 61 & 3, 1 | 2);
    RuntimeAddress(if is_kernel { payload | 0xff << 56 } else { payload & !(0xff << 56) })
}

/// The whole operations in a buffer of packets.
#[inline]
pub fn operations(bytes: &[u8]) -> impl Iterator<Item = Operation> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let mut operation = Operation::default();
        loop {
            match *rest.split_off_first()? {
                PADDING => rest = &rest[rest.iter().position(|&byte| byte != PADDING)?..],
                END => return Some(operation),
                TIMESTAMP => return Some(Operation { ticks: Some(payload::<8>(&mut rest)?), ..operation }),
                PC => operation.pc = Some(payload::<8>(&mut rest)?),
                TARGET => operation.target = Some(payload::<8>(&mut rest)?),
                BRANCH => operation.branch = Some(payload::<1>(&mut rest)?),
                0x42 => operation.events = payload::<1>(&mut rest)?,
                0x52 => operation.events = payload::<2>(&mut rest)?,
                0x62 => operation.events = payload::<4>(&mut rest)?,
                0x72 => operation.events = payload::<8>(&mut rest)?,
                0x64 | 0x65 => operation.tid = Some(payload::<4>(&mut rest)? as u32),
                // The first byte of a long header, which gives the high bits of an index. With zeros it adds nothing.
                0x20 => {}
                0x21..=0x23 => match *rest.split_off_first()? {
                    PADDING => {}
                    header => skip_payload(header, &mut rest)?,
                },
                0x02..=0x3f => {}
                header => skip_payload(header, &mut rest)?,
            }
        }
    })
}

#[inline]
fn payload<const SIZE: usize>(rest: &mut &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    word[..SIZE].copy_from_slice(rest.split_off(..SIZE)?);
    Some(u64::from_le_bytes(word))
}

#[inline]
fn skip_payload(header: u8, rest: &mut &[u8]) -> Option<()> {
    rest.split_off(..1 << (header >> 4 & 3)).map(drop)
}
