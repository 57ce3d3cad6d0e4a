//! Finds the branches in machine code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind};
use serde::Serialize;

use super::fingerprint::Essence;
use crate::address::LinkAddress;

/// The instruction sets for which LLVM writes an address map and takes a cluster file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// x86-64.
    X86_64,
    /// 64-bit Arm.
    Aarch64,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// Into a function, whose address is known if the call is direct, and back.
    Call(Option<LinkAddress>),
    /// To this address.
    Jump(LinkAddress),
    /// To this address, or to the next instruction.
    Conditional(LinkAddress),
    /// To a computed address.
    IndirectJump,
    /// Back to the caller.
    Return,
    /// Nowhere: it traps.
    Stop,
}

/// One instruction, as far as control flow goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its first byte.
    pub address: LinkAddress,
    /// Its length in bytes.
    pub size: u8,
    /// Where control goes next.
    pub flow: Flow,
    /// On aarch64, whether it begins a stack frame: it lowers the stack pointer, or signs the return address.
    pub opens_frame: bool,
}

/// What an instruction shows of labels, apart from its flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operands {
    /// An address that it gives relative to its own.
    pub relative: Option<LinkAddress>,
    /// A constant that may be an address, in a binary whose addresses are fixed.
    pub absolute: Option<LinkAddress>,
    /// Whether it is an x86-64 branch with no long form: `jrcxz` or `loop`.
    pub has_short_reach: bool,
    /// Whether it is a `nop`.
    pub is_padding: bool,
}

impl Architecture {
    /// The size of every instruction, where they all have one size.
    pub fn instruction_size(self) -> Option<u32> {
        (self == Architecture::Aarch64).then_some(4)
    }

    /// Decodes `code`, which starts at `start`.
    pub fn instructions(self, code: &[u8], start: LinkAddress) -> Instructions<'_> {
        let x86 = (self == Architecture::X86_64).then(|| Decoder::with_ip(64, code, start.0, DecoderOptions::NONE));
        Instructions { x86, decoded: Default::default(), code, start, address: start, pages: 0 }
    }
}

impl Instruction {
    /// The address after its last byte.
    pub fn end(&self) -> LinkAddress {
        LinkAddress(self.address.0.wrapping_add(self.size.into()))
    }
}

/// The instructions of some code, in order.
pub struct Instructions<'a> {
    x86: Option<Decoder<'a>>,
    /// Filled in place, since a copy of fields that were just written stalls the processor.
    decoded: iced_x86::Instruction,
    code: &'a [u8],
    start: LinkAddress,
    address: LinkAddress,
    /// For fingerprints on aarch64: the registers that hold the address of a page.
    pages: u32,
}

impl Instructions<'_> {
    /// Where the next instruction is.
    pub fn address(&self) -> LinkAddress {
        self.address
    }

    /// Goes on from `address`. Outside the code there are no instructions.
    pub fn seek(&mut self, address: LinkAddress) {
        self.address = address;
        let position = self.offset().min(self.code.len());
        if let Some(decoder) = &mut self.x86 {
            decoder.set_ip(address.0);
            decoder.set_position(position).expect("it is inside the code");
        }
    }

    fn offset(&self) -> usize {
        self.address.0.wrapping_sub(self.start.0) as usize
    }

    /// The next instruction, and what it adds to a fingerprint.
    #[inline]
    pub(super) fn next_with_essence(&mut self) -> Option<(Instruction, Essence)> {
        let mut pages = self.pages;
        let next = self.next_with(Essence::of_x86, |word| Essence::of_aarch64(word, &mut pages));
        self.pages = pages;
        next
    }

    /// The next instruction, and its operands.
    #[inline]
    pub(super) fn next_with_operands(&mut self) -> Option<(Instruction, Operands)> {
        let address = self.address;
        self.next_with(x86_operands, |word| aarch64_operands(word, address))
    }

    #[inline(always)]
    fn next_with<T>(
        &mut self,
        x86: impl Fn(&iced_x86::Instruction) -> T,
        aarch64: impl FnOnce(u32) -> T,
    ) -> Option<(Instruction, T)> {
        let rest = self.code.get(self.offset()..).filter(|rest| !rest.is_empty())?;
        let ((size, flow), opens_frame, more) = match &mut self.x86 {
            Some(decoder) => {
                decoder.decode_out(&mut self.decoded);
                (x86_flow(&self.decoded), false, x86(&self.decoded))
            }
            None => {
                let word = u32::from_le_bytes(*rest.first_chunk()?);
                ((4, aarch64_flow(word, self.address)), aarch64_opens_frame(word), aarch64(word))
            }
        };
        let instruction = Instruction { address: self.address, size, flow, opens_frame };
        self.address = instruction.end();
        Some((instruction, more))
    }
}

