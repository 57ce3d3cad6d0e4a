//! What an earlier layout says of a function, and the shape that this gives it in today's build.
//!
//! The earlier layout may be of other code, or another tool's. A shape is taken whole or not at all, and only if this
//! run could have written it too, so the compiler has no more reason to warn of it than of a new one.

use rustc_hash::FxHashMap;

use super::cloning::repeat_paths;
use super::cost::Model;
use super::draft::Draft;
use super::function::{Shape, could_be_empty, unsafe_to_split_off};
use super::{BlockName, Rules};
use crate::binary::{BlockId, BlockIndex, Traits};
use crate::profile::Graph;

/// One function of an earlier layout. The default is a function that was not in it.
#[derive(Clone, Debug, Default)]
pub struct Previous<'a> {
    /// Its cloned paths.
    pub paths: &'a [Vec<BlockId>],
    /// Its clusters.
    pub clusters: &'a [Vec<BlockName>],
    /// Where its entry was in the order, and then each of its other clusters. Only the order of these numbers matters.
    pub places: Vec<Option<u32>>,
}

impl Previous<'_> {
    /// The same shape for `graph`, if that is possible and safe.
    pub(super) fn shape(&self, graph: &Graph, rules: &Rules, model: &Model) -> Option<Shape> {
        let is_allowed = (rules.may_clone || self.paths.is_empty()) && (rules.may_cut || self.clusters.len() == 1);
        let entry = BlockName { id: graph.nodes[graph.entry.get()].id, copy: 0 };
        if !rules.may_reorder || !is_allowed || *self.clusters.first()?.first()? != entry {
            return None;
        }
        let indexes: FxHashMap<BlockId, BlockIndex> =
            (0..).zip(&graph.nodes).map(|(index, node)| (node.id, BlockIndex(index))).collect();
        let index = |id: &BlockId| indexes.get(id).copied();
        let mut is_listed = vec![false; graph.nodes.len()];
        for name in self.clusters.iter().flatten().filter(|name| name.copy == 0) {
            is_listed[index(&name.id)?.get()] = true;
        }
        let mut draft = Draft::of_blocks(graph, model, |block, _| is_listed[block]);
        let paths = self.paths.iter().map(|path| path.iter().map(index).collect());
        repeat_paths(graph, &mut draft, &paths.collect::<Option<Vec<_>>>()?, model)?;

        let mut unlisted: FxHashMap<BlockName, u32> =
            (0..draft.blocks.len() as u32).map(|block| (draft.name(graph, block), block)).collect();
        let order = self.clusters.iter().flatten().map(|name| unlisted.remove(name)).collect::<Option<_>>()?;
        let starts = self.clusters.iter().scan(0, |end, cluster| Some(std::mem::replace(end, *end + cluster.len())));
        let pieces = starts.zip(self.clusters).map(|(start, cluster)| start..start + cluster.len()).collect();
        let is_whole = self.clusters.len() == 1 && draft.cold().next().is_none();
        let is_sound = unlisted.is_empty() && !self.clusters.iter().any(Vec::is_empty);
        if !is_sound || !(is_whole || rules.may_split && is_safely_split(graph, &draft)) {
            return None;
        }
        let shape = Shape::new(graph, draft, order, pieces);
        let is_empty = |blocks: &&[u32]| {
            could_be_empty(graph, blocks.iter().map(|&block| shape.draft.blocks[block as usize].origin))
        };
        if shape.stretches()[1..].iter().any(is_empty) {
            return None;
        }
        let is_untouched = is_whole && shape.order == shape.draft.positions;
        Some(Shape { is_previous: true, saved: shape.saved.filter(|_| !is_untouched), ..shape })
    }

    /// For each piece of `shape`, the place of the cluster that its first block was in.
    pub(super) fn places_of(&self, graph: &Graph, shape: &Shape) -> Vec<Option<u32>> {
        let mut places = vec![self.places.first().copied().flatten()];
        if shape.pieces.len() > 1 {
            let clusters = self.clusters.iter().zip(&self.places);
            let by_block: FxHashMap<&BlockName, Option<u32>> =
                clusters.flat_map(|(cluster, &place)| cluster.iter().map(move |name| (name, place))).collect();
            places.extend(shape.pieces[1..].iter().map(|piece| {
                let name = shape.draft.name(graph, shape.order[piece.start]);
                *by_block.get(&name).or(by_block.get(&BlockName { copy: 0, ..name }))?
            }));
        }
        places
    }
}

/// Whether all landing pads are in the cold part, and none could open it.
fn is_safely_split(graph: &Graph, draft: &Draft) -> bool {
    !draft.blocks.iter().any(|block| graph.nodes[block.origin.get()].traits.has(Traits::LANDING_PAD))
        && unsafe_to_split_off(graph, draft.cold().collect()).is_empty()
}
