//! A function's control flow as its code tells it, sampled or not.

use super::graph::{Edge, EdgeKind};
use crate::address::LinkAddress;
use crate::binary::{BlockIndex, Body, Flow, Traits};
use crate::samples::sum_by_key;

/// A jump table is not read. Its jump is taken to reach each block that nothing else reaches, up to this many pairs
/// for each block of the function, since an interpreter has hundreds of both.
const GUESSED_EDGES_PER_BLOCK: usize = 4;

pub struct ControlFlow {
    /// The edges that were seen, and with a count of zero those that were not.
    pub edges: Vec<Edge>,
    /// The direct calls and tail calls.
    pub calls: Vec<(BlockIndex, LinkAddress)>,
    /// How many instructions each block has.
    pub lengths: Vec<u32>,
}

impl ControlFlow {
    pub fn decode(body: &Body, seen: Vec<Edge>) -> ControlFlow {
        let mut flow = ControlFlow { edges: seen, calls: Vec::new(), lengths: vec![0; body.blocks.len()] };
        let mut switches = Vec::new();
        for (from, instruction) in body.instructions() {
            flow.lengths[from.get()] += 1;
            let is_tail_call =
                || body.block(from).has(Traits::TAIL_CALL) && instruction.end() == body.block(from).end();
            match instruction.flow {
                Flow::Call(Some(target)) => flow.calls.push((from, target)),
                Flow::Jump(target) | Flow::Conditional(target) if !body.holds(target) || is_tail_call() => {
                    flow.calls.push((from, target))
                }
                Flow::Jump(target) | Flow::Conditional(target) => {
                    flow.edges.extend(body.target(target).map(|to| Edge { from, to, kind: EdgeKind::Jump, count: 0 }));
                }
                Flow::IndirectJump if !is_tail_call() => switches.push(from),
                _ => {}
            }
        }
        let falling = (0..).zip(&body.blocks).filter(|(_, block)| block.has(Traits::FALLS_THROUGH));
        flow.edges.extend(falling.map(|(index, _)| Edge {
            from: BlockIndex(index),
            to: BlockIndex(index + 1),
            kind: EdgeKind::Fallthrough,
            count: 0,
        }));
        flow.guess_cases(body, &switches);
        sum_by_key(&mut flow.edges, Edge::key, |edge| &mut edge.count);
        flow
    }

    fn guess_cases(&mut self, body: &Body, switches: &[BlockIndex]) {
        if switches.is_empty() {
            return;
        }
        let mut is_reached: Vec<bool> = body.blocks.iter().map(|block| block.has(Traits::LANDING_PAD)).collect();
        is_reached[body.entry.get()] = true;
        self.edges.iter().filter(|edge| edge.from != edge.to).for_each(|edge| is_reached[edge.to.get()] = true);
        let cases: Vec<BlockIndex> =
            (0..is_reached.len()).filter(|&index| !is_reached[index]).map(BlockIndex::new).collect();
        let allowed = (GUESSED_EDGES_PER_BLOCK * body.blocks.len() / cases.len().max(1)).min(switches.len());
        for to in cases {
            // A case mostly follows its switch, so the nearest ones before it come first.
            let (before, after) = switches.split_at(switches.partition_point(|&switch| switch < to));
            let sources = before.iter().rev().chain(after).take(allowed);
            self.edges.extend(sources.map(|&from| Edge { from, to, kind: EdgeKind::Indirect, count: 0 }));
        }
    }
}
