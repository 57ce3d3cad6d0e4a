//! Graphs for Graphviz: a function's blocks, and the calls among the hottest functions.

use std::collections::BTreeMap;

use indicatif::HumanCount;

use super::words::percent;
use super::{Explainer, Listing};
use crate::profile::{EdgeKind, TransferKind};
use crate::samples::printable;

impl Explainer<'_> {
    /// The blocks that ran and their edges. Solid edges fall through in the profiled binary.
    pub fn block_graph(&self, Listing { rank, row, blocks, .. }: &Listing) -> String {
        let most = blocks.iter().map(|block| block.count).max().unwrap_or(0) as f64;
        let nodes = blocks.iter().filter(|block| block.count > 0).map(|block| {
            let mut lines =
                vec![format!("block {} at +{:#x}", block.id, block.offset), HumanCount(block.count).to_string()];
            lines.extend(block.source.map(|source| format!("{}:{}", source.file, source.line)));
            node(block.id as usize, &lines, block.count as f64 / most)
        });
        let edges = self.graph(*rank).edges.iter().filter(|edge| edge.count > 0).map(|one| {
            let style = match one.kind {
                EdgeKind::Fallthrough => "solid",
                EdgeKind::Jump => "dashed",
                EdgeKind::Indirect => "dotted",
            };
            edge([one.from, one.to].map(|end| blocks[end.get()].id as usize), one.count, most, style)
        });
        digraph(row.name, nodes.chain(edges))
    }

    /// The `top` hottest functions, and the calls and tail calls among them.
    pub fn call_graph(&self, top: usize) -> String {
        let rows = self.rows(top);
        let nodes = rows.iter().enumerate().map(|(rank, row)| {
            node(rank, &[row.name.into(), percent(row.share)], row.share / rows[0].share.max(f64::MIN_POSITIVE))
        });
        let mut calls = BTreeMap::<_, u64>::new();
        for call in self.subject.profile.transfers.iter().filter(|transfer| transfer.kind != TransferKind::Return) {
            let ends = [call.from, call.to].map(|end| self.ranks[end.graph as usize]);
            if ends.iter().all(|&rank| rank < top) {
                *calls.entry(ends).or_default() += call.count;
            }
        }
        let most = calls.values().copied().max().unwrap_or(0) as f64;
        digraph(&self.path(), nodes.chain(calls.iter().map(|(&ends, &count)| edge(ends, count, most, "solid"))))
    }
}

fn digraph(title: &str, statements: impl Iterator<Item = String>) -> String {
    let (title, statements) = (escaped(title), statements.collect::<String>());
    format!("digraph {{\n  label=\"{title}\" labelloc=t\n  node [shape=box style=filled]\n{statements}}}\n")
}

/// `heat` is from 0 to 1.
fn node(number: usize, lines: &[String], heat: f64) -> String {
    let label = lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("\\n");
    format!("  {number} [label=\"{label}\" fillcolor=\"0.06 {:.2} 1\"]\n", 0.7 * heat.sqrt())
}

fn edge([from, to]: [usize; 2], count: u64, most: f64, style: &str) -> String {
    let width = 1.0 + 4.0 * count as f64 / most.max(1.0);
    format!("  {from} -> {to} [label=\"{}\" penwidth={width:.1} style={style}]\n", HumanCount(count))
}

/// In a label, Graphviz reads backslashes as commands, and `&` as the start of an entity.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
