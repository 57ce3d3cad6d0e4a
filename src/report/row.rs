//! The figures of one function.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::Explainer;
use crate::address::LinkAddress;
use crate::layout::cost::taken_jumps;
use crate::profile::Graph;

/// A function's line in the table. Counts are on the profile's scale, after repair.
#[derive(Clone, Debug, Serialize)]
pub struct Row<'a> {
    /// Its demangled name.
    pub name: &'a str,
    /// Its name in the binary.
    pub symbol: Cow<'a, str>,
    /// Its entry. JSON has it as hexadecimal text, since a kernel's addresses do not fit a double.
    #[serde(serialize_with = "as_hex")]
    pub address: LinkAddress,
    /// Its share of the binary's execution, from 0 to 1.
    pub share: f64,
    /// How often it was entered.
    pub entries: u64,
    /// How many blocks it has.
    pub block_count: usize,
    /// The bytes of its blocks that ran.
    pub hot_bytes: u64,
    /// The bytes that move to its cold part.
    pub cold_bytes: u64,
    /// The branches that are taken from one of its blocks to another, before the layout.
    pub taken_jumps: u64,
    /// How many of them the layout saves.
    pub saved: i64,
    /// The contiguous parts that it will be in, apart from its cold one.
    pub hot_parts: usize,
    /// How many of its paths are cloned.
    pub cloned_paths: usize,
    /// Whether it stays as the compiler makes it, and is only moved.
    pub is_untouched: bool,
}

impl Explainer<'_> {
    /// The figures of the function at `rank`.
    pub fn row(&self, rank: usize) -> Row<'_> {
        let (binary, graph, layout) = (&self.subject.binary, self.graph(rank), self.layout(rank));
        let mut is_kept = vec![false; graph.nodes.len()];
        layout.forecast.blocks.iter().for_each(|block| is_kept[block.origin.get()] = true);
        let bytes = |is_counted: &dyn Fn(usize) -> bool| {
            (0..graph.nodes.len())
                .filter(|&block| is_counted(block))
                .map(|block| u64::from(graph.nodes[block].size))
                .sum()
        };
        Row {
            name: self.names.of(graph.function),
            symbol: String::from_utf8_lossy(binary.names(graph.function).next().unwrap_or_default()),
            address: binary.entry(graph.function),
            share: execution(graph) / self.execution.max(1.0),
            entries: graph.nodes[graph.entry.get()].count,
            block_count: graph.nodes.len(),
            hot_bytes: bytes(&|block| graph.nodes[block].count > 0),
            cold_bytes: bytes(&|block| !is_kept[block]),
            taken_jumps: taken_jumps(graph) as u64,
            saved: layout.forecast.saved,
            hot_parts: layout.clusters.len(),
            cloned_paths: layout.paths.len(),
            is_untouched: layout.forecast.is_untouched,
        }
    }
}

/// The bytes of code that ran, each as often as it did.
pub fn execution(graph: &Graph) -> f64 {
    graph.nodes.iter().map(|node| node.count as f64 * f64::from(node.size)).sum()
}

fn as_hex<S: Serializer>(address: &LinkAddress, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{:#x}", address.0))
}
