//! First guesses at the counts of code that has no match.
//!
//! Flow repair alone would send everything down the one shortest way through new code, and leave the other ways cold.
//! A wrong "cold" costs two far jumps each time, and a wrong "warm" only some room, so each way gets a share.

use std::ops::Range;

use crate::binary::Traits;
use crate::profile::graph::{Edge, EdgeKind};
use crate::profile::repair::Count;
use crate::profile::shape::Block;

/// The least share of a block's count that its new ways out get.
const LEAST_SHARE: f64 = 0.01;
/// The odds of a jump against a fallthrough, which the compiler thought the likelier.
const JUMP_ODDS: f64 = 0.4;
/// How many matched branches it takes to lower those odds by half, if they all fall through.
const DOUBT: f64 = 4.0;
/// A short way is the likelier, and costs less room if it is not. One of this many bytes has half the odds.
const LONG_WAY: f64 = 64.0;

/// Fills in the guesses among `blocks` and `ways`, which has a count for each of `edges`. Those that leave a
/// clone have `hints`: how often all its kind went that way.
pub fn guess(code: &[Block], edges: &[Edge], blocks: &mut [Count], ways: &mut [Count], hints: &[Option<u64>]) {
    // The bytes of new code from each block to code that ran, or to a return.
    let own = |(count, block): (&Count, &Block)| match count {
        Count::Known(1..) => 0.0,
        Count::Guessed { .. } if block.traits.has(Traits::RETURNS) => f64::from(block.size),
        _ => f64::INFINITY,
    };
    let mut lengths: Vec<f64> = blocks.iter().zip(code).map(own).collect();
    let jump_odds = jump_odds(edges, ways);
    let order = forward(blocks.len(), edges);
    let backward = order.iter().rev().flat_map(|out| &edges[out.clone()]);
    for edge in backward.clone().chain(backward) {
        let (from, to) = (edge.from.get(), edge.to.get());
        if matches!(blocks[from], Count::Guessed { .. }) {
            lengths[from] = lengths[from].min(f64::from(code[from].size) + lengths[to]);
        }
    }
    let enter = |block: &mut Count, way: Count| {
        if let Count::Guessed { flow, .. } = block {
            *flow += way.flow();
        }
    };
    edges.iter().zip(&*ways).for_each(|(edge, &way)| enter(&mut blocks[edge.to.get()], way));
    for range in order {
        let (out, hints) = (&edges[range.clone()], hints.iter().skip(range.start).chain(std::iter::repeat(&None)));
        let (count, own) = (blocks[out[0].from.get()].flow(), &mut ways[range]);
        let rest = count.saturating_sub(own.iter().map(|way| way.flow()).sum()) as f64;
        let odds = |((edge, way), hint): ((&Edge, &Count), &Option<u64>)| match (hint, edge.kind) {
            _ if matches!(way, Count::Known(_)) => 0.0,
            (Some(count), _) => *count as f64,
            (_, kind) => {
                (if kind == EdgeKind::Fallthrough { 1.0 } else { jump_odds }) / (LONG_WAY + lengths[edge.to.get()])
            }
        };
        let odds: Vec<f64> = out.iter().zip(&*own).zip(hints).map(odds).collect();
        let total: f64 = odds.iter().sum();
        for ((edge, way), odds) in out.iter().zip(own).zip(odds).filter(|&(_, odds)| odds > 0.0) {
            let room = if let Count::Known(count) = blocks[edge.to.get()] { count } else { u64::MAX };
            let share = |count: f64| ((count * odds / total) as u64).min(room);
            let least = (LEAST_SHARE * share(count as f64) as f64) as u64;
            *way = Count::Guessed { flow: share(rest).max(least), least };
            enter(&mut blocks[edge.to.get()], *way);
        }
    }
}

/// The odds are lower where the compiler was mostly right in the matched code, as it is with a profile of its own.
fn jump_odds(edges: &[Edge], ways: &[Count]) -> f64 {
    let mut shares = [DOUBT, DOUBT * JUMP_ODDS];
    for (pair, counts) in edges.windows(2).zip(ways.windows(2)).filter(|(pair, _)| pair[0].from == pair[1].from) {
        if let &[Count::Known(one), Count::Known(other)] = counts
            && one + other > 0
            && pair.iter().any(|edge| edge.kind == EdgeKind::Fallthrough)
        {
            for (edge, count) in pair.iter().zip([one, other]) {
                shares[usize::from(edge.kind != EdgeKind::Fallthrough)] += count as f64 / (one + other) as f64;
            }
        }
    }
    JUMP_ODDS.min(shares[1] / shares[0])
}

/// The edges out of each block that has any. A block comes after those that lead to it, loops aside.
fn forward(blocks: usize, edges: &[Edge]) -> Vec<Range<usize>> {
    let starts: Vec<usize> = (0..=blocks).map(|block| edges.partition_point(|edge| edge.from.get() < block)).collect();
    let out = |block: usize| starts[block]..starts[block + 1];
    let (mut is_met, mut order, mut stack) = (vec![false; blocks], Vec::new(), Vec::new());
    for root in 0..blocks {
        stack.extend((!std::mem::replace(&mut is_met[root], true)).then(|| (root, out(root))));
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(next) = rest.map(|edge| edges[edge].to.get()).find(|&next| !is_met[next]) {
                is_met[next] = true;
                stack.push((next, out(next)));
            } else {
                order.extend(Some(out(*block)).filter(|out| !out.is_empty()));
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
