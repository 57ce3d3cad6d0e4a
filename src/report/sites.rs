//! The branch sites of a function. The profile holds those that were taken, and the code shows the others.

use serde::Serialize;

use super::Explainer;
use super::branch::Branch;
use super::code::Code;
use super::targets::{Spread, Target};
use crate::address::LinkAddress;
use crate::binary::{BlockIndex, Flow, SourceLine, SourceLines, Traits};
use crate::profile::{self, SiteKind};
use crate::samples::sum_by_key;

/// A branch instruction, with its counts as sampled.
#[derive(Clone, Debug, Serialize)]
pub struct Site<'a> {
    /// Its distance from the function's first byte.
    pub offset: u32,
    /// What it is, and where it went.
    #[serde(flatten)]
    pub branch: Branch<'a>,
    /// How often it ran.
    pub count: u64,
    /// How often the processor had not foreseen where it was taken to, if the profile records that.
    pub mispredicted: Option<u64>,
    /// Where it is in the source.
    pub source: Option<&'a SourceLine>,
}

impl Explainer<'_> {
    /// The sites of a block of the body, by offset.
    pub(super) fn sites<'a>(&'a self, code: &Code<'a>, index: BlockIndex, lines: &'a SourceLines) -> Vec<Site<'a>> {
        let (block, tally) = (code.body.block(index), code.tally);
        let start = code.body.offset(block.address);
        let decoded = code.branches_in(index).iter().map(|(_, one)| (code.body.offset(one.address), one.flow));
        // The kernel patches jumps in where its file has none.
        let patched = tally.branches_in(index).iter().map(|branch| (branch.offset, Flow::Next));
        let mut all: Vec<_> = decoded.chain(patched).collect();
        all.sort_by_key(|&(offset, _)| offset);
        all.dedup_by_key(|&mut (offset, _)| offset);

        // A branch was not taken as often as control left the block after it.
        let mut passing = tally.seen(index).map_or(0, |seen| seen.fallthroughs);
        let sites = all.into_iter().rev().map(|(offset, flow)| {
            let address = LinkAddress(block.address.0.wrapping_add(offset.wrapping_sub(start).into()));
            let sampled = tally.site(offset);
            let taken: u64 = sampled.iter().map(|branch| branch.count).sum();
            let target = |to: Option<LinkAddress>| match sampled.iter().max_by_key(|branch| branch.count) {
                Some(branch) => self.sampled_target(code, branch),
                None => to.map_or(Target::OtherCode, |to| self.decoded_target(code, to, flow)),
            };
            let branch = match flow {
                Flow::Conditional(to) => Branch::conditional(target(Some(to)), to > address, taken, passing),
                Flow::Jump(to) => Branch::Jump { target: target(Some(to)) },
                Flow::Next | Flow::Stop => Branch::Jump { target: target(None) },
                Flow::Call(Some(to)) => Branch::Call { target: target(Some(to)) },
                Flow::Call(None) => Branch::IndirectCall(Spread::new(self.targets(code, sampled), self.kept_targets)),
                Flow::IndirectJump => self.indirect_jump(code, sampled, block.has(Traits::TAIL_CALL)),
                Flow::Return => Branch::Return,
            };
            let count = taken + if matches!(flow, Flow::Conditional(_)) { passing } else { 0 };
            let stays = |one: &&profile::Branch| one.target == profile::Target::Inner || SiteKind::is_call(one.kind);
            passing += sampled.iter().filter(|one| !stays(one)).map(|one| one.count).sum::<u64>();
            let mispredicted = self.has_mispredictions.then(|| sampled.iter().map(|one| one.mispredicted).sum());
            Site { offset, branch, count, mispredicted, source: lines.first_in(address..LinkAddress(address.0 + 1)) }
        });
        let mut sites: Vec<Site> = sites.collect();
        sites.reverse();
        sites
    }

    fn indirect_jump(&self, code: &Code, sampled: &[profile::Branch], is_tail_call: bool) -> Branch<'_> {
        let targets = self.targets(code, sampled);
        match is_tail_call || sampled.iter().any(|branch| branch.transfer().is_some()) {
            true => Branch::IndirectJump(Spread::new(targets, self.kept_targets)),
            false => Branch::Switch(Spread::whole(targets, self.kept_targets)),
        }
    }

    /// The distinct targets of one site.
    fn targets(&self, code: &Code, sampled: &[profile::Branch]) -> Vec<(Target<'_>, u64)> {
        let counted = sampled.iter().filter(|branch| branch.count > 0);
        let mut targets = counted.map(|branch| (self.sampled_target(code, branch), branch.count)).collect();
        sum_by_key(&mut targets, |(target, _)| target.key(), |(_, count)| count);
        targets
    }

    fn sampled_target(&self, code: &Code, branch: &profile::Branch) -> Target<'_> {
        match branch.target {
            profile::Target::Block(block) => block_target(code, block),
            profile::Target::Inner => block_target(code, branch.block),
            other => other.function().map_or(Target::OtherCode, |entry| self.function_target(entry)),
        }
    }

    fn decoded_target(&self, code: &Code, to: LinkAddress, flow: Flow) -> Target<'_> {
        let (binary, body) = (&self.subject.binary, &code.body);
        let is_own = body.holds(to) && !matches!(flow, Flow::Call(_)) && to != binary.entry(code.graph.function);
        match body.target(to).or(body.source(to)).filter(|_| is_own) {
            Some(block) => block_target(code, block),
            None => self.function_target(to),
        }
    }

    fn function_target(&self, entry: LinkAddress) -> Target<'_> {
        self.names.at(entry).map_or(Target::OtherCode, |name| Target::Function { entry, name })
    }
}

fn block_target<'a>(code: &Code, block: BlockIndex) -> Target<'a> {
    let index = code.node(block);
    Target::Block { index, id: code.graph.nodes[index.get()].id.0 }
}
