//! The runs of a function whose clones were folded into their originals.
//!
//! Its blocks are then no longer in the order in which they ran, so each run is spelt out. To cut the runs where they
//! leave that order would lose just what the clones were made for.

use std::ops::Range;

use super::graph::Run;
use super::runs::path;
use crate::binary::BlockIndex;

/// The blocks of each run in turn, with an index of where each may be entered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trails {
    blocks: Vec<BlockIndex>,
    /// Each tail of each trail with its count, sorted by its blocks.
    tails: Vec<(Range<usize>, u64)>,
}

impl Trails {
    /// What comes before the first block of a run that a taken branch began.
    pub const JUMP: BlockIndex = BlockIndex(u32::MAX);

    /// Follows `runs` over the blocks that theirs have `moved` to. Those with none are passed through.
    pub fn new(runs: &[Run], moved: impl Fn(BlockIndex) -> Option<BlockIndex>) -> Trails {
        let (mut blocks, mut tails) = (Vec::new(), Vec::new());
        for run in runs {
            let start = blocks.len();
            blocks.extend((!run.is_resumed).then_some(Self::JUMP).into_iter().chain(path(run).filter_map(&moved)));
            tails.extend((start..blocks.len().saturating_sub(2)).map(|first| (first..blocks.len(), run.count)));
        }
        tails.sort_by(|left, right| blocks[left.0.clone()].cmp(&blocks[right.0.clone()]));
        Trails { blocks, tails }
    }

    /// The blocks that were seen to follow a `path` of two or more, with repeats, and how often.
    pub fn after<'a>(&'a self, path: &'a [BlockIndex]) -> impl Iterator<Item = (BlockIndex, u64)> {
        let tails = self.tails[self.tails.partition_point(|(tail, _)| self.blocks[tail.clone()] <= *path)..].iter();
        tails.map_while(move |(tail, count)| Some((self.blocks[tail.clone()].strip_prefix(path)?[0], *count)))
    }
}
