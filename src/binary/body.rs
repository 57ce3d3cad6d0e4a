//! One function's blocks and code, and the look-ups from addresses to blocks.

use std::ops::Range;

use super::address_map::Visitor;
use super::block::{Block, BlockIndex, Traits};
use super::decode::{Architecture, Flow, Instruction, Instructions, Operands};
use super::fingerprint::Essence;
use crate::address::LinkAddress;

/// A decoded function.
#[derive(Clone, Debug)]
pub struct Body {
    /// The blocks, by address. One that falls through always has a next one.
    pub blocks: Vec<Block>,
    /// The block that a call enters.
    pub entry: BlockIndex,
    /// The instruction set of its code.
    pub architecture: Architecture,
    parts: Vec<Part>,
}

/// A contiguous piece of a function. A function has several once it has been laid out.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its first byte.
    pub start: LinkAddress,
    /// The bytes of the parts before it.
    pub offset: u32,
    /// Its machine code.
    pub code: Vec<u8>,
    /// Its blocks, in the function's list.
    pub blocks: Range<usize>,
}

impl Part {
    /// The address after its last byte.
    pub fn end(&self) -> LinkAddress {
        LinkAddress(self.start.0.saturating_add(self.code.len() as u64))
    }
}

/// Collects a record of the address map.
#[derive(Default)]
pub struct Outline {
    blocks: Vec<Block>,
    parts: Vec<(Range<LinkAddress>, Range<usize>)>,
}

impl Visitor for Outline {
    fn block(&mut self, block: Block) {
        self.blocks.push(block);
    }

    fn range(&mut self, start: LinkAddress, end: LinkAddress) {
        let first = self.parts.last().map_or(0, |(_, blocks)| blocks.end);
        if first < self.blocks.len() {
            self.parts.push((start..end, first..self.blocks.len()));
        }
    }
}

impl Body {
    /// Puts the blocks of `outline` in address order, with the bytes that `code` gives for each range.
    pub fn new(mut outline: Outline, architecture: Architecture, code: impl Fn(Range<LinkAddress>) -> Vec<u8>) -> Body {
        outline.parts.sort_by_key(|(range, _)| (range.start, range.end));
        let blocks = Vec::with_capacity(outline.blocks.len());
        let mut body = Body { blocks, entry: BlockIndex(0), architecture, parts: Vec::new() };
        for (index, (range, blocks)) in outline.parts.iter().enumerate() {
            let first = body.blocks.len();
            if blocks.start == 0 {
                body.entry = BlockIndex::new(first);
            }
            body.blocks.extend(&outline.blocks[blocks.clone()]);
            let offset = body.parts.last().map_or(0, |last| last.offset.wrapping_add(last.code.len() as u32));
            body.parts.push(Part {
                start: range.start,
                offset,
                code: code(range.clone()),
                blocks: first..body.blocks.len(),
            });
            let last = &mut body.blocks[first + blocks.len() - 1];
            last.traits.0 &= !Traits::FALLS_THROUGH.0;
            // lld's --optimize-bb-jumps deletes a jump to the part that follows, and leaves the old size in the map.
            if let Some((next, _)) = outline.parts.get(index + 1)
                && (last.address..last.end()).contains(&next.start)
            {
                last.size = (next.start.0 - last.address.0) as u32;
                last.traits.0 |= Traits::FALLS_THROUGH.0;
            }
        }
        body
    }

    /// Its contiguous pieces, by address.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The block at `index`.
    pub fn block(&self, index: BlockIndex) -> &Block {
        &self.blocks[index.get()]
    }

    /// What the compiler says of each block.
    pub fn traits(&self) -> Vec<Traits> {
        self.blocks.iter().map(|block| block.traits).collect()
    }

    /// How far `address` is from the function's first byte, as if its parts had no gaps between them.
    pub fn offset(&self, address: LinkAddress) -> u32 {
        let part = self.part_before(address).unwrap_or(&self.parts[0]);
        part.offset.wrapping_add(address.0.wrapping_sub(part.start.0) as u32)
    }

    /// The block that holds the instruction at `address`, or whose padding does. Never an empty one, if there is a choice.
    pub fn source(&self, address: LinkAddress) -> Option<BlockIndex> {
        self.blocks.partition_point(|block| block.address <= address).checked_sub(1).map(BlockIndex::new)
    }

    /// The block that a jump to `address` enters: the first of the empty blocks that lead to the one there.
    pub fn target(&self, address: LinkAddress) -> Option<BlockIndex> {
        let block = self.source(address).filter(|&found| self.block(found).address == address)?;
        Some(self.first_at(block, address))
    }

