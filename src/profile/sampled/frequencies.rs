//! Infers fallthroughs from how often single branches were taken.
//!
//! What enters a block by taken branches and does not leave it by one must fall through. Where the last instruction of
//! a block is a sampled branch, its not-taken count says so directly. A call leaves its block and its return enters the
//! same block, so the two cancel.

use super::branch::Target;
use super::observed::Observed;
use super::tally::{Balance, Seen, Tally};
use crate::address::LinkAddress;
use crate::binary::{BlockIndex, Traits};
use crate::samples::Frequency;

impl Observed<'_> {
    /// Takes in a single branch whose source is in the function.
    pub fn add_frequency(&mut self, &Frequency { from, to, count }: &Frequency) {
        let body = self.body;
        let Some((from, block)) = from.address().and_then(|from| Some((from, body.source(from)?))) else { return };
        let size = body.architecture.instruction_size();
        let is_last = size.is_some_and(|size| from.0 + u64::from(size) == body.block(block).end().0);
        let Some(to) = to else {
            self.touch(block);
            return self.tally.balances.push(Balance {
                block,
                measured: is_last.then_some(count),
                ..Balance::default()
            });
        };
        let Some(branch) = self.take(block, from, to, count) else { return };
        match branch.target {
            Target::Inner => return,
            Target::Block(block) => self.tally.balances.push(Balance { block, incoming: count, ..Balance::default() }),
            _ => to.address().filter(|&to| body.holds(to)).into_iter().for_each(|to| self.arrive(to, count)),
        }
        let measured = (is_last && !branch.kind.is_call()).then_some(0);
        self.tally.balances.push(Balance { block, incoming: 0, outgoing: count, measured });
    }

    /// Takes in single branches from other code.
    pub fn arrive(&mut self, to: LinkAddress, count: u64) {
        let landed = self.land(to, count);
        self.tally.balances.extend(landed.map(|block| Balance { block, incoming: count, ..Balance::default() }));
    }
}

impl<F: Copy + Ord> Tally<F> {
    /// Turns the balances into fallthroughs, going through the sampled blocks in address order.
    pub fn settle(&mut self, traits: &[Traits]) {
        if self.balances.is_empty() {
            return;
        }
        let (balances, mut carried) = (std::mem::take(&mut self.balances), 0);
        let falls = |block: u32| traits[block as usize].has(Traits::FALLS_THROUGH);
        for (position, &Balance { block: BlockIndex(first), incoming, outgoing, measured }) in
            balances.iter().enumerate()
        {
            let count = measured.unwrap_or((incoming + carried).saturating_sub(outgoing));
            let next = balances.get(position + 1).map(|next| next.block.0).filter(|&next| (first..next).all(falls));
            carried = if next.is_some() { count } else { 0 };
            if count > 0 && falls(first) {
                let last = next.unwrap_or(first + 1);
                let seen = |block, fallthroughs| Seen { block: BlockIndex(block), fallthroughs, ..Seen::default() };
                self.blocks.extend((first..last).map(|block| seen(block, count)).chain([seen(last, 0)]));
            }
        }
        self.normalize();
    }
}
