//! Shares out work among the threads.

use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, MaxLen};

/// Left to itself, rayon cuts a list into a few long stretches, and all wait for the one with the giant functions.
const BATCH_SIZE: usize = 8;

pub trait InBatches: IntoParallelIterator<Iter: IndexedParallelIterator> + Sized {
    /// A parallel iterator whose threads take a few items at a time.
    fn in_batches(self) -> MaxLen<Self::Iter> {
        self.into_par_iter().with_max_len(BATCH_SIZE)
    }
}

impl<T: IntoParallelIterator<Iter: IndexedParallelIterator>> InBatches for T {}

/// Drops `value` on a thread that has nothing else to do. Freeing thousands of lists takes a while.
pub fn free_later(value: impl Send + 'static) {
    rayon::spawn(|| drop(value));
}
