//! A function's control flow as its code tells it, sampled or not.

use super::graph::{Cloning, Edge, EdgeKind};
use super::repair::Frame;
use crate::address::LinkAddress;
use crate::binary::{Architecture, BlockIndex, Body, Flow, Traits};
use crate::samples::sum_by_key;

/// A jump table is not read. Its jump is taken to reach each block that nothing else reaches, up to this many pairs
/// for each block of the function, since an interpreter has hundreds of both.
const GUESSED_EDGES_PER_BLOCK: usize = 4;

/// A direct call or tail call.
pub struct Call {
    pub block: BlockIndex,
    pub from: LinkAddress,
    pub to: LinkAddress,
    pub is_conditional: bool,
}

pub struct ControlFlow {
    /// The edges that were seen, and with a count of zero those that were not.
    pub edges: Vec<Edge>,
    pub calls: Vec<Call>,
    /// How many instructions each block has.
    pub lengths: Vec<u32>,
    pub cloning: Vec<Cloning>,
}

impl ControlFlow {
    pub fn decode(body: &Body, frame: Frame, mut seen: Vec<Edge>) -> ControlFlow {
        let has_pads = body.blocks.iter().any(|block| block.has(Traits::LANDING_PAD));
        let cloning = body.blocks.iter().map(|block| {
            // The compiler cannot analyse a conditional tail call, so the jump that it adds after one would stay.
            let is_plain = !(block.has(Traits::TAIL_CALL) && block.has(Traits::FALLS_THROUGH));
            Cloning { can_copy: is_plain && !block.has(Traits::LANDING_PAD), can_redirect: is_plain }
        });
        let (calls, lengths) = (Vec::new(), vec![0; body.blocks.len()]);
        seen.reserve(2 * body.blocks.len());
        let mut flow = ControlFlow { edges: seen, calls, lengths, cloning: cloning.collect() };
        let (mut switches, mut last_branching) = (Vec::new(), None);
        // Unlike a `for` loop, this keeps the decoder in registers.
        body.instructions().for_each(|(from, instruction)| {
            flow.lengths[from.get()] += 1;
            let cloning = &mut flow.cloning[from.get()];
            let is_conditional = || matches!(instruction.flow, Flow::Conditional(_));
            let call = |to| Call { block: from, from: instruction.address, to, is_conditional: is_conditional() };
            // Unwind tables allow one prologue on aarch64.
            cloning.can_copy &= !instruction.opens_frame;
            match instruction.flow {
                // Only inline assembly has a branch that does not end its block.
                Flow::Next | Flow::Call(_) if last_branching == Some(from) => *cloning = Cloning::default(),
                Flow::Next | Flow::Return | Flow::Stop => {}
                Flow::Call(target) => {
                    // A call that may unwind to a pad lies between labels, which cannot be copied.
                    cloning.can_copy &= !has_pads;
                    flow.calls.extend(target.map(call));
                }
                Flow::Jump(target) | Flow::Conditional(target) if body.is_tail_call(from, &instruction) => {
                    flow.calls.push(call(target))
                }
                Flow::Jump(target) | Flow::Conditional(target) => {
                    flow.edges.extend(body.target(target).map(|to| Edge { from, to, kind: EdgeKind::Jump, count: 0 }));
                    last_branching = Some(from);
                }
                Flow::IndirectJump if body.is_tail_call(from, &instruction) => {}
                Flow::IndirectJump => {
                    // On aarch64 a jump table's entries are relative to a label in this very block.
                    cloning.can_copy &= body.architecture == Architecture::X86_64;
                    cloning.can_redirect = false;
                    switches.push(from);
                }
            }
        });
        // A jump to the address of an empty block may be meant for the next one, so its edge is not certain.
        for (index, _) in body.blocks.iter().enumerate().filter(|(_, block)| block.size == 0) {
            flow.cloning.iter_mut().skip(index).take(2).for_each(|cloning| cloning.can_copy = false);
        }
        complete(&mut flow.edges, frame, &switches);
        flow
    }
}

/// Adds the fallthroughs to a function's jumps, and the likely cases of its `switches`, and sorts them all.
pub fn complete(edges: &mut Vec<Edge>, frame: Frame, switches: &[BlockIndex]) {
    let falling = (0..).zip(frame.traits).filter(|(_, traits)| traits.has(Traits::FALLS_THROUGH));
    let fall = |from| Edge { from: BlockIndex(from), to: BlockIndex(from + 1), kind: EdgeKind::Fallthrough, count: 0 };
    edges.extend(falling.map(|(from, _)| fall(from)));
    if !switches.is_empty() {
        guess_cases(edges, frame, switches);
    }
    sum_by_key(edges, Edge::key, |edge| &mut edge.count);
}

fn guess_cases(edges: &mut Vec<Edge>, frame: Frame, switches: &[BlockIndex]) {
    let mut is_reached: Vec<bool> = frame.traits.iter().map(|traits| traits.has(Traits::LANDING_PAD)).collect();
    is_reached[frame.entry.get()] = true;
    edges.iter().filter(|edge| edge.from != edge.to).for_each(|edge| is_reached[edge.to.get()] = true);
    let cases: Vec<BlockIndex> =
        (0..is_reached.len()).filter(|&index| !is_reached[index]).map(BlockIndex::new).collect();
    let allowed = (GUESSED_EDGES_PER_BLOCK * is_reached.len() / cases.len().max(1)).min(switches.len());
    for to in cases {
        // A case mostly follows its switch, so the nearest ones before it come first.
        let (before, after) = switches.split_at(switches.partition_point(|&switch| switch < to));
        let sources = before.iter().rev().chain(after).take(allowed);
        edges.extend(sources.map(|&from| Edge { from, to, kind: EdgeKind::Indirect, count: 0 }));
    }
}
