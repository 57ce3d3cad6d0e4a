//! Counts samples on one thread: finds each one's address space, translates its addresses, and tallies its traces.

use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::history::History;
use super::space::{Region, Space};
use super::stats::{EntryDrop, SampleDrop, Stats};
use super::table::{Code, FREQUENCY, MISPREDICTED, OUTSIDE, POINT, Table, UNKNOWN};
use super::targets::{Targets, Window};
use crate::address::RuntimeAddress;
use crate::perf::BranchEntry;
use crate::perf::abi::KERNEL_PID;
use crate::perf::spe::Outcome;

/// How many address spaces a thread keeps. A parallel build runs through many thousands, one after another.
const MAX_SPACES: usize = 1024;
/// The most that the counts of a recording may add up to, so that no later sum overflows.
pub const MAX_TOTAL: u64 = 1 << 48;

/// The process and the time of a sample. The stacks of one burst share it.
pub type Moment = (u32, u64);

/// What one thread has counted.
#[derive(Default)]
pub struct Tally {
    pub table: Table,
    pub totals: Totals,
    spaces: FxHashMap<u32, Space>,
}

#[derive(Default)]
pub struct Totals {
    pub samples: u64,
    pub branch_entries: u64,
    pub by_event: Vec<u64>,
    pub by_file: Vec<u64>,
    /// The same, of the processes that have a target loaded.
    pub by_file_beside_targets: Vec<u64>,
    pub taken_branches: u64,
    pub used: u64,
    pub plain: u64,
    pub partial: u64,
    pub no_branch: u64,
    /// Of all the counts in a format that holds sums.
    sum: u64,
    /// The stacks used that go on from the one before, as parts of one burst.
    pub continued: u64,
    /// By [`EntryDrop`].
    dropped_entries: [u64; 4],
}

impl Totals {
    pub fn add(&mut self, other: &Totals) -> Result<()> {
        self.samples += other.samples;
        self.branch_entries += other.branch_entries;
        self.taken_branches += other.taken_branches;
        self.used += other.used;
        self.plain += other.plain;
        self.partial += other.partial;
        self.no_branch += other.no_branch;
        self.continued += other.continued;
        other.by_event.iter().enumerate().for_each(|(event, &count)| bump(&mut self.by_event, event, count));
        other.by_file.iter().enumerate().for_each(|(file, &count)| bump(&mut self.by_file, file, count));
        let beside_targets = other.by_file_beside_targets.iter().enumerate();
        beside_targets.for_each(|(file, &count)| bump(&mut self.by_file_beside_targets, file, count));
        self.dropped_entries.iter_mut().zip(other.dropped_entries).for_each(|(sum, count)| *sum += count);
        self.add_to_sum(other.sum)
    }

    fn add_to_sum(&mut self, count: u64) -> Result<()> {
        self.sum = self.sum.saturating_add(count);
        ensure!(self.sum <= MAX_TOTAL, "its counts add up to over 2^48; scale them down");
        Ok(())
    }

    pub fn stats(&self) -> Stats {
        let mut stats = Stats {
            used: self.used,
            independent: self.used - self.continued,
            plain: self.plain,
            taken_branches: self.taken_branches,
            ..Stats::default()
        };
        stats.dropped.add(SampleDrop::OtherCode, self.samples - self.used - self.partial - self.no_branch);
        stats.dropped.add(SampleDrop::PartialStack, self.partial);
        stats.dropped.add(SampleDrop::NoBranch, self.no_branch);
        for reason in [EntryDrop::OtherCode, EntryDrop::Zeroed, EntryDrop::WrongPath, EntryDrop::Interrupt] {
            stats.dropped_entries.add(reason, self.dropped_entries[reason as usize]);
        }
        stats
    }
}

#[inline]
fn bump(counts: &mut Vec<u64>, index: usize, count: u64) {
    if index >= counts.len() {
        counts.resize(index + 1, 0);
    }
    counts[index] += count;
}

