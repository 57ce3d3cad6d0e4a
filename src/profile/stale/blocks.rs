//! Matches the blocks of two versions of a function.
//!
//! Most blocks are a few common instructions, so their code alone does not tell them apart. Those that are one of a
//! kind on both sides are the seeds, and calls make the best ones. From each match the search spreads to the blocks
//! before and after it, and always takes next the pair with the most in its favour: alike code, the same callees, and
//! neighbours that are matched with each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::binary::{BlockIndex, Traits, mix};
use crate::profile::graph::Edge;
use crate::profile::shape::{Block, Shape};

/// What speaks for a pair, beside alike code, which is worth up to one.
const SAME_CALLEES: f32 = 0.6;
const OTHER_CALLEES: f32 = -0.3;
const OTHER_ENDING: f32 = -0.5;
const SAME_EDGE: f32 = 0.4;
const SAME_NEIGHBOURS: [f32; 4] = [0.1, 0.1, 0.35, 0.35];
/// What a pair gets for being the only blocks with their key, for each layer of [`Side::key`].
const SEED_BONUSES: [f32; 4] = [0.7, 0.35, 0.3, 0.3];
/// The least score in each round. A round starts with new seeds, from among the blocks that are left.
const LEAST_SCORES: [f32; 4] = [1.2, 1.0, 0.8, 0.55];
/// A block with more edges than this, such as a switch, says little of where they lead.
const MAX_FAN: usize = 8;

/// For a neighbour that is not there.
const NONE: u32 = u32::MAX;

struct Side<'a> {
    blocks: &'a [Block],
    /// A hash of each block's callees, or zero.
    calls: Vec<u64>,
    /// The successors of each block, and its predecessors.
    edges: [Vec<Vec<u32>>; 2],
    /// Clones take no part: their edges are their originals'.
    originals: Vec<BlockIndex>,
    /// The blocks before and after each by address, and then by id, which follows the source.
    neighbours: Vec<[u32; 4]>,
    partners: Vec<Option<u32>>,
}

struct Aligner<'a> {
    old: Side<'a>,
    new: Side<'a>,
    /// The bits of a positive score sort as the score does.
    queue: BinaryHeap<(u32, Reverse<(u32, u32)>)>,
}

/// The new block of each old one. Each shape comes with a hash of its callees' names.
pub fn align<F: Copy, G: Copy>(
    old: (&Shape<F>, impl Fn(F) -> u64),
    new: (&Shape<G>, impl Fn(G) -> u64),
) -> Vec<Option<BlockIndex>> {
    let entries = (old.0.entry.0, new.0.entry.0);
    let mut aligner = Aligner { old: Side::new(old.0, old.1), new: Side::new(new.0, new.1), queue: BinaryHeap::new() };
    aligner.take(entries.0, entries.1);
    for least in LEAST_SCORES {
        aligner.sow();
        while let Some(&(score, Reverse((old, new)))) = aligner.queue.peek()
            && f32::from_bits(score) >= least
        {
            aligner.queue.pop();
            if aligner.is_free(old, new) {
                aligner.take(old, new);
            }
        }
    }
    aligner.old.originals.iter().map(|original| aligner.old.partners[original.get()].map(BlockIndex)).collect()
}

impl<'a> Side<'a> {
    fn new<F: Copy>(shape: &'a Shape<F>, key: impl Fn(F) -> u64) -> Side<'a> {
        let count = shape.blocks.len();
        let (mut calls, mut edges) = (vec![0u64; count], [vec![Vec::new(); count], vec![Vec::new(); count]]);
        for (site, callee) in shape.sites.iter().filter_map(|site| Some((site, site.target.function()?))) {
            calls[site.block.get()] = mix(calls[site.block.get()], key(callee));
        }
        let originals = shape.originals();
        let ends = |edge: Edge| (originals[edge.from.get()].0, originals[edge.to.get()].0);
        let mut all: Vec<_> = shape.edges(Vec::new()).into_iter().map(ends).collect();
        all.sort_unstable();
        all.dedup();
        for (from, to) in all {
            edges[0][from as usize].push(to);
            edges[1][to as usize].push(from);
        }
        let mut neighbours: Vec<_> =
            (0..count as u32).map(|block| [block.wrapping_sub(1), block + 1, NONE, NONE]).collect();
        let mut by_id: Vec<_> = (0..count).filter(|&block| originals[block].get() == block).collect();
        by_id.sort_unstable_by_key(|&block| shape.blocks[block].id);
        for pair in by_id.windows(2) {
            (neighbours[pair[0]][3], neighbours[pair[1]][2]) = (pair[1] as u32, pair[0] as u32);
        }
        Side { blocks: &shape.blocks, calls, edges, originals, neighbours, partners: vec![None; count] }
    }

    fn is_free(&self, block: usize) -> bool {
        self.partners.get(block) == Some(&None) && self.originals[block].get() == block
    }

    /// From the strictest layer to the loosest: the code with its neighbours', the code, its features, its callees.
    fn key(&self, block: usize, layer: usize) -> Option<u64> {
        let (print, calls) = (self.blocks[block].fingerprint, self.calls[block]);
        let features =
            |block: &u32| mix(self.calls[*block as usize], self.blocks[*block as usize].fingerprint.features.into());
        let around = |side: &Vec<Vec<u32>>| side[block].iter().map(features).fold(0, u64::wrapping_add);
        match layer {
            0 => Some(self.edges.iter().map(around).fold(features(&(block as u32)), mix)),
            1 => Some(mix(features(&(block as u32)), print.exact.into())),
            2 => Some(features(&(block as u32))),
            _ => Some(calls).filter(|&calls| calls != 0),
        }
    }

    /// For each key of a free block, that block, unless others have the key too.
    fn lone_blocks(&self, layer: usize) -> FxHashMap<u64, Option<u32>> {
        let mut lone = FxHashMap::default();
        for block in (0..self.blocks.len()).filter(|&block| self.is_free(block)) {
            if let Some(key) = self.key(block, layer) {
                lone.entry(key).and_modify(|lone| *lone = None).or_insert(Some(block as u32));
            }
        }
        lone
    }

    fn few_edges(&self, side: usize, block: u32) -> &[u32] {
        Some(&self.edges[side][block as usize][..]).filter(|edges| edges.len() <= MAX_FAN).unwrap_or_default()
    }
}

impl Aligner<'_> {
    fn is_free(&self, old: u32, new: u32) -> bool {
        self.old.is_free(old as usize) && self.new.is_free(new as usize)
    }

