//! One version of a function, as the matching of blocks sees it.

use rustc_hash::FxHashMap;

use super::nest::Nest;
use crate::binary::{BlockIndex, mix};
use crate::profile::graph::Edge;
use crate::profile::shape::Block;

/// A block with more edges than this, such as a switch, says little of where they lead.
pub const MAX_FAN: usize = 8;
/// For a neighbour that is not there.
const NONE: u32 = u32::MAX;

pub struct Side<'a> {
    pub entry: u32,
    pub blocks: &'a [Block],
    /// A hash of each block's callees, or zero.
    pub calls: Vec<u64>,
    /// The successors of each block, and its predecessors.
    pub edges: [Vec<Vec<u32>>; 2],
    /// Clones take no part: their edges are their originals'.
    pub originals: &'a [BlockIndex],
    /// The blocks before and after each by address, and then by id, which follows the source.
    pub neighbours: Vec<[u32; 4]>,
    pub partners: Vec<Option<u32>>,
}

impl<'a> Side<'a> {
    pub fn new<F: Copy + Default>(nest: &'a Nest<F>, key: impl Fn(F) -> u64) -> Side<'a> {
        let count = nest.blocks.len();
        let (mut calls, mut edges) = (vec![0u64; count], [vec![Vec::new(); count], vec![Vec::new(); count]]);
        for call in &nest.calls {
            calls[call.block.get()] = mix(calls[call.block.get()], key(call.callee));
        }
        let (originals, outline) = (&nest.originals, nest.outline());
        let ends = |edge: Edge| (originals[edge.from.get()].0, originals[edge.to.get()].0);
        let mut all: Vec<_> = outline.edges.into_iter().map(ends).collect();
        all.sort_unstable();
        all.dedup();
        for (from, to) in all {
            edges[0][from as usize].push(to);
            edges[1][to as usize].push(from);
        }
        let mut neighbours: Vec<_> =
            (0..count as u32).map(|block| [block.wrapping_sub(1), block + 1, NONE, NONE]).collect();
        let mut by_id: Vec<_> = (0..count).filter(|&block| originals[block].get() == block).collect();
        by_id.sort_unstable_by_key(|&block| nest.blocks[block].id);
        for pair in by_id.windows(2) {
            (neighbours[pair[0]][3], neighbours[pair[1]][2]) = (pair[1] as u32, pair[0] as u32);
        }
        let entry = originals[outline.entry.get()].0;
        Side { entry, blocks: &nest.blocks, calls, edges, originals, neighbours, partners: vec![None; count] }
    }

    /// The partner of each block, which a clone shares with its original.
    pub fn matches(&self) -> Vec<Option<BlockIndex>> {
        self.originals.iter().map(|original| self.partners[original.get()].map(BlockIndex)).collect()
    }

    pub fn is_free(&self, block: usize) -> bool {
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
    pub fn lone_blocks(&self, layer: usize) -> FxHashMap<u64, Option<u32>> {
        let free = (0..self.blocks.len()).filter(|&block| self.is_free(block));
        let mut lone = FxHashMap::with_capacity_and_hasher(free.clone().count(), Default::default());
        for block in free {
            if let Some(key) = self.key(block, layer) {
                lone.entry(key).and_modify(|lone| *lone = None).or_insert(Some(block as u32));
            }
        }
        lone
    }

    pub fn few_edges(&self, side: usize, block: u32) -> &[u32] {
        Some(&self.edges[side][block as usize][..]).filter(|edges| edges.len() <= MAX_FAN).unwrap_or_default()
    }
}
