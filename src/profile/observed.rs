//! What was seen of one function: branch ends become blocks, and runs become fallthroughs.

use super::graph::{Edge, EdgeKind, Run, TransferKind};
use super::stats::{BranchDrop, Stats};
use crate::address::LinkAddress;
use crate::binary::{Binary, BlockIndex, Body, Flow, FunctionIndex, Traits};
use crate::samples::{Place, Trace, sum_by_key};

/// What a taken branch from this function turns out to be.
#[derive(Clone, Copy)]
pub enum Branch {
    Jump(BlockIndex, EdgeKind),
    /// A jump inside one block, as in inline assembly.
    Inner,
    Transfer(TransferKind),
    Dropped(BranchDrop),
}

/// A branch that leaves the function, or enters it anew.
pub struct Departure {
    pub block: BlockIndex,
    pub to: LinkAddress,
    pub kind: TransferKind,
    pub count: u64,
}

/// The counts of one block, apart from its jumps.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    /// Into the next block.
    pub fallthroughs: u64,
    /// By a call, or from the unwinder.
    pub entries: u64,
    /// By a return or a tail call.
    pub exits: u64,
    /// Whether any branch or run touched it.
    pub is_touched: bool,
}

pub struct Observed<'a> {
    binary: &'a Binary,
    function: FunctionIndex,
    pub body: &'a Body,
    pub blocks: Vec<Seen>,
    jumps: Vec<Edge>,
    /// For each block, the first of the blocks that can run straight into it.
    stretches: Vec<u32>,
    /// By how much the fallthroughs of runs rise at each block, so that a long run costs no more than a short one.
    rises: Vec<u64>,
    pub runs: Vec<Run>,
    pub departures: Vec<Departure>,
    /// The block that each branch from other code lands in.
    pub landings: Vec<(LinkAddress, BlockIndex)>,
    pub stats: Stats,
}

