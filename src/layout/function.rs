//! Lays out one function: which blocks are hot, and their order.

use super::blocks::order_blocks;
use super::score::{Jump, score};
use super::{Options, Rules};
use crate::binary::{BlockIndex, Traits};
use crate::profile::{EdgeKind, Graph};

/// A block this small may be only a jump, which vanishes if its target comes next.
const LARGEST_JUMP: u32 = 5;
/// Where counts tie, the compiler's fallthrough stays.
const INCUMBENT_BONUS: f64 = 1.000_001;

/// The blocks to list, in order. The rest are cold.
pub fn hot_order(graph: &Graph, rules: &Rules, options: &Options) -> Vec<BlockIndex> {
    let is_pad = |index: usize| graph.nodes[index].traits.has(Traits::LANDING_PAD);
    // Throwing costs far more than a cache miss, and the compiler wants all landing pads in one section.
    let is_hot = |index: usize| index == graph.entry.get() || (graph.nodes[index].count > 0 && !is_pad(index));
    let (mut hot, cold): (Vec<usize>, Vec<usize>) = (0..graph.nodes.len()).partition(|&index| is_hot(index));
    hot.sort_by_key(|&index| index != graph.entry.get());
    if options.reorder_blocks && rules.may_reorder {
        hot = reorder(graph, &hot);
    }
    if options.split_functions && rules.may_split {
        // A landing pad at the very start of a section reads as none. The compiler guards against that, but not when
        // empty blocks come before the pad, so those must not open the cold part.
        let may_vanish = |index: usize| graph.nodes[index].size <= LARGEST_JUMP && !is_pad(index);
        let leading = cold.iter().take_while(|&&index| may_vanish(index)).count();
        match rules.knows_compiler_order {
            true if cold.get(leading).is_some_and(|&index| is_pad(index)) => hot.extend(&cold[..leading]),
            false if cold.iter().any(|&index| is_pad(index)) => {
                hot.extend(cold.into_iter().filter(|&index| may_vanish(index)))
            }
            _ => {}
        }
    } else {
        hot.extend(cold);
    }
    hot.into_iter().map(BlockIndex::new).collect()
}

fn reorder(graph: &Graph, hot: &[usize]) -> Vec<usize> {
    let mut positions = vec![None; graph.nodes.len()];
    (0..).zip(hot).for_each(|(position, &index)| positions[index] = Some(position));
    let sizes: Vec<u32> = hot.iter().map(|&index| graph.nodes[index].size).collect();
    let jumps = graph.edges.iter().filter_map(|edge| {
        let count = edge.count as f64 * if edge.kind == EdgeKind::Fallthrough { INCUMBENT_BONUS } else { 1.0 };
        Some(Jump {
            from: positions[edge.from.get()]?,
            to: positions[edge.to.get()]?,
            count,
            can_fall: edge.kind != EdgeKind::Indirect,
        })
    });
    let jumps: Vec<Jump> = jumps.collect();
    let (old, new): (Vec<u32>, _) = ((0..hot.len() as u32).collect(), order_blocks(&sizes, &jumps));
    let better = if score(&sizes, &jumps, &new) > score(&sizes, &jumps, &old) { new } else { old };
    better.into_iter().map(|position| hot[position as usize]).collect()
}

/// How many more of the graph's edges fall through in `order` than in the profiled binary.
pub fn saved_jumps(graph: &Graph, order: &[BlockIndex]) -> i64 {
    let mut next = vec![None; graph.nodes.len()];
    order.windows(2).for_each(|pair| next[pair[0].get()] = Some(pair[1]));
    let change = |edge: &crate::profile::Edge| {
        let falls = edge.kind != EdgeKind::Indirect && next[edge.from.get()] == Some(edge.to);
        edge.count as i64 * (i64::from(falls) - i64::from(edge.kind == EdgeKind::Fallthrough))
    };
    graph.edges.iter().map(change).sum()
}
