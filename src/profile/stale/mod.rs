//! Carries a saved profile over to a build whose code may have changed.
//!
//! ```text
//! functions ──► callees ─────► blocks ──────────► counts
//! by name,      inlined as     by fingerprint,    of the matched blocks and edges; flow repair fills in the rest
//! callers, body in the other   calls, neighbours
//! ```

mod blocks;
mod carry;
mod flow;
mod fresh;
mod functions;
mod grades;
mod guess;
mod inlining;
mod keys;
mod moves;
mod nest;
mod past;
mod returns;
mod rivals;
mod search;
mod side;
mod sketch;
mod versions;

use std::borrow::Cow;
use std::hash::Hash;

pub use grades::Matched;
pub use keys::{bearers, name_key};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::grades::Grades;
use self::keys::Keys;
use self::nest::Nest;
use self::past::Past;
use self::versions::Versions;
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

type Pairs<'a, F> = Vec<Option<Pair<'a, F>>>;

/// A function of the new build, for one of the profile.
struct Pair<'a, F: Clone> {
    new: F,
    code: Code<'a, F>,
    /// Others that it may as well be, each with the part of the counts that it gets.
    rivals: Vec<(F, f64)>,
}

impl<'a, F: Clone> Pair<'a, F> {
    fn new(new: F, code: Code<'a, F>) -> Self {
        Pair { new, code, rivals: Vec::new() }
    }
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
    pairs: Pairs<'a, B::Function>,
    keys: Option<Keys<B::Function>>,
    /// The functions that hot code could call before, and that never ran.
    cold: FxHashSet<B::Function>,
}

impl<'a, B: Build> Matching<'a, B> {
    /// Unless the build `may_differ`, names alone decide for all but adopted functions.
    pub fn new(old: &'a [Function], build: &'a B, may_differ: bool) -> Self {
        let (pairs, keys) = functions::pair(old, build, may_differ);
        let homes = |ran: bool| {
            pairs
                .iter()
                .zip(old)
                .filter(move |(_, old)| old.has_code() == ran)
                .filter_map(|(pair, _)| Some(pair.as_ref()?.new))
        };
        let mut cold: FxHashSet<_> = homes(false).filter(|&function| build.is_mapped(function)).collect();
        homes(true).for_each(|function| _ = cold.remove(&function));
        Matching { old, pairs, keys, cold }
    }

    /// Keeps the code that the build has none for, under the names that `fresh` gives where it has no name either.
    pub fn adopt(&mut self, mut fresh: impl FnMut() -> B::Function) {
        let mut taken = FxHashSet::default();
        for (pair, old) in self.pairs.iter_mut().zip(self.old) {
            let pair = pair.get_or_insert_with(|| Pair::new(fresh(), Code::Absent));
            if matches!(pair.code, Code::Absent) && old.has_code() && taken.insert(pair.new) {
                pair.code = Code::Adopted;
            }
        }
    }

    /// The new function of each old one.
    pub fn homes(&self) -> Vec<Option<B::Function>> {
        self.pairs.iter().map(|pair| Some(pair.as_ref()?.new)).collect()
    }

    /// How well each function matches its new one alone.
    pub fn matched(&self) -> Matched {
        let grades: Vec<_> = (0..self.old.len()).into_par_iter().map(|index| (self.grades(index), 1.0)).collect();
        Grades::sum(grades).shares()
    }

    /// The counts of each old function, on the code of its new one alone.
    pub fn carry(&self) -> Vec<Tally<B::Function>> {
        let past = Past::new(self.old);
        let carry = |index: usize| match (self.versions(index), self.pairs[index].as_ref().map(|pair| &pair.code)) {
            (Some(versions), _) => self.carry_onto(&past, &versions).remove(0),
            (_, None | Some(Code::Absent)) => Tally::default(),
            _ => self.old[index].tally.clone().retarget(|target| self.target(target)),
        };
        (0..self.old.len()).into_par_iter().map(carry).collect()
    }

    fn carry_onto(&self, past: &Past, versions: &Versions<B::Function>) -> Vec<Tally<B::Function>> {
        carry::carry(past, versions, &|target| self.target(target), &|function| self.cold.contains(&function))
    }

    fn grades(&self, index: usize) -> Grades {
        Grades::of(&self.old[index], |block| match &self.pairs[index].as_ref()?.code {
            Code::Same(new) => Some(new.blocks[block.get()]),
            Code::Changed(new, blocks) => Some(new.blocks[blocks[block.get()]?.get()]),
            _ => None,
        })
    }

    /// The pair of an old function, if its code or its callees have changed.
    fn changes(&self, index: usize) -> Option<&Pair<'a, B::Function>> {
        self.pairs[index].as_ref().filter(|pair| match &pair.code {
            Code::Same(new) => {
                let mut sites = self.old[index].shape.sites.iter().zip(&new.sites);
                sites.any(|(old, new)| self.target(old.target) != new.target)
            }
            code => matches!(code, Code::Changed(..)),
        })
    }

    /// Both versions of a function that has changed.
    fn versions(&self, index: usize) -> Option<Versions<'_, B::Function>> {
        let pair = self.changes(index)?;
        let (shape, blocks) = match &pair.code {
            Code::Same(new) => (new, new.originals().into_iter().map(Some).collect()),
            Code::Changed(new, blocks) => (new, blocks.clone()),
            _ => return None,
        };
        Some(Versions::new(Nest::new(index as u32, &self.old[index].shape), Nest::new(pair.new, shape), blocks))
    }

    /// The new place of a target in another function. One in the same function stays as it is.
    fn target(&self, target: Target<u32>) -> Target<B::Function> {
        let pair = |function: u32| self.pairs[function as usize].as_ref();
        let Target::Inside(function, block) = target else { return target.rename(|to| Some(pair(to)?.new)) };
        let inside = pair(function).and_then(|Pair { new, code, .. }| match code {
            Code::Absent => None,
            Code::Same(_) | Code::Adopted => Some(Target::Inside(*new, block)),
            Code::Changed(_, blocks) => Some(Target::Inside(*new, blocks[block.get()]?)),
        });
        inside.unwrap_or_default()
    }
}

/// How often a function was entered or, with plain samples, seen.
fn entries<F>(tally: &Tally<F>) -> u64 {
    tally.blocks.iter().map(|seen| seen.entries + seen.points).sum()
}
