//! The counts to expect of the blocks and edges that were not seen.
//!
//! A way out of a block that ran gets a fraction of a sample: the less, the more often the block went another way.
//! That then spreads through the unseen blocks behind it. In a dense profile all of it is cold; in a sparse one the
//! nearest blocks stay warm, and are ordered like any others. Those with no way back, as before an abort, never do.

use super::cost::{Model, coldest};
use crate::binary::Traits;
use crate::profile::{EdgeKind, Graph, Node};
use crate::sorted::with_key;

/// The count to expect of a way out of a block that was seen once.
const UNSEEN_COUNT: f64 = 0.15;
/// The odds of a jump against a fallthrough, which the compiler thought the likelier.
const JUMP_ODDS: f64 = 0.5;

/// For each block and each edge of a graph, zero if it was seen or is cold.
pub struct Guesses {
    pub blocks: Vec<f64>,
    pub edges: Vec<f64>,
}

/// Whether so few independent samples leave any unseen code warm. Only then do the edges that did not run matter.
pub fn is_sparse(samples: u64) -> bool {
    coldest(samples) <= UNSEEN_COUNT
}

/// Returns `None` if all that was not seen is cold.
pub fn guess(graph: &Graph, model: &Model) -> Option<Guesses> {
    if UNSEEN_COUNT < model.coldest {
        return None;
    }
    let starts: Vec<usize> =
        (0..=graph.nodes.len()).map(|block| graph.edges.partition_point(|edge| edge.from.get() < block)).collect();
    let ways_out = |block: usize| starts[block]..starts[block + 1];
    let goes_on = have_a_way_back(graph);
    let ways_on = |block: usize| ways_out(block).filter(|&edge| goes_on[graph.edges[edge].to.get()]);
    let odds = |edge: usize| if graph.edges[edge].kind == EdgeKind::Fallthrough { 1.0 } else { JUMP_ODDS };
    let (mut blocks, mut edges) = (vec![0.0; graph.nodes.len()], vec![0.0; graph.edges.len()]);
    for block in postorder(graph, &starts).into_iter().rev() {
        let count = match graph.nodes[block].count {
            0 if blocks[block] < model.coldest => continue,
            0 => blocks[block],
            seen => UNSEEN_COUNT / (seen as f64).sqrt(),
        };
        let all_odds: f64 = ways_on(block).map(odds).sum();
        for edge in ways_on(block).filter(|&edge| graph.edges[edge].count == 0) {
            edges[edge] = count * odds(edge) / all_odds;
            blocks[graph.edges[edge].to.get()] += edges[edge];
        }
    }
    blocks
        .iter_mut()
        .zip(&graph.nodes)
        .filter(|(count, node)| **count < model.coldest || node.count > 0)
        .for_each(|(count, _)| *count = 0.0);
    Some(Guesses { blocks, edges })
}

/// Whether each block leads to one that was seen or returns. An indirect jump may lead anywhere.
fn have_a_way_back(graph: &Graph) -> Vec<bool> {
    let is_back =
        |node: &Node| node.count > 0 || node.traits.has(Traits::RETURNS) || node.traits.has(Traits::INDIRECT_JUMP);
    let mut found: Vec<bool> = graph.nodes.iter().map(is_back).collect();
    let mut ways_in: Vec<_> = graph.edges.iter().map(|edge| (edge.to.get(), edge.from.get())).collect();
    ways_in.sort_unstable();
    let mut stack: Vec<usize> = (0..found.len()).filter(|&block| found[block]).collect();
    while let Some(block) = stack.pop() {
        let sources = with_key(&ways_in, block, |way| way.0).iter().map(|way| way.1);
        stack.extend(sources.filter(|&source| !std::mem::replace(&mut found[source], true)));
    }
    found
}

/// The seen blocks and the unseen ones behind them, each before all that lead to it, loops aside.
fn postorder(graph: &Graph, starts: &[usize]) -> Vec<usize> {
    let mut is_visited: Vec<bool> = graph.nodes.iter().map(|node| node.count > 0).collect();
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in (0..graph.nodes.len()).filter(|&block| graph.nodes[block].count > 0) {
        stack.push((root, starts[root]..starts[root + 1]));
        while let Some((block, edges)) = stack.last_mut() {
            match edges.next().map(|edge| graph.edges[edge].to.get()) {
                Some(next) if !std::mem::replace(&mut is_visited[next], true) => {
                    stack.push((next, starts[next]..starts[next + 1]))
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
    }
    order
}
