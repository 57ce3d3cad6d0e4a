//! The weighted graphs that a profile consists of. They hold no address.

use super::trails::Trails;
use crate::binary::{BlockId, BlockIndex, FunctionIndex, Traits};

/// A block and how often it ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// The compiler's name for it.
    pub id: BlockId,
    /// Its bytes.
    pub size: u32,
    /// What the compiler says of it.
    pub traits: Traits,
    /// How often it ran. Zero if there is no sign that it did.
    pub count: u64,
    /// What part it can take in a cloned path.
    pub cloning: Cloning,
}

/// What the compiler can do with a block when it clones a path. Nothing, where the code was not decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cloning {
    /// It can be copied.
    pub can_copy: bool,
    /// Its branches can be pointed at copies.
    pub can_redirect: bool,
}

/// Blocks that ran in a row, from one taken branch to the next. They show how a block's way out depends on its way in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The block that it starts in.
    pub first: BlockIndex,
    /// Whether it starts inside that block, after a call.
    pub is_resumed: bool,
    /// The block that it ends in.
    pub last: BlockIndex,
    /// The block that it then jumps to, unless it calls or returns.
    pub next: Option<BlockIndex>,
    /// How often it was seen.
    pub count: u64,
}

/// How control passes along an edge in the profiled binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    /// With no taken branch.
    Fallthrough,
    /// By a direct jump, which another order could turn into a fallthrough.
    Jump,
    /// By an indirect jump, which is taken in any order.
    Indirect,
}

/// A way from one block of a function to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The block that it leaves.
    pub from: BlockIndex,
    /// The block that it enters.
    pub to: BlockIndex,
    /// How control passes.
    pub kind: EdgeKind,
    /// How often control passed.
    pub count: u64,
}

/// The control flow of one sampled function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    /// The function.
    pub function: FunctionIndex,
    /// All its blocks, in the profiled binary's order.
    pub nodes: Vec<Node>,
    /// The block that a call enters.
    pub entry: BlockIndex,
    /// Its edges that ran, by source and then by target. After repair, those that did not may be here too.
    pub edges: Vec<Edge>,
    /// Its runs, by where they start. There are none without branch stacks.
    pub runs: Vec<Run>,
    /// What stands for the runs, if blocks were folded together.
    pub trails: Option<Box<Trails>>,
    /// Whether it shows signs of an earlier layout, so that its blocks are not in the order that the compiler starts from.
    pub is_laid_out: bool,
}

/// A block of any sampled function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// The position of its graph in the profile.
    pub graph: u32,
    /// The block.
    pub block: BlockIndex,
}

/// The ways in which control leaves a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TransferKind {
    /// A call.
    Call,
    /// A jump to another function, or to this one's entry.
    TailCall,
    /// A return. It lands in the block that made the call.
    Return,
}

/// A branch from one sampled function to another, or to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The block that it leaves.
    pub from: Site,
    /// The block that it lands in.
    pub to: Site,
    /// What it is.
    pub kind: TransferKind,
    /// How often it was taken.
    pub count: u64,
}

// The keys are single numbers, which sort with no branch.
impl Run {
    pub(super) fn key(&self) -> u128 {
        let [first, is_resumed, last] = [self.first.0, self.is_resumed.into(), self.last.0].map(u128::from);
        first << 66 | is_resumed << 65 | last << 33 | self.next.map_or(0, |next| u128::from(next.0) + 1)
    }
}

impl Node {
    /// Whether it is empty and leads nowhere, as a `__builtin_unreachable()` is.
    pub fn is_unreachable(&self) -> bool {
        self.size == 0 && !self.traits.has(Traits::FALLS_THROUGH)
    }
}

impl Edge {
    pub(super) fn key(&self) -> u128 {
        u128::from(self.from.0) << 96 | u128::from(self.to.0) << 64 | self.kind as u128
    }
}

impl Graph {
    /// Whether one of its edges is a fallthrough from `from` to `to`.
    pub(crate) fn falls_through(&self, from: BlockIndex, to: BlockIndex) -> bool {
        let key = Edge { from, to, kind: EdgeKind::Fallthrough, count: 0 }.key();
        to.0 == from.0 + 1 && self.edges.binary_search_by_key(&key, Edge::key).is_ok()
    }
}
