//! The flow through a changed function: the old counts where blocks and edges match, and repair for the rest.

use super::LEAST_LIKENESS;
use super::guess::guess;
use super::nest::Nest;
use super::versions::Versions;
use crate::binary::BlockIndex;
use crate::profile::graph::{Edge, EdgeKind};
use crate::profile::repair::{self, Count, Frame};
use crate::profile::sampled::SiteKind;
use crate::profile::saved::Function;
use crate::profile::shape::Shape;
use crate::samples::sum_by_key;
use crate::sorted::with_key;

/// A block that is less like its hot partner than this does not get its count.
const LEAST_LIKENESS_IF_HOT: f32 = 0.25;

pub struct Flow {
    pub entry: BlockIndex,
    /// All of them, with their counts.
    pub edges: Vec<Edge>,
    /// Of the blocks.
    pub counts: Vec<u64>,
}

impl Flow {
    /// No flow, along the edges of `shape` and its known `cases`.
    pub fn idle<F: Copy>(shape: &Shape<F>, cases: Vec<Edge>) -> Flow {
        Flow { entry: shape.entry, edges: shape.edges(cases), counts: vec![0; shape.blocks.len()] }
    }

    /// The flow that was sampled. With the noise taken out first, all that is out of balance afterwards comes from changes to the code.
    pub fn measured(Function { shape, tally, .. }: &Function) -> Flow {
        let (mut tally, traits) = (tally.clone(), shape.traits());
        tally.settle(&traits);
        let (mut edges, entry) = (shape.edges(tally.edges()), shape.entry);
        let counts = repair::from_edges(Frame { traits: &traits, entry }, &mut edges, &tally.passages(traits.len()));
        Flow { entry, edges, counts }
    }

    /// How often the function was called.
    pub fn entries(&self) -> u64 {
        self.counts[self.entry.get()]
    }

    pub fn scaled(&self, share: f64) -> Flow {
        let scale = |count: u64| (count as f64 * share).round() as u64;
        let edges = self.edges.iter().map(|edge| Edge { count: scale(edge.count), ..*edge }).collect();
        Flow { entry: self.entry, edges, counts: self.counts.iter().copied().map(scale).collect() }
    }

    /// This flow of the old version, on the new one.
    pub fn carried<F: Copy + Default>(&self, versions: &Versions<F>, is_cold: &impl Fn(F) -> bool) -> Flow {
        let Versions { old, new, blocks, originals } = versions;
        let mut known = vec![None; new.blocks.len()];
        for ((block, &count), partner) in old.blocks.iter().zip(&self.counts).zip(blocks) {
            // Code is not cold merely for standing where cold code stood.
            let least = if count > 0 { LEAST_LIKENESS_IF_HOT } else { LEAST_LIKENESS };
            partner
                .iter()
                .filter(|partner| block.fingerprint.likeness(new.blocks[partner.get()].fingerprint) >= least)
                .for_each(|partner| *known[partner.get()].get_or_insert(0) += count);
        }
        let moved = |block: BlockIndex| blocks[block.get()].filter(|partner| known[partner.get()].is_some());
        let mut moved: Vec<_> = self
            .edges
            .iter()
            .filter_map(|edge| Some(Edge { from: moved(edge.from)?, to: moved(edge.to)?, ..*edge }))
            .collect();
        let ran: Vec<_> =
            moved.iter().filter(|edge| edge.kind == EdgeKind::Indirect && edge.count > 0).copied().collect();
        let ran = new.split(&ran);
        let idle = new.join(|index, member| Flow::idle(member.shape, cases(member.shape, &ran[index])));
        let edges = &idle.edges;
        sum_by_key(&mut moved, |edge| (edge.from, edge.to), |edge| &mut edge.count);

        let hint = |(index, edge): (usize, &Edge)| {
            let ends = (originals[edge.from.get()], originals[edge.to.get()]);
            let count = moved[moved.binary_search_by_key(&ends, |old| (old.from, old.to)).ok()?].count;
            let is_twin = edges[..index].last().is_some_and(|last| (last.from, last.to) == (edge.from, edge.to));
            Some(if is_twin { 0 } else { count })
        };
        let hints: Vec<_> = edges.iter().enumerate().map(hint).collect();
        // What is known of a cloned block holds only for the sum of its copies, unless that is nothing.
        let mut is_cloned = vec![false; originals.len()];
        for (block, original) in originals.iter().enumerate().filter(|&(block, original)| block != original.get()) {
            (is_cloned[block], is_cloned[original.get()]) = (true, true);
            known[block] = known[original.get()];
        }
        let count = |known: Option<u64>, block: usize| {
            known.filter(|&count| count == 0 || !is_cloned[block]).map_or(Count::UNKNOWN, Count::Known)
        };
        let ways = edges.iter().zip(&hints).map(|(edge, &hint)| count(hint, edge.from.get())).collect();
        let blocks = known.into_iter().enumerate().map(|(block, known)| count(known, block)).collect();
        idle.completed(new, blocks, ways, &hints, is_cold)
    }

    /// The flow of a function of which nothing is known but how often it is called.
    pub fn guessed<F: Copy + Default>(nest: &Nest<F>, calls: u64, is_cold: &impl Fn(F) -> bool) -> Flow {
        let (idle, mut blocks) = (nest.outline(), vec![Count::UNKNOWN; nest.blocks.len()]);
        blocks[idle.entry.get()] = Count::Known(calls);
        let ways = vec![Count::UNKNOWN; idle.edges.len()];
        idle.completed(nest, blocks, ways, &[], is_cold)
    }

    fn completed<F: Copy + Default>(
        mut self,
        nest: &Nest<F>,
        mut blocks: Vec<Count>,
        mut ways: Vec<Count>,
        hints: &[Option<u64>],
        is_cold: &impl Fn(F) -> bool,
    ) -> Flow {
        // New code that calls what never ran most likely handles an error.
        for call in nest.calls.iter().filter(|call| call.kind != SiteKind::Conditional && is_cold(call.callee)) {
            if let block @ Count::Guessed { .. } = &mut blocks[call.block.get()] {
                *block = Count::Known(0);
            }
        }
        let frame = Frame { traits: &nest.traits(), entry: self.entry };
        guess(&nest.blocks, &self.edges, &mut blocks, &mut ways, hints);
        self.counts = repair::from_matches(frame, &mut self.edges, &blocks, &ways);
        self
    }
}

/// The cases that `ran` in the old build, as edges of each switch in the new, since jump tables are not read.
fn cases<F: Copy>(new: &Shape<F>, ran: &[Edge]) -> Vec<Edge> {
    let originals = if ran.is_empty() { return Vec::new() } else { new.originals() };
    let switches = new.sites.iter().filter(|site| new.is_switch(site));
    let cases = switches.flat_map(|site| {
        let own = with_key(ran, originals[site.block.get()], |edge| edge.from).iter();
        own.map(|edge| Edge { from: site.block, count: 0, ..*edge })
    });
    cases.collect()
}
