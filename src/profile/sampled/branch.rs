//! A branch site, and where it leads.

use crate::address::LinkAddress;
use crate::binary::{BlockIndex, Flow};
use crate::profile::graph::{Edge, EdgeKind, TransferKind};

/// What a branch instruction is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SiteKind {
    /// A jump that need not be taken.
    #[default]
    Conditional,
    /// A direct jump.
    Jump,
    /// A jump to a computed address: a switch, or a tail call.
    IndirectJump,
    /// A direct call.
    Call,
    /// A call of a computed address.
    IndirectCall,
    /// A return.
    Return,
}

/// Where a branch leads. `F` names a function: in a binary, by its entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target<F = LinkAddress> {
    /// A block of the same function.
    Block(BlockIndex),
    /// The middle of the branch's own block, as in inline assembly.
    Inner,
    /// The entry of a function, which need not have an address map.
    Entry(F),
    /// A block of a function, which is not entered anew: the one that made a call.
    Inside(F, BlockIndex),
    /// Code with no name, such as the PLT, or another binary.
    #[default]
    Outside,
}

/// How often one branch site went to one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Branch<F = LinkAddress> {
    /// Where the instruction is, by [`Body::offset`](crate::binary::Body::offset).
    pub offset: u32,
    /// The block that holds it.
    pub block: BlockIndex,
    /// What it is.
    pub kind: SiteKind,
    /// Where it went.
    pub target: Target<F>,
    /// How often.
    pub count: u64,
    /// How many of those the processor had not foreseen. Zero where that was not recorded.
    pub mispredicted: u64,
}

impl SiteKind {
    /// The kind of an instruction, if it is a branch.
    pub fn of(flow: Flow) -> Option<SiteKind> {
        Some(match flow {
            Flow::Conditional(_) => SiteKind::Conditional,
            Flow::Jump(_) => SiteKind::Jump,
            Flow::IndirectJump => SiteKind::IndirectJump,
            Flow::Call(Some(_)) => SiteKind::Call,
            Flow::Call(None) => SiteKind::IndirectCall,
            Flow::Return => SiteKind::Return,
            Flow::Next | Flow::Stop => return None,
        })
    }

    /// Whether it is a call of either kind.
    pub fn is_call(self) -> bool {
        matches!(self, SiteKind::Call | SiteKind::IndirectCall)
    }
}

impl<F> Target<F> {
    /// The same target under other names. One that `rename` does not know is outside.
    pub fn rename<G>(self, mut rename: impl FnMut(F) -> Option<G>) -> Target<G> {
        match self {
            Target::Block(block) => Target::Block(block),
            Target::Inner => Target::Inner,
            Target::Entry(function) => rename(function).map_or(Target::Outside, Target::Entry),
            Target::Inside(function, block) => rename(function).map_or(Target::Outside, |to| Target::Inside(to, block)),
            Target::Outside => Target::Outside,
        }
    }

    /// The function that it names.
    pub fn function(self) -> Option<F> {
        match self {
            Target::Entry(function) | Target::Inside(function, _) => Some(function),
            _ => None,
        }
    }
}

impl<F: Copy> Branch<F> {
    /// How it leaves the function, if it does.
    pub fn transfer(&self) -> Option<TransferKind> {
        match (self.kind, self.target) {
            (_, Target::Block(_) | Target::Inner) => None,
            (SiteKind::Call | SiteKind::IndirectCall, _) => Some(TransferKind::Call),
            // A jump into the middle of a function is a patched return thunk, or a longjmp.
            (SiteKind::Return, _) | (_, Target::Inside(..)) => Some(TransferKind::Return),
            _ => Some(TransferKind::TailCall),
        }
    }

    /// The edge that it takes, if it leads to a block of its function.
    pub fn edge(&self) -> Option<Edge> {
        let Target::Block(to) = self.target else { return None };
        let kind = if self.kind == SiteKind::IndirectJump { EdgeKind::Indirect } else { EdgeKind::Jump };
        Some(Edge { from: self.block, to, kind, count: self.count })
    }
}
