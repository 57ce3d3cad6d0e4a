//! How control will run through a function in its new shape, and what that saves.

use super::Stats;
use super::function::Shape;
use crate::binary::BlockIndex;
use crate::profile::{self, EdgeKind, Graph};
use crate::samples;

/// One function after the rebuild, on the profiled work. Counts are on the profile's scale.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forecast {
    /// The blocks of its clusters, one cluster after another.
    pub blocks: Vec<NewBlock>,
    /// The edges between them that run, by source.
    pub edges: Vec<NewEdge>,
    /// How many fewer branches are taken in it. A cut can make that negative.
    pub saved: i64,
    /// Whether it stays as the compiler makes it, and is only moved.
    pub is_untouched: bool,
}

/// A block or a clone in its new place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewBlock {
    /// The block of the graph that it is, or is a copy of.
    pub origin: BlockIndex,
    /// How often it runs.
    pub count: u64,
}

/// A way from one block to another, which are positions in [`Forecast::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewEdge {
    /// The block that it leaves.
    pub from: u32,
    /// The block that it enters.
    pub to: u32,
    /// How control passes.
    pub kind: EdgeKind,
    /// How often control passes.
    pub count: u64,
}

impl Forecast {
    /// `clusters` hold positions in the shape's draft. Rounding drops the counts that were only guessed.
    pub(super) fn new(graph: &Graph, Shape { draft, saved, .. }: &Shape, clusters: &[Vec<u32>]) -> Forecast {
        let (mut blocks, mut places) = (Vec::with_capacity(draft.blocks.len()), vec![0; draft.blocks.len()]);
        for &position in clusters.iter().flatten() {
            let block = &draft.blocks[position as usize];
            places[position as usize] = blocks.len() as u32;
            blocks.push(NewBlock { origin: block.origin, count: block.count.round() as u64 });
        }
        let falls = draft.fallthroughs(clusters);
        let edges = (0..).zip(&draft.jumps).map(|(index, jump)| NewEdge {
            from: places[jump.from as usize],
            to: places[jump.to as usize],
            kind: match jump.can_fall {
                true if falls[jump.from as usize] == Some(index) => EdgeKind::Fallthrough,
                true => EdgeKind::Jump,
                false => EdgeKind::Indirect,
            },
            count: jump.count.round() as u64,
        });
        let mut edges: Vec<_> = edges.filter(|edge| edge.count > 0).collect();
        edges.sort_by_key(|edge| edge.from);

        let falling = |kind, count| if kind == EdgeKind::Fallthrough { count as f64 } else { 0.0 };
        let before: f64 = graph.edges.iter().map(|edge| falling(edge.kind, edge.count)).sum();
        let after: f64 = edges.iter().map(|edge| falling(edge.kind, edge.count)).sum();
        let is_untouched = saved.is_none();
        Forecast { blocks, edges, saved: if is_untouched { 0 } else { (after - before) as i64 }, is_untouched }
    }
}

/// The share of its processes' taken branches that a binary's mapped code takes. It is 1 where the recordings show no
/// others, as plain samples do not.
pub fn own_share(branches: &profile::Stats, samples: &samples::Stats) -> f64 {
    match branches.jumps + branches.calls + branches.tail_calls + branches.returns {
        0 => 1.0,
        own => own as f64 / samples.taken_branches.max(own) as f64,
    }
}

impl Stats {
    /// Makes the forecast one for the whole process, whose other code saves nothing.
    pub(crate) fn widen_forecast(&mut self, branches: &profile::Stats, samples: &samples::Stats) {
        self.taken_branches_saved *= own_share(branches, samples);
    }
}
