//! A function's code as far as matching needs it: its blocks with their fingerprints, and its branch sites.

use rustc_hash::FxHashMap;

use super::control_flow::complete;
use super::graph::{Edge, EdgeKind};
use super::repair::Frame;
use super::sampled::{SiteKind, Target, abroad};
use crate::address::LinkAddress;
use crate::binary::{Binary, BlockId, BlockIndex, Fingerprint, Flow, FunctionIndex, Traits};
use crate::sorted::with_key;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub id: BlockId,
    pub size: u32,
    pub traits: Traits,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site<F> {
    pub offset: u32,
    pub block: BlockIndex,
    pub kind: SiteKind,
    /// Outside, unless the instruction names it.
    pub target: Target<F>,
}

/// Both lists are in address order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape<F> {
    pub entry: BlockIndex,
    pub blocks: Vec<Block>,
    pub sites: Vec<Site<F>>,
}

impl Shape<LinkAddress> {
    pub fn decode(binary: &Binary, function: FunctionIndex) -> Self {
        let body = binary.body(function);
        let blocks = body.blocks.iter().map(|block| Block {
            id: block.id,
            size: block.size,
            traits: block.traits,
            fingerprint: Fingerprint::default(),
        });
        let mut shape = Shape { entry: body.entry, blocks: blocks.collect(), sites: Vec::new() };
        let callee = |to| Some(abroad(binary, to)).filter(|to| matches!(to, Target::Entry(_))).unwrap_or_default();
        for (block, (instruction, essence)) in body.essences() {
            shape.blocks[block.get()].fingerprint.add(essence);
            let Some(kind) = SiteKind::of(instruction.flow) else { continue };
            let target = match instruction.flow {
                Flow::Call(Some(to)) => callee(to),
                Flow::Jump(to) | Flow::Conditional(to) if body.is_tail_call(block, &instruction) => callee(to),
                Flow::Jump(to) | Flow::Conditional(to) => body.target(to).map_or(Target::Inner, Target::Block),
                _ => Target::Outside,
            };
            shape.sites.push(Site { offset: body.offset(instruction.address), block, kind, target });
        }
        shape.sites.shrink_to_fit();
        shape
    }
}

impl<F: Copy> Shape<F> {
    pub fn traits(&self) -> Vec<Traits> {
        self.blocks.iter().map(|block| block.traits).collect()
    }

    /// For each block, the first with its id. After a layout, that makes one block of a block and its clones.
    pub fn originals(&self) -> Vec<BlockIndex> {
        let mut firsts = FxHashMap::from_iter(self.blocks.get(self.entry.get()).map(|entry| (entry.id, self.entry)));
        (0..).zip(&self.blocks).map(|(index, block)| *firsts.entry(block.id).or_insert(BlockIndex(index))).collect()
    }

    pub fn sites_in(&self, block: BlockIndex) -> &[Site<F>] {
        with_key(&self.sites, block, |site| site.block)
    }

    /// Whether `site` jumps through a table.
    pub fn is_switch(&self, site: &Site<F>) -> bool {
        site.kind == SiteKind::IndirectJump && !self.blocks[site.block.get()].traits.has(Traits::TAIL_CALL)
    }

    /// The edges that were `seen`, and with a count of zero all others.
    pub fn edges(&self, mut seen: Vec<Edge>) -> Vec<Edge> {
        seen.extend(self.sites.iter().filter_map(|site| match site.target {
            Target::Block(to) => Some(Edge { from: site.block, to, kind: EdgeKind::Jump, count: 0 }),
            _ => None,
        }));
        let switches: Vec<_> = self.sites.iter().filter(|site| self.is_switch(site)).map(|site| site.block).collect();
        complete(&mut seen, Frame { traits: &self.traits(), entry: self.entry }, &switches);
        seen
    }

    /// Whether both are the same code, whatever they call.
    pub fn is_same<G: Copy>(&self, other: &Shape<G>) -> bool {
        fn nameless<F: Copy>(site: &Site<F>) -> (u32, SiteKind, Target<()>) {
            (site.offset, site.kind, site.target.rename(|_| None))
        }
        (self.entry, &self.blocks) == (other.entry, &other.blocks)
            && self.sites.iter().map(nameless).eq(other.sites.iter().map(nameless))
    }

    /// The same shape, with its callees under other names.
    pub fn rename<G>(self, mut rename: impl FnMut(F) -> Option<G>) -> Shape<G> {
        let sites = self.sites.into_iter().map(|Site { offset, block, kind, target }| Site {
            offset,
            block,
            kind,
            target: target.rename(&mut rename),
        });
        Shape { entry: self.entry, blocks: self.blocks, sites: sites.collect() }
    }
}
