//! Moves the counts of all functions onto a binary. One old function may give to several new ones, and several to one.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::grades::{Grades, Matched};
use super::inlining::level;
use super::keys::Keys;
use super::nest::{Member, Nest};
use super::past::Past;
use super::versions::Versions;
use super::{Build, Code, Matching, fresh, returns, rivals};
use crate::profile::sampled::Tally;
use crate::samples::fold_by_key;

/// How often the parts that callers take from their callees are worked out anew. Each round halves the error.
const ROUNDS: usize = 40;
/// What a function keeps of its counts, though all its callers seem to have inlined it.
const LEAST_LEFT: f64 = 0.02;

type Tallies<F> = Vec<(F, Tally<F>)>;

/// What one old function gives to a new one, and to the callees that it had inlined.
struct Move<F> {
    old: usize,
    /// The part of its counts that goes this way.
    share: f64,
    /// The part of each old callee's counts that goes with all of them.
    callees: Vec<(u32, f64)>,
    tallies: Tallies<F>,
    grades: Grades,
    is_changed: bool,
}

impl<B: Build> Matching<'_, B> {
    /// The counts of the build's functions, with those of the callees that the profile has nothing of.
    pub fn resolve(mut self, build: &B) -> (Tallies<B::Function>, Matched) {
        let mut moves = match self.keys.take() {
            Some(keys) => self.moves(build, &keys),
            None => (0..self.old.len()).into_par_iter().map(|index| self.unchanged(index, 1.0)).collect(),
        };
        let left = left_to_each(&moves, self.old.len());
        let matched = Grades::sum(moves.iter().map(|one| (one.grades, one.share * left[one.old]))).shares();

        let doubtful = self.pairs.iter().flatten().filter(|pair| !pair.rivals.is_empty());
        let rivals: FxHashMap<_, _> = doubtful.map(|pair| (pair.new, &pair.rivals[..])).collect();
        moves.par_iter_mut().for_each(|Move { old, share, tallies, .. }| {
            let share = *share * left[*old].max(LEAST_LEFT);
            for (_, tally) in tallies {
                if share < 1.0 {
                    tally.shrink(share);
                }
                rivals::share_targets(tally, &rivals);
            }
        });
        let (changed, same): (Vec<_>, Vec<_>) = moves.into_iter().partition(|one| one.is_changed);
        let [mut changed, mut carried] =
            [changed, same].map(|all| Vec::from_iter(all.into_iter().flat_map(|one| one.tallies)));
        if !changed.is_empty() {
            fresh::add_callees(build, &mut changed, &mut carried, &|function| self.cold.contains(&function));
            let targets = changed.iter().flat_map(|(_, tally)| &tally.branches).filter_map(|one| one.target.function());
            let stirred: FxHashSet<_> = changed.iter().map(|one| one.0).chain(targets).collect();
            carried.extend(changed);
            fold_by_key(&mut carried, |one| one.0, |sum, more| sum.1.add(std::mem::take(&mut more.1)));
            returns::redirect(&mut carried, &stirred);
        }
        (carried, matched)
    }

    fn moves(&self, build: &B, keys: &Keys<B::Function>) -> Vec<Move<B::Function>> {
        let shapes: FxHashMap<_, OnceLock<Option<Cow<_>>>> =
            keys.functions().map(|one| (one, OnceLock::new())).collect();
        let shape = |function| shapes.get(&function)?.get_or_init(|| build.shape(function)).as_deref();
        let (past, homes) = (Past::new(self.old), self.homes());
        let moves = self.old.par_iter().zip(&self.pairs).enumerate().flat_map_iter(|(index, (old, pair))| {
            let follow = |versions, share| match old.has_branches() {
                true => self.changed(&past, &level(versions, &past, &homes, shape, keys).with_copies(keys), share),
                false => self.changed(&past, &versions, share),
            };
            let rivals = pair.as_ref().map_or(&[][..], |pair| &pair.rivals);
            let share = 1.0 - rivals.iter().map(|rival| rival.1).sum::<f64>();
            let own = (share > f32::EPSILON.into()).then(|| match self.versions(index) {
                Some(versions) => follow(versions, share),
                None => self.unchanged(index, share),
            });
            let others = rivals.iter().filter_map(|&(new, share)| {
                let nests = (Nest::new(index as u32, &old.shape), Nest::new(new, shape(new)?));
                Some(follow(Versions::aligned(nests.0, nests.1, keys), share))
            });
            Vec::from_iter(own.into_iter().chain(others))
        });
        moves.collect()
    }

    fn unchanged(&self, old: usize, share: f64) -> Move<B::Function> {
        let pair = self.pairs[old].iter().filter(|pair| matches!(pair.code, Code::Same(_)));
        let tallies = pair.map(|pair| (pair.new, self.old[old].tally.clone().retarget(|target| self.target(target))));
        Move { old, share, callees: vec![], tallies: tallies.collect(), grades: self.grades(old), is_changed: false }
    }

    fn changed(&self, past: &Past, versions: &Versions<B::Function>, share: f64) -> Move<B::Function> {
        let Versions { old, new, blocks, .. } = versions;
        let grade = |member: &Member<u32>| {
            let partner = |block| Some(new.blocks[blocks[member.place(block).get()]?.get()]);
            (Grades::of(&self.old[member.function as usize], partner), member.share)
        };
        Move {
            old: old.members[0].function as usize,
            share,
            callees: old.members[1..].iter().map(|member| (member.function, member.share)).collect(),
            tallies: new.members.iter().map(|member| member.function).zip(self.carry_onto(past, versions)).collect(),
            grades: Grades::sum(old.members.iter().map(grade)),
            is_changed: true,
        }
    }
}

/// The part of each old function's counts that no caller has taken with it.
fn left_to_each<F>(moves: &[Move<F>], functions: usize) -> Vec<f64> {
    (0..ROUNDS).fold(vec![1.0; functions], |before, _| {
        let mut taken = vec![0.0f64; functions];
        for one in moves {
            one.callees
                .iter()
                .for_each(|&(callee, share)| taken[callee as usize] += share * one.share * before[one.old]);
        }
        // With whole steps, two functions that have inlined each other would swing between all and nothing.
        before.iter().zip(taken).map(|(before, taken)| (before + (1.0 - taken).max(0.0)) / 2.0).collect()
    })
}