impl<'a> Observed<'a> {
    pub fn new(binary: &'a Binary, function: FunctionIndex, body: &'a Body) -> Observed<'a> {
        let mut first = 0;
        let stretches = (1..).zip(&body.blocks).map(|(next, block)| {
            let own = first;
            first = if block.has(Traits::FALLS_THROUGH) { first } else { next };
            own
        });
        Observed {
            binary,
            function,
            body,
            blocks: vec![Seen::default(); body.blocks.len()],
            jumps: Vec::new(),
            stretches: stretches.collect(),
            rises: vec![0; body.blocks.len()],
            runs: Vec::new(),
            departures: Vec::new(),
            landings: Vec::new(),
            stats: Stats::default(),
        }
    }

    /// `place`, if it is in this function.
    fn own(&self, place: Place) -> Option<LinkAddress> {
        place.address().filter(|&address| self.body.holds(address))
    }

    /// Credits each fallthrough from `first` to `last`, if control can run that way.
    pub fn run(&mut self, first: BlockIndex, last: BlockIndex, count: u64) -> bool {
        let is_possible = (self.stretches[last.get()]..=last.0).contains(&first.0);
        if is_possible {
            self.rises[first.get()] = self.rises[first.get()].wrapping_add(count);
            self.rises[last.get()] = self.rises[last.get()].wrapping_sub(count);
            self.blocks[last.get()].is_touched = true;
        }
        is_possible
    }

    /// The block in which a run from `address` starts.
    fn start(&self, address: LinkAddress) -> Option<BlockIndex> {
        self.body.source(address).map(|block| self.body.first_at(block, address))
    }

    /// Takes in traces that end in this function, sorted by their branches.
    pub fn add_traces(&mut self, traces: &[Trace]) {
        for traces in traces.chunk_by(|left, right| (left.from, left.to) == (right.from, right.to)) {
            let Some((from, last)) = traces[0].from.address().and_then(|from| Some((from, self.body.source(from)?)))
            else {
                continue;
            };
            let (to, mut taken, known_runs) = (traces[0].to, 0, self.runs.len());
            for &Trace { start, count, .. } in traces {
                if start == Place::UNKNOWN || self.add_run(start, (from, last), count) {
                    taken += count;
                } else if start == to {
                    self.stats.dropped.add(BranchDrop::Doubled, count);
                } else {
                    self.stats.dropped.add(BranchDrop::ImpossibleRun, count);
                    taken += count;
                }
            }
            match (to != Place::UNKNOWN && taken > 0).then(|| self.take(last, from, to, taken)) {
                Some(Branch::Jump(next, _)) => self.runs[known_runs..].iter_mut().for_each(|run| run.next = Some(next)),
                Some(Branch::Transfer(_)) => self.own(to).into_iter().for_each(|to| self.resume(to, taken)),
                _ => {}
            }
        }
    }

    /// Credits the run from `start` to an instruction in a block, if the code can run that way.
    fn add_run(&mut self, start: Place, (end, last): (LinkAddress, BlockIndex), count: u64) -> bool {
        let Some(start) = self.own(start).filter(|&start| start <= end) else { return false };
        let Some(first) = self.start(start).filter(|&first| self.run(first, last, count)) else { return false };
        self.runs.push(Run { first, is_resumed: start != self.body.block(first).address, last, next: None, count });
        true
    }

    /// A traced branch enters the function. The run that follows it may start some blocks after the one it lands in.
    pub fn resume(&mut self, to: LinkAddress, count: u64) {
        if let Some((block, start)) = self.land(to, count).zip(self.start(to)) {
            self.run(block, start, count);
        }
    }

    /// A call, a return or the unwinder enters the function. A return lands in the block of its call.
    pub fn land(&mut self, to: LinkAddress, count: u64) -> Option<BlockIndex> {
        let is_pad = |block: &BlockIndex| self.body.block(*block).has(Traits::LANDING_PAD);
        let entered = if to == self.binary.entry(self.function) {
            Some(self.body.entry)
        } else {
            self.body.target(to).filter(is_pad)
        };
        let block = entered.or_else(|| self.body.source(LinkAddress(to.0.saturating_sub(1))))?;
        self.blocks[block.get()].entries += if entered.is_some() { count } else { 0 };
        self.blocks[block.get()].is_touched = true;
        self.landings.push((to, block));
        Some(block)
    }

    /// Counts a taken branch from the instruction at `from`, in `block`.
    pub fn take(&mut self, block: BlockIndex, from: LinkAddress, to: Place, count: u64) -> Branch {
        let branch = self.classify(block, from, to);
        self.blocks[block.get()].is_touched |= !matches!(branch, Branch::Dropped(_));
        match branch {
            Branch::Dropped(reason) => self.stats.dropped.add(reason, count),
            Branch::Inner => self.stats.jumps += count,
            Branch::Jump(to, kind) => {
                self.stats.jumps += count;
                self.jumps.push(Edge { from: block, to, kind, count });
            }
            Branch::Transfer(kind) => {
                *match kind {
                    TransferKind::Call => &mut self.stats.calls,
                    TransferKind::TailCall => &mut self.stats.tail_calls,
                    TransferKind::Return => &mut self.stats.returns,
                } += count;
                self.blocks[block.get()].exits += if kind == TransferKind::Call { 0 } else { count };
                self.departures.extend(to.address().map(|to| Departure { block, to, kind, count }));
            }
        }
        branch
    }

    fn classify(&self, block: BlockIndex, from: LinkAddress, to: Place) -> Branch {
        let flow = self.body.instruction(from).map_or(Flow::Stop, |instruction| instruction.flow);
        // The kernel rewrites its own branches, and a module's are not yet relocated.
        let is_patched = self.binary.is_kernel_code();
        if let Flow::Jump(target) | Flow::Conditional(target) | Flow::Call(Some(target)) = flow
            && to.address().is_some_and(|to| to != target && !is_patched)
        {
            return Branch::Dropped(BranchDrop::Misfit);
        }
        let source = self.body.block(block);
        let is_entry =
            |address| self.binary.function_at(address).is_none_or(|function| self.binary.entry(function) == address);
        let is_tail_call = |address| source.has(Traits::TAIL_CALL) && is_entry(address);
        let own = self.own(to).filter(|&to| !is_tail_call(to));
        let kind = if flow == Flow::IndirectJump { EdgeKind::Indirect } else { EdgeKind::Jump };
        match (flow, own, own.and_then(|to| self.body.target(to))) {
            (Flow::Call(_), ..) => Branch::Transfer(TransferKind::Call),
            (Flow::Return, ..) => Branch::Transfer(TransferKind::Return),
            // What is no branch in the file may be a patched jump, or the first half of a fused pair.
            (_, _, Some(target)) => Branch::Jump(target, kind),
            (Flow::Next | Flow::Stop, ..) if to == Place::OUTSIDE => Branch::Dropped(BranchDrop::Interrupted),
            (Flow::Next | Flow::Stop, ..) => Branch::Dropped(BranchDrop::Misfit),
            (_, Some(to), None) if self.body.source(to) == Some(block) => Branch::Inner,
            _ if to.address().is_none_or(is_entry) => Branch::Transfer(TransferKind::TailCall),
            // A jump into the middle of a function is a patched return thunk, or a longjmp.
            _ => Branch::Transfer(TransferKind::Return),
        }
    }

    /// Settles the fallthroughs of the blocks, and returns all edges that were seen.
    pub fn edges(&mut self) -> Vec<Edge> {
        let (mut edges, mut count) = (std::mem::take(&mut self.jumps), 0u64);
        for (index, (seen, rise)) in self.blocks.iter_mut().zip(&self.rises).enumerate() {
            count = count.wrapping_add(*rise);
            seen.fallthroughs = count;
            if count > 0 {
                edges.push(Edge {
                    from: BlockIndex::new(index),
                    to: BlockIndex::new(index + 1),
                    kind: EdgeKind::Fallthrough,
                    count,
                });
            }
        }
        sum_by_key(&mut edges, Edge::key, |edge| &mut edge.count);
        edges
    }
}
