//! The address space of one process at one time, replayed from the history.

use std::collections::BTreeMap;
use std::ops::Range;

use super::history::{self, History, Moment, Step};
use super::targets::{Targets, Window};

/// A mapped range of run-time addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    /// The place in the file of `start`.
    pub offset: u64,
    /// For the kernel, the run-time address of the symbol in the mapping's name.
    pub anchor: u64,
    pub file: u32,
}

#[derive(Default)]
pub struct Space {
    regions: BTreeMap<u64, Region>,
    /// The regions that are wanted binaries.
    wanted: BTreeMap<u64, Region>,
    /// How many of the process's steps have been applied.
    applied: usize,
}

impl Space {
    /// Brings the space to `time`, and returns the times for which it holds, as far as the history is known.
    pub fn seek(&mut self, history: &History, pid: u32, time: u64) -> Range<u64> {
        let steps = history.steps(pid);
        let (due, times) = history::due(steps, time);
        let is_fresh_start = |(_, step): &(Moment, Step)| !matches!(step, Step::Map(_));
        if due < self.applied || steps[self.applied..due].iter().any(is_fresh_start) {
            *self = Space::default();
            lineage(history, &steps[..due]).into_iter().rev().for_each(|steps| self.apply(history, steps));
        } else {
            self.apply(history, &steps[self.applied..due]);
        }
        self.applied = due;
        times
    }

    fn apply(&mut self, history: &History, steps: &[(Moment, Step)]) {
        for (_, step) in steps {
            if let Step::Map(region) = *step
                && region.start < region.end
            {
                clear(&mut self.regions, &region);
                clear(&mut self.wanted, &region);
                self.regions.insert(region.start, region);
                if history.files[region.file as usize].target().is_some() {
                    self.wanted.insert(region.start, region);
                }
            }
        }
    }

    pub fn region_at(&self, address: u64) -> Option<Region> {
        self.regions.range(..=address).next_back().map(|(_, region)| *region).filter(|region| address < region.end)
    }

    /// Where the code of the wanted binaries is.
    pub fn windows(&self, history: &History, targets: &Targets) -> impl Iterator<Item = Window> {
        self.wanted.values().flat_map(|region| {
            let file = &history.files[region.file as usize];
            file.target().map(|target| targets.windows(target, &file.path, region)).unwrap_or_default()
        })
    }
}

/// The runs of mappings that make up a process's space: its own since it began, then its parent's before that, and so on.
fn lineage<'a>(history: &'a History, mut steps: &'a [(Moment, Step)]) -> Vec<&'a [(Moment, Step)]> {
    let mut runs = Vec::new();
    loop {
        let beginning = steps.iter().rposition(|(_, step)| !matches!(step, Step::Map(_)));
        runs.push(&steps[beginning.unwrap_or(0)..]);
        let Some((moment, Step::Fork { parent })) = beginning.map(|index| steps[index]) else { return runs };
        steps = history.steps(parent);
        steps = &steps[..steps.partition_point(|(earlier, _)| *earlier < moment)];
    }
}

/// Unmaps what `new` covers, and keeps the parts of older regions on either side.
fn clear(regions: &mut BTreeMap<u64, Region>, new: &Region) {
    while let Some(old) = regions.range(..new.end).next_back().map(|(_, old)| *old).filter(|old| old.end > new.start) {
        regions.remove(&old.start);
        if old.start < new.start {
            regions.insert(old.start, Region { end: new.start, ..old });
        }
        if old.end > new.end {
            regions.insert(
                new.end,
                Region { start: new.end, offset: old.offset.wrapping_add(new.end - old.start), ..old },
            );
        }
    }
}