impl Iterator for Instructions<'_> {
    type Item = Instruction;

    #[inline(always)]
    fn next(&mut self) -> Option<Instruction> {
        Some(self.next_with(|_| (), |_| ())?.0)
    }
}

#[inline(always)]
fn x86_flow(instruction: &iced_x86::Instruction) -> (u8, Flow) {
    let target = LinkAddress(instruction.near_branch_target());
    let flow = match instruction.flow_control() {
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::ConditionalBranch => Flow::Conditional(target),
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return => Flow::Return,
        FlowControl::Call => Flow::Call((instruction.mnemonic() == Mnemonic::Call).then_some(target)),
        FlowControl::IndirectCall => Flow::Call(None),
        FlowControl::Exception => Flow::Stop,
        FlowControl::Next | FlowControl::Interrupt | FlowControl::XbeginXabortXend => Flow::Next,
    };
    (instruction.len() as u8, flow)
}

#[inline(always)]
fn x86_operands(instruction: &iced_x86::Instruction) -> Operands {
    let displacement = Some(LinkAddress(instruction.memory_displacement64()));
    let (relative, absolute) = match instruction.op1_kind() {
        OpKind::Memory if instruction.is_ip_rel_memory_operand() => (displacement, None),
        OpKind::Memory => (None, displacement),
        OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
            (None, Some(LinkAddress(instruction.immediate(1))))
        }
        _ => (None, None),
    };
    use Mnemonic::{Jecxz, Jrcxz, Loop, Loope, Loopne, Nop};
    let has_short_reach = matches!(instruction.mnemonic(), Jecxz | Jrcxz | Loop | Loope | Loopne);
    Operands { relative, absolute, has_short_reach, is_padding: instruction.mnemonic() == Nop }
}

fn aarch64_operands(word: u32, address: LinkAddress) -> Operands {
    // ADR has the low two bits of its signed offset apart from the other nineteen.
    let offset = (word as i32) << 8 >> 13 << 2 | (word >> 29 & 3) as i32;
    let is_adr = word & 0x9f00_0000 == 0x1000_0000;
    let relative = is_adr.then(|| LinkAddress(address.0.wrapping_add_signed(offset.into())));
    Operands { relative, ..Operands::default() }
}

fn aarch64_flow(word: u32, address: LinkAddress) -> Flow {
    // The offset is a signed count of instructions, in the `bits` bits from `low`.
    let target = |low: u32, bits: u32| {
        let offset = ((word >> low << (32 - bits)) as i32) >> (32 - bits);
        LinkAddress(address.0.wrapping_add_signed(i64::from(offset) * 4))
    };
    match word >> 24 {
        0x14..=0x17 => Flow::Jump(target(0, 26)),                             // B
        0x94..=0x97 => Flow::Call(Some(target(0, 26))),                       // BL
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Flow::Conditional(target(5, 19)), // B.cond, CBZ, CBNZ
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Conditional(target(5, 14)),        // TBZ, TBNZ
        0xd6 | 0xd7 => match word >> 21 & 7 {
            0 => Flow::IndirectJump, // BR, BRAA
            1 => Flow::Call(None),   // BLR, BLRAA
            _ => Flow::Return,       // RET, RETAA, ERET
        },
        0xd4 if word >> 21 & 7 == 0 => Flow::Call(None), // SVC, HVC, SMC
        0xd4 | 0x00 => Flow::Stop,                       // BRK, HLT, UDF
        _ => Flow::Next,
    }
}

fn aarch64_opens_frame(word: u32) -> bool {
    const PATTERNS: [(u32, u32); 4] = [
        (0xff80_001f, 0xd100_001f), // SUB SP, ..., #imm
        (0x3bc0_03e0, 0x2980_03e0), // STP ..., [SP, #imm]!
        (0x3b60_0fe0, 0x3800_0fe0), // STR ..., [SP, #imm]!
        (0xffff_ffbf, 0xd503_233f), // PACIASP, PACIBSP
    ];
    PATTERNS.iter().any(|&(mask, bits)| word & mask == bits)
}
