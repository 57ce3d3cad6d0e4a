//! What the recordings say about one binary, by link-time address.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::address::LinkAddress;

/// One end of a branch or of a run: an address in the binary, or one of two marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(u64);

impl Place {
    /// Somewhere in other code.
    pub const OUTSIDE: Place = Place(u64::MAX - 1);
    /// Not recorded.
    pub const UNKNOWN: Place = Place(u64::MAX);

    /// The address, if it is in the binary.
    pub fn address(self) -> Option<LinkAddress> {
        (self < Place::OUTSIDE).then_some(LinkAddress(self.0))
    }
}

impl From<LinkAddress> for Place {
    fn from(address: LinkAddress) -> Place {
        Place(address.0)
    }
}

/// Control ran straight from `start` to `from`, and branched there to `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// Where the run began. Unknown for the oldest branch of a stack.
    pub start: Place,
    /// The last instruction of the run.
    pub from: Place,
    /// The target of the branch. Unknown if only the run was recorded.
    pub to: Place,
    /// How often this was seen.
    pub count: u64,
}

/// How often one branch went one way, from a source that knows no paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    /// The branch instruction.
    pub from: Place,
    /// Its target, or `None` for the times that it was not taken.
    pub to: Option<Place>,
    /// How often this was seen.
    pub count: u64,
}

/// How often the processor had not foreseen that a branch would be taken, or where it would go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misprediction {
    /// The branch instruction.
    pub from: Place,
    /// Its target.
    pub to: Place,
    /// How often this was seen.
    pub count: u64,
}

/// The kinds of evidence. Each list is sorted, by the source of the branch where it has one, with no repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// From branch stacks.
    pub traces: Vec<Trace>,
    /// From single branches.
    pub frequencies: Vec<Frequency>,
    /// From either, where they say.
    pub mispredictions: Vec<Misprediction>,
    /// From plain samples: where the program was, and how often.
    pub points: Vec<(LinkAddress, u64)>,
}

impl Counts {
    /// Whether nothing was seen of the binary.
    pub fn is_empty(&self) -> bool {
        !self.has_branches() && self.points.is_empty()
    }

    /// Whether there is more than plain samples.
    pub fn has_branches(&self) -> bool {
        !self.traces.is_empty() || !self.frequencies.is_empty()
    }

    /// Adds the counts of another recording.
    pub fn add(&mut self, other: Counts) {
        if self.is_empty() {
            *self = other;
            return;
        }
        self.traces.extend(other.traces);
        self.frequencies.extend(other.frequencies);
        self.mispredictions.extend(other.mispredictions);
        self.points.extend(other.points);
        self.normalize();
    }

    /// Sorts the lists, and sums their repeats.
    pub fn normalize(&mut self) {
        sum_by_key(&mut self.traces, |trace| (trace.from, trace.to, trace.start), |trace| &mut trace.count);
        sum_by_key(&mut self.frequencies, |branch| (branch.from, branch.to), |branch| &mut branch.count);
        sum_by_key(&mut self.mispredictions, |miss| (miss.from, miss.to), |miss| &mut miss.count);
        sum_by_key(&mut self.points, |point| point.0, |point| &mut point.1);
    }
}

/// Sorts `items` by `key`, and merges those with equal keys into one that has the sum of their counts.
pub fn sum_by_key<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K, count: impl Fn(&mut T) -> &mut u64) {
    fold_by_key(items, key, |kept, item| *count(kept) = count(kept).saturating_add(*count(item)));
}

/// Sorts `items` by `key`, and folds each that has the key of an earlier one into that.
pub fn fold_by_key<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K, fold: impl Fn(&mut T, &mut T)) {
    items.sort_by_key(&key);
    items.dedup_by(|item, kept| {
        let is_repeat = key(item) == key(kept);
        if is_repeat {
            fold(kept, item);
        }
        is_repeat
    });
}

/// How much was left out, for each reason that occurred.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Dropped<Reason>(pub BTreeMap<Reason, u64>);

impl<Reason> Default for Dropped<Reason> {
    fn default() -> Self {
        Dropped(BTreeMap::new())
    }
}

impl<Reason: Ord + Copy> Dropped<Reason> {
    /// Counts `count` more for `reason`.
    pub fn add(&mut self, reason: Reason, count: u64) {
        if count > 0 {
            let sum = self.0.entry(reason).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&reason, &count)| self.add(reason, count));
    }

    /// Changes every count.
    pub fn scale(&mut self, scale: impl Fn(&mut u64)) {
        self.0.values_mut().for_each(scale);
        self.0.retain(|_, count| *count > 0);
    }

    /// The count for one reason.
    pub fn get(&self, reason: Reason) -> u64 {
        self.0.get(&reason).copied().unwrap_or(0)
    }
}
