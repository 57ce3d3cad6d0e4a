//! Finds out which code is in the instruction cache at the same time.
//!
//! Branch stacks are far shorter than the life of a cache line, so they cannot tell. Instead the program is rehearsed:
//! a random walk takes each edge and makes each call as often as the profile says, and returns to where it was called
//! from. An epoch of the walk starts at a random block, and ends when it has run a cache's worth of distinct code.
//! Blocks that run in the same epochs should share cache lines, whether or not any branch joins them.
//!
//! Each choice is a lot drawn from the epoch, the block's name and how often the block has run in the epoch. So the
//! walks of two like profiles agree, and where they part, they meet again.

use std::ops::Range;

use rayon::prelude::*;

use super::cost::{CACHE_SIZE, Model};
use super::function::Shape;
use super::lines::Epochs;
use super::pieces::{Numbers, Pieces};
use super::{Jump, Rules, lots};
use crate::profile::{Profile, TransferKind};

/// A loop could prolong an epoch for ever, so it may walk only this many blocks, and some more for each new one.
const FIRST_STEPS: u64 = 500;
const STEPS_PER_NEW_BLOCK: u64 = 6;
/// The deepest recursion that the walk follows.
const MAX_DEPTH: usize = 64;
/// One in the fixed point of chances.
const CERTAIN: u32 = 1 << 20;

/// A choice among blocks. `until` is the sum of the chances so far.
#[derive(Clone, Copy)]
struct Way {
    until: u32,
    block: u32,
}

#[derive(Clone, Copy, Default)]
struct Stop {
    key: u32,
    size: u32,
    function: u32,
    /// Its calls are `ways[calls..jumps]`, and its jumps `ways[jumps..end]`.
    calls: u32,
    jumps: u32,
    end: u32,
}

/// The blocks of all functions, numbered one function after another.
#[derive(Default)]
pub struct Stage {
    stops: Vec<Stop>,
    ways: Vec<Way>,
    /// For each function, the blocks that it returns to.
    callers: Vec<Range<u32>>,
    /// For each block, the sum of the weights so far in its function with which an epoch starts there.
    starts: Vec<f64>,
    /// For each function, its key, its blocks, and the sum of their weights.
    functions: Vec<(u64, Range<usize>, f64)>,
}

impl Stage {
    pub fn new(profile: &Profile, shapes: &[Shape], rules: &[Rules], numbers: &Numbers, model: &Model) -> Stage {
        let mut stage = Stage::default();
        let mut transfers = &profile.transfers[..];
        for (function, (Shape { draft, .. }, graph)) in (0..).zip(shapes.iter().zip(&profile.graphs)) {
            let own = take_while(&mut transfers, |transfer| transfer.from.graph == function);
            let returns = own.iter().filter(|transfer| transfer.kind == TransferKind::Return);
            let total: f64 = returns.clone().map(|transfer| transfer.count as f64).sum();
            let callers =
                returns.filter_map(|transfer| Some((numbers.of(transfer.to)?, transfer.count as f64 / total)));
            stage.callers.push(add_ways(&mut stage.ways, callers));

            let (key, mut weight) = (rules[function as usize].key, 0.0);
            let origin = |jump: &Jump| draft.blocks[jump.to as usize].origin;
            let mut jumps = draft.jumps.clone();
            jumps.sort_by(|left, right| left.from.cmp(&right.from).then(origin(left).cmp(&origin(right))));
            let mut jumps = &jumps[..];
            for (position, block) in (0..).zip(&draft.blocks) {
                // A clone makes the calls of its original.
                let mut later = &own[own.partition_point(|transfer| transfer.from.block < block.origin)..];
                let made = take_while(&mut later, |transfer| transfer.from.block == block.origin)
                    .iter()
                    .filter(|call| call.kind != TransferKind::Return);
                let (calls, runs) = (stage.ways.len() as u32, graph.nodes[block.origin.get()].count.max(1) as f64);
                add_ways(
                    &mut stage.ways,
                    made.filter_map(|call| Some((numbers.of(call.to)?, (call.count as f64 / runs).min(1.0)))),
                );

                // What the jumps leave of a block's count is the chance that it returns.
                let (first_jump, out) = (stage.ways.len() as u32, take_while(&mut jumps, |jump| jump.from == position));
                let total = out.iter().map(|jump| jump.count).sum::<f64>().max(block.count);
                add_ways(
                    &mut stage.ways,
                    out.iter().map(|jump| (numbers.first(function) + jump.to, jump.count / total)),
                );
                stage.stops.push(Stop {
                    key: lots::draw(key, graph.nodes[block.origin.get()].id.0.into()) as u32,
                    size: block.size,
                    function,
                    calls,
                    jumps: first_jump,
                    end: stage.ways.len() as u32,
                });
                weight += f64::from(block.size) * model.heat(block.count);
                stage.starts.push(weight);
            }
            stage.functions.push((key, numbers.first(function) as usize..stage.stops.len(), weight));
        }
        stage
    }