    /// The first of the empty blocks at `address` that lead to `block`, or else `block`.
    pub fn first_at(&self, block: BlockIndex, address: LinkAddress) -> BlockIndex {
        let mut index = block.get();
        // No jump goes to the entry block, so if that is empty, the loop begins after it.
        while index > 0
            && index - 1 != self.entry.get()
            && self.blocks[index - 1].address == address
            && self.blocks[index - 1].has(Traits::FALLS_THROUGH)
        {
            index -= 1;
        }
        BlockIndex::new(index)
    }

    /// Whether `address` is in one of its parts.
    pub fn holds(&self, address: LinkAddress) -> bool {
        self.code_from(address).is_some_and(|code| !code.is_empty())
    }

    /// The code from `address` to the end of its part.
    fn code_from(&self, address: LinkAddress) -> Option<&[u8]> {
        let part = self.part_before(address)?;
        part.code.get((address.0 - part.start.0) as usize..)
    }

    /// The last part that starts at or before `address`.
    fn part_before(&self, address: LinkAddress) -> Option<&Part> {
        self.parts[..self.parts.partition_point(|part| part.start <= address)].last()
    }

    /// The instruction at `address`.
    pub fn instruction(&self, address: LinkAddress) -> Option<Instruction> {
        self.cursor().instruction(address)
    }

    /// For decoding many single instructions, which it does faster.
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { body: self, open: None }
    }

    /// Whether `jump`, an instruction of `block`, leaves for another function or enters this one anew.
    pub fn is_tail_call(&self, block: BlockIndex, jump: &Instruction) -> bool {
        let is_marked = self.block(block).has(Traits::TAIL_CALL) && jump.end() == self.block(block).end();
        is_marked || matches!(jump.flow, Flow::Jump(to) | Flow::Conditional(to) if !self.holds(to))
    }

    /// Whether `instruction` enters the kernel. Its flow is that of an indirect call.
    pub fn is_system_call(&self, instruction: &Instruction) -> bool {
        matches!(
            (self.architecture, self.code_from(instruction.address)),
            (Architecture::X86_64, Some([0x0f, 0x05, ..])) | (Architecture::Aarch64, Some([_, _, _, 0xd4, ..]))
        )
    }

    /// On aarch64, whether its first instruction is a `bti`, or a `paciasp` or `pacibsp`, which can stand for one.
    pub fn starts_with_bti(&self) -> bool {
        let first = self.code_from(self.block(self.entry).address).and_then(|code| code.first_chunk());
        first
            .map(|&word| u32::from_le_bytes(word))
            .is_some_and(|word| word & !0xc0 == 0xd503_241f || word & !0x40 == 0xd503_233f)
    }

    /// The instructions of all its blocks, by address.
    pub fn instructions(&self) -> impl Iterator<Item = (BlockIndex, Instruction)> {
        self.decode(|decoder| decoder.next())
    }

    /// The same, with what each adds to its block's fingerprint.
    pub(crate) fn essences(&self) -> impl Iterator<Item = (BlockIndex, (Instruction, Essence))> {
        self.decode(|decoder| decoder.next_with_essence())
    }

    /// The same, with the operands of each.
    pub fn operands(&self) -> impl Iterator<Item = (BlockIndex, (Instruction, Operands))> {
        self.decode(|decoder| decoder.next_with_operands())
    }

    fn decode<T>(&self, next: impl Fn(&mut Instructions) -> Option<T> + Copy) -> impl Iterator<Item = (BlockIndex, T)> {
        self.parts.iter().flat_map(move |part| {
            let mut decoder = self.architecture.instructions(&part.code, part.start);
            let mut index = part.blocks.start;
            std::iter::from_fn(move || {
                // Starting anew at each block passes over padding, and over data in inline assembly.
                while decoder.address() >= self.blocks[index].end() {
                    index = Some(index + 1).filter(|next| part.blocks.contains(next))?;
                    decoder.seek(self.blocks[index].address);
                }
                Some((BlockIndex::new(index), next(&mut decoder)?))
            })
        })
    }
}

/// Keeps the decoder of one part of a function.
pub struct Cursor<'a> {
    body: &'a Body,
    open: Option<(LinkAddress, Instructions<'a>)>,
}

impl Cursor<'_> {
    /// The instruction at `address`.
    #[inline]
    pub fn instruction(&mut self, address: LinkAddress) -> Option<Instruction> {
        let part = self.body.part_before(address)?;
        let decoder = match &mut self.open {
            Some((start, decoder)) if *start == part.start => decoder,
            other => &mut other.insert((part.start, self.body.architecture.instructions(&part.code, part.start))).1,
        };
        decoder.seek(address);
        decoder.next()
    }
}
