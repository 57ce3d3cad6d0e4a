//! A basic block, and the two ways to name one.

use crate::address::LinkAddress;

/// The compiler's name for a block, which the cluster file uses. Ids are sparse, and a clone has its original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

/// The position of a block in a list of its function's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockIndex(pub u32);

impl BlockIndex {
    /// The index of the element at `position`.
    pub fn new(position: usize) -> BlockIndex {
        BlockIndex(position as u32)
    }

    /// The position, for indexing.
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// What the compiler says of a block: a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits(pub u8);

impl Traits {
    /// It ends in a return or a tail call.
    pub const RETURNS: Traits = Traits(1);
    /// It ends in a tail call.
    pub const TAIL_CALL: Traits = Traits(2);
    /// The unwinder enters it.
    pub const LANDING_PAD: Traits = Traits(4);
    /// Control can run off its end into the next block.
    pub const FALLS_THROUGH: Traits = Traits(8);
    /// It ends in an indirect jump. LLVM 16 never says so.
    pub const INDIRECT_JUMP: Traits = Traits(16);

    /// Whether the set has any of `traits`.
    pub fn has(self, traits: Traits) -> bool {
        self.0 & traits.0 != 0
    }
}

/// Straight-line code with one entry. It may hold calls, and may be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The compiler's name for it.
    pub id: BlockId,
    /// Its first byte.
    pub address: LinkAddress,
    /// Its bytes, without the padding that may follow.
    pub size: u32,
    /// What the compiler says of it.
    pub traits: Traits,
}

impl Block {
    /// The address after its last byte.
    pub fn end(&self) -> LinkAddress {
        LinkAddress(self.address.0.wrapping_add(self.size.into()))
    }

    /// Whether it has any of `traits`.
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.has(traits)
    }
}
