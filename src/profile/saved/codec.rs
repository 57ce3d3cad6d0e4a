//! Which value of a saved profile goes into which column, and what must hold of those that were read.

use super::columns::Column::{self, *};
use super::columns::Columns;
use super::{Function, Saved};
use crate::binary::{BlockIndex, Traits};
use crate::profile::sampled::{MOST_COUNTS, SiteKind, Tally, Target};
use crate::profile::shape::Shape;
use crate::profile::stats::BranchDrop;
use crate::samples::{Dropped, EntryDrop, SampleDrop};

impl Saved {
    pub(super) fn code(&mut self, columns: &mut Columns) {
        text(columns, &mut self.build.0);
        let samples = &mut self.samples;
        for total in [&mut samples.used, &mut samples.independent, &mut samples.plain, &mut samples.taken_branches] {
            columns.number(Totals, total);
        }
        use {BranchDrop as B, EntryDrop as E, SampleDrop as S};
        dropped(columns, &mut samples.dropped, &[S::OtherCode, S::NoBranch, S::PartialStack, S::Lost]);
        dropped(columns, &mut samples.dropped_entries, &[E::OtherCode, E::Zeroed, E::WrongPath, E::Interrupt]);
        dropped(columns, &mut self.dropped, &[B::NoMap, B::Doubled, B::Interrupted, B::Misfit, B::ImpossibleRun]);
        for function in columns.list(&mut self.functions) {
            text(columns, &mut function.name);
            columns.number(Lengths, &mut function.twin);
            columns.choice(Kinds, &mut function.has_namesakes, &[false, true]);
            columns.choice(Kinds, &mut function.is_adopted, &[false, true]);
            shape(columns, &mut function.shape);
            tally(columns, &mut function.tally);
        }
    }

    /// Whether every reference leads somewhere, every list is in order, and no sum can overflow.
    pub(super) fn is_valid(&self) -> bool {
        self.functions.is_sorted_by(|left, right| (&left.name, left.twin) < (&right.name, right.twin))
            && self.functions.iter().all(|function| self.is_valid_function(function))
            && self.samples.plain <= self.samples.used
            && self.is_within_limit()
    }

    /// Whether its counts leave room for all that is computed from them.
    pub(super) fn is_within_limit(&self) -> bool {
        self.fullness() <= 1.0
    }

    /// The share of that limit which its counts take.
    pub(crate) fn fullness(&self) -> f64 {
        let samples = &self.samples;
        let drops = samples.dropped.0.values().chain(samples.dropped_entries.0.values()).chain(self.dropped.0.values());
        let totals = drops.chain([&samples.used, &samples.independent, &samples.taken_branches]);
        let counts = self.functions.iter().map(|function| function.tally.total());
        counts.chain(totals.map(|&total| total.into())).sum::<u128>() as f64 / MOST_COUNTS as f64
    }

    fn is_valid_function(&self, Function { shape, tally, .. }: &Function) -> bool {
        let is_block = |block: BlockIndex| block.get() < shape.blocks.len();
        let falls = |block: BlockIndex| shape.blocks[block.get()].traits.has(Traits::FALLS_THROUGH);
        let is_target = |target| match target {
            Target::Block(block) => is_block(block),
            Target::Entry(function) => (function as usize) < self.functions.len(),
            Target::Inside(function, block) => {
                self.functions.get(function as usize).is_some_and(|other| block.get() < other.shape.blocks.len())
            }
            Target::Inner | Target::Outside => true,
        };
        shape.blocks.last().is_none_or(|last| is_block(shape.entry) && !last.traits.has(Traits::FALLS_THROUGH))
            && shape.sites.iter().all(|site| is_block(site.block) && is_target(site.target))
            && shape.sites.is_sorted_by_key(|site| site.block)
            && tally.blocks.iter().all(|seen| is_block(seen.block) && (seen.fallthroughs == 0 || falls(seen.block)))
            && tally.blocks.is_sorted_by(|left, right| left.block < right.block)
            && tally.branches.iter().all(|branch| is_block(branch.block) && is_target(branch.target))
            && tally.runs.iter().all(|run| run.first <= run.last && is_block(run.last) && run.next.is_none_or(is_block))
            && tally.balances.iter().all(|balance| is_block(balance.block))
            && tally.balances.is_sorted_by(|left, right| left.block < right.block)
    }
}

fn text(columns: &mut Columns, text: &mut Vec<u8>) {
    let bytes = columns.list(text);
    columns.bytes(Names, bytes);
}

