//! Shares a function's counts among the namesakes that it may have become.
//!
//! The instances of a generic function are often the same code, or nearly, and then the choice of one is a guess. To
//! leave the right one cold costs far more than to warm a wrong one, so each gets a share. Where direct calls show who
//! is meant, they decide, also if one instance has become two.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::search::{Offer, Search};
use super::{Build, entries};
use crate::profile::sampled::{Branch, SiteKind, Tally, Target};
use crate::samples::sum_by_key;
use crate::sorted::with_key;

/// The odds of a namesake fall by a factor of e for each such step by which it is less alike.
const LIKENESS_STEP: f64 = 0.06;
const LEAST_ODDS: f64 = 0.2;
/// A rival must get this many calls.
const FEWEST_CALLS: f64 = 2.0;
const MOST_RIVALS: usize = 4;

impl<B: Build> Search<'_, B> {
    /// Gives rivals to the pairs that were `guessed` from among `offers`, and to those whose callers disagree.
    pub fn add_rivals(&mut self, mut offers: Vec<Offer<B::Function>>, guessed: &[usize]) {
        offers.sort_unstable_by_key(|&(_, old, new)| (old, new));
        let holders: FxHashMap<_, _> = guessed.iter().filter_map(|&old| Some((self.home(old)?, old))).collect();
        let is_namesake = |old: usize, new| self.home(old).is_some() && self.keys.before(old) == self.keys.now(new);
        let mut votes = self.votes(&Vec::from_iter(0..self.old.len()), |caller, callee, new| {
            caller != callee && is_namesake(callee, new)
        });
        votes.retain(|vote| vote.2 > 0);
        sum_by_key(&mut votes, |vote| (vote.0, vote.1), |vote| &mut vote.2);
        for old in 0..self.old.len() {
            let (Some(own), votes) = (self.home(old), with_key(&votes, old, |vote| vote.0)) else { continue };
            let is_guess = holders.get(&own) == Some(&old);
            if !is_guess && votes.iter().all(|vote| vote.1 == own) {
                continue;
            }
            let (calls, direct) = (self.calls_of(old), votes.iter().map(|vote| vote.2 as f64).sum::<f64>());
            let mut odds: Vec<_> = if is_guess && 2.0 * direct < calls {
                self.look_alikes(old, own, &offers, &holders)
            } else {
                let unknown = (own, if is_guess { 0.0 } else { (calls - direct).max(0.0) });
                votes.iter().map(|&(_, new, calls)| (new, calls as f64)).chain([unknown]).collect()
            };
            let total: f64 = odds.iter().map(|one| one.1).sum();
            odds.iter_mut().for_each(|one| one.1 /= total);
            odds.retain(|&(new, share)| new != own && share * calls.max(direct) >= FEWEST_CALLS);
            odds.sort_by(|left, right| right.1.total_cmp(&left.1));
            odds.truncate(MOST_RIVALS);
            self.pairs[old].iter_mut().for_each(|pair| pair.rivals = odds.clone());
        }
    }

    fn home(&self, old: usize) -> Option<B::Function> {
        Some(self.pairs[old].as_ref()?.new)
    }

    /// How often other functions called an old one.
    fn calls_of(&self, old: usize) -> f64 {
        let tally = &self.old[old].tally;
        let recursive = tally.branches.iter().filter(|branch| branch.target == Target::Entry(old as u32));
        entries(tally).saturating_sub(recursive.map(|branch| branch.count).sum()) as f64
    }

    /// The odds of each function that is about as like `old` as its `own`. One that another guess holds would have
    /// to be swapped for that.
    fn look_alikes(
        &self,
        old: usize,
        own: B::Function,
        offers: &[Offer<B::Function>],
        holders: &FxHashMap<B::Function, usize>,
    ) -> Vec<(B::Function, f64)> {
        let likeness =
            |old, new| with_key(offers, (old, new), |offer| (offer.1, offer.2)).first().map_or(0.0, |offer| offer.0);
        let odds = with_key(offers, old, |offer| offer.1).iter().filter_map(|&(rank, _, new)| {
            let displaced = match holders.get(&new) {
                Some(&holder) => likeness(holder, new) - likeness(holder, own),
                None if self.taken.contains(&new) => return None,
                None => 0.0,
            };
            let loss = (likeness(old, own) - rank + displaced).max(0.0);
            Some((new, (-f64::from(loss) / LIKENESS_STEP).exp()))
        });
        odds.filter(|one| one.1 > LEAST_ODDS).collect()
    }
}

/// Gives the `rivals` of each indirect target their shares of the branches to it.
pub fn share_targets<F: Copy + Ord + Hash>(tally: &mut Tally<F>, rivals: &FxHashMap<F, &[(F, f64)]>) {
    let mut added = Vec::new();
    for branch in &mut tally.branches {
        let (SiteKind::IndirectCall | SiteKind::IndirectJump, Target::Entry(to)) = (branch.kind, branch.target) else {
            continue;
        };
        let whole = branch.count as f64;
        for &(rival, share) in rivals.get(&to).copied().unwrap_or_default() {
            let count = branch.count.min((whole * share) as u64);
            added.push(Branch { target: Target::Entry(rival), count, mispredicted: 0, ..*branch });
            branch.count -= count;
            branch.mispredicted = branch.mispredicted.min(branch.count);
        }
    }
    if !added.is_empty() {
        tally.add(Tally { branches: added, ..Tally::default() });
        tally.branches.retain(|branch| branch.count > 0);
    }
}
