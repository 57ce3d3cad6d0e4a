//! Orders a function's blocks so that the noise in its counts decides as little as it can.

use super::blocks::order_blocks;
use super::draft::Draft;
use super::score::{Jump, score};

/// The compiler's fallthrough stays unless a rival is this much heavier. Even odds are common, and would go either way.
const INCUMBENT_LEAD: f64 = 1.1;
/// A function with more runs of fallthroughs changes with any recording, and so keeps the order that was searched for.
const MOST_SORTED_RUNS: usize = 32;

/// All blocks of the draft, in a good order.
pub fn order(draft: &Draft) -> Vec<u32> {
    let origin = |block: u32| draft.blocks[block as usize].origin.0;
    let weigh = |&jump: &Jump| {
        let lead = if origin(jump.from) + 1 == origin(jump.to) { INCUMBENT_LEAD } else { 1.0 };
        Jump { count: jump.count * lead, ..jump }
    };
    let (sizes, jumps): (_, Vec<Jump>) = (draft.sizes(), draft.jumps.iter().map(weigh).collect());
    let (old, new) = (Vec::from_iter(0..sizes.len() as u32), order_blocks(&sizes, &jumps));
    if score(&sizes, &jumps, &new) > score(&sizes, &jumps, &old) { new } else { old }
}

/// Puts the runs of fallthroughs in the compiler's order. That is for a function that will be cut where its heat
/// changes, so that little depends on which run is next to which.
pub fn sort_runs(draft: &Draft, order: &mut Vec<u32>) {
    let falls = draft.fallthroughs(&[&order]);
    let mut runs: Vec<&[u32]> = order.chunk_by(|&block, _| falls[block as usize].is_some()).collect();
    if runs.len() <= MOST_SORTED_RUNS {
        runs[1..].sort_by_key(|run| (draft.blocks[run[0] as usize].origin, draft.blocks[run[0] as usize].copy));
        *order = runs.concat();
    }
}

/// Lists the cloned paths by their blocks and not by their profit, and numbers the copies to match.
///
/// A path that starts at a block which another copies must stay on its side of that one, since a copy gets the edges
/// that its original has at the time.
pub fn sort_paths(draft: &mut Draft) {
    if draft.paths.len() < 2 {
        return;
    }
    // For each block of the graph, the first turn after the paths so far that start at it, and after those that copy it.
    let mut after = vec![[0u32; 2]; draft.positions.len()];
    let mut next_copy = draft.blocks.partition_point(|block| block.copy == 0);
    let mut turns = Vec::new();
    for path in std::mem::take(&mut draft.paths) {
        let (first, copied) = (path[0].get(), &path[1..]);
        let turn = copied.iter().map(|block| after[block.get()][0]).fold(after[first][1], u32::max);
        after[first][0] = after[first][0].max(turn + 1);
        copied.iter().for_each(|block| after[block.get()][1] = after[block.get()][1].max(turn + 1));
        let first_copy = next_copy;
        next_copy += copied.len();
        turns.push((turn, path, first_copy));
    }
    turns.sort_unstable();
    let mut copies = vec![0; draft.positions.len()];
    for (_, path, first_copy) in turns {
        for block in &mut draft.blocks[first_copy..][..path.len() - 1] {
            copies[block.origin.get()] += 1;
            block.copy = copies[block.origin.get()];
        }
        draft.paths.push(path);
    }
}
