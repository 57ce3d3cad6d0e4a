//! Scales saved profiles and adds them up.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::{Function, Saved, TOO_MUCH};
use crate::profile::sampled::{Tally, prefer_branches};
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

/// The place of each function of one profile in another, and its counts there.
struct Moved {
    homes: Vec<Option<u32>>,
    carried: Vec<Tally<u32>>,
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
        // A greater weight makes no more samples, nor more evidence that the code which was not seen is cold.
        if weight < decay {
            [&mut samples.used, &mut samples.independent, &mut samples.plain].into_iter().for_each(scale);
            samples.dropped.scale(scale);
        }
        scale(&mut samples.taken_branches);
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
        self.merge_if(other, |_, _, _| Ok(()))
    }

    /// The same, unless `other` is of another build and the `gate` refuses it. That is told how well it matches, and
    /// is shown this profile and the other, which are still unchanged.
    pub(crate) fn merge_if(
        &mut self,
        mut other: Saved,
        gate: impl FnOnce(Matched, &Saved, &Saved) -> Result<()>,
    ) -> Result<()> {
        if self.build == other.build && self.functions.iter().any(|function| function.is_adopted) {
            // The other may have this build's code of such a function, and then the old counts move onto that.
            let mut code = other.functions.clone();
            for function in &mut code {
                function.tally = Default::default();
                if std::mem::take(&mut function.is_adopted) {
                    function.shape = Default::default();
                }
            }
            let own = std::mem::replace(&mut self.functions, code);
            let moved = self.moved(Matching::new(&own, &*self, false));
            self.add_functions(own, moved, false);
            self.tidy();
        }
        let is_other_build = self.build != other.build;
        let matching = Matching::new(&other.functions, &*self, is_other_build);
        if is_other_build {
            gate(matching.matched(), self, &other)?;
        }
        let moved = self.moved(matching);
        let is_plain = |saved: &Saved| saved.samples.plain > 0;
        if is_plain(self) != is_plain(&other) {
            (if is_plain(self) { &mut self.dropped } else { &mut other.dropped }).0.clear();
        }
        self.samples.add(&other.samples);
        self.samples.prefer_branches();
        self.dropped.merge(&other.dropped);
        self.add_functions(other.functions, moved, is_other_build);
        ensure!(self.is_within_limit(), TOO_MUCH);
        Ok(())
    }

    /// Each function gets a place here, or after the last.
    fn moved(&self, mut matching: Matching<Saved>) -> Moved {
        let mut fresh = self.functions.len() as u32..;
        matching.adopt(|| fresh.next().expect("there are fewer than 2^32 functions"));
        Moved { homes: matching.homes(), carried: matching.carry() }
    }

    fn add_functions(&mut self, others: Vec<Function>, Moved { homes, carried }: Moved, is_other_build: bool) {
        let known = self.functions.len();
        let mut has_grown = false;
        for ((function, tally), home) in others.into_iter().zip(carried).zip(&homes) {
            let home = home.expect("each was adopted") as usize;
            if home == self.functions.len() {
                self.functions.push(Function {
                    name: function.name,
                    shape: Shape::default(),
                    tally: Tally::default(),
                    ..function
                });
            }
            let own = &mut self.functions[home];
            if !own.has_code() && !function.shape.blocks.is_empty() {
                own.shape = function.shape.rename(|callee| homes[callee as usize]);
                (own.is_adopted, has_grown) = (function.is_adopted || is_other_build, true);
            }
            own.tally.add(tally);
        }
        let has_shrunk = prefer_branches(self.functions.iter_mut().map(|function| &mut function.tally).collect());
        if has_grown || has_shrunk || self.functions.len() > known {
            self.tidy();
        }
    }
}

impl Build for Saved {
    type Function = u32;
    const IS_WHOLE: bool = false;

    fn symbols(&self) -> Vec<Symbol<'_, u32>> {
        (0..).zip(&self.functions).map(|(function, one)| Symbol { name: &one.name, twin: one.twin, function }).collect()
    }

    fn may_hide_namesakes(&self, function: u32) -> bool {
        self.functions[function as usize].has_namesakes
    }

    fn shape(&self, function: u32) -> Option<Cow<'_, Shape<u32>>> {
        Some(&self.functions[function as usize]).filter(|one| one.has_code()).map(|one| Cow::Borrowed(&one.shape))
    }
}
