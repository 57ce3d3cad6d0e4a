//! What a function's shape costs, so that two shapes of it can be compared.

use super::cost::{LINE_SIZE, Model};
use super::draft::Block;
use super::function::Shape;
use crate::profile::Graph;

/// The jumps that are taken in `shape`, and its misses, in taken branches.
pub fn price(graph: &Graph, shape: &Shape, model: &Model) -> f64 {
    let (draft, pieces) = (&shape.draft, shape.stretches());
    let taken = graph.edges.iter().map(|edge| edge.count as f64).sum::<f64>() - draft.fallthrough_count(&pieces);
    let lines_of = |piece: &&[u32]| lines(piece.iter().map(|&block| &draft.blocks[block as usize]), model);
    // A cold block that runs after all shares its line with nothing.
    let strays = draft.cold().map(|block| &graph.nodes[block.get()]).filter(|node| node.count > 0);
    let strays = strays.map(|node| model.heat(node.count as f64) * (1.0 + f64::from(node.size) / LINE_SIZE));
    let lines = pieces.iter().map(lines_of).chain(strays).sum();
    taken.max(0.0) + model.cache_cost(lines, draft.cloned_bytes())
}

/// How many lines of a piece run in an epoch, on average over its alignments.
///
/// A block is taken to run only in epochs in which all hotter ones do. In such an epoch it adds its own bytes, and the
/// gap back to the last block that ran, up to a line.
fn lines<'a>(blocks: impl Iterator<Item = &'a Block>, model: &Model) -> f64 {
    // The heat and the end of each block that is hotter than all after it.
    let mut peaks: Vec<(f64, f64)> = Vec::new();
    let (mut start, mut bytes, mut first) = (0.0, 0.0, None);
    for block in blocks {
        let (heat, mut counted) = (model.heat(block.count), 0.0);
        while let Some(&(peak, end)) = peaks.last() {
            bytes += (peak.min(heat) - counted) * LINE_SIZE.min(start - end);
            counted = peak.min(heat);
            if peak > heat {
                break;
            }
            peaks.pop();
        }
        bytes += (heat - counted) * LINE_SIZE + heat * f64::from(block.size);
        start += f64::from(block.size);
        peaks.push((heat, start));
        first.get_or_insert(heat);
    }
    // As in the cost of a cut, each end shares its line with a neighbour of like heat.
    let shared: f64 = first.into_iter().chain(peaks.last().map(|last| last.0)).map(|heat| heat * heat / 2.0).sum();
    bytes / LINE_SIZE - shared
}
