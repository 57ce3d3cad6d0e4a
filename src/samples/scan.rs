//! Reads a recording on all cores, in memory that does not grow with it.
//!
//! The threads take turns to read a batch and add its changes to the history; then each counts its own batch. perf
//! keeps a buffer for each processor, so a mapping can come later in the file than the samples that need it. When one
//! does, the pass stops counting and only completes the history, and a second pass counts. Either way every sample
//! meets all changes up to its time, so the result is the same on any number of threads.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, RwLock};

use anyhow::Result;
use rayon::prelude::*;

use super::history::{Change, History};
use super::sampler::{Moment, Sampler, Tally, Totals};
use super::table::Slot;
use super::targets::Targets;

/// Reading is done by one thread at a time, so more than this would only add tables.
const MAX_THREADS: usize = 8;
const POISONED: &str = "another reading thread panicked";

/// One format's reader.
pub trait Reader: Send {
    /// A part of the recording that one thread counts by itself.
    type Batch: Default;

    /// Reads the next batch, and lists its changes with their times. Returns false at the end.
    fn next(&mut self, batch: &mut Self::Batch, changes: &mut Vec<(u64, Change)>) -> Result<bool>;

    /// Hands the batch's samples to `sampler`.
    fn count(batch: &Self::Batch, sampler: &mut Sampler) -> Result<()>;

    /// How many bytes are left to read.
    fn remaining(&self) -> u64;
}

/// All that was counted.
pub struct Scan {
    pub history: History,
    /// Sorted, with repeats.
    pub slots: Vec<Slot>,
    pub totals: Totals,
}

struct Pass<'a, R> {
    /// The reader, and whether it has ended or failed.
    reader: Mutex<(R, bool)>,
    /// The history, and whether a change came too late.
    history: RwLock<(History, bool)>,
    is_history_complete: bool,
    /// One more than the time of the latest sample counted.
    counted_until: AtomicU64,
    batches: AtomicU64,
    /// By the number of each batch, its first and last moments, since a burst may span several.
    ends: Mutex<Vec<(u64, [Moment; 2])>>,
    targets: &'a Targets<'a>,
    progress: &'a (dyn Fn(u64) + Sync),
}

/// Reads all that a reader from `open` gives, and returns the reader too. `progress` gets the bytes that are left.
pub fn scan<R: Reader>(
    open: impl Fn() -> Result<R>,
    targets: &Targets,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<(Scan, R)> {
    let (mut history, mut is_history_complete) = (History::default(), false);
    loop {
        let (reader, counted_until) = (Mutex::new((open()?, false)), AtomicU64::new(0));
        let pass = Pass {
            reader,
            history: RwLock::new((history, false)),
            is_history_complete,
            counted_until,
            batches: AtomicU64::new(0),
            ends: Mutex::default(),
            targets,
            progress,
        };
        let threads = (0..rayon::current_num_threads().min(MAX_THREADS)).into_par_iter().with_max_len(1);
        let parts: Vec<(Vec<Slot>, Totals)> = threads.map(|_| pass.work()).collect::<Result<_>>()?;
        (history, is_history_complete) = pass.history.into_inner().expect(POISONED);
        if !is_history_complete {
            let (mut slots, mut totals) = (Vec::new(), Totals::default());
            for (part, sums) in parts {
                slots.extend(part);
                totals.add(&sums)?;
            }
            slots.sort_by_key(Slot::key);
            let mut ends = pass.ends.into_inner().expect(POISONED);
            ends.sort_unstable();
            totals.continued +=
                ends.array_windows().filter(|[(_, [_, last]), (_, [first, _])]| last == first).count() as u64;
            return Ok((Scan { history, slots, totals }, pass.reader.into_inner().expect(POISONED).0));
        }
    }
}

impl<R: Reader> Pass<'_, R> {
    fn work(&self) -> Result<(Vec<Slot>, Totals)> {
        let (mut tally, mut batch) = (Tally::default(), R::Batch::default());
        while let Some(number) = self.read(&mut batch)? {
            let (history, is_late) = &*self.history.read().expect(POISONED);
            if !is_late {
                let mut sampler = Sampler::new(history, self.targets, &mut tally);
                R::count(&batch, &mut sampler)?;
                self.ends.lock().expect(POISONED).extend(sampler.used.map(|ends| (number, ends)));
                self.counted_until
                    .fetch_max(sampler.latest.map_or(0, |time| time.saturating_add(1)), Ordering::Relaxed);
            }
        }
        Ok((tally.table.into_sorted(), tally.totals))
    }

    /// Returns the number of the batch, or `None` at the end.
    fn read(&self, batch: &mut R::Batch) -> Result<Option<u64>> {
        let (reader, has_ended) = &mut *self.reader.lock().expect(POISONED);
        let mut changes = Vec::new();
        if std::mem::replace(has_ended, true) || !reader.next(batch, &mut changes)? {
            return Ok(None);
        }
        *has_ended = false;
        (self.progress)(reader.remaining());
        if !changes.is_empty() && !self.is_history_complete {
            let (history, is_late) = &mut *self.history.write().expect(POISONED);
            for (time, change) in changes {
                let matters_from = history.add(time, change, self.targets);
                *is_late |= matters_from.is_some_and(|time| time < self.counted_until.load(Ordering::Relaxed));
            }
        }
        Ok(Some(self.batches.fetch_add(1, Ordering::Relaxed)))
    }
}
