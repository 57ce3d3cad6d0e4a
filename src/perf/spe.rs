//! Arm's Statistical Profiling Extension: a stream of packets, in which each run of packets describes one instruction.
//!
//! A processor writes its runs in only a few shapes. Each shape is worked out packet by packet once; after that, one
//! masked comparison shows that a run has it, and its fields are read from known places.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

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
const MISPREDICTED: u64 = 1 << 7;

/// The longest run whose shape is kept. Neoverse cores write 64 bytes.
const WINDOW: usize = 128;
/// How many shapes are kept.
const SHAPES: usize = 8;
/// How much of a buffer is read at a time, so that it stays in the processor's cache.
const PIECE_SIZE: u64 = 64 << 10;

/// Whose buffer a trace is.
#[derive(Clone, Copy, Debug)]
pub struct TraceSource {
    /// The thread, when each has its own buffer. Otherwise it is the first thread, or none.
    pub tid: Option<u32>,
    /// The processor, when each has its own buffer.
    pub cpu: Option<u32>,
}

/// A buffer of packets in a recording.
pub struct Trace<'a> {
    pub(super) file: &'a File,
    pub(super) place: Range<u64>,
    /// Whose it is.
    pub source: TraceSource,
}

impl Trace<'_> {
    /// Shows `visit` each of its whole operations.
    #[inline]
    pub fn read(&self, mut visit: impl FnMut(Operation)) -> io::Result<()> {
        let (mut piece, mut position) = (Vec::new(), self.place.start);
        while position < self.place.end {
            piece.resize((self.place.end - position).min(PIECE_SIZE) as usize, 0);
            self.file.read_exact_at(&mut piece, position)?;
            let mut rest = &piece[..];
            operations(&mut rest).for_each(&mut visit);
            // The next piece starts at the unfinished operation, unless that fills this one and so is none.
            let used = piece.len() - rest.iter().skip_while(|&&byte| byte == PADDING).count();
            position += if used > 0 { used } else { piece.len() } as u64;
        }
        Ok(())
    }
}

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

    /// Whether the processor had foreseen another outcome.
    #[inline]
    pub fn is_mispredicted(&self) -> bool {
        self.events & MISPREDICTED != 0
    }

    /// What the instruction did, if it is a branch that retired.
    #[inline]
    pub fn outcome(&self) -> Option<Outcome> {
        let class = self.branch.filter(|_| self.events & RETIRED != 0)?;
        // Some processors mark unconditional branches as not taken too. One test of both bits predicts better than two.
        if ((class & CONDITIONAL) * NOT_TAKEN) & self.events != 0 {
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

/// Takes the whole operations off the front of `bytes`.
#[inline]
pub fn operations(bytes: &mut &[u8]) -> impl Iterator<Item = Operation> {
    let (mut shapes, mut turns) = ([Shape::NONE; SHAPES], (0..SHAPES).cycle());
    std::iter::from_fn(move || {
        if let Some(window) = bytes.first_chunk::<{ WINDOW + 8 }>()
            && let Some(shape) = shapes.iter().find(|shape| shape.fits(window))
        {
            *bytes = &bytes[shape.length..];
            // The remainder changes nothing, but lets the compiler drop its bounds checks.
            return Some(
                shape.read(|at| window[at % WINDOW..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))),
            );
        }
        let shape = &mut shapes[turns.next()?];
        *shape = Shape::of(bytes)?;
        let packets = bytes.split_off(..shape.length)?;
        Some(shape.read(|at| packets[at..].iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte))))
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
    #[inline(never)]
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
    fn fits(&self, window: &[u8; WINDOW + 8]) -> bool {
        (0..WINDOW).fold(0, |differences, at| differences | (window[at] & self.mask[at]) ^ self.headers[at]) == 0
    }

    /// `word` gives the eight bytes at an offset.
    #[inline]
    fn read(&self, word: impl Fn(usize) -> u64) -> Operation {
        let field = |place: Place| place.map(|(at, mask)| word(at) & mask);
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
