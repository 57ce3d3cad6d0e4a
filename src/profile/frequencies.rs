//! Infers fallthroughs from how often single branches were taken.
//!
//! What enters a block by taken branches and does not leave it by one must fall through. Where the last instruction of
//! a block is a sampled branch, its not-taken count says so directly. A call leaves its block and its return enters the
//! same block, so the two cancel.

use super::evidence::Arrival;
use super::graph::TransferKind;
use super::observed::{Branch, Observed};
use crate::address::LinkAddress;
use crate::binary::BlockIndex;
use crate::samples::Frequency;

#[derive(Clone, Copy, Default)]
struct Weights {
    incoming: u64,
    outgoing: u64,
    measured: Option<u64>,
    is_sampled: bool,
}

/// The weights of one function's blocks.
pub struct Frequencies(Vec<Weights>);

impl Frequencies {
    pub fn new(observed: &Observed) -> Frequencies {
        Frequencies(vec![Weights::default(); observed.blocks.len()])
    }

    fn sampled(&mut self, block: BlockIndex) -> &mut Weights {
        self.0[block.get()].is_sampled = true;
        &mut self.0[block.get()]
    }

    /// Takes in a branch whose source is in the function.
    pub fn add(&mut self, observed: &mut Observed, &Frequency { from, to, count }: &Frequency) {
        let body = observed.body;
        let Some((from, block)) = from.address().and_then(|from| Some((from, body.source(from)?))) else { return };
        let is_last = body
            .architecture
            .instruction_size()
            .is_some_and(|size| from.0 + u64::from(size) == body.block(block).end().0);
        let Some(to) = to else {
            observed.blocks[block.get()].is_touched = true;
            let weights = self.sampled(block);
            weights.measured = if is_last { Some(weights.measured.unwrap_or(0) + count) } else { weights.measured };
            return;
        };
        let branch = observed.take(block, from, to, count);
        match branch {
            Branch::Dropped(_) | Branch::Inner => return,
            Branch::Jump(target, _) => self.sampled(target).incoming += count,
            Branch::Transfer(_) => {
                to.address().filter(|&to| body.holds(to)).into_iter().for_each(|to| self.land(observed, to, count))
            }
        }
        let weights = self.sampled(block);
        weights.outgoing += count;
        if is_last && !matches!(branch, Branch::Transfer(TransferKind::Call)) {
            weights.measured.get_or_insert(0);
        }
    }

    /// Takes in branches from other code.
    pub fn arrive(&mut self, observed: &mut Observed, arrival: &Arrival) {
        self.land(observed, arrival.to, arrival.count);
    }

    fn land(&mut self, observed: &mut Observed, to: LinkAddress, count: u64) {
        if let Some(block) = observed.land(to, count) {
            self.sampled(block).incoming += count;
        }
    }

    /// Credits the fallthroughs, going through the sampled blocks in address order.
    pub fn infer(mut self, observed: &mut Observed) {
        let sampled: Vec<usize> = (0..self.0.len()).filter(|&index| self.0[index].is_sampled).collect();
        for (position, &index) in sampled.iter().enumerate() {
            let Weights { incoming, outgoing, measured, .. } = self.0[index];
            let (block, count) = (BlockIndex::new(index), measured.unwrap_or(incoming.saturating_sub(outgoing)));
            match sampled.get(position + 1) {
                _ if count == 0 => {}
                Some(&next) if observed.run(block, BlockIndex::new(next), count) => self.0[next].incoming += count,
                _ if index + 1 < self.0.len() => _ = observed.run(block, BlockIndex::new(index + 1), count),
                _ => {}
            }
        }
    }
}
