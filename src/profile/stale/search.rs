//! Searches for the functions that have changed: by their names, their callers and their bodies.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::carry::partner_sites;
use super::keys::{Keys, bearers};
use super::nest::Nest;
use super::sketch::Sketch;
use super::versions::Versions;
use super::{Build, Code, Pair, Symbol};
use crate::binary::BlockIndex;
use crate::profile::saved::Function;
use crate::sorted::with_key;

/// How alike two bodies must be when a call or a shared name speaks for them, and when nothing does.
const LEAST_LIKENESS: f32 = 0.15;
const LEAST_LIKENESS_ALONE: f32 = 0.6;
/// The same onto a profile, which lacks the functions that did not run, and so may lack the right one.
const LEAST_LIKENESS_IN_PART: f32 = 0.9;
/// The body of a smaller function is like too many others.
const FEWEST_BLOCKS_ALONE: usize = 3;
/// By how much a namesake must be more alike than the next, in each round.
const LEADS: [f32; 5] = [0.2, 0.1, 0.04, 0.01, 0.0];
/// How many bodies one is compared with: those nearest in size.
const MAX_RIVALS: usize = 256;
/// How long a chain of renamed functions is followed.
const MAX_CALL_DEPTH: usize = 16;

/// How alike an old function and a new one are.
pub type Offer<F> = (f32, usize, F);

pub struct Search<'a, B: Build> {
    pub old: &'a [Function],
    build: &'a B,
    may_differ: bool,
    pub pairs: Vec<Option<Pair<'a, B::Function>>>,
    /// By a function that ran. In a merged profile, a mere target may be the new name of one that did.
    pub taken: FxHashSet<B::Function>,
    pub keys: Keys<B::Function>,
}

impl<'a, B: Build> Search<'a, B> {
    /// Adds to the `pairs` that are known already.
    pub fn run(
        old: &'a [Function],
        build: &'a B,
        symbols: &[Symbol<B::Function>],
        pairs: Vec<Option<Pair<'a, B::Function>>>,
        may_differ: bool,
    ) -> Self {
        let mut search = Search {
            old,
            build,
            taken: pairs
                .iter()
                .zip(old)
                .filter(|(_, old)| old.has_code())
                .filter_map(|(pair, _)| Some(pair.as_ref()?.new))
                .collect(),
            pairs,
            may_differ,
            keys: Keys::of(old, symbols),
        };
        search.by_signs(symbols);
        search
    }

    fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.old.len()).filter(|&index| self.is_open(index))
    }

    fn is_open(&self, index: usize) -> bool {
        self.pairs[index].is_none() && (self.may_differ || self.old[index].is_adopted)
    }

    fn by_signs(&mut self, symbols: &[Symbol<B::Function>]) {
        let whole = |name| xxh3_64(name);
        let names = symbols.iter().map(|symbol| (whole(symbol.name), symbol.function));
        let twins: FxHashSet<_> = symbols.iter().map(|symbol| (symbol.twin, symbol.function)).collect();
        let is_sure = |search: &Self, old: usize, new| B::IS_WHOLE || twins.contains(&(search.old[old].twin, new));
        self.by_lone_names(&bearers(names), |search, index| whole(&search.old[index].name), is_sure);
        let namesakes = std::mem::take(&mut self.keys.namesakes);
        self.by_lone_names(
            &namesakes,
            |search, index| search.keys.before(index),
            |search, _, new| !search.build.may_hide_namesakes(new),
        );
        self.by_callers((0..self.old.len()).collect());

        let mut groups: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        self.open().for_each(|index| groups.entry(self.keys.before(index)).or_default().push(index));
        let groups = groups.into_par_iter().filter_map(|(key, old)| Some((old, namesakes.get(&key)?)));
        let mut offers: Vec<_> = groups
            .flat_map_iter(|(old, new)| {
                self.offers(&old, new, if B::IS_WHOLE { LEAST_LIKENESS } else { LEAST_LIKENESS_IN_PART })
            })
            .collect();
        let (all_offers, mut guessed) = (offers.clone(), Vec::new());
        // The instances of a generic function can be nearly the same. The clear cases go first, and their calls decide more.
        for lead in LEADS {
            offers.retain(|&(_, old, new)| self.pairs[old].is_none() && !self.taken.contains(&new));
            offers.sort_unstable_by_key(|&(rank, old, new)| (old, Reverse(rank.to_bits()), new));
            let is_clear = |own: &&[(f32, _, _)]| own.get(1).is_none_or(|second| own[0].0 - second.0 >= lead);
            let clear = offers.chunk_by(|left, right| left.1 == right.1).filter(is_clear);
            let found =
                self.take_best(clear.flat_map(|own| &own[..if lead > 0.0 { 1 } else { own.len() }]).copied().collect());
            guessed.extend(&found);
            self.by_callers(found);
        }

        let old: Vec<_> =
            self.open().filter(|&index| self.old[index].shape.blocks.len() >= FEWEST_BLOCKS_ALONE).collect();
        // A function whose name the build still has was not renamed.
        let old: Vec<_> = old.into_iter().filter(|&index| !namesakes.contains_key(&self.keys.before(index))).collect();
        let mut all: Vec<_> = self.keys.functions().collect();
        all.sort_unstable();
        let found = self.take_best(self.offers(
            &old,
            &all,
            if B::IS_WHOLE { LEAST_LIKENESS_ALONE } else { LEAST_LIKENESS_IN_PART },
        ));
        self.by_callers(found);
        if B::IS_WHOLE {
            self.add_rivals(all_offers, &guessed);
        }
    }

    /// Pairs the functions that are the only free ones of their name on both sides.
    fn by_lone_names(
        &mut self,
        names: &FxHashMap<u64, Vec<B::Function>>,
        key: impl Fn(&Self, usize) -> u64,
        is_sure: impl Fn(&Self, usize, B::Function) -> bool,
    ) {
        let old = bearers(self.open().map(|index| (key(self, index), index)));
        let lone = |(key, old): (&u64, &Vec<usize>)| match (&old[..], &names.get(key)?[..]) {
            (&[old], &[new]) if !self.taken.contains(&new) || !self.old[old].has_code() => {
                is_sure(self, old, new).then_some((old, new))
            }
            _ => None,
        };
        self.settle(old.iter().filter_map(lone).collect());
    }

    /// Follows the direct calls of the `callers` that are paired.
    fn by_callers(&mut self, mut callers: Vec<usize>) {
        for _ in 0..MAX_CALL_DEPTH {
            let mut votes = self.votes(&callers, |_, callee, new| self.is_open(callee) && !self.taken.contains(&new));
            crate::samples::sum_by_key(&mut votes, |vote| (vote.0, vote.1), |vote| &mut vote.2);
            let offers = votes.into_par_iter().filter_map(|(old, new, calls)| {
                // A profile has no code of a callee that did not run, and then the call alone must do.
                let compared = self.new_sketch(new).map(|sketch| self.old_sketch(old).likeness(&sketch));
                let likeness = compared.or((!B::IS_WHOLE).then_some(LEAST_LIKENESS))?;
                let is_namesake = self.keys.before(old) == self.keys.now(new);
                // One block that has changed at all is like no other.
                let is_tiny = self.old[old].shape.blocks.len() < FEWEST_BLOCKS_ALONE;
                let rank = likeness + f32::from(is_namesake) + (calls as f32).ln_1p() / 16.0;
                (is_namesake || is_tiny || likeness >= LEAST_LIKENESS).then_some((rank, old, new))
            });
            callers = self.take_best(offers.collect());
        }
    }

    /// The old and the new callee of each matched site of the `callers`, if they are `wanted`, with the site's weight.
    pub fn votes(
        &self,
        callers: &[usize],
        wanted: impl Fn(usize, usize, B::Function) -> bool + Sync,
    ) -> Vec<(usize, B::Function, u64)> {
        let own = |&caller: &usize| self.votes_of(caller, |callee, new| wanted(caller, callee, new));
        callers.par_iter().flat_map_iter(own).collect()
    }

    fn votes_of(&self, caller: usize, wanted: impl Fn(usize, B::Function) -> bool) -> Vec<(usize, B::Function, u64)> {
        let old = &self.old[caller];
        let (new, blocks) = match self.pairs[caller].as_ref().map(|pair| &pair.code) {
            Some(Code::Same(new)) => (new, None),
            Some(Code::Changed(new, blocks)) => (new, Some(blocks)),
            _ => return Vec::new(),
        };
        let mut votes = Vec::new();
        for sites in old.shape.sites.chunk_by(|left, right| left.block == right.block) {
            let block: BlockIndex = sites[0].block;
            let Some(partner) = blocks.map_or(Some(block), |blocks| blocks[block.get()]) else { continue };
            for (site, partner) in partner_sites(sites, new.sites_in(partner)) {
                if let Some((callee, new)) = site.target.function().zip(partner.target.function())
                    && self.old[callee as usize].has_code()
                    && wanted(callee as usize, new)
                {
                    votes.push((callee as usize, new, old.tally.site(site.offset).iter().map(|one| one.count).sum()));
                }
            }
        }
        votes
    }

    /// The pairs of one of `old` and a free one of `new` whose bodies have the `least` likeness.
    fn offers(&self, old: &[usize], new: &[B::Function], least: f32) -> Vec<Offer<B::Function>> {
        if !old.iter().any(|&index| self.old[index].has_code()) {
            return Vec::new();
        }
        let free = new.par_iter().filter(|new| !self.taken.contains(new));
        let mut new: Vec<_> = free.filter_map(|&new| Some((self.new_sketch(new)?, new))).collect();
        new.sort_by_key(|(sketch, _)| sketch.blocks);
        // Of many with one size, each gets a stretch of the candidates to itself.
        let mut turns: FxHashMap<usize, usize> = FxHashMap::default();
        let with_turn = |&index: &usize| {
            let turn = turns.entry(self.old[index].shape.blocks.len()).or_default();
            (index, std::mem::replace(turn, *turn + 1))
        };
        let old: Vec<_> = old.iter().filter(|&&index| self.old[index].has_code()).map(with_turn).collect();
        let offers = old.into_par_iter().flat_map_iter(|(index, turn)| {
            let own = self.old_sketch(index);
            let smaller = new.partition_point(|(sketch, _)| sketch.blocks < own.blocks);
            let equal = with_key(&new, own.blocks, |(sketch, _)| sketch.blocks).len();
            let first = (smaller + turn.min(equal)).saturating_sub(MAX_RIVALS / 4);
            let rivals = new[first..].iter().take(MAX_RIVALS);
            rivals.map(move |(sketch, new)| (own.likeness(sketch), index, *new)).filter(move |offer| offer.0 >= least)
        });
        offers.collect()
    }

    /// Takes the best offers first, each function once. Returns the old ones that got a partner.
    fn take_best(&mut self, mut offers: Vec<Offer<B::Function>>) -> Vec<usize> {
        offers.sort_unstable_by_key(|&(rank, old, new)| (Reverse(rank.to_bits()), old, new));
        let mut served = FxHashSet::default();
        offers.retain(|&(_, old, new)| !served.contains(&old) && self.taken.insert(new) && served.insert(old));
        self.settle(offers.iter().map(|&(_, old, new)| (old, new)).collect());
        offers.into_iter().map(|(_, old, _)| old).collect()
    }

    /// Pairs functions, and matches their blocks.
    pub fn settle(&mut self, found: Vec<(usize, B::Function)>) {
        let aligned = found.into_par_iter().map(|(index, new)| {
            let old = &self.old[index];
            let code = match old.has_code().then(|| self.build.shape(new)).flatten() {
                None => Code::Absent,
                Some(shape) if old.shape.is_same(&shape) => Code::Same(shape),
                Some(shape) => {
                    let nests = (Nest::new(index as u32, &old.shape), Nest::new(new, &shape));
                    let blocks = Versions::aligned(nests.0, nests.1, &self.keys).blocks;
                    Code::Changed(shape, blocks)
                }
            };
            (index, Pair::new(new, code))
        });
        for (index, pair) in aligned.collect::<Vec<_>>() {
            self.taken.extend(self.old[index].has_code().then_some(pair.new));
            self.pairs[index] = Some(pair);
        }
    }

    fn old_sketch(&self, index: usize) -> Sketch {
        Sketch::new(&self.old[index].shape, |callee| self.keys.before(callee as usize))
    }

    fn new_sketch(&self, function: B::Function) -> Option<Sketch> {
        Some(Sketch::new(&*self.build.shape(function)?, |callee| self.keys.now(callee)))
    }
}
