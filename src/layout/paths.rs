//! Which way control leaves a block, given the path by which it came.

use std::ops::Range;

use crate::binary::BlockIndex;
use crate::profile::{Graph, Run, Trails};

/// How many runs are looked at for one path.
const MAX_RUNS: usize = 256;
/// The same for trails. They are sorted by the way that they go on, so a limit that is reached favours some.
const MAX_TRAILS: usize = 4096;

/// What is known of the path so far.
#[derive(Default)]
pub struct Context {
    /// The runs of the graph that it may be in.
    runs: Range<usize>,
    /// Where the graph has trails instead, as much of the path's end as any of them has.
    trail: Vec<BlockIndex>,
}

impl Context {
    /// Goes on from `from` to `to`.
    pub fn follow(&mut self, graph: &Graph, from: BlockIndex, to: BlockIndex) {
        match &graph.trails {
            Some(trails) => self.follow_trails(trails, from, to),
            None => self.runs = self.follow_runs(graph, from, to),
        }
    }

    fn follow_trails(&mut self, trails: &Trails, from: BlockIndex, to: BlockIndex) {
        self.trail.extend(self.trail.is_empty().then_some(from).into_iter().chain([to]));
        match (0..self.trail.len() - 1).find(|&start| trails.after(&self.trail[start..]).next().is_some()) {
            Some(start) => drop(self.trail.drain(..start)),
            None => self.trail = vec![Trails::JUMP, to],
        }
    }

    fn follow_runs(&self, graph: &Graph, from: BlockIndex, to: BlockIndex) -> Range<usize> {
        let position =
            |start: (BlockIndex, bool)| graph.runs.partition_point(|run| (run.first, run.is_resumed) < start);
        let start = position((to, false));
        if !graph.falls_through(from, to) {
            return start..position((to, true)).min(start + MAX_RUNS);
        }
        // A call ends all runs, and what came before it is then forgotten.
        if self.runs(graph).iter().any(|run| run.last > from) {
            self.runs.clone()
        } else {
            start.saturating_sub(MAX_RUNS)..start
        }
    }

    /// The blocks that were seen to come after `block` in this context, with repeats, and how often.
    pub fn successors<'a>(&'a self, graph: &'a Graph, block: BlockIndex) -> impl Iterator<Item = (BlockIndex, u64)> {
        let runs = self.runs(graph).iter().filter(move |run| run.last >= block);
        let next =
            move |run: &Run| Some((if run.last > block { BlockIndex(block.0 + 1) } else { run.next? }, run.count));
        runs.filter_map(next).chain(graph.trails.iter().flat_map(|trails| trails.after(&self.trail).take(MAX_TRAILS)))
    }

    fn runs<'a>(&self, graph: &'a Graph) -> &'a [Run] {
        &graph.runs[self.runs.clone()]
    }
}
