//! The flow through a changed function: the old counts where blocks and edges match, and repair for the rest.

use super::LEAST_LIKENESS;
use super::guess::guess;
use crate::binary::BlockIndex;
use crate::profile::graph::{Edge, EdgeKind};
use crate::profile::repair::{self, Count, Frame};
use crate::profile::sampled::{SiteKind, Tally};
use crate::profile::shape::Shape;
use crate::samples::sum_by_key;
use crate::sorted::with_key;

pub struct Flow {
    /// All of them, with their counts.
    pub edges: Vec<Edge>,
    /// Of the blocks.
    pub counts: Vec<u64>,
}

impl Flow {
    /// The flow of `tally`, which is settled, given the new one of each of the old `blocks`.
    pub fn carried<F: Copy>(
        old: &Shape<u32>,
        tally: &Tally<u32>,
        new: &Shape<F>,
        blocks: &[Option<BlockIndex>],
        is_cold: &impl Fn(F) -> bool,
    ) -> Flow {
        // With the noise taken out first, all that is out of balance afterwards comes from changes to the code.
        let (traits, mut old_edges) = (old.traits(), old.edges(tally.edges()));
        let frame = Frame { traits: &traits, entry: old.entry };
        let old_counts = repair::from_edges(frame, &mut old_edges, &tally.passages(traits.len()));

        let mut known = vec![None; new.blocks.len()];
        for ((block, count), partner) in old.blocks.iter().zip(old_counts).zip(blocks) {
            // Code is not cold merely for standing where cold code stood.
            let is_alike = |partner: &BlockIndex| {
                block.fingerprint.likeness(new.blocks[partner.get()].fingerprint) >= LEAST_LIKENESS
            };
            partner
                .iter()
                .filter(|partner| count > 0 || is_alike(partner))
                .for_each(|partner| *known[partner.get()].get_or_insert(0) += count);
        }
        let moved = |block: BlockIndex| blocks[block.get()].filter(|partner| known[partner.get()].is_some());
        let mut moved: Vec<_> = old_edges
            .iter()
            .filter_map(|edge| Some(Edge { from: moved(edge.from)?, to: moved(edge.to)?, ..*edge }))
            .collect();
        let originals = new.originals();
        let edges = new.edges(cases(new, &originals, &moved));
        sum_by_key(&mut moved, |edge| (edge.from, edge.to), |edge| &mut edge.count);

        let hint = |(index, edge): (usize, &Edge)| {
            let ends = (originals[edge.from.get()], originals[edge.to.get()]);
            let count = moved[moved.binary_search_by_key(&ends, |old| (old.from, old.to)).ok()?].count;
            let is_twin = edges[..index].last().is_some_and(|last| (last.from, last.to) == (edge.from, edge.to));
            Some(if is_twin { 0 } else { count })
        };
        let hints: Vec<_> = edges.iter().enumerate().map(hint).collect();
        // What is known of a cloned block holds only for the sum of its copies.
        let mut is_cloned = vec![false; originals.len()];
        for (block, original) in originals.iter().enumerate().filter(|&(block, original)| block != original.get()) {
            (is_cloned[block], is_cloned[original.get()]) = (true, true);
        }
        let count =
            |known: Option<u64>, block: usize| known.filter(|_| !is_cloned[block]).map_or(Count::UNKNOWN, Count::Known);
        let ways = edges.iter().zip(&hints).map(|(edge, &hint)| count(hint, edge.from.get())).collect();
        let blocks = known.into_iter().enumerate().map(|(block, known)| count(known, block)).collect();
        Flow::completed(new, edges, blocks, ways, &hints, is_cold)
    }

    /// The flow of a function of which nothing is known but how often it is called.
    pub fn guessed<F: Copy>(shape: &Shape<F>, calls: u64, is_cold: &impl Fn(F) -> bool) -> Flow {
        let (edges, mut blocks) = (shape.edges(Vec::new()), vec![Count::UNKNOWN; shape.blocks.len()]);
        blocks[shape.entry.get()] = Count::Known(calls);
        let ways = vec![Count::UNKNOWN; edges.len()];
        Flow::completed(shape, edges, blocks, ways, &[], is_cold)
    }

    fn completed<F: Copy>(
        shape: &Shape<F>,
        mut edges: Vec<Edge>,
        mut blocks: Vec<Count>,
        mut ways: Vec<Count>,
        hints: &[Option<u64>],
        is_cold: &impl Fn(F) -> bool,
    ) -> Flow {
        // New code that calls what never ran most likely handles an error.
        for site in shape.sites.iter().filter(|site| site.kind != SiteKind::Conditional) {
            if site.target.function().is_some_and(is_cold) && matches!(blocks[site.block.get()], Count::Guessed { .. })
            {
                blocks[site.block.get()] = Count::Known(0);
            }
        }
        let frame = Frame { traits: &shape.traits(), entry: shape.entry };
        guess(&shape.blocks, &edges, &mut blocks, &mut ways, hints);
        Flow { counts: repair::from_matches(frame, &mut edges, &blocks, &ways), edges }
    }
}

/// The cases that ran in the old build, as edges of each switch in the new, since jump tables are not read.
fn cases<F: Copy>(new: &Shape<F>, originals: &[BlockIndex], moved: &[Edge]) -> Vec<Edge> {
    let mut ran: Vec<_> = moved.iter().filter(|edge| edge.kind == EdgeKind::Indirect && edge.count > 0).collect();
    ran.sort_unstable_by_key(|edge| edge.key());
    ran.dedup_by_key(|edge| edge.key());
    let switches = new.sites.iter().filter(|site| new.is_switch(site));
    let cases = switches.flat_map(|site| {
        let own = with_key(&ran, originals[site.block.get()], |edge| edge.from).iter();
        own.map(|edge| Edge { from: site.block, count: 0, ..**edge })
    });
    cases.collect()
}
