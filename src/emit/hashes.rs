//! The `g` and `h` lines of the cluster file: the counts and hashes with which clang 22 matches changed code by itself.

use std::fmt::Write;

use crate::binary::Binary;
use crate::profile::Graph;
use crate::samples::sum_by_key;

/// Both lines of one function.
pub fn lines(binary: &Binary, graph: &Graph) -> String {
    let mut hashes = binary.block_hashes(graph.function);
    // A clone has its original's id.
    hashes.sort_by_key(|&(id, _)| id);
    hashes.dedup_by_key(|&mut (id, _)| id);
    if hashes.is_empty() {
        return String::new();
    }
    let mut edges: Vec<_> = graph.edges.iter().filter(|edge| edge.count > 0).copied().collect();
    sum_by_key(&mut edges, |edge| (edge.from, edge.to), |edge| &mut edge.count);
    let (mut text, mut edges) = (String::from("g"), edges.into_iter().peekable());
    // The compiler matches only the blocks that are named here, so those that did not run are too.
    for (index, node) in graph.nodes.iter().enumerate() {
        let _ = write!(text, " {}:{}", node.id.0, node.count);
        while let Some(edge) = edges.next_if(|edge| edge.from.get() == index) {
            let _ = write!(text, ",{}:{}", graph.nodes[edge.to.get()].id.0, edge.count);
        }
    }
    text += "\nh";
    hashes.iter().for_each(|(id, hash)| _ = write!(text, " {}:{hash:x}", id.0));
    text + "\n"
}
