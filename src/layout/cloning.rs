//! Clones paths of blocks, so that a block with two hot predecessors can follow both.
//!
//! ```text
//! a ─► c ─► return        a ─► c ─► return
//!      ▲              ⇒
//! b ───┘ (a jump)         b ─► c′ ─► return
//! ```
//!
//! Each jump that stays taken in the current order is tried as the start of a path. The path follows the way that
//! control takes most often after that very jump, and ends where its gain, less the cost of its bytes, is highest.
//!
//! The compiler applies paths in order, and the draft changes as its graph does:
//! - A path starts at an original block, and names only edges that are still between originals.
//! - A copy gets the edges that its original has at that time, also those that an earlier path pointed at a clone.
//! - The copies of a block are numbered from 1, in the order of their paths.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cost::Model;
use super::draft::{Block, COLD, Draft};
use super::paths::Context;
use super::score::Jump;
use crate::binary::BlockIndex;
use crate::profile::Graph;

/// The most blocks copied for one path.
const MAX_PATH_LENGTH: usize = 12;
/// The most ways out of a block that is copied.
const MAX_WAYS_OUT: usize = 256;
/// How many runs of a path it takes to weigh as much as the block's counts over all paths.
const PRIOR_RUNS: f64 = 4.0;

/// One copied block.
struct Step {
    block: u32,
    /// For each way out of the block, the count that moves to the copy.
    flows: Vec<f64>,
    /// The way out that the copy falls through, by its place among the block's.
    falls: Option<usize>,
}

struct Candidate {
    steps: Vec<Step>,
    /// What it gains, less what it costs.
    profit: f64,
}

struct Cloner<'a> {
    graph: &'a Graph,
    model: &'a Model,
    draft: &'a mut Draft,
    /// The jumps out of each block.
    ways_out: Vec<Vec<u32>>,
    /// The jump that falls out of each block, and the one that falls into it.
    falls_out: Vec<Option<u32>>,
    falls_in: Vec<Option<u32>>,
    /// Each block's run of fallthroughs, and its place in the order.
    places: Vec<(u32, u32)>,
    /// How many copies each block has.
    copies: Vec<u32>,
}

/// Clones the paths that pay, given that the draft's blocks are in `order`. Returns what they cost.
pub fn clone_paths(graph: &Graph, draft: &mut Draft, order: &[u32], model: &Model) -> f64 {
    let falls_out = draft.fallthroughs(&[order]);
    let is_worth_trying = |&(index, jump): &(u32, &Jump)| {
        jump.can_fall && model.is_significant(jump.count) && falls_out[jump.from as usize] != Some(index)
    };
    let starts: Vec<u32> = (0..).zip(&draft.jumps).filter(is_worth_trying).map(|(index, _)| index).collect();
    if starts.is_empty() {
        return 0.0;
    }
    let mut cloner = Cloner::new(graph, model, draft, order, falls_out);
    let rank = |best: &Candidate, start| (best.profit.to_bits(), Reverse(start));
    let mut queue: BinaryHeap<_> =
        starts.into_iter().filter_map(|start| Some(rank(&cloner.best_path(start)?, start))).collect();
    let mut cost = 0.0;
    while let Some(old @ (_, Reverse(start))) = queue.pop() {
        let Some(best) = cloner.best_path(start) else { continue };
        match rank(&best, start) {
            new if new < old => queue.push(new),
            _ => cost += cloner.apply(start, &best.steps),
        }
    }
    cost
}

/// Clones the `paths` of an earlier layout. Returns `None` if one is not a path that ran and may be cloned.
pub fn repeat_paths(graph: &Graph, draft: &mut Draft, paths: &[Vec<BlockIndex>], model: &Model) -> Option<()> {
    if paths.is_empty() {
        return Some(());
    }
    let falls_out = vec![None; draft.blocks.len()];
    let mut cloner = Cloner::new(graph, model, draft, &[], falls_out);
    paths.iter().try_for_each(|path| cloner.repeat(path))
}