    /// Walks 64 epochs for each of the `seeds`, and finds those in which the blocks at each end of each piece ran.
    pub fn rehearse(&self, pieces: &Pieces, seeds: Range<usize>) -> Epochs {
        let column = |seed: usize| {
            let (mut visits, mut ran) = (vec![0; self.stops.len()], vec![0u64; self.stops.len()]);
            (0..64).for_each(|epoch| self.walk(lots::draw(seed as u64, epoch), &mut visits, &mut ran, 1 << epoch));
            pieces.ends().map(|blocks| blocks.iter().fold(0, |all, &block| all | ran[block as usize])).collect()
        };
        let columns: Vec<Vec<u64>> = seeds.into_par_iter().with_max_len(1).map(column).collect();
        Epochs {
            bits: (0..columns[0].len()).flat_map(|end| columns.iter().map(move |column| column[end])).collect(),
            words: columns.len(),
            keys: pieces.ends().step_by(2).map(|start| self.stops[start[0] as usize].key.into()).collect(),
        }
    }

    /// The block at which an epoch starts.
    fn start(&self, seed: u64) -> u32 {
        let winner = lots::race(self.functions.iter().map(|&(key, _, weight)| (lots::draw(key, seed), weight)));
        let (_, blocks, weight) = &self.functions[winner];
        let start = lots::fraction(seed) * weight;
        (blocks.start + self.starts[blocks.clone()].partition_point(|&sum| sum < start)) as u32
    }

    fn walk(&self, seed: u64, visits: &mut [u32], ran: &mut [u64], epoch: u64) {
        let mut block = self.start(seed);
        // The blocks that are under way, each with how far along its calls it is.
        let (mut stack, mut progress) = (Vec::new(), 0);
        let (mut bytes, mut steps_left) = (0, FIRST_STEPS);
        while bytes < CACHE_SIZE as u64 && steps_left > 0 {
            let (stop, is_new) = (&self.stops[block as usize], ran[block as usize] & epoch == 0);
            ran[block as usize] |= epoch;
            bytes += u64::from(is_new) * u64::from(stop.size);
            steps_left = steps_left + u64::from(is_new) * STEPS_PER_NEW_BLOCK - 1;
            let visit = &mut visits[block as usize];
            *visit = (*visit + 1) * u32::from(!is_new);
            let random = lots::draw(seed, u64::from(*visit) << 32 | u64::from(stop.key));
            let [chance, next_chance] = [random, random >> 32].map(|bits| bits as u32 % CERTAIN);
            (block, progress) = if let Some(callee) =
                self.choose(stop.calls..stop.jumps, progress).filter(|_| stack.len() < MAX_DEPTH)
            {
                stack.push((block, progress.saturating_add(CERTAIN)));
                (callee, next_chance)
            } else if let Some(successor) = self.choose(stop.jumps..stop.end, chance) {
                (successor, next_chance)
            } else {
                let any_caller =
                    || Some((self.choose(self.callers[stop.function as usize].clone(), next_chance)?, u32::MAX));
                let Some(caller) = stack.pop().or_else(any_caller) else { return };
                caller
            };
        }
    }

    #[inline]
    fn choose(&self, ways: Range<u32>, chance: u32) -> Option<u32> {
        let way = match &self.ways[ways.start as usize..ways.end as usize] {
            [] => return None,
            [only] => only,
            [first, second] => std::hint::select_unpredictable(chance < first.until, first, second),
            ways => ways.get(ways.partition_point(|way| way.until <= chance))?,
        };
        (chance < way.until).then_some(way.block)
    }
}

/// Returns where in `ways` the new ones are.
fn add_ways(ways: &mut Vec<Way>, chances: impl Iterator<Item = (u32, f64)>) -> Range<u32> {
    let (start, mut sum) = (ways.len() as u32, 0.0);
    ways.extend(chances.map(|(block, chance)| {
        sum += chance;
        Way { until: (sum * f64::from(CERTAIN) + 0.5) as u32, block }
    }));
    start..ways.len() as u32
}

fn take_while<'a, T>(items: &mut &'a [T], is_taken: impl Fn(&T) -> bool) -> &'a [T] {
    let (taken, rest) = items.split_at(items.iter().take_while(|item| is_taken(item)).count());
    *items = rest;
    taken
}
