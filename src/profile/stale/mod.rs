//! Carries a saved profile over to a build whose code may have changed.
//!
//! ```text
//! functions ──► blocks ──► counts
//! by name,      by fingerprint,    of the matched blocks and edges; flow repair fills in the rest
//! callers, body calls, neighbours
//! ```

mod blocks;
mod carry;
mod flow;
mod fresh;
mod functions;
mod guess;
mod search;
mod sketch;

use std::borrow::Cow;
use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
pub use search::{bearers, name_key};
use serde::Serialize;

use super::sampled::{Tally, Target};
use super::saved::Function;
use super::shape::Shape;
use crate::binary::BlockIndex;

/// Blocks that are less alike than this are matched only by their place, which is no sign of the same program.
const LEAST_LIKENESS: f32 = 0.5;

/// What a profile is matched onto: a binary, or a later profile.
pub trait Build: Sync {
    type Function: Copy + Default + Ord + Hash + Send + Sync;
    /// Whether it has the code of all its functions, and not only of those that ran.
    const IS_WHOLE: bool;

    /// By name, and then by twin.
    fn symbols(&self) -> Vec<Symbol<'_, Self::Function>>;

    /// Whether there may be functions with its stable name beyond those of [`Build::symbols`].
    fn may_hide_namesakes(&self, _function: Self::Function) -> bool {
        false
    }

    /// Whether its samples would be in a profile, as far as that is known.
    fn is_mapped(&self, _function: Self::Function) -> bool {
        false
    }

    fn shape(&self, function: Self::Function) -> Option<Cow<'_, Shape<Self::Function>>>;
}

pub struct Symbol<'a, F> {
    pub name: &'a [u8],
    pub twin: u32,
    pub function: F,
}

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

/// A function of the new build, for one of the profile.
struct Pair<'a, F: Clone> {
    new: F,
    code: Code<'a, F>,
}

enum Code<'a, F: Clone> {
    /// There is none to compare.
    Absent,
    /// The old code moves in with its counts.
    Adopted,
    Same(Cow<'a, Shape<F>>),
    /// With the new block of each old one.
    Changed(Cow<'a, Shape<F>>, Vec<Option<BlockIndex>>),
}

/// Which function and block of a build each one of a profile is.
pub struct Matching<'a, B: Build> {
    old: &'a [Function],
    pairs: Vec<Option<Pair<'a, B::Function>>>,
    /// The functions that hot code could call before, and that never ran.
    cold: FxHashSet<B::Function>,
}

impl<'a, B: Build> Matching<'a, B> {
    /// Unless the build `may_differ`, names alone decide for all but adopted functions.
    pub fn new(old: &'a [Function], build: &'a B, may_differ: bool) -> Self {
        let pairs = functions::pair(old, build, may_differ);
        let homes = |ran: bool| {
            pairs
                .iter()
                .zip(old)
                .filter(move |(_, old)| old.has_code() == ran)
                .filter_map(|(pair, _)| Some(pair.as_ref()?.new))
        };
        let mut cold: FxHashSet<_> = homes(false).filter(|&function| build.is_mapped(function)).collect();
        homes(true).for_each(|function| _ = cold.remove(&function));
        Matching { old, pairs, cold }
    }

    /// Keeps the code that the build has none for, under the names that `fresh` gives where it has no name either.
    pub fn adopt(&mut self, mut fresh: impl FnMut() -> B::Function) {
        let mut taken = FxHashSet::default();
        for (pair, old) in self.pairs.iter_mut().zip(self.old) {
            let pair = pair.get_or_insert_with(|| Pair { new: fresh(), code: Code::Absent });
            if matches!(pair.code, Code::Absent) && old.has_code() && taken.insert(pair.new) {
                pair.code = Code::Adopted;
            }
        }
    }

    /// The new function of each old one.
    pub fn homes(&self) -> Vec<Option<B::Function>> {
        self.pairs.iter().map(|pair| Some(pair.as_ref()?.new)).collect()
    }

