//! Makes a function's counts consistent, so that a block that must have run has a count even with no sample.
//!
//! A count of n samples is uncertain by about √n, so changing it costs 1/√n for each unit. An edge that was never seen
//! costs more than any that was, and a jump more than a fallthrough, which the compiler thought the likelier.

use super::circulation::{self, Arc, HUB};
use super::graph::{Edge, EdgeKind};
use super::sampled::{Passage, Seen};
use super::smoothing::smooth;
use crate::binary::{BlockIndex, Traits};

const ONE_SAMPLE: f64 = 1024.0;
const UNSEEN_FALLTHROUGH: u32 = 2 << 10;
const UNSEEN_JUMP: u32 = 3 << 10;
/// Changing a count that was carried over from another build, and running what did not run there.
const MATCHED: u32 = 64;
const MATCHED_COLD: u32 = 256;
/// Leaving by a call that does not return, or entering from the unwinder.
const UNUSUAL: u32 = 64 << 10;
/// Entering or leaving where the decoded edges show no way.
const LAST_RESORT: u32 = 1 << 24;
/// Plain samples are spread over a block's instructions, so their counts are scaled up to stay whole numbers.
pub const POINT_SCALE: u64 = 64;

/// What the compiler says of each block of a function, and which is its entry.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub traits: &'a [Traits],
    pub entry: BlockIndex,
}

/// Repairs counts that were measured on edges, and returns the blocks' counts.
pub fn from_edges(frame: Frame, edges: &mut [Edge], seen: &[Passage]) -> Vec<u64> {
    let measured = |from, to, flow: u64, unseen_cost| {
        let cost = if flow == 0 { unseen_cost } else { (ONE_SAMPLE / (flow as f64).sqrt()).ceil() as u32 };
        Arc { from, to, flow, floor: flow.div_ceil(2), cost }
    };
    let arcs = edges.iter().map(|edge| {
        let unseen_cost = if edge.kind == EdgeKind::Fallthrough { UNSEEN_FALLTHROUGH } else { UNSEEN_JUMP };
        measured(edge.from.0 + 1, edge.to.0 + 1, edge.count, unseen_cost)
    });
    let mut arcs: Vec<Arc> = arcs.collect();
    let (mut inflows, mut outflows) = (vec![0; seen.len()], vec![0; seen.len()]);
    for edge in edges.iter() {
        outflows[edge.from.get()] += edge.count;
        inflows[edge.to.get()] += edge.count;
    }
    let pads = seen.iter().zip(frame.traits).filter(|(_, traits)| traits.has(Traits::LANDING_PAD));
    let caught: u64 = pads.map(|(seen, _)| seen.entries).sum();
    for (index, (seen, [entry, exit])) in seen.iter().zip(gates(frame, edges)).enumerate() {
        let node = index as u32 + 1;
        // No branch shows a throw. It is what enters a calling block and does not leave it: all of that in a dead end,
        // and elsewhere as much as was caught.
        let lost = (inflows[index] + seen.entries).saturating_sub(outflows[index] + seen.exits);
        let thrown = if exit == Some(UNUSUAL) { lost } else { lost.min(caught) };
        let exits = seen.exits + if seen.has_called { thrown } else { 0 };
        arcs.extend(
            entry.or((seen.entries > 0).then_some(UNUSUAL)).map(|cost| measured(HUB, node, seen.entries, cost)),
        );
        arcs.extend(exit.or((exits > 0).then_some(UNUSUAL)).map(|cost| measured(node, HUB, exits, cost)));
        // A block seen only between two of its calls is a loop of one unit, which balancing joins to the rest.
        if seen.is_touched && inflows[index] + outflows[index] + seen.entries + seen.exits == 0 {
            arcs.push(measured(node, node, 1, 0));
        }
    }
    smooth(seen.len() + 1, &mut arcs);
    circulation::balance(seen.len() + 1, &mut arcs);
    let mut counts = vec![0; seen.len()];
    edges.iter_mut().zip(&arcs).for_each(|(edge, arc)| edge.count = arc.flow);
    let is_real = |&(index, arc): &(usize, &Arc)| arc.to != HUB && (index < edges.len() || arc.from == HUB);
    arcs.iter().enumerate().filter(is_real).for_each(|(_, arc)| counts[arc.to as usize - 1] += arc.flow);
    counts
}

