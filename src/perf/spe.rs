//! Arm's Statistical Profiling Extension: a stream of packets, in which each run of packets describes one instruction.
//!
//! A processor writes its runs in only a few shapes. Each shape is worked out packet by packet once; after that, one
//! masked comparison shows that a run has it, and its fields are read from known places.

use crate::address::RuntimeAddress;

const END: u8 = 0x01;
const TIMESTAMP: u8 = 0x71;
const PC: u8 = 0xb0;
const TARGET: u8 = 0xb1;
const BRANCH: u8 = 0x4a;
const CONDITIONAL: u64 = 1;
const RETIRED: u64 = 1 << 1;
const NOT_TAKEN: u64 = 1 << 6;

/// The longest run whose shape is kept. Neoverse cores write 64 bytes.
const WINDOW: usize = 128;
/// How many shapes are kept.
const SHAPES: usize = 8;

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
pub fn operations(mut bytes: &[u8]) -> impl Iterator<Item = Operation> {
    let (mut shapes, mut turns) = ([Shape::NONE; SHAPES], (0..SHAPES).cycle());
    std::iter::from_fn(move || {
        let known = bytes.first_chunk().and_then(|window| shapes.iter().find(|shape| shape.fits(window)));
        let shape = match known {
            Some(shape) => shape,
            None => {
                let index = turns.next()?;
                shapes[index] = Shape::of(bytes)?;
                &shapes[index]
            }
        };
        let operation = shape.read(bytes);
        bytes = &bytes[shape.length..];
        Some(operation)
    })
}

/// Where a packet's payload is, and which bits of the word there belong to it.
type Place = Option<(usize, u64)>;

/// The packets of one operation, without their payloads.
struct Shape {
    /// All ones for each header and each byte of padding.
    mask: [u8; WINDOW],
    headers: [u8; WINDOW],
    length: usize,
    pc: Place,
    target: Place,
    branch: Place,
    events: Place,
    tid: Place,
    ticks: Place,
}

impl Shape {
    /// Nothing fits this, since it asks for bits that its mask clears.
    const NONE: Shape = Shape {
        mask: [0; WINDOW],
        headers: [u8::MAX; WINDOW],
        length: 0,
        pc: None,
        target: None,
        branch: None,
        events: None,
        tid: None,
        ticks: None,
    };

    /// The shape of the operation that `bytes` start with, if it is whole.
    #[cold]
    fn of(bytes: &[u8]) -> Option<Shape> {
        let (mut shape, mut is_extended) = (Shape { headers: [0; WINDOW], ..Shape::NONE }, false);
        loop {
            let (at, header) = (shape.length, *bytes.get(shape.length)?);
            if at < WINDOW {
                (shape.mask[at], shape.headers[at]) = (u8::MAX, header);
            }
            let size = if header < 0x40 { 0 } else { 1 << (header >> 4 & 3) };
            let place = Some((at + 1, ((1u128 << (8 * size)) - 1) as u64));
            shape.length += 1 + size;
            // The first byte of a long header gives the high bits of an index. With zeros, as 0x20, it adds nothing.
            match header {
                _ if std::mem::replace(&mut is_extended, matches!(header, 0x21..=0x23)) => {}
                PC => shape.pc = place,
                TARGET => shape.target = place,
                BRANCH => shape.branch = place,
                0x42 | 0x52 | 0x62 | 0x72 => shape.events = place,
                0x64 | 0x65 => shape.tid = place,
                END | TIMESTAMP => {
                    shape.ticks = place.filter(|_| header == TIMESTAMP);
                    if shape.length > WINDOW {
                        (shape.mask, shape.headers) = (Shape::NONE.mask, Shape::NONE.headers);
                    }
                    return (shape.length <= bytes.len()).then_some(shape);
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn fits(&self, window: &[u8; WINDOW]) -> bool {
        (0..WINDOW).fold(0, |differences, at| differences | (window[at] & self.mask[at]) ^ self.headers[at]) == 0
    }

    #[inline]
    fn read(&self, bytes: &[u8]) -> Operation {
        let field = |place: Place| place.map(|(at, mask)| word(bytes, at) & mask);
        Operation {
            pc: field(self.pc),
            target: field(self.target),
            branch: field(self.branch),
            events: field(self.events).unwrap_or(0),
            tid: field(self.tid).map(|tid| tid as u32),
            ticks: field(self.ticks),
        }
    }
}

/// The eight bytes from `at`, or as many as there are.
#[inline]
fn word(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn short(bytes: &[u8]) -> u64 {
        bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    let whole = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk);
    whole.map_or_else(|| short(&bytes[at..]), |word| u64::from_le_bytes(*word))
}