    fn neighbours(&self, old: u32, new: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
        self.old.neighbours[old as usize].into_iter().zip(self.new.neighbours[new as usize])
    }

    fn sow(&mut self) {
        for (layer, bonus) in SEED_BONUSES.into_iter().enumerate() {
            let new = self.new.lone_blocks(layer);
            for (key, old) in self.old.lone_blocks(layer) {
                old.zip(new.get(&key).copied().flatten())
                    .into_iter()
                    .for_each(|(old, new)| self.offer(old, new, bonus));
            }
        }
    }

    fn take(&mut self, old: u32, new: u32) {
        (self.old.partners[old as usize], self.new.partners[new as usize]) = (Some(new), Some(old));
        let mut near = Vec::from_iter(self.neighbours(old, new));
        for side in [0, 1] {
            for &old in self.old.few_edges(side, old) {
                near.extend(self.new.few_edges(side, new).iter().map(|&new| (old, new)));
            }
        }
        near.into_iter().for_each(|(old, new)| self.offer(old, new, 0.0));
    }

    fn offer(&mut self, old: u32, new: u32, bonus: f32) {
        if self.is_free(old, new) {
            let score = bonus + self.likeness(old as usize, new as usize) + self.support(old, new);
            self.queue.push((score.max(0.0).to_bits(), Reverse((old, new))));
        }
    }

    fn likeness(&self, old: usize, new: usize) -> f32 {
        const ENDINGS: u8 = Traits::RETURNS.0 | Traits::LANDING_PAD.0 | Traits::INDIRECT_JUMP.0;
        let (one, other) = (self.old.blocks[old], self.new.blocks[new]);
        let (print, others) = (one.fingerprint, other.fingerprint);
        let code = if print == others { 1.0 } else { 0.85 * print.likeness(others) };
        // Small blocks are often alike by chance.
        let wealth = 0.6 + 0.05 * (print.features | others.features).count_ones().min(8) as f32;
        let calls = match (self.old.calls[old], self.new.calls[new]) {
            (0, 0) => 0.0,
            (own, others) if own == others => SAME_CALLEES,
            _ => OTHER_CALLEES,
        };
        code * wealth + calls + if (one.traits.0 ^ other.traits.0) & ENDINGS == 0 { 0.0 } else { OTHER_ENDING }
    }

    /// What the matched blocks around both say.
    fn support(&self, old: u32, new: u32) -> f32 {
        let partner = |block: u32| self.old.partners.get(block as usize).copied().flatten();
        let same_edges = |side: usize| {
            let partners = self.old.few_edges(side, old).iter().filter_map(|&block| partner(block));
            let is_near = |block: &u32| self.new.edges[side][new as usize].binary_search(block).is_ok();
            let is_telling = |&block: &u32| self.new.edges[1 - side][block as usize].len() <= MAX_FAN;
            partners.filter(is_near).map(|block| if is_telling(&block) { 1.0 } else { 0.5 }).sum::<f32>().min(2.0)
        };
        let beside =
            self.neighbours(old, new).zip(SAME_NEIGHBOURS).filter(|&((old, new), _)| partner(old) == Some(new));
        SAME_EDGE * (same_edges(0) + same_edges(1)) + beside.map(|(_, worth)| worth).sum::<f32>()
    }
}
