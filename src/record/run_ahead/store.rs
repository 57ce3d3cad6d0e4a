//! The bursts so far, and which of their stacks go into the file.
//!
//! Readers count samples and ignore their periods. So when the period has doubled, each earlier burst keeps only every
//! second stack. That loses less than dropping every second burst would, since the stacks of one burst are much alike.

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
    bursts: Vec<Stored>,
    max_size: u64,
    /// The sum of size times period. Divided by a period, it is the size of the stacks kept at that period.
    byte_seconds: f64,
}

impl Store {
    pub fn new(max_size: u64) -> Self {
        Self { bursts: Vec::new(), max_size, byte_seconds: 0.0 }
    }

    pub fn add(&mut self, mut burst: Stored) {
        burst.time = burst.time.max(self.bursts.last().map_or(0, |last| last.time) + 1);
        self.byte_seconds +=
            (write::count_stacks(burst.branches) as u64 * write::STACK_SIZE) as f64 * burst.period.as_secs_f64();
        self.bursts.push(burst);
    }

    /// About the shortest period at which the file has room.
    pub fn least_period(&self) -> Duration {
        Duration::from_secs_f64(self.byte_seconds / self.max_size.max(1) as f64)
    }

    /// `period`, or a longer one if the file would be too large.
    pub fn fit(&self, period: Duration) -> Duration {
        let mut period = period.max(self.least_period());
        while self.file_size(period) > self.max_size.max(write::FIXED_SIZE) {
            period = period.mul_f64(1.01);
        }
        period
    }

    /// The bursts with the numbers of their stacks to keep, so that each stands for `period`.
    pub fn thinned(&self, period: Duration) -> impl Iterator<Item = (&Stored, Vec<usize>)> {
        let mut owed = period / 2;
        let chosen = self.bursts.iter().map(move |burst| {
            let is_kept = |_: &usize| {
                owed += burst.period;
                owed.checked_sub(period).map(|rest| owed = rest).is_some()
            };
            (burst, (0..write::count_stacks(burst.branches)).filter(is_kept).collect::<Vec<_>>())
        });
        chosen.filter(|(_, stacks)| !stacks.is_empty())
    }

    /// An upper bound.
    fn file_size(&self, period: Duration) -> u64 {
        let mut seen = FxHashSet::default();
        let sizes = self.thinned(period).map(|(burst, stacks)| {
            let space = if seen.insert(Arc::as_ptr(&burst.space)) { write::size_of_space(&burst.space) } else { 0 };
            space + write::BURST_SIZE + stacks.len() as u64 * write::STACK_SIZE
        });
        write::FIXED_SIZE + sizes.sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 32, ..Default::default()
        })]

        /// Each phase has its own thread id, lasts a second, and is sampled more thinly than the one before.
        #[test]
        fn equal_phases_keep_equal_shares(
            steps in prop::collection::vec(0..3000u64, 1..8),
            max_size in 300_000..20_000_000u64,
        ) {
            let (mut store, mut period, space) = (Store::new(max_size), Duration::from_millis(1), Arc::<Space>::default());
            for (tid, &step) in (0..).zip(&steps) {
                period += Duration::from_micros(step);
                for _ in 0..1_000_000 / period.as_micros() {
                    store.add(Stored { space: space.clone(), tid, time: 0, period, branches: 311, packed: vec![] });
                }
            }
            let period = store.fit(period);
            prop_assert!(store.file_size(period) <= max_size);
            prop_assert!(store.bursts.is_sorted_by(|a, b| a.time < b.time));
            let mut kept = vec![0.0; steps.len()];
            store.thinned(period).for_each(|(burst, stacks)| kept[burst.tid as usize] += stacks.len() as f64);
            let expected = 10.0 / period.as_secs_f64();
            prop_assert!(kept.iter().all(|kept| (kept - expected).abs() <= 1.0 + expected * 0.03), "{kept:?}, {expected}");
        }
    }
}
