//! Tallies one function's evidence: branch ends become blocks, and runs become fallthroughs.

use super::branch::{Branch, SiteKind, Target};
use super::evidence::Share;
use super::tally::{Seen, Tally};
use crate::address::LinkAddress;
use crate::binary::{Binary, BlockIndex, Body, Cursor, Flow, FunctionIndex, Traits};
use crate::profile::graph::Run;
use crate::profile::stats::BranchDrop;
use crate::samples::{Dropped, Misprediction, Place, Trace};

/// A function's tally, with the loose ends of the branches that come from others.
pub struct Observation {
    pub function: FunctionIndex,
    pub tally: Tally,
    /// The block that each branch from other code lands in.
    pub landings: Vec<(LinkAddress, BlockIndex)>,
    pub dropped: Dropped<BranchDrop>,
}

pub struct Observed<'a> {
    binary: &'a Binary,
    function: FunctionIndex,
    pub body: &'a Body,
    cursor: Cursor<'a>,
    pub tally: Tally,
    blocks: Vec<Marks>,
    landings: Vec<(LinkAddress, BlockIndex)>,
    dropped: Dropped<BranchDrop>,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    /// The first of the blocks that can run straight into this one.
    stretch: u32,
    /// By how much the fallthroughs of runs rise here, so that a long run costs no more than a short one.
    rise: u64,
    entries: u64,
    points: u64,
    is_touched: bool,
}

/// `shares` are all of one function.
pub fn observe(binary: &Binary, shares: &[(FunctionIndex, Share)]) -> Observation {
    let function = shares[0].0;
    let body = binary.body(function);
    let mut observed = Observed::new(binary, function, &body);
    for (_, share) in shares {
        match *share {
            Share::Traces(traces) => observed.add_traces(traces),
            Share::Frequencies(branches) => branches.iter().for_each(|branch| observed.add_frequency(branch)),
            Share::Mispredictions(misses) => misses.iter().for_each(|miss| observed.add_misprediction(miss)),
            Share::Points(points) => observed.add_points(points),
            Share::Arrivals(arrivals) => arrivals.iter().for_each(|arrival| match arrival.is_frequency {
                true => observed.arrive(arrival.to, arrival.count),
                false => observed.resume(arrival.to, arrival.count),
            }),
        }
    }
    observed.finish()
}

