//! A function as the layout works on it: the blocks that may run, their clones, and the jumps between them.

use super::cost::Model;
use super::score::Jump;
use super::{BlockName, unseen};
use crate::binary::{BlockIndex, Traits};
use crate::profile::{EdgeKind, Graph};

/// Where counts tie, the compiler's fallthrough stays.
const INCUMBENT_BONUS: f64 = 1.000_000_001;
/// In [`Draft::positions`], a block that is cold.
pub const COLD: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Block {
    pub origin: BlockIndex,
    /// 0 for the original, and then the clones in the order in which they are made.
    pub copy: u32,
    pub size: u32,
    pub count: f64,
}

#[derive(Clone)]
pub struct Draft {
    /// The entry, the other originals in the profiled binary's order, and then the clones.
    pub blocks: Vec<Block>,
    pub jumps: Vec<Jump>,
    /// For each block of the graph, where it is in `blocks`.
    pub positions: Vec<u32>,
    /// The cloned paths, each from the block before the first copy.
    pub paths: Vec<Vec<BlockIndex>>,
}

impl Draft {
    /// Takes the blocks of `graph` that ran, and those that may have. In a dense profile it leaves out the rarest,
    /// which the next recording may well not see. Their limit is lower than that of rare functions, so that a function
    /// just above its limit is not torn apart.
    pub fn new(graph: &Graph, model: &Model) -> Draft {
        // Throwing costs far more than a cache miss, and the compiler wants all landing pads in one section. An
        // unreachable block could be cut off as a part with no bytes.
        Draft::of_blocks(graph, model, |block, count| {
            let node = &graph.nodes[block];
            count > model.rare / 2.0 && !node.traits.has(Traits::LANDING_PAD) && !node.is_unreachable()
        })
    }

    /// Takes the entry, and the blocks that `is_wanted` picks by their index and their expected count.
    pub fn of_blocks(graph: &Graph, model: &Model, is_wanted: impl Fn(usize, f64) -> bool) -> Draft {
        let guesses = unseen::guess(graph, model);
        let count = |block: usize| {
            graph.nodes[block].count as f64 + guesses.as_ref().map_or(0.0, |guesses| guesses.blocks[block])
        };
        let is_kept = |&block: &usize| block != graph.entry.get() && is_wanted(block, count(block));
        let mut draft = Draft {
            blocks: Vec::new(),
            jumps: Vec::new(),
            positions: vec![COLD; graph.nodes.len()],
            paths: Vec::new(),
        };
        for block in std::iter::once(graph.entry.get()).chain((0..graph.nodes.len()).filter(is_kept)) {
            draft.keep(graph, BlockIndex::new(block), count(block));
        }
        for (index, edge) in graph.edges.iter().enumerate() {
            let (from, to) = (draft.positions[edge.from.get()], draft.positions[edge.to.get()]);
            let count = edge.count as f64 + guesses.as_ref().map_or(0.0, |guesses| guesses.edges[index]);
            if count > 0.0 && from != COLD && to != COLD {
                let count = if edge.kind == EdgeKind::Fallthrough { count * INCUMBENT_BONUS } else { count };
                draft.jumps.push(Jump { from, to, count, can_fall: edge.kind != EdgeKind::Indirect });
            }
        }
        // A branch and the fallthrough may lead to one block, and the compiler treats the two as one edge.
        draft.jumps.dedup_by(|jump, kept| {
            let is_twin = (jump.from, jump.to, jump.can_fall) == (kept.from, kept.to, kept.can_fall);
            kept.count += if is_twin { jump.count } else { 0.0 };
            is_twin
        });
        draft
    }

    /// The blocks of the graph that are not in the draft.
    pub fn cold(&self) -> impl Iterator<Item = BlockIndex> {
        (0..).zip(&self.positions).filter(|&(_, &position)| position == COLD).map(|(block, _)| BlockIndex(block))
    }

    /// Adds a block of the graph, and returns its position.
    pub fn keep(&mut self, graph: &Graph, origin: BlockIndex, count: f64) -> u32 {
        self.positions[origin.get()] = self.blocks.len() as u32;
        self.blocks.push(Block { origin, copy: 0, size: graph.nodes[origin.get()].size, count });
        self.positions[origin.get()]
    }

    /// What the cluster file calls a block.
    pub fn name(&self, graph: &Graph, block: u32) -> BlockName {
        let Block { origin, copy, .. } = self.blocks[block as usize];
        BlockName { id: graph.nodes[origin.get()].id, copy }
    }

    pub fn cloned_bytes(&self) -> u64 {
        self.blocks.iter().filter(|block| block.copy > 0).map(|block| u64::from(block.size)).sum()
    }

    pub fn sizes(&self) -> Vec<u32> {
        self.blocks.iter().map(|block| block.size).collect()
    }

    /// For each block, the jump out of it that falls through in `clusters`.
    pub fn fallthroughs(&self, clusters: &[impl AsRef<[u32]>]) -> Vec<Option<u32>> {
        let (mut next, mut falls) = (vec![COLD; self.blocks.len()], vec![None; self.blocks.len()]);
        clusters
            .iter()
            .flat_map(|cluster| cluster.as_ref().windows(2))
            .for_each(|pair| next[pair[0] as usize] = pair[1]);
        for (index, jump) in
            (0..).zip(&self.jumps).filter(|(_, jump)| jump.can_fall && next[jump.from as usize] == jump.to)
        {
            falls[jump.from as usize] = Some(index);
        }
        falls
    }

    /// How often control falls through in `clusters`.
    pub fn fallthrough_count(&self, clusters: &[impl AsRef<[u32]>]) -> f64 {
        self.fallthroughs(clusters).into_iter().flatten().map(|jump| self.jumps[jump as usize].count).sum()
    }
}
