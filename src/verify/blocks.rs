//! Compares the clusters of a function with its parts in the address map.
//!
//! The compiler takes some liberties that are no failure. It puts the entry first, and gathers landing pads that would
//! be in several parts. On aarch64 it adds blocks, with new ids, for each branch that cannot reach its target.
//! There it also keeps an `asm goto` and its targets out of the cold part, and puts them behind the entry or among the hot blocks.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::{Architecture, Block, BlockId, Body, Traits};
use crate::layout::BlockName;

/// An added block is one `b`, or empty.
const ADDED_BLOCK_SIZE: u32 = 4;

/// The first way in which a function is not as listed.
pub enum Mismatch {
    /// The file lists a block that the function does not have.
    UnknownBlock(BlockId),
    /// A cluster, and the part that holds its first block. Landing pads are left out of both.
    Order { listed: Vec<BlockId>, found: Vec<BlockId> },
}

/// If the function is as listed, how many of its listed clones are in their places.
pub fn compare(body: &Body, clusters: &[Vec<BlockName>]) -> Result<usize, Mismatch> {
    let is_pad: FxHashMap<BlockId, bool> = body.blocks.iter().map(|it| (it.id, it.has(Traits::LANDING_PAD))).collect();
    let listed: FxHashSet<BlockId> = clusters.iter().flatten().map(|block| block.id).collect();
    if let Some(unknown) = clusters.iter().flatten().find(|block| !is_pad.contains_key(&block.id)) {
        return Err(Mismatch::UnknownBlock(unknown.id));
    }
    let is_added = |block: &Block| {
        body.architecture == Architecture::Aarch64 && block.size <= ADDED_BLOCK_SIZE && !listed.contains(&block.id)
    };
    let parts = Vec::from_iter(body.parts().iter().map(|part| {
        let blocks = body.blocks[part.blocks.clone()].iter();
        let mut ids =
            Vec::from_iter(blocks.filter(|block| !is_pad[&block.id] && !is_added(block)).map(|block| block.id));
        if body.architecture == Architecture::Aarch64
            && ids.first() == Some(&BlockId(0))
            && listed.contains(&BlockId(0))
        {
            let kept_hot = ids[1..].iter().take_while(|id| !listed.contains(id)).count();
            ids.drain(1..1 + kept_hot);
            // A cold part shows that the compiler has read the clusters.
            ids.retain(|id| body.parts().len() == 1 || listed.contains(id));
        }
        ids
    }));
    let mut holders: FxHashMap<BlockId, Vec<&[BlockId]>> = FxHashMap::default();
    for part in &parts {
        part.iter().for_each(|&id| holders.entry(id).or_default().push(part));
    }

    let mut clones = 0;
    for cluster in clusters {
        let mut wanted = Vec::from_iter(cluster.iter().copied().filter(|block| !is_pad[&block.id]));
        wanted.sort_by_key(|block| (block.id, block.copy) != (BlockId(0), 0));
        let Some(anchor) = wanted.iter().min_by_key(|block| block.copy) else { continue };
        match holders[&anchor.id].iter().filter_map(|part| clones_in(part, &wanted)).max() {
            Some(found) => clones += found,
            // The cluster is all clones, and none was made.
            None if anchor.copy > 0 => {}
            None => {
                let listed = wanted.iter().map(|block| block.id).collect();
                return Err(Mismatch::Order { listed, found: holders[&anchor.id][0].into() });
            }
        }
    }
    Ok(clones)
}

/// If `part` is `wanted` but for missing clones, how many clones it has. The map gives a clone its original's id.
fn clones_in(part: &[BlockId], wanted: &[BlockName]) -> Option<usize> {
    let (mut rest, mut clones) = (part, 0);
    let mut originals = wanted.iter().filter(|block| block.copy == 0).count();
    for block in wanted {
        if block.copy == 0 {
            rest = rest.strip_prefix(&[block.id])?;
            originals -= 1;
        } else if rest.len() > originals && rest[0] == block.id {
            rest = &rest[1..];
            clones += 1;
        }
    }
    rest.is_empty().then_some(clones)
}
