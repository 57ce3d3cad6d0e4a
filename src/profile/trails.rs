//! The runs of a function whose clones were folded into their originals.
//!
//! Its blocks are then no longer in the order in which they ran, so each run is spelt out. To cut the runs where they
//! leave that order would lose just what the clones were made for.

use std::ops::Range;

use super::graph::Run;
use super::runs::path;
use crate::binary::BlockIndex;
use crate::samples::sum_by_key;

/// The blocks of each run in turn, with an index of where each may be entered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trails {
    blocks: Vec<BlockIndex>,
    /// The start of each tail of each trail, with its count, sorted by its blocks.
    tails: Vec<(Range<usize>, u64)>,
}

impl Trails {
    /// What comes before the first block of a run that a taken branch began.
    pub const JUMP: BlockIndex = BlockIndex(u32::MAX);
    /// Nothing is known to follow a path of more blocks.
    const LONGEST_PATH: usize = 13;

    /// Follows `runs` over the blocks that theirs have `moved` to. A block that `is_added` only leads to its own.
    pub fn new(runs: &[Run], moved: &[BlockIndex], is_added: &[bool]) -> Trails {
        let (mut blocks, mut tails) = (Vec::new(), Vec::new());
        for run in runs {
            let start = blocks.len();
            let steps =
                (run.first.0..).zip(path(run)).filter(|&(step, block)| step > run.last.0 || !is_added[block.get()]);
            blocks.extend((!run.is_resumed).then_some(Self::JUMP));
            blocks.extend(steps.map(|(_, block)| moved[block.get()]));
            let tail = |first| (first..blocks.len().min(first + Self::LONGEST_PATH + 1), run.count);
            tails.extend((start..blocks.len().saturating_sub(2)).map(tail));
        }
        sum_by_key(&mut tails, |tail| &blocks[tail.0.clone()], |tail| &mut tail.1);
        tails.shrink_to_fit();
        Trails { blocks, tails }
    }

    /// The blocks that were seen to follow a `path` of two or more, with repeats, and how often.
    pub fn after<'a>(&'a self, path: &'a [BlockIndex]) -> impl Iterator<Item = (BlockIndex, u64)> {
        let tails = self.tails[self.tails.partition_point(|(tail, _)| self.blocks[tail.clone()] <= *path)..].iter();
        tails.map_while(move |(tail, count)| Some((self.blocks[tail.clone()].strip_prefix(path)?[0], *count)))
    }
}
