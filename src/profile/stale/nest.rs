//! A function with some of its callees in the place of their calls, as if the compiler had inlined them.
//!
//! Each callee's blocks are added at the end, so no block changes its number. The ways into a calling block lead to the
//! callee instead, and the callee returns to that block.

use rustc_hash::FxHashSet;

use super::flow::Flow;
use crate::binary::{BlockId, BlockIndex, Traits};
use crate::profile::graph::{Edge, EdgeKind};
use crate::profile::sampled::SiteKind;
use crate::profile::shape::{Block, Shape};

const EXITS: u8 = Traits::RETURNS.0 | Traits::TAIL_CALL.0;

pub struct Nest<'a, F> {
    /// The function itself, and then each callee after its caller.
    pub members: Vec<Member<'a, F>>,
    pub blocks: Vec<Block>,
    /// By [`Shape::originals`].
    pub originals: Vec<BlockIndex>,
    /// Those that no member has replaced, by block.
    pub calls: Vec<Call<F>>,
    /// The member of each block.
    owners: Vec<u32>,
    next_id: u32,
}

pub struct Member<'a, F> {
    pub function: F,
    pub shape: &'a Shape<F>,
    /// The number of its first block in the nest.
    pub first: u32,
    /// How much of the function's counts belongs here.
    pub share: f64,
    /// The block and the offset of the call that it replaces.
    site: (BlockIndex, u32),
}

/// A call or tail call that names its callee.
#[derive(Clone, Copy)]
pub struct Call<F> {
    pub block: BlockIndex,
    offset: u32,
    pub kind: SiteKind,
    pub callee: F,
}

/// A call to replace.
pub struct Inlining<'a, F> {
    /// Its position in [`Nest::calls`].
    pub call: usize,
    pub shape: &'a Shape<F>,
    pub share: f64,
}

impl<F> Member<'_, F> {
    /// The number of one of its blocks in the nest.
    pub fn place(&self, block: BlockIndex) -> BlockIndex {
        BlockIndex(self.first + block.0)
    }
}

impl<'a, F: Copy + Default> Nest<'a, F> {
    pub fn new(function: F, shape: &'a Shape<F>) -> Self {
        let mut nest =
            Nest { members: vec![], blocks: vec![], originals: vec![], calls: vec![], owners: vec![], next_id: 0 };
        nest.add(Member { function, shape, first: 0, share: 1.0, site: Default::default() });
        nest
    }

    /// Puts the callees of the `chosen` calls in their places.
    pub fn inline(mut self, chosen: Vec<Inlining<'a, F>>) -> Self {
        let gone: FxHashSet<_> = chosen.iter().map(|one| one.call).collect();
        for Inlining { call, shape, share } in chosen {
            let (Call { block, offset, callee, .. }, first) = (self.calls[call], self.blocks.len() as u32);
            self.add(Member { function: callee, shape, first, share, site: (block, offset) });
            // A compiler joins the callee's entry to the code before the call.
            let features = self.blocks[block.get()].fingerprint.features;
            self.blocks[first as usize + shape.entry.get()].fingerprint.features |= features;
        }
        self.calls = self.calls.iter().enumerate().filter(|call| !gone.contains(&call.0)).map(|call| *call.1).collect();
        self
    }

    fn add(&mut self, member: Member<'a, F>) {
        let shape = member.shape;
        let (first_id, lost) = (self.next_id, if self.members.is_empty() { 0 } else { EXITS });
        for block in &shape.blocks {
            let id = BlockId(first_id.saturating_add(block.id.0));
            self.next_id = self.next_id.max(id.0.saturating_add(1));
            self.blocks.push(Block { id, traits: Traits(block.traits.0 & !lost), ..*block });
        }
        self.originals.extend(shape.originals().into_iter().map(|block| member.place(block)));
        self.calls.extend(shape.sites.iter().filter_map(|site| {
            let (block, callee) = (member.place(site.block), site.target.function()?);
            Some(Call { block, offset: site.offset, kind: site.kind, callee })
        }));
        self.owners.resize(self.blocks.len(), self.members.len() as u32);
        self.members.push(member);
    }

    /// The position of the member that has `block`, and the block's own number there.
    pub fn owner(&self, block: BlockIndex) -> (usize, BlockIndex) {
        let owner = self.owners[block.get()] as usize;
        (owner, BlockIndex(block.0 - self.members[owner].first))
    }

    pub fn traits(&self) -> Vec<Traits> {
        self.blocks.iter().map(|block| block.traits).collect()
    }

    /// The flow of the whole, given that of each member.
    pub fn join(&self, own: impl Fn(usize, &Member<F>) -> Flow) -> Flow {
        // Where the ways into each block lead, and where each member returns to. The last calls go first.
        let mut doors: Vec<_> = (0..self.blocks.len()).map(BlockIndex::new).collect();
        let mut callees: Vec<_> = self.members.iter().enumerate().skip(1).collect();
        callees.sort_unstable_by_key(|(_, member)| member.site);
        let mut sequels = vec![None; self.members.len()];
        for &(index, member) in callees.iter().rev() {
            let entry = doors[member.place(member.shape.entry).get()];
            sequels[index] = Some(std::mem::replace(&mut doors[member.site.0.get()], entry));
        }
        let mut whole = Flow { entry: doors[self.members[0].shape.entry.get()], edges: vec![], counts: vec![] };
        for ((index, member), sequel) in self.members.iter().enumerate().zip(sequels) {
            let Flow { edges, counts: mut exits, .. } = own(index, member);
            whole.counts.extend(&exits);
            for edge in edges {
                exits[edge.from.get()] = exits[edge.from.get()].saturating_sub(edge.count);
                whole.edges.push(Edge {
                    from: member.place(edge.from),
                    to: doors[member.place(edge.to).get()],
                    ..edge
                });
            }
            let exits = (member.first..).map(BlockIndex).zip(exits).zip(&member.shape.blocks);
            whole.edges.extend(
                exits.filter(|(_, block)| block.traits.0 & EXITS != 0).filter_map(|((from, count), _)| {
                    Some(Edge { from, to: sequel?, kind: EdgeKind::Fallthrough, count })
                }),
            );
        }
        whole.edges.sort_unstable_by_key(Edge::key);
        whole
    }

    /// All its edges, with no counts.
    pub fn outline(&self) -> Flow {
        self.join(|_, member| Flow::idle(member.shape, Vec::new()))
    }

    /// The `edges` of each member, between its own blocks. One that leads into a callee counts for the calling block.
    pub fn split(&self, edges: &[Edge]) -> Vec<Vec<Edge>> {
        let mut split = vec![Vec::new(); self.members.len()];
        for edge in edges {
            let ((owner, from), mut to) = (self.owner(edge.from), self.owner(edge.to));
            while to.0 > owner {
                to = self.owner(self.members[to.0].site.0);
            }
            split[owner].extend((to.0 == owner).then_some(Edge { from, to: to.1, ..*edge }));
        }
        split.iter_mut().for_each(|edges| edges.sort_unstable_by_key(Edge::key));
        split
    }
}
