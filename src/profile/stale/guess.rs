//! First guesses at the counts of code that has no match.
//!
//! Flow repair alone would send everything down the one shortest way through new code, and leave the other ways cold.
//! A wrong "cold" costs two far jumps each time, and a wrong "warm" only some room, so each way gets a share.

use crate::binary::Traits;
use crate::profile::graph::{Edge, EdgeKind};
use crate::profile::repair::Count;
use crate::profile::shape::Block;

/// The least share of a block's count that its new ways out get.
const LEAST_SHARE: f64 = 0.01;
/// The odds of a jump against a fallthrough, which the compiler thought the likelier.
const JUMP_ODDS: f64 = 0.4;
/// A short way is the likelier, and costs less room if it is not. One of this many bytes has a quarter of the odds.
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
    for edge in edges.iter().rev().chain(edges).chain(edges.iter().rev()) {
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
    // Most edges lead forward, so one sweep sees what enters a block before what leaves it.
    let mut first = 0;
    for out in edges.chunk_by(|left, right| left.from == right.from) {
        let (count, own) = (blocks[out[0].from.get()].flow(), &mut ways[first..first + out.len()]);
        let hints = hints.iter().skip(first).chain(std::iter::repeat(&None));
        first += out.len();
        let rest = count.saturating_sub(own.iter().map(|way| way.flow()).sum()) as f64;
        let odds = |((edge, way), hint): ((&Edge, &Count), &Option<u64>)| match (hint, edge.kind) {
            _ if matches!(way, Count::Known(_)) => 0.0,
            (Some(count), _) => *count as f64,
            (_, kind) => {
                (if kind == EdgeKind::Fallthrough { 1.0 } else { JUMP_ODDS })
                    / (LONG_WAY + lengths[edge.to.get()]).powi(2)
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
