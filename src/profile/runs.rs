//! Moves runs from one order of a function's blocks to another.

use super::graph::Run;
use crate::binary::BlockIndex;
use crate::samples::sum_by_key;

/// How many blocks of a run are followed. A cloned path is far shorter.
const MAX_LENGTH: u32 = 64;

/// The blocks of a run, and the one that it jumps to.
pub fn path(run: &Run) -> impl Iterator<Item = BlockIndex> {
    let is_whole = run.last.0 - run.first.0 < MAX_LENGTH;
    (run.first.0..=run.last.0).take(MAX_LENGTH as usize).map(BlockIndex).chain(run.next.filter(|_| is_whole))
}

/// The paths of `runs` as runs of the blocks that they have `moved` to. A path breaks where there is no such block or
/// no edge, and is cut where control no longer `falls` through.
pub fn recut(
    runs: &[Run],
    moved: impl Fn(BlockIndex) -> Option<BlockIndex>,
    has_edge: impl Fn(BlockIndex, BlockIndex) -> bool,
    falls: impl Fn(BlockIndex, BlockIndex) -> bool,
) -> Vec<Run> {
    let mut all = Vec::new();
    for run in runs {
        let start = |first, is_resumed| Run { first, is_resumed, last: first, next: None, count: run.count };
        let mut path = path(run).map(&moved);
        let mut open = path.next().flatten().map(|first| start(first, run.is_resumed));
        for block in path {
            open = match (open, block) {
                (Some(open), Some(last)) if falls(open.last, last) => Some(Run { last, ..open }),
                (Some(open), Some(next)) if has_edge(open.last, next) => {
                    all.push(Run { next: Some(next), ..open });
                    Some(start(next, false))
                }
                _ => {
                    all.extend(open);
                    block.map(|first| start(first, true))
                }
            };
        }
        all.extend(open);
    }
    all.retain(|run| run.first < run.last || run.next.is_some());
    sum_by_key(&mut all, Run::key, |run| &mut run.count);
    all
}
