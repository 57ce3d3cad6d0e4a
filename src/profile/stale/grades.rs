//! How much of a profile was found again.

use serde::Serialize;

use super::LEAST_LIKENESS;
use crate::binary::BlockIndex;
use crate::profile::saved::Function;
use crate::profile::shape::Block;

/// The shares of a profile's weight, which is how often its blocks ran. They add up to one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Matched {
    /// In blocks whose instructions are the same.
    pub exact: f64,
    /// In blocks that are alike.
    pub loose: f64,
    /// In the rest.
    pub unmatched: f64,
}

/// The weights behind [`Matched`], in its order.
#[derive(Clone, Copy)]
pub struct Grades([f64; 3]);

impl Grades {
    pub fn of(old: &Function, partner: impl Fn(BlockIndex) -> Option<Block>) -> Grades {
        let mut sums = [0.0; 3];
        for (index, weight) in old.tally.weights(old.shape.blocks.len()).into_iter().enumerate() {
            let own = old.shape.blocks[index].fingerprint;
            let partner = partner(BlockIndex::new(index)).map(|partner| partner.fingerprint);
            let is_alike = partner.is_some_and(|partner| partner.likeness(own) >= LEAST_LIKENESS);
            sums[if partner == Some(own) { 0 } else { 2 - usize::from(is_alike) }] += weight as f64;
        }
        Grades(sums)
    }

    /// Each comes with the share of it that counts.
    pub fn sum(all: impl IntoIterator<Item = (Grades, f64)>) -> Grades {
        let add = |sum: [f64; 3], (more, share): (Grades, f64)| std::array::from_fn(|at| sum[at] + more.0[at] * share);
        Grades(all.into_iter().fold([0.0; 3], add))
    }

    pub fn shares(self) -> Matched {
        let total: f64 = self.0.iter().sum();
        let [exact, loose, unmatched] = if total == 0.0 { [1.0, 0.0, 0.0] } else { self.0.map(|sum| sum / total) };
        Matched { exact, loose, unmatched }
    }
}