/// A tally at work on one batch of samples, during which the history stands still.
pub struct Sampler<'a> {
    pub history: &'a History,
    pub targets: &'a Targets<'a>,
    tally: &'a mut Tally,
    /// The process of the last sample, and the times for which its `windows` hold.
    pid: u32,
    times: Range<u64>,
    windows: Vec<Window>,
    last_region: Region,
    moment: Moment,
    /// Those of the first stack that was used, and of the last.
    pub used: Option<[Moment; 2]>,
    /// The time of the latest sample, if there was one.
    pub latest: Option<u64>,
}

impl<'a> Sampler<'a> {
    pub fn new(history: &'a History, targets: &'a Targets<'a>, tally: &'a mut Tally) -> Sampler<'a> {
        Sampler {
            history,
            targets,
            tally,
            pid: 0,
            times: 0..0,
            windows: vec![],
            last_region: Region::default(),
            moment: (0, 0),
            used: None,
            latest: None,
        }
    }

    /// Begins a sample, which was taken at `ip`. One of the other calls may follow.
    #[inline]
    pub fn begin(&mut self, event: usize, pid: u32, time: u64, ip: Option<RuntimeAddress>) {
        if pid != self.pid || !self.times.contains(&time) {
            self.enter(pid, time);
        }
        (self.moment, self.latest) = ((pid, time), self.latest.max(Some(time)));
        self.tally.totals.samples += 1;
        bump(&mut self.tally.totals.by_event, event, 1);
        let Some(RuntimeAddress(ip)) = ip else { return };
        if !(self.last_region.start..self.last_region.end).contains(&ip) {
            let found = [pid, KERNEL_PID].iter().find_map(|pid| self.tally.spaces.get(pid)?.region_at(ip));
            let Some(region) = found else { return };
            self.last_region = region;
        }
        bump(&mut self.tally.totals.by_file, self.last_region.file as usize, 1);
        let is_beside_target = !self.windows.is_empty();
        bump(&mut self.tally.totals.by_file_beside_targets, self.last_region.file as usize, is_beside_target.into());
    }

    fn enter(&mut self, pid: u32, time: u64) {
        if self.tally.spaces.len() > MAX_SPACES {
            self.tally.spaces.retain(|&pid, _| pid == KERNEL_PID);
        }
        (self.pid, self.times, self.last_region) = (pid, 0..u64::MAX, Region::default());
        self.windows.clear();
        for owner in [pid, KERNEL_PID] {
            let space = self.tally.spaces.entry(owner).or_default();
            let times = space.seek(self.history, owner, time);
            self.times = self.times.start.max(times.start)..self.times.end.min(times.end);
            self.windows.extend(space.windows(self.history, self.targets));
        }
        if self.history.files.is_empty() {
            self.windows = self.targets.unmoved_windows();
        }
        self.windows.sort_unstable_by_key(|window| window.start);
    }

    /// The sample's branch stack, newest entry first.
    #[inline]
    pub fn stack(&mut self, stack: &[BranchEntry], is_user_only: bool) {
        self.tally.totals.branch_entries += stack.len() as u64;
        let highest = u64::MAX >> u32::from(is_user_only);
        let is_used = match self.windows[..] {
            [] => false,
            [window] => count_stack(self.tally, stack, highest, |address| window.code(address)),
            _ => count_stack(self.tally, stack, highest, |address| code(&self.windows, address)),
        };
        if is_used {
            self.tally.totals.used += 1;
            self.tally.totals.continued += u64::from(self.used.is_some_and(|[_, last]| last == self.moment));
            self.used.get_or_insert([self.moment; 2])[1] = self.moment;
        }
    }

    /// The sample's entries trace no path.
    pub fn partial_stack(&mut self, entries: usize) {
        self.tally.totals.branch_entries += entries as u64;
        self.tally.totals.partial += 1;
    }

    /// The sample has only its place.
    #[inline]
    pub fn point(&mut self, ip: RuntimeAddress) {
        let place = code(&self.windows, ip.0);
        if place != OUTSIDE {
            self.tally.table.count(POINT, place, UNKNOWN);
            self.tally.totals.used += 1;
            self.tally.totals.plain += 1;
        }
    }

    /// The sample is one instruction, which has an outcome if it is a branch.
    #[inline]
    pub fn instruction(&mut self, address: RuntimeAddress, outcome: Option<Outcome>, is_mispredicted: bool) {
        let to = match outcome {
            None => return self.tally.totals.no_branch += 1,
            Some(Outcome::NotTaken) => UNKNOWN,
            Some(Outcome::Taken(target)) => code(&self.windows, target.0),
        };
        let from = code(&self.windows, address.0);
        self.tally.totals.branch_entries += 1;
        self.tally.totals.taken_branches += u64::from(to != UNKNOWN && !self.windows.is_empty());
        if from.min(to) < OUTSIDE {
            self.tally.table.count(FREQUENCY, from, to);
            self.mispredicted(from, to, u64::from(is_mispredicted && to != UNKNOWN));
            self.tally.totals.used += 1;
        }
    }

    /// A branch that was counted had been mispredicted `count` times.
    pub fn mispredicted(&mut self, from: Code, to: Code, count: u64) {
        self.tally.table.add(MISPREDICTED, from, to, count);
    }

    /// A trace from a format that holds sums. It counts as that many samples, unless it is only a run.
    pub fn summed(&mut self, [start, from, to]: [Code; 3], count: u64) -> Result<()> {
        let totals = &mut self.tally.totals;
        totals.add_to_sum(count)?;
        let samples = if to == UNKNOWN && !matches!(start, POINT | FREQUENCY) { 0 } else { count };
        totals.samples += samples;
        totals.branch_entries += if start == POINT { 0 } else { samples };
        totals.taken_branches += if to == UNKNOWN { 0 } else { count };
        if from.min(to) < OUTSIDE {
            totals.used += samples;
            totals.plain += if start == POINT { samples } else { 0 };
            self.tally.table.add(start, from, to, count);
        }
        Ok(())
    }
}

