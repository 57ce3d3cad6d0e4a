//! Lays out one function: which blocks stay, which are cloned, their order, and where that order may be cut.

use std::ops::Range;

use super::cloning::clone_paths;
use super::cost::{Model, taken_jumps};
use super::draft::Draft;
use super::{Options, Rules, steady};
use crate::binary::{BlockIndex, Traits};
use crate::profile::Graph;

/// A block this small may be only a jump, which vanishes if its target comes next.
const LARGEST_JUMP: u32 = 5;
/// A function whose costs fall by less than this share of its blocks' counts stays as the compiler made it.
const LEAST_GAIN: f64 = 0.002;
/// Neighbours with no fallthrough between them part if one has less than this share of the other's heat. Otherwise
/// they stay in one section, where the jumps between them can be short. The second share is for code that fits the
/// TLB, where more pieces cost no pages.
const LEAST_LIKENESS: [f64; 2] = [0.4, 0.6];
/// They also stay if their heats differ by less than this. Rare code in pieces would only touch more pages.
const LEAST_HEAT_GAP: f64 = 0.01;

pub struct Shape {
    pub draft: Draft,
    /// All blocks of the draft.
    pub order: Vec<u32>,
    /// The stretches of `order` that may be placed apart.
    pub pieces: Vec<Range<usize>>,
    /// How many fewer jumps are taken, or `None` if the function stays as it is.
    pub saved: Option<f64>,
    /// Whether it is an earlier layout's, so that each piece stays a cluster.
    pub is_previous: bool,
}

impl Shape {
    pub fn new(graph: &Graph, draft: Draft, order: Vec<u32>, pieces: Vec<Range<usize>>) -> Shape {
        let mut shape = Shape { draft, order, pieces, saved: None, is_previous: false };
        let falls = shape.draft.fallthrough_count(&shape.stretches());
        shape.saved = Some(falls + taken_jumps(graph) - graph.edges.iter().map(|edge| edge.count as f64).sum::<f64>());
        shape
    }

    /// The blocks of each piece.
    pub fn stretches(&self) -> Vec<&[u32]> {
        self.pieces.iter().map(|piece| &self.order[piece.clone()]).collect()
    }
}

pub fn shape(graph: &Graph, rules: &Rules, options: &Options, model: &Model) -> Shape {
    if !rules.may_reorder || graph.nodes.iter().all(|node| node.count as f64 <= model.rare) {
        return untouched(graph, model);
    }
    let mut draft = Draft::new(graph, model);
    let mut order: Vec<u32> = (0..draft.blocks.len() as u32).collect();
    let may_cut = rules.may_cut && !model.fits_cache;
    if options.reorder_blocks && order.len() > 2 {
        order = steady::order(&draft);
        for _ in 0..if rules.may_clone { options.effort.cloning_rounds() } else { 0 } {
            let Some(better) = with_clones(graph, &draft, &order, model) else { break };
            (draft, order) = better;
        }
        steady::sort_paths(&mut draft);
        if may_cut && model.fits_tlb {
            steady::sort_runs(&draft, &mut order);
        }
    }
    let mut pieces: Vec<_> =
        if may_cut { cut(&draft, &order, model) } else { std::iter::once(0..order.len()).collect() };
    let cold = draft.cold().collect();
    for block in if rules.may_split { unsafe_to_split_off(graph, cold) } else { cold } {
        order.push(draft.keep(graph, block, 0.0));
    }
    pieces.last_mut().expect("the entry is in a piece").end = order.len();

    let shape = Shape::new(graph, draft, order, pieces);
    let Shape { draft, pieces, saved, .. } = &shape;
    let cold_bytes = draft.cold().map(|block| u64::from(graph.nodes[block.get()].size)).sum();
    let counts = || draft.blocks.iter().map(|block| block.count);
    let gain = saved.unwrap_or(0.0) + model.dilution_cost(cold_bytes, counts().fold(0.0, f64::max));
    let is_needless =
        gain <= LEAST_GAIN * counts().sum::<f64>() && pieces.len() == 1 && (model.fits_cache || cold_bytes == 0);
    if is_needless && !graph.is_laid_out {
        return untouched(graph, model);
    }
    shape
}

/// The shape of a function that is only moved, whole. Its order is still written, since it may be an earlier layout's.
fn untouched(graph: &Graph, model: &Model) -> Shape {
    let draft = Draft::of_blocks(graph, model, |_, _| true);
    let order = draft.positions.clone();
    Shape { pieces: std::iter::once(0..order.len()).collect(), draft, order, saved: None, is_previous: false }
}

/// The draft with more clones and its new order, if they really save more than they cost.
fn with_clones(graph: &Graph, draft: &Draft, order: &[u32], model: &Model) -> Option<(Draft, Vec<u32>)> {
    let mut cloned = draft.clone();
    let cost = clone_paths(graph, &mut cloned, order, model);
    let new_order = (cloned.paths.len() > draft.paths.len()).then(|| steady::order(&cloned))?;
    (cloned.fallthrough_count(&[&new_order]) - cost > draft.fallthrough_count(&[order])).then_some((cloned, new_order))
}

/// Cuts `order` where its heat changes.
fn cut(draft: &Draft, order: &[u32], model: &Model) -> Vec<Range<usize>> {
    let falls = draft.fallthroughs(&[order]);
    let least_likeness = LEAST_LIKENESS[usize::from(model.fits_tlb)];
    let holds = |&before: &u32, &after: &u32| {
        let (from, to) = (draft.blocks[before as usize].count, draft.blocks[after as usize].count);
        match falls[before as usize] {
            Some(jump) => model.cut_cost(from, to, draft.jumps[jump as usize].count) >= 0.0,
            None => {
                let (cooler, hotter) = (model.heat(from.min(to)), model.heat(from.max(to)));
                cooler > least_likeness * hotter || hotter - cooler < LEAST_HEAT_GAP
            }
        }
    };
    let mut end = 0;
    let pieces = order.chunk_by(holds).map(|piece| {
        end += piece.len();
        end - piece.len()..end
    });
    pieces.collect()
}

/// Whether a part of just these blocks could have no bytes. It would still have an unwind record, at the address of the
/// next part, and the linker keeps only one record for an address: an exception in that next part ends the program.
pub fn could_be_empty(graph: &Graph, mut blocks: impl Iterator<Item = BlockIndex> + Clone) -> bool {
    blocks.clone().all(|block| graph.nodes[block.get()].size <= LARGEST_JUMP)
        && blocks.any(|block| graph.nodes[block.get()].is_unreachable())
}

/// Those of the `cold` blocks that must stay in the function's last hot part.
///
/// A landing pad at the very start of a section reads as none. The compiler guards against that, but not when empty
/// blocks come before the pad, so those must not open the cold part.
pub fn unsafe_to_split_off(graph: &Graph, mut cold: Vec<BlockIndex>) -> Vec<BlockIndex> {
    let is_pad = |block: &BlockIndex| graph.nodes[block.get()].traits.has(Traits::LANDING_PAD);
    let may_vanish = |block: &BlockIndex| graph.nodes[block.get()].size <= LARGEST_JUMP && !is_pad(block);
    if could_be_empty(graph, cold.iter().copied()) {
        return cold;
    }
    if !graph.is_laid_out {
        let leading = cold.iter().take_while(|block| may_vanish(block)).count();
        cold.truncate(if cold.get(leading).is_some_and(is_pad) { leading } else { 0 });
    } else {
        let has_pads = cold.iter().any(is_pad);
        cold.retain(|block| has_pads && may_vanish(block));
    }
    cold
}