/// Infers the counts of edges from the plain samples in each block, and returns the blocks' counts.
pub fn from_points(frame: Frame, edges: &mut [Edge], seen: &[Seen], lengths: &[u32]) -> Vec<u64> {
    let mut samples = vec![0; lengths.len()];
    seen.iter().for_each(|seen| samples[seen.block.get()] = seen.points);
    let blocks = samples.iter().zip(lengths).map(|(&samples, &length)| {
        let flow = (samples * POINT_SCALE).div_ceil(length.max(1).into());
        let cost = ONE_SAMPLE * f64::from(length) / (samples as f64 + 4.0).sqrt();
        (flow, flow.div_ceil(4), cost.ceil() as u32)
    });
    let ways = edges.iter().map(|edge| (0, 0, 1 + u32::from(edge.kind != EdgeKind::Fallthrough)));
    let prices = blocks.chain(ways).collect();
    through_blocks(frame, edges, prices)
}

/// The count of a block or an edge, in a profile that was carried over from another build.
#[derive(Clone, Copy)]
pub enum Count {
    Known(u64),
    Guessed { flow: u64, least: u64 },
}

impl Count {
    pub const UNKNOWN: Count = Count::Guessed { flow: 0, least: 0 };

    pub fn flow(self) -> u64 {
        let (Count::Known(flow) | Count::Guessed { flow, .. }) = self;
        flow
    }
}

/// Makes the counts of `blocks` and of the edges' `ways` consistent, and returns those of the blocks. Guesses give way
/// first.
pub fn from_matches(frame: Frame, edges: &mut [Edge], blocks: &[Count], ways: &[Count]) -> Vec<u64> {
    let arc = |count: &Count| match *count {
        Count::Guessed { flow, least } => (flow, least, 1),
        Count::Known(0) => (0, 0, MATCHED_COLD),
        Count::Known(flow) => (flow, 0, MATCHED + (ONE_SAMPLE / (flow as f64).sqrt()) as u32),
    };
    through_blocks(frame, edges, blocks.iter().chain(ways).map(arc).collect())
}

/// Balances a network in which each block is an arc from its own way in to its own way out. `prices` has the flow,
/// the floor and the cost of each block, and then of each edge.
fn through_blocks(frame: Frame, edges: &mut [Edge], prices: Vec<(u64, u64, u32)>) -> Vec<u64> {
    let (inlet, outlet) = (|block: u32| 2 * block + 1, |block: u32| 2 * block + 2);
    let (count, arc) = (frame.traits.len(), |(from, to), (flow, floor, cost)| Arc { from, to, flow, floor, cost });
    let ends = (0..count as u32).map(|block| (inlet(block), outlet(block)));
    let ends = ends.chain(edges.iter().map(|edge| (outlet(edge.from.0), inlet(edge.to.0))));
    let mut arcs: Vec<Arc> = ends.zip(prices).map(|(ends, price)| arc(ends, price)).collect();
    for (block, [entry, exit]) in (0..).zip(gates(frame, edges)) {
        let beyond_usual = |cost: u32| (0, 0, cost - UNSEEN_FALLTHROUGH);
        arcs.extend(entry.map(|cost| arc((HUB, inlet(block)), beyond_usual(cost))));
        arcs.extend(exit.map(|cost| arc((outlet(block), HUB), beyond_usual(cost))));
    }
    circulation::balance(2 * count + 1, &mut arcs);
    edges.iter_mut().zip(&arcs[count..]).for_each(|(edge, arc)| edge.count = arc.flow);
    arcs[..count].iter().map(|arc| arc.flow).collect()
}

/// For each block, the cost of entering it from outside the function and of leaving from it, where that can be.
/// Every block can then be reached from outside, and has a way out.
fn gates(frame: Frame, edges: &[Edge]) -> Vec<[Option<u32>; 2]> {
    let mut gates: Vec<_> =
        frame.traits.iter().map(|block| [block.has(Traits::LANDING_PAD).then_some(UNUSUAL), Some(UNUSUAL)]).collect();
    edges.iter().for_each(|edge| gates[edge.from.get()][1] = None);
    gates[frame.entry.get()][0] = Some(UNSEEN_FALLTHROUGH);
    for (gate, _) in gates
        .iter_mut()
        .zip(frame.traits)
        .filter(|(_, block)| block.has(Traits::RETURNS) || block.has(Traits::TAIL_CALL))
    {
        gate[1] = Some(UNSEEN_FALLTHROUGH);
    }
    for side in [0, 1] {
        // Most edges lead forward, so a sweep or two finds most blocks. A gate too many does no harm, at its price.
        let mut is_open: Vec<bool> = gates.iter().map(|gate| gate[side].is_some()).collect();
        let mut spread = |edge: &Edge| {
            let (near, far) = if side == 0 { (edge.from, edge.to) } else { (edge.to, edge.from) };
            is_open[far.get()] |= is_open[near.get()];
        };
        for _ in 0..2 {
            edges.iter().chain(edges.iter().rev()).for_each(&mut spread);
        }
        gates
            .iter_mut()
            .zip(is_open)
            .filter(|(_, is_open)| !is_open)
            .for_each(|(gate, _)| gate[side] = Some(LAST_RESORT));
    }
    gates
}
