//! One function in full: its blocks with their branch sites, its edges, and its new order.

use serde::Serialize;

use super::code::Code;
use super::sites::Site;
use super::{Explainer, Row};
use crate::binary::{BlockIndex, SourceLine, SourceLines, Traits};

/// All that is known of one function.
#[derive(Clone, Debug, Serialize)]
pub struct Listing<'a> {
    /// Its place among the functions, from the hottest.
    #[serde(skip)]
    pub rank: usize,
    /// Its figures.
    #[serde(flatten)]
    pub row: Row<'a>,
    /// What the counts of its sites are, where they are not simply as sampled.
    pub caveat: Option<&'static str>,
    /// The blocks of its graph, by address.
    pub blocks: Vec<Block<'a>>,
    /// Its clusters in the layout, the entry's first. Each block is named as in the cluster file: `7`, or `7.1` for a clone.
    pub new_order: Vec<Vec<String>>,
}

/// A block of the profiled binary.
#[derive(Clone, Debug, Serialize)]
pub struct Block<'a> {
    /// The compiler's name for it.
    pub id: u32,
    /// Its distance from the function's first byte.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
    /// How often it ran, after repair.
    pub count: u64,
    /// Where it starts in the source.
    pub source: Option<&'a SourceLine>,
    /// Whether the unwinder enters it.
    pub is_landing_pad: bool,
    /// The cluster that it moves to, or `None` for the cold part.
    pub cluster: Option<usize>,
    /// Its branches, by offset.
    pub sites: Vec<Site<'a>>,
}

impl Explainer<'_> {
    /// Reads the source lines of the functions at `ranks`.
    pub fn source_lines(&self, ranks: impl IntoIterator<Item = usize>) -> SourceLines {
        let mut functions: Vec<_> = ranks.into_iter().map(|rank| self.graph(rank).function).collect();
        functions.sort_unstable();
        self.subject.binary.source_lines(&functions)
    }

    /// Lists the function at `rank`.
    pub fn listing<'a>(&'a self, rank: usize, lines: &'a SourceLines) -> Listing<'a> {
        self.list(rank, &Code::new(self.subject, self.graph(rank)), lines, true)
    }

    /// The blocks that did not run have their sites only `with_cold_sites`.
    pub(super) fn list<'a>(
        &'a self,
        rank: usize,
        code: &Code<'a>,
        lines: &'a SourceLines,
        with_cold_sites: bool,
    ) -> Listing<'a> {
        let (graph, layout, row) = (self.graph(rank), self.layout(rank), self.row(rank));
        let blocks = (0..).zip(&graph.nodes).map(|(index, node)| {
            let block = code.block(BlockIndex(index));
            Block {
                id: node.id.0,
                offset: code.body.offset(block.address),
                size: node.size,
                count: node.count,
                source: lines.first_in(block.address..block.end()),
                is_landing_pad: node.traits.has(Traits::LANDING_PAD),
                cluster: None,
                sites: Vec::new(),
            }
        });
        let mut blocks: Vec<Block> = blocks.collect();
        for index in (0..code.body.blocks.len()).map(BlockIndex::new) {
            let block = &mut blocks[code.node(index).get()];
            if (with_cold_sites || block.count > 0) && self.subject.profile.stats.plain_samples == 0 {
                block.sites.append(&mut self.sites(code, index, lines));
            }
        }

        let names =
            layout.clusters.iter().enumerate().flat_map(|(index, names)| names.iter().map(move |name| (index, name)));
        for ((cluster, _), block) in names.zip(&layout.forecast.blocks).filter(|((_, name), _)| name.copy == 0) {
            blocks[block.origin.get()].cluster = Some(cluster);
        }
        let new_order = layout.clusters.iter().map(|names| names.iter().map(ToString::to_string).collect()).collect();
        Listing { rank, row, caveat: self.caveat(), blocks, new_order }
    }
}