#[inline(always)]
fn code(windows: &[Window], address: u64) -> Code {
    match windows {
        [window] => window.code(address),
        _ => windows[..windows.partition_point(|window| window.start <= address)]
            .last()
            .map_or(OUTSIDE, |window| window.code(address)),
    }
}

/// The loop that nearly all of a recording goes through. No address may be above `highest`.
/// Returns whether any entry was of use.
#[inline(always)]
fn count_stack(tally: &mut Tally, stack: &[BranchEntry], highest: u64, code: impl Fn(u64) -> Code) -> bool {
    let mut dropped = [0; 4];
    let (mut start, mut outside) = (UNKNOWN, 0);
    for entry in stack.iter().rev() {
        // One comparison finds both zeroed entries and kernel addresses.
        let has_odd_address = entry.from.get().wrapping_sub(1).max(entry.to.get().wrapping_sub(1)) >= highest;
        let (from, to) = (code(entry.from.get()), code(entry.to.get()));
        if has_odd_address || entry.has_rare_flags() {
            if let Some(reason) = drop_reason(entry, has_odd_address) {
                dropped[reason as usize] += 1;
                start = UNKNOWN;
                continue;
            }
            tally.table.add(MISPREDICTED, from, to, entry.flags.get() & BranchEntry::MISPREDICTED);
        }
        outside += u64::from(from.min(to) == OUTSIDE);
        tally.table.count(start, from, to);
        start = to;
    }
    tally.totals.taken_branches += stack.len() as u64 - dropped.iter().sum::<u64>();
    dropped[EntryDrop::OtherCode as usize] = outside;
    let is_used = dropped.iter().sum::<u64>() < stack.len() as u64;
    if is_used {
        tally.totals.dropped_entries.iter_mut().zip(dropped).for_each(|(sum, count)| *sum += count);
    }
    is_used
}

#[cold]
fn drop_reason(entry: &BranchEntry, has_odd_address: bool) -> Option<EntryDrop> {
    match entry.from.get().min(entry.to.get()) {
        0 if !entry.is_interrupt() => Some(EntryDrop::Zeroed),
        _ if entry.is_wrong_path() => Some(EntryDrop::WrongPath),
        _ => (has_odd_address || entry.is_interrupt()).then_some(EntryDrop::Interrupt),
    }
}