impl<'a> Cloner<'a> {
    fn new(
        graph: &'a Graph,
        model: &'a Model,
        draft: &'a mut Draft,
        order: &[u32],
        falls_out: Vec<Option<u32>>,
    ) -> Cloner<'a> {
        let count = draft.blocks.len();
        let (mut ways_out, mut falls_in, mut places, mut copies) =
            (vec![Vec::new(); count], vec![None; count], vec![(0, 0); count], vec![0; count]);
        (0..).zip(&draft.jumps).for_each(|(index, jump)| ways_out[jump.from as usize].push(index));
        falls_out.iter().flatten().for_each(|&jump| falls_in[draft.jumps[jump as usize].to as usize] = Some(jump));
        let mut run = 0;
        for (place, &block) in (0..).zip(order) {
            run = if falls_in[block as usize].is_some() { run } else { place };
            places[block as usize] = (run, place);
        }
        draft
            .paths
            .iter()
            .flat_map(|path| &path[1..])
            .for_each(|origin| copies[draft.positions[origin.get()] as usize] += 1);
        Cloner { graph, model, draft, ways_out, falls_out, falls_in, places, copies }
    }

    fn jump(&self, index: u32) -> &Jump {
        &self.draft.jumps[index as usize]
    }

    fn block(&self, index: u32) -> &Block {
        &self.draft.blocks[index as usize]
    }

    fn count(&self, jump: Option<u32>) -> f64 {
        jump.map_or(0.0, |jump| self.jump(jump).count)
    }

    fn can_redirect(&self, block: u32) -> bool {
        self.block(block).copy == 0 && self.graph.nodes[self.block(block).origin.get()].cloning.can_redirect
    }

    fn can_copy(&self, block: u32) -> bool {
        let is_original = block != 0 && self.block(block).copy == 0;
        is_original
            && self.graph.nodes[self.block(block).origin.get()].cloning.can_copy
            && self.ways_out[block as usize].len() <= MAX_WAYS_OUT
    }

    /// The most profitable path that begins with the jump `start`.
    fn best_path(&self, start: u32) -> Option<Candidate> {
        let Jump { from: first, to, count, .. } = *self.jump(start);
        let (mut previous, mut block, mut flow) = (first, to, count);
        let mut gain = count - self.count(self.falls_out[first as usize]);
        let (mut context, mut cost) = (Context::default(), 0.0);
        let (mut steps, mut best) = (Vec::<Step>::new(), None::<(f64, usize, Option<usize>)>);
        while self.can_redirect(previous)
            && self.can_copy(block)
            && block != first
            && steps.len() < MAX_PATH_LENGTH
            && steps.iter().all(|step| step.block != block)
        {
            cost += self.model.clone_cost(self.block(block).size, flow, self.block(block).count - flow);
            if cost > 2.0 * count {
                break;
            }
            context.follow(self.graph, self.block(previous).origin, self.block(block).origin);
            let (ways, flows) = (&self.ways_out[block as usize], self.divide(block, flow, &context));
            gain -= ways
                .iter()
                .zip(&flows)
                .find(|&(&way, _)| Some(way) == self.falls_out[block as usize])
                .map_or(0.0, |(_, flow)| *flow);
            let heaviest = (0..ways.len())
                .filter(|&way| self.jump(ways[way]).can_fall)
                .max_by(|&left, &right| flows[left].total_cmp(&flows[right]));
            steps.push(Step { block, flows, falls: heaviest });

            let (ending, falls) = self.best_ending(first, &steps);
            let profit = gain + ending - cost;
            if self.model.is_significant(gain + ending) && profit > best.map_or(0.0, |best| best.0) {
                best = Some((profit, steps.len(), falls));
            }
            let Some(way) = heaviest else { break };
            (previous, block, flow) = (block, self.jump(ways[way]).to, steps[steps.len() - 1].flows[way]);
            gain += flow;
        }
        let (profit, length, falls) = best?;
        steps.truncate(length);
        steps[length - 1].falls = falls;
        Some(Candidate { steps, profit })
    }

    fn repeat(&mut self, path: &[BlockIndex]) -> Option<()> {
        let is_simple = || (1..path.len()).all(|step| !path[..step].contains(&path[step]));
        let has_run = |origin: &BlockIndex| self.graph.nodes[origin.get()].count > 0;
        let blocks: Vec<u32> = path.iter().map(|origin| self.draft.positions[origin.get()]).collect();
        if path.len() > MAX_PATH_LENGTH + 1 || !is_simple() || !path.iter().all(has_run) || blocks.contains(&COLD) {
            return None;
        }
        let way = |pair: &[u32]| {
            let leads_there = |&way: &u32| self.jump(way).can_fall && self.jump(way).to == pair[1];
            let is_allowed = self.can_redirect(pair[0]) && self.can_copy(pair[1]);
            self.ways_out[pair[0] as usize].iter().position(leads_there).filter(|_| is_allowed)
        };
        let ways: Vec<usize> = blocks.windows(2).map(way).collect::<Option<_>>()?;
        let start = self.ways_out[*blocks.first()? as usize][*ways.first()?];
        let (mut steps, mut context, mut flow) = (Vec::new(), Context::default(), self.jump(start).count);
        for step in 1..path.len() {
            context.follow(self.graph, path[step - 1], path[step]);
            let (flows, falls) = (self.divide(blocks[step], flow, &context), ways.get(step).copied());
            flow = falls.map_or(0.0, |way| flows[way]);
            steps.push(Step { block: blocks[step], flows, falls });
        }
        self.apply(start, &steps);
        Some(())
    }

    /// Divides `flow` among the ways out of `block`: as the runs say, and where they are few, as all its flow divides.
    fn divide(&self, block: u32, flow: f64, context: &Context) -> Vec<f64> {
        let ways = &self.ways_out[block as usize];
        let total = self.block(block).count.max(flow).max(f64::MIN_POSITIVE);
        let mut shares: Vec<f64> = ways.iter().map(|&way| PRIOR_RUNS * self.jump(way).count / total).collect();
        let mut seen = PRIOR_RUNS;
        for (next, count) in context.successors(self.graph, self.block(block).origin).take_while(|_| ways.len() > 1) {
            if let Some(way) = ways.iter().position(|&way| self.block(self.jump(way).to).origin == next) {
                shares[way] += count as f64;
                seen += count as f64;
            }
        }
        let mut flows: Vec<f64> =
            ways.iter().zip(shares).map(|(&way, share)| (flow * share / seen).min(self.jump(way).count)).collect();
        // Earlier clones may have taken a way's count already; what no longer fits goes the other ways.
        let room: f64 = ways.iter().zip(&flows).map(|(&way, flow)| self.jump(way).count - flow).sum();
        let spill = ((flow - flows.iter().sum::<f64>()) / room.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        ways.iter().zip(&mut flows).for_each(|(&way, flow)| *flow += spill * (self.jump(way).count - *flow));
        flows
    }

    /// What is left of a jump's count once `steps` are cloned.
    fn left(&self, jump: Option<u32>, steps: &[Step]) -> f64 {
        let moved = |step: &Step| {
            Some(step.flows[self.ways_out[step.block as usize].iter().position(|&way| Some(way) == jump)?])
        };
        let source = jump.map(|jump| self.jump(jump).from);
        self.count(jump) - steps.iter().find(|step| Some(step.block) == source).and_then(moved).unwrap_or(0.0)
    }

    /// The last copy may take a successor from the block that falls into it now. Returns the gain, and that way.
    fn best_ending(&self, first: u32, steps: &[Step]) -> (f64, Option<usize>) {
        let Step { block, flows, .. } = &steps[steps.len() - 1];
        let ways = &self.ways_out[*block as usize];
        // Falling into a block that itself runs on to `from` would close a circle.
        let is_free = |from: u32, way: u32| {
            let ((run, place), (own_run, own_place)) =
                (self.places[self.jump(way).to as usize], self.places[from as usize]);
            self.jump(way).can_fall && self.jump(way).to != 0 && (run != own_run || place > own_place)
        };
        let holder = |way: u32| {
            self.falls_in[self.jump(way).to as usize].filter(|&jump| Some(jump) != self.falls_out[first as usize])
        };
        let mut best = (0.0, None);
        for (index, &way) in ways.iter().enumerate().filter(|&(_, &way)| is_free(first, way)) {
            let mut gain = flows[index] - self.left(holder(way), steps);
            if holder(way) == Some(way) {
                // The original is then free to fall another way.
                let others = ways.iter().filter(|&&other| other != way && is_free(*block, other));
                gain += others
                    .map(|&other| self.left(Some(other), steps) - self.left(holder(other), steps))
                    .fold(0.0, f64::max);
            }
            best = if gain > best.0 { (gain, Some(index)) } else { best };
        }
        best
    }

    /// Makes `jump` fall through, in place of those that it rivals.
    fn set_falling(&mut self, jump: u32) {
        let Jump { from, to, .. } = *self.jump(jump);
        for rival in [self.falls_out[from as usize], self.falls_in[to as usize]].into_iter().flatten() {
            let Jump { from, to, .. } = *self.jump(rival);
            (self.falls_out[from as usize], self.falls_in[to as usize]) = (None, None);
        }
        (self.falls_out[from as usize], self.falls_in[to as usize]) = (Some(jump), Some(jump));
    }

    /// Returns the cost of the copies.
    fn apply(&mut self, start: u32, steps: &[Step]) -> f64 {
        let (first, mut entering, mut cost) = (self.jump(start).from, Some(start), 0.0);
        let blocks = std::iter::once(first).chain(steps.iter().map(|step| step.block));
        self.draft.paths.push(blocks.map(|block| self.block(block).origin).collect());
        for Step { block, flows, falls } in steps {
            let (jump, copy) =
                (entering.expect("only the last copy need not fall through"), self.draft.blocks.len() as u32);
            let (count, original) = (self.jump(jump).count, &mut self.draft.blocks[*block as usize]);
            original.count = (original.count - count).max(0.0);
            cost += self.model.clone_cost(original.size, count, original.count);
            self.copies[*block as usize] += 1;
            let clone = Block { copy: self.copies[*block as usize], count, ..*original };
            self.draft.blocks.push(clone);
            self.falls_out.push(None);
            self.falls_in.push(None);
            self.places.push(self.places[first as usize]);
            if self.falls_in[*block as usize] == Some(jump) {
                self.falls_in[*block as usize] = None;
            }
            self.draft.jumps[jump as usize].to = copy;
            self.set_falling(jump);

            let new_ways = self.draft.jumps.len() as u32;
            for (&way, &count) in self.ways_out[*block as usize].iter().zip(flows) {
                let old = &mut self.draft.jumps[way as usize];
                old.count -= count;
                let new = Jump { from: copy, count, ..*old };
                self.draft.jumps.push(new);
            }
            self.ways_out.push((new_ways..self.draft.jumps.len() as u32).collect());
            entering = falls.map(|way| new_ways + way as u32);
        }
        entering.into_iter().for_each(|jump| self.set_falling(jump));
        cost
    }
}
