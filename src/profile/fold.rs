//! Turns the graph of a function that was laid out already back into the graph that the compiler starts from.
//!
//! A clone carries its original's id, so the two become one block. On aarch64 a conditional branch to another part
//! goes through an added `b`, and at times an empty block before that. They have ids above all the others, and are
//! passed through.

use super::graph::{Edge, EdgeKind, Graph, Node};
use super::trails::Trails;
use crate::binary::{Architecture, BlockIndex, Body, Flow, Traits};
use crate::samples::sum_by_key;

/// The most blocks on the way through added ones. It ends the search in a circle of jumps.
const LONGEST_WAY: usize = 8;

/// Folds `graph` in place. Returns the new index of each old block, or `None` if nothing changed.
pub fn fold(graph: &mut Graph, body: &Body) -> Option<Vec<BlockIndex>> {
    let mut by_id: Vec<usize> = (0..graph.nodes.len()).collect();
    by_id.sort_by_key(|&index| (graph.nodes[index].id, index != graph.entry.get()));
    let mut stand_ins: Vec<usize> = (0..graph.nodes.len()).collect();
    for copies in by_id.chunk_by(|&left, &right| graph.nodes[left].id == graph.nodes[right].id) {
        copies.iter().for_each(|&copy| stand_ins[copy] = copies[0]);
    }
    let mut next = vec![None; stand_ins.len()];
    for (index, target) in by_id.iter().rev().map_while(|&index| Some((index, added_jump(body, index)?))) {
        next[index] = Some(target);
    }
    let mut is_added = vec![false; stand_ins.len()];
    for index in (0..next.len()).filter(|&index| next[index].is_some()) {
        let mut way = std::iter::successors(Some(index), |&block| next[block]).take(LONGEST_WAY);
        if let Some(target) = way.find(|&block| next[block].is_none()) {
            (is_added[index], stand_ins[index]) = (true, stand_ins[target]);
        }
    }
    if stand_ins.iter().enumerate().all(|(index, &stand_in)| index == stand_in) {
        return None;
    }

    let (mut nodes, mut renumbered) = (Vec::<Node>::new(), vec![BlockIndex(0); stand_ins.len()]);
    for index in (0..stand_ins.len()).filter(|&index| stand_ins[index] == index) {
        renumbered[index] = BlockIndex::new(nodes.len());
        nodes.push(Node { count: 0, ..graph.nodes[index] });
    }
    let renumbered: Vec<BlockIndex> = stand_ins.iter().map(|&stand_in| renumbered[stand_in]).collect();
    (0..stand_ins.len())
        .filter(|&index| !is_added[index])
        .for_each(|index| nodes[renumbered[index].get()].count += graph.nodes[index].count);
    graph.edges.retain(|edge| !is_added[edge.from.get()]);
    for edge in &mut graph.edges {
        let kind = if is_added[edge.to.get()] { edge.kind.max(EdgeKind::Jump) } else { edge.kind };
        *edge = Edge { from: renumbered[edge.from.get()], to: renumbered[edge.to.get()], kind, count: edge.count };
    }
    sum_by_key(&mut graph.edges, Edge::key, |edge| &mut edge.count);
    graph.trails = Some(Box::new(Trails::new(&std::mem::take(&mut graph.runs), &renumbered, &is_added)));
    (graph.nodes, graph.entry) = (nodes, renumbered[graph.entry.get()]);
    Some(renumbered)
}

/// Where a block leads, if it is only a `b` into another part, or is empty and comes before one.
fn added_jump(body: &Body, index: usize) -> Option<usize> {
    let block = &body.blocks[index];
    let is_empty = block.size == 0 && block.has(Traits::FALLS_THROUGH);
    let is_candidate = body.architecture == Architecture::Aarch64 && index != body.entry.get();
    let jump = body.blocks.get(index + usize::from(is_empty)).filter(|jump| is_candidate && jump.size == 4)?;
    let Flow::Jump(target) = body.instruction(jump.address)?.flow else { return None };
    let target = body.target(target)?.get();
    body.parts().iter().any(|part| part.blocks.contains(&index) && !part.blocks.contains(&target)).then_some(target)
}
