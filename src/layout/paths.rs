//! Which way control leaves a block, given the path by which it came.

use std::ops::Range;

use crate::binary::BlockIndex;
use crate::profile::{Graph, Run};

/// How many runs are looked at for one path.
const MAX_RUNS: usize = 256;

/// What is known of the path so far: the runs of the graph that it may be in.
#[derive(Clone, Default)]
pub struct Context(Range<usize>);

impl Context {
    /// The context after going from `from` to `to`.
    pub fn follow(&self, graph: &Graph, from: BlockIndex, to: BlockIndex) -> Context {
        let position =
            |start: (BlockIndex, bool)| graph.runs.partition_point(|run| (run.first, run.is_resumed) < start);
        let start = position((to, false));
        // After an earlier layout, control may have fallen from a clone, which is no neighbour of `to` any more.
        if !graph.falls_through(from, to) {
            return Context(start..position((to, true)).min(start + MAX_RUNS));
        }
        // A call ends all runs, and what came before it is then forgotten.
        if self.runs(graph).iter().any(|run| run.last > from) {
            self.clone()
        } else {
            Context(start.saturating_sub(MAX_RUNS)..start)
        }
    }

    /// The blocks that were seen to come after `block` in this context, with repeats, and how often.
    pub fn successors<'a>(
        &self,
        graph: &'a Graph,
        block: BlockIndex,
    ) -> impl Iterator<Item = (BlockIndex, u64)> + use<'a> {
        let runs = self.runs(graph).iter().filter(move |run| run.last >= block);
        runs.filter_map(move |run| {
            Some((if run.last > block { BlockIndex(block.0 + 1) } else { run.next? }, run.count))
        })
    }

    fn runs<'a>(&self, graph: &'a Graph) -> &'a [Run] {
        &graph.runs[self.0.clone()]
    }
}