fn dropped<R: Copy + Ord>(columns: &mut Columns, dropped: &mut Dropped<R>, reasons: &[R]) {
    for &reason in reasons {
        let mut count = dropped.0.remove(&reason).unwrap_or(0);
        columns.number(Totals, &mut count);
        dropped.add(reason, count);
    }
}

fn shape(columns: &mut Columns, shape: &mut Shape<u32>) {
    columns.number(Lengths, &mut shape.entry.0);
    let mut id = 0;
    for block in columns.list(&mut shape.blocks) {
        id = columns.near(Ids, &mut block.id.0, id);
        columns.number(Sizes, &mut block.size);
        columns.number(Column::Traits, &mut block.traits.0);
        let (mut exact, mut features) =
            (block.fingerprint.exact.to_le_bytes(), block.fingerprint.features.to_le_bytes());
        columns.bytes(Fingerprints, &mut exact);
        columns.bytes(Fingerprints, &mut features);
        (block.fingerprint.exact, block.fingerprint.features) =
            (u16::from_le_bytes(exact), u32::from_le_bytes(features));
    }
    let mut last = Cursor::default();
    for site in columns.list(&mut shape.sites) {
        last.site(columns, &mut site.offset, &mut site.block, &mut site.kind, &mut site.target);
    }
}

fn tally(columns: &mut Columns, tally: &mut Tally<u32>) {
    let mut block = 0;
    for seen in columns.list(&mut tally.blocks) {
        block = columns.near(Blocks, &mut seen.block.0, block);
        columns.number(Counts, &mut seen.fallthroughs);
        columns.number(RareCounts, &mut seen.entries);
        columns.number(RareCounts, &mut seen.points);
    }
    let mut last = Cursor::default();
    for branch in columns.list(&mut tally.branches) {
        last.site(columns, &mut branch.offset, &mut branch.block, &mut branch.kind, &mut branch.target);
        columns.number(Counts, &mut branch.count);
        columns.number(RareCounts, &mut branch.mispredicted);
    }
    block = 0;
    for run in columns.list(&mut tally.runs) {
        block = columns.near(Blocks, &mut run.first.0, block);
        columns.choice(Kinds, &mut run.is_resumed, &[false, true]);
        columns.near(Blocks, &mut run.last.0, block);
        if let Some(next) = optional(columns, &mut run.next) {
            columns.near(Jumps, &mut next.0, run.last.0);
        }
        columns.number(Counts, &mut run.count);
    }
    block = 0;
    for balance in columns.list(&mut tally.balances) {
        block = columns.near(Blocks, &mut balance.block.0, block);
        columns.number(Counts, &mut balance.incoming);
        columns.number(Counts, &mut balance.outgoing);
        optional(columns, &mut balance.measured).into_iter().for_each(|count| columns.number(Counts, count));
    }
}

/// Whether there is a value. Returns it, blank if it is yet to be read.
fn optional<'a, T: Default>(columns: &mut Columns, value: &'a mut Option<T>) -> Option<&'a mut T> {
    let mut is_some = value.is_some();
    columns.choice(Kinds, &mut is_some, &[false, true]);
    is_some.then(|| value.get_or_insert_default())
}

/// The site before, from which the next is measured.
#[derive(Default)]
struct Cursor {
    offset: u32,
    block: u32,
}

impl Cursor {
    fn site(
        &mut self,
        columns: &mut Columns,
        offset: &mut u32,
        block: &mut BlockIndex,
        kind: &mut SiteKind,
        target: &mut Target<u32>,
    ) {
        use SiteKind::*;
        self.offset = columns.near(Offsets, offset, self.offset);
        self.block = columns.near(Blocks, &mut block.0, self.block);
        columns.choice(Kinds, kind, &[Conditional, Jump, IndirectJump, Call, IndirectCall, Return]);
        let (mut tag, mut function, mut block) = match *target {
            Target::Block(block) => (0u8, 0, block),
            Target::Inner => (1, 0, BlockIndex(0)),
            Target::Entry(function) => (2, function, BlockIndex(0)),
            Target::Inside(function, block) => (3, function, block),
            Target::Outside => (4, 0, BlockIndex(0)),
        };
        columns.choice(Kinds, &mut tag, &[0, 1, 2, 3, 4]);
        if matches!(tag, 2 | 3) {
            columns.number(Functions, &mut function);
        }
        *target = match tag {
            0 => Target::Block(BlockIndex(columns.near(Jumps, &mut block.0, self.block))),
            1 => Target::Inner,
            2 => Target::Entry(function),
            3 => Target::Inside(function, BlockIndex(columns.near(Jumps, &mut block.0, 0))),
            _ => Target::Outside,
        };
    }
}
