//! Scales saved profiles and adds them up.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::{Function, Saved};
use crate::profile::sampled::prefer_branches;
use crate::profile::shape::Shape;
use crate::profile::stale::{Build, Matched, Matching, Symbol};

/// What counts are multiplied by, and then divided by. They are rounded down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// The factor.
    pub weight: f64,
    /// The divisor.
    pub decay: f64,
}

impl Saved {
    /// Scales its counts, and drops what fades to nothing.
    pub fn scale(&mut self, Scale { weight, decay }: Scale) -> Result<()> {
        /// Makes 0.29 of 100 be 29, though neither factor is exact in binary.
        const SLACK: f64 = 1.0 + 4.0 * f64::EPSILON;
        if weight == decay {
            return Ok(());
        }
        let scale = |count: &mut u64| *count = (*count as f64 * weight / decay * SLACK) as u64;
        let samples = &mut self.samples;
        [&mut samples.used, &mut samples.plain, &mut samples.taken_branches].into_iter().for_each(scale);
        // A greater weight adds no evidence that the code which was not seen is cold.
        if weight < decay {
            scale(&mut samples.independent);
        }
        samples.dropped.scale(scale);
        samples.dropped_entries.scale(scale);
        self.dropped.scale(scale);
        self.functions.iter_mut().for_each(|function| function.tally.scale(scale, weight < decay));
        ensure!(self.is_within_limit(), "its counts grow too large; give it a lower weight");
        self.tidy();
        Ok(())
    }

    /// How much of it is in the functions that ran in `other`.
    pub fn matched_onto(&self, other: &Saved) -> Matched {
        Matching::new(&self.functions, other, true).matched()
    }

    /// Adds `other`. If that is of another build, it is matched onto this one. Its functions that did not run in this
    /// one are kept as they are, until a binary is at hand to match them with.
    pub fn merge(&mut self, other: Saved) -> Result<()> {
        let known = self.functions.len();
        let mut matching = Matching::new(&other.functions, &*self, self.build != other.build);
        let mut fresh = known as u32..;
        matching.adopt(|| fresh.next().expect("there are fewer than 2^32 functions"));
        let homes = matching.homes();
        let carried = matching.carry();
        let mut has_grown = false;
        for ((function, tally), home) in other.functions.into_iter().zip(carried).zip(&homes) {
            let home = home.expect("each was adopted") as usize;
            if home == self.functions.len() {
                self.functions.push(Function { name: function.name, twin: function.twin, ..Function::default() });
            }
            let own = &mut self.functions[home];
            if !own.has_code() && !function.shape.blocks.is_empty() {
                own.shape = function.shape.rename(|callee| homes[callee as usize]);
                has_grown = true;
            }
            own.tally.add(tally);
        }
        self.samples.add(&other.samples);
        self.dropped.merge(&other.dropped);
        ensure!(self.is_within_limit(), "the counts add up to too much; give the profiles lower weights");
        let has_shrunk = prefer_branches(self.functions.iter_mut().map(|function| &mut function.tally).collect());
        if has_grown || has_shrunk || self.functions.len() > known {
            self.tidy();
        }
        Ok(())
    }
}

impl Build for Saved {
    type Function = u32;
    const IS_WHOLE: bool = false;

    fn symbols(&self) -> Vec<Symbol<'_, u32>> {
        (0..).zip(&self.functions).map(|(function, one)| Symbol { name: &one.name, twin: one.twin, function }).collect()
    }

    fn shape(&self, function: u32) -> Option<Cow<'_, Shape<u32>>> {
        Some(&self.functions[function as usize]).filter(|one| one.has_code()).map(|one| Cow::Borrowed(&one.shape))
    }
}
