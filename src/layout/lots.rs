//! Random choices that a rebuild or a new recording does not change, since they are drawn from the names of things.

use fastrand::Rng;

/// A random number that depends on `key` and `with` alone.
#[inline]
pub fn draw(key: u64, with: u64) -> u64 {
    /// Odd, and with its bits well spread.
    const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
    Rng::with_seed(key.wrapping_add(with.wrapping_mul(STRIDE))).u64(..)
}

/// The lot as a number between 0 and 1, and neither of them.
#[inline]
pub fn fraction(lot: u64) -> f64 {
    (f64::from(lot as u32) + 0.5) / (1u64 << 32) as f64
}

/// The lot as a waiting time with a mean of 1. Of several rivals, each with this time divided by its weight, the first
/// wins by the odds of the weights. Unlike with one lot for all, a small change of weights seldom changes the winner.
#[inline]
pub fn wait(lot: u64) -> f64 {
    -(-fraction(lot)).ln_1p()
}

/// The position of the winner among `rivals`, which are lots and weights.
pub fn race(rivals: impl Iterator<Item = (u64, f64)>) -> usize {
    let (mut winner, mut best) = (0, f64::INFINITY);
    for (position, (lot, weight)) in rivals.enumerate() {
        // The fraction is a lower bound that spares most logarithms.
        if fraction(lot) < best * weight && wait(lot) < best * weight {
            (winner, best) = (position, wait(lot) / weight);
        }
    }
    winner
}