impl<'a> Observed<'a> {
    fn new(binary: &'a Binary, function: FunctionIndex, body: &'a Body) -> Observed<'a> {
        let mut first = 0;
        let blocks = (1..).zip(&body.blocks).map(|(next, block)| {
            let stretch = first;
            first = if block.has(Traits::FALLS_THROUGH) { first } else { next };
            Marks { stretch, ..Marks::default() }
        });
        let (tally, dropped) = Default::default();
        Observed {
            binary,
            function,
            body,
            cursor: body.cursor(),
            tally,
            blocks: blocks.collect(),
            landings: Vec::new(),
            dropped,
        }
    }

    fn finish(self) -> Observation {
        let Observed { function, mut tally, blocks, landings, dropped, .. } = self;
        let mut fallthroughs = 0u64;
        for (block, Marks { rise, entries, points, is_touched, .. }) in (0..).map(BlockIndex).zip(blocks) {
            fallthroughs = fallthroughs.wrapping_add(rise);
            tally.blocks.extend((is_touched || fallthroughs > 0).then_some(Seen {
                block,
                fallthroughs,
                entries,
                points,
            }));
        }
        tally.runs.retain(|run| run.first < run.last || run.next.is_some());
        tally.normalize();
        tally.branches.retain(|branch| branch.count > 0);
        Observation { function, tally, landings, dropped }
    }

    /// `place`, if it is in this function.
    fn own(&self, place: Place) -> Option<LinkAddress> {
        place.address().filter(|&address| self.body.holds(address))
    }

    /// The address of the branch at `place`, and its block.
    fn source(&self, place: Place) -> Option<(LinkAddress, BlockIndex)> {
        place.address().and_then(|from| Some((from, self.body.source(from)?)))
    }

    pub fn touch(&mut self, block: BlockIndex) {
        self.blocks[block.get()].is_touched = true;
    }

    /// Credits each fallthrough from `first` to `last`, if control can run that way.
    fn run(&mut self, first: BlockIndex, last: BlockIndex, count: u64) -> bool {
        let is_possible = (self.blocks[last.get()].stretch..=last.0).contains(&first.0);
        if is_possible {
            self.blocks[first.get()].rise = self.blocks[first.get()].rise.wrapping_add(count);
            self.blocks[last.get()].rise = self.blocks[last.get()].rise.wrapping_sub(count);
            self.touch(last);
        }
        is_possible
    }

    /// The block in which a run from `address` starts.
    fn start(&self, address: LinkAddress) -> Option<BlockIndex> {
        self.body.source(address).map(|block| self.body.first_at(block, address))
    }

    /// Takes in traces that end in this function, sorted by their branches.
    fn add_traces(&mut self, traces: &[Trace]) {
        for traces in traces.chunk_by(|left, right| (left.from, left.to) == (right.from, right.to)) {
            let Some((from, last)) = self.source(traces[0].from) else { continue };
            let (to, mut taken, known_runs) = (traces[0].to, 0, self.tally.runs.len());
            for &Trace { start, count, .. } in traces {
                if start == Place::UNKNOWN || self.add_run(start, (from, last), count) {
                    taken += count;
                } else if start == to {
                    self.dropped.add(BranchDrop::Doubled, count);
                } else {
                    self.dropped.add(BranchDrop::ImpossibleRun, count);
                    taken += count;
                }
            }
            let branch = (to != Place::UNKNOWN && taken > 0).then(|| self.take(last, from, to, taken));
            match branch.flatten().map(|branch| branch.target) {
                Some(Target::Block(next)) => {
                    self.tally.runs[known_runs..].iter_mut().for_each(|run| run.next = Some(next))
                }
                None | Some(Target::Inner) => {}
                Some(_) => self.own(to).into_iter().for_each(|to| self.resume(to, taken)),
            }
        }
    }

    /// Credits the run from `start` to an instruction in a block, if the code can run that way.
    fn add_run(&mut self, start: Place, (end, last): (LinkAddress, BlockIndex), count: u64) -> bool {
        let Some(start) = self.own(start).filter(|&start| start <= end) else { return false };
        let Some(first) = self.start(start).filter(|&first| self.run(first, last, count)) else { return false };
        self.tally.runs.push(Run {
            first,
            is_resumed: start != self.body.block(first).address,
            last,
            next: None,
            count,
        });
        true
    }

    fn add_misprediction(&mut self, &Misprediction { from, to, count }: &Misprediction) {
        let branch = self.source(from).and_then(|(from, block)| self.classify(block, from, to).ok());
        self.tally.branches.extend(branch.map(|branch| Branch { mispredicted: count, ..branch }));
    }

    /// Takes in plain samples, by address.
    fn add_points(&mut self, points: &[(LinkAddress, u64)]) {
        let mut instructions = self.body.instructions().peekable();
        for &(address, count) in points {
            while instructions.next_if(|(_, instruction)| instruction.address < address).is_some() {}
            let Some(block) = self.body.source(address) else { continue };
            let is_padding = address >= self.body.block(block).end();
            if is_padding || instructions.peek().is_some_and(|(_, instruction)| instruction.address == address) {
                self.blocks[block.get()].points += count;
                self.touch(block);
            } else {
                self.dropped.add(BranchDrop::Misfit, count);
            }
        }
    }

    /// A traced branch enters the function. The run that follows it may start some blocks after the one it lands in.
    fn resume(&mut self, to: LinkAddress, count: u64) {
        if let Some((block, start)) = self.land(to, count).zip(self.start(to)) {
            self.run(block, start, count);
        }
    }

    /// A call, a return or the unwinder enters the function. A return lands in the block of its call.
    pub fn land(&mut self, to: LinkAddress, count: u64) -> Option<BlockIndex> {
        let is_pad = |block: &BlockIndex| self.body.block(*block).has(Traits::LANDING_PAD);
        let is_entry = to == self.binary.entry(self.function);
        let entered = if is_entry { Some(self.body.entry) } else { self.body.target(to).filter(is_pad) };
        let block = entered.or_else(|| self.body.source(LinkAddress(to.0.saturating_sub(1))))?;
        self.blocks[block.get()].entries += if entered.is_some() { count } else { 0 };
        self.touch(block);
        self.landings.push((to, block));
        Some(block)
    }

    /// Counts a taken branch from the instruction at `from`, in `block`, if the code has such a branch.
    pub fn take(&mut self, block: BlockIndex, from: LinkAddress, to: Place, count: u64) -> Option<Branch> {
        let branch = self.classify(block, from, to).map_err(|reason| self.dropped.add(reason, count)).ok()?;
        self.touch(block);
        self.tally.branches.push(Branch { count, ..branch });
        Some(branch)
    }

    fn classify(&mut self, block: BlockIndex, from: LinkAddress, to: Place) -> Result<Branch, BranchDrop> {
        let flow = self.cursor.instruction(from).map_or(Flow::Stop, |instruction| instruction.flow);
        // The kernel rewrites its own branches, and a module's are not yet relocated.
        if let Flow::Jump(target) | Flow::Conditional(target) | Flow::Call(Some(target)) = flow
            && to.address().is_some_and(|to| to != target && !self.binary.is_kernel_code())
        {
            return Err(BranchDrop::Misfit);
        }
        let abroad = || to.address().map_or(Target::Outside, |to| abroad(self.binary, to));
        let is_tail_call = self.body.block(block).has(Traits::TAIL_CALL) && !matches!(abroad(), Target::Inside(..));
        let own = self.own(to).filter(|_| !is_tail_call);
        let target = match (flow, own, own.and_then(|to| self.body.target(to))) {
            (Flow::Call(_) | Flow::Return, ..) => abroad(),
            // What is no branch in the file may be a patched jump, or the first half of a fused pair.
            (_, _, Some(target)) => Target::Block(target),
            (Flow::Next | Flow::Stop, ..) if to == Place::OUTSIDE => return Err(BranchDrop::Interrupted),
            (Flow::Next | Flow::Stop, ..) => return Err(BranchDrop::Misfit),
            (_, Some(to), None) if self.body.source(to) == Some(block) => Target::Inner,
            _ => abroad(),
        };
        let (offset, kind) = (self.body.offset(from), SiteKind::of(flow).unwrap_or(SiteKind::Jump));
        Ok(Branch { offset, block, kind, target, count: 0, mispredicted: 0 })
    }
}

/// The target of a branch that leaves its function for `to`. Inside a function, it holds the bare address.
pub fn abroad(binary: &Binary, to: LinkAddress) -> Target {
    match binary.function_at(to) {
        Some(function) if binary.entry(function) != to => Target::Inside(to, BlockIndex(0)),
        None if binary.names_at(to).next().is_none() => Target::Outside,
        _ => Target::Entry(to),
    }
}
