//! Takes the sampling noise out of a network's measured flows, in nearly linear time.
//!
//! On a spanning tree there is just one way to balance the nodes. The tree of the heaviest arcs puts each correction
//! where it is smallest in proportion, which is nearly what minimum-cost flow would find with a search for each node.

use std::cmp::Reverse;

use super::circulation::Arc;

/// Balances each group of nodes that measured arcs join, but for what the group as a whole gains or loses.
pub fn smooth(nodes: usize, arcs: &mut [Arc]) {
    let mut heavy: Vec<u32> = (0..).zip(&*arcs).filter(|(_, arc)| arc.flow > 0).map(|(index, _)| index).collect();
    if heavy.is_empty() {
        return;
    }
    heavy.sort_unstable_by_key(|&index| (Reverse(arcs[index as usize].flow), index));
    let mut nodes: Vec<Node> = (0..nodes as u32).map(|leader| Node { leader, ..Node::default() }).collect();
    for arc in arcs.iter() {
        nodes[arc.from as usize].excess -= arc.flow as i64;
        nodes[arc.to as usize].excess += arc.flow as i64;
    }
    for index in heavy {
        let ends = [arcs[index as usize].from, arcs[index as usize].to];
        let [one, other] = ends.map(|end| leader(&mut nodes, end));
        if one != other {
            nodes[one.max(other) as usize].leader = one.min(other);
            for end in ends {
                nodes[end as usize].degree += 1;
                nodes[end as usize].arcs ^= index;
            }
        }
    }
    // Each leaf passes its excess along its one arc, and is taken off the tree. The leaders stay as the roots.
    for first in 0..nodes.len() {
        let mut leaf = first;
        while nodes[leaf].degree == 1 && nodes[leaf].leader != leaf as u32 {
            let Node { arcs: index, excess, .. } = nodes[leaf];
            let arc = &mut arcs[index as usize];
            let (sign, parent) = if arc.from == leaf as u32 { (1, arc.to) } else { (-1, arc.from) };
            let flow = arc.flow.saturating_add_signed(sign * excess).max(arc.floor);
            let passed = sign * (flow as i64 - std::mem::replace(&mut arc.flow, flow) as i64);
            (nodes[leaf].degree, leaf) = (0, parent as usize);
            nodes[leaf] = Node {
                degree: nodes[leaf].degree - 1,
                arcs: nodes[leaf].arcs ^ index,
                excess: nodes[leaf].excess + passed,
                ..nodes[leaf]
            };
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// A node of the same tree, and in the end the lowest.
    leader: u32,
    degree: u32,
    /// The exclusive or of its arcs in the tree, which for a leaf is its only one.
    arcs: u32,
    excess: i64,
}

fn leader(nodes: &mut [Node], mut node: u32) -> u32 {
    while nodes[node as usize].leader != node {
        let grandparent = nodes[nodes[node as usize].leader as usize].leader;
        nodes[node as usize].leader = grandparent;
        node = grandparent;
    }
    node
}
