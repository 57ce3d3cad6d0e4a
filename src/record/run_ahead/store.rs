//! The bursts so far, thinned so that each stands for the same CPU time.
//!
//! Readers count samples and ignore their periods. So when the period has doubled, only every second one of the
//! earlier bursts may stay.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::spaces::Space;
use super::write;

/// A finished burst.
pub struct Stored {
    pub space: Arc<Space>,
    pub tid: u32,
    /// Nanoseconds into the recording. No two bursts share one.
    pub time: u64,
    /// The CPU time that it stands for.
    pub period: Duration,
    pub branches: usize,
    /// The branches, compressed.
    pub packed: Vec<u8>,
}

pub struct Store {
    pub bursts: Vec<Stored>,
    max_size: u64,
    /// About the file size of the bursts that were added since the last thinning.
    added: u64,
}

impl Store {
    pub fn new(max_size: u64) -> Self {
        Self { bursts: Vec::new(), max_size, added: 0 }
    }

    /// Returns whether it is time to thin, to keep memory bounded.
    pub fn add(&mut self, mut burst: Stored) -> bool {
        burst.time = burst.time.max(self.bursts.last().map_or(0, |last| last.time) + 1);
        self.added += write::size_of_burst(burst.branches);
        self.bursts.push(burst);
        self.added > self.max_size / 4
    }

    /// Thins to `period`, or to a longer one if the file would be too large. Returns the period.
    pub fn thin(&mut self, mut period: Duration) -> Duration {
        self.added = 0;
        loop {
            // Dropping at even steps, and not at random, keeps every phase of the run in proportion.
            let mut owed = period / 2;
            self.bursts.retain_mut(|burst| {
                owed += std::mem::replace(&mut burst.period, period);
                owed.checked_sub(period).map(|rest| owed = rest).is_some()
            });
            let excess = self.file_size() as f64 / self.max_size as f64;
            if excess <= 1.0 || self.bursts.is_empty() {
                return period;
            }
            period = period.mul_f64(excess.clamp(1.01, 2.0));
        }
    }

    /// An upper bound.
    fn file_size(&self) -> u64 {
        let mut seen = FxHashSet::default();
        let spaces = self.bursts.iter().map(|burst| &burst.space).filter(|space| seen.insert(Arc::as_ptr(space)));
        let bursts = self.bursts.iter().map(|burst| write::size_of_burst(burst.branches));
        write::FIXED_SIZE + spaces.map(|space| write::size_of_space(space)).chain(bursts).sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

        /// Each phase has its own thread id, lasts a second, and is sampled more thinly than the one before.
        #[test]
        fn equal_phases_keep_equal_shares(steps in prop::collection::vec(0..3000u64, 1..8), max_size in 300_000..5_000_000u64) {
            let (mut store, mut period, space) = (Store::new(max_size), Duration::from_millis(1), Arc::<Space>::default());
            for (phase, &step) in (0..).zip(&steps) {
                period += Duration::from_micros(step);
                let mut left = Duration::from_secs(1);
                while let Some(rest) = left.checked_sub(period) {
                    left = rest;
                    if store.add(Stored { space: space.clone(), tid: phase, time: 0, period, branches: 62, packed: vec![] }) {
                        period = store.thin(period);
                    }
                }
            }
            let expected = Duration::from_secs(1).div_duration_f64(store.thin(period));
            prop_assert!(store.file_size() <= max_size);
            prop_assert!(store.bursts.is_sorted_by(|a, b| a.time < b.time));
            for phase in 0..steps.len() as u32 {
                let kept = store.bursts.iter().filter(|burst| burst.tid == phase).count() as f64;
                prop_assert!((kept - expected).abs() <= 3.0 + expected * 0.1, "phase {phase}: {kept}, not {expected}");
            }
        }
    }
}