    pub fn matched(&self) -> Matched {
        let sums = self.old.par_iter().zip(&self.pairs).map(|(old, pair)| {
            let mut sums = [0u64; 3];
            for (index, weight) in old.tally.weights(old.shape.blocks.len()).into_iter().enumerate() {
                let own = old.shape.blocks[index].fingerprint;
                let partner = match pair.as_ref().map(|pair| &pair.code) {
                    Some(Code::Same(_)) => Some(own),
                    Some(Code::Changed(new, blocks)) => blocks[index].map(|block| new.blocks[block.get()].fingerprint),
                    _ => None,
                };
                let is_alike = partner.is_some_and(|partner| partner.likeness(own) >= LEAST_LIKENESS);
                sums[if partner == Some(own) { 0 } else { 2 - usize::from(is_alike) }] += weight;
            }
            sums
        });
        let sums = sums.reduce(|| [0; 3], |left, right| std::array::from_fn(|kind| left[kind] + right[kind]));
        let total: u64 = sums.iter().sum();
        let [exact, loose, unmatched] =
            if total == 0 { [1.0, 0.0, 0.0] } else { sums.map(|sum| sum as f64 / total as f64) };
        Matched { exact, loose, unmatched }
    }

    /// The counts of each old function, on the code of its new one.
    pub fn carry(&self) -> Vec<Tally<B::Function>> {
        let (retarget, is_cold) = (|target| self.target(target), |function| self.cold.contains(&function));
        let carry = |(old, pair): (&Function, &Option<Pair<_>>)| match pair.as_ref().map(|pair| &pair.code) {
            None | Some(Code::Absent) => Tally::default(),
            Some(Code::Same(new)) if !self.has_same_callees(&old.shape, new) => {
                carry::carry(old, new, &Vec::from_iter(new.originals().into_iter().map(Some)), &retarget, &is_cold)
            }
            Some(Code::Same(_) | Code::Adopted) => old.tally.clone().retarget(retarget),
            Some(Code::Changed(new, blocks)) => carry::carry(old, new, blocks, &retarget, &is_cold),
        };
        self.old.par_iter().zip(&self.pairs).map(carry).collect()
    }

    /// The counts of the build's functions, with those of the callees that the profile has nothing of.
    pub fn resolve(self, build: &B) -> Vec<(B::Function, Tally<B::Function>)> {
        let is_changed = |(old, pair): (&Function, &Pair<_>)| match &pair.code {
            Code::Same(new) => !self.has_same_callees(&old.shape, new),
            _ => true,
        };
        let paired = self.old.iter().zip(&self.pairs).filter_map(|(old, pair)| Some((old, pair.as_ref()?)));
        let (is_changed, homes): (Vec<bool>, _) = (paired.map(is_changed).collect(), self.homes());
        let mut carried =
            homes.into_iter().zip(self.carry()).filter_map(|(home, tally)| Some((home?, tally))).collect();
        fresh::add_callees(build, &mut carried, &is_changed, &|function| self.cold.contains(&function));
        carried
    }

    fn has_same_callees(&self, old: &Shape<u32>, new: &Shape<B::Function>) -> bool {
        old.sites.iter().zip(&new.sites).all(|(old, new)| self.target(old.target) == new.target)
    }

    /// The new place of a target in another function. One in the same function stays as it is.
    fn target(&self, target: Target<u32>) -> Target<B::Function> {
        let pair = |function: u32| self.pairs[function as usize].as_ref();
        let Target::Inside(function, block) = target else { return target.rename(|to| Some(pair(to)?.new)) };
        let inside = pair(function).and_then(|Pair { new, code }| match code {
            Code::Absent => None,
            Code::Same(_) | Code::Adopted => Some(Target::Inside(*new, block)),
            Code::Changed(_, blocks) => Some(Target::Inside(*new, blocks[block.get()]?)),
        });
        inside.unwrap_or_default()
    }
}
