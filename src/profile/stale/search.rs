//! Searches for the functions that have changed: by their names, their callers and their bodies.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::blocks::align;
use super::carry::partner_sites;
use super::sketch::Sketch;
use super::{Build, Code, Pair, Symbol};
use crate::binary::{BlockIndex, stable_name};
use crate::profile::saved::Function;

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

pub struct Search<'a, B: Build> {
    old: &'a [Function],
    build: &'a B,
    may_differ: bool,
    pub pairs: Vec<Option<Pair<'a, B::Function>>>,
    /// By a function that ran. In a merged profile, a mere target may be the new name of one that did.
    taken: FxHashSet<B::Function>,
    /// The hashes of the stable names.
    old_keys: Vec<u64>,
    new_keys: FxHashMap<B::Function, u64>,
}

/// A hash of the stable part of a name.
pub fn name_key(name: &[u8]) -> u64 {
    xxh3_64(&stable_name(name))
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
        let keys: Vec<u64> = symbols.par_iter().map(|symbol| name_key(symbol.name)).collect();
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
            old_keys: old.par_iter().map(|function| name_key(&function.name)).collect(),
            new_keys: symbols.iter().zip(&keys).rev().map(|(symbol, &key)| (symbol.function, key)).collect(),
        };
        search.by_signs(symbols, &keys);
        search
    }

    fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.old.len()).filter(|&index| self.is_open(index))
    }

    fn is_open(&self, index: usize) -> bool {
        self.pairs[index].is_none() && (self.may_differ || self.old[index].is_adopted)
    }

    fn by_signs(&mut self, symbols: &[Symbol<B::Function>], keys: &[u64]) {
        let whole = |name| xxh3_64(name);
        let names = symbols.iter().map(|symbol| (whole(symbol.name), symbol.function));
        let twins: FxHashSet<_> = symbols.iter().map(|symbol| (symbol.twin, symbol.function)).collect();
        let is_sure = |search: &Self, old: usize, new| B::IS_WHOLE || twins.contains(&(search.old[old].twin, new));
        self.by_lone_names(&bearers(names), |search, index| whole(&search.old[index].name), is_sure);
        let namesakes = bearers(keys.iter().zip(symbols).map(|(&key, symbol)| (key, symbol.function)));
        self.by_lone_names(
            &namesakes,
            |search, index| search.old_keys[index],
            |search, _, new| !search.build.may_hide_namesakes(new),
        );
        self.by_callers((0..self.old.len()).collect());

        let mut groups: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        self.open().for_each(|index| groups.entry(self.old_keys[index]).or_default().push(index));
        let groups = groups.into_par_iter().filter_map(|(key, old)| Some((old, namesakes.get(&key)?)));
        let mut offers: Vec<_> = groups
            .flat_map_iter(|(old, new)| {
                self.offers(&old, new, if B::IS_WHOLE { LEAST_LIKENESS } else { LEAST_LIKENESS_IN_PART })
            })
            .collect();
        // The instances of a generic function can be nearly the same. The clear cases go first, and their calls decide more.
        for lead in LEADS {
            offers.retain(|&(_, old, new)| self.pairs[old].is_none() && !self.taken.contains(&new));
            offers.sort_unstable_by_key(|&(rank, old, new)| (old, Reverse(rank.to_bits()), new));
            let is_clear = |own: &&[(f32, _, _)]| own.get(1).is_none_or(|second| own[0].0 - second.0 >= lead);
            let clear = offers.chunk_by(|left, right| left.1 == right.1).filter(is_clear);
            let found =
                self.take_best(clear.flat_map(|own| &own[..if lead > 0.0 { 1 } else { own.len() }]).copied().collect());
            self.by_callers(found);
        }

        let old: Vec<_> =
            self.open().filter(|&index| self.old[index].shape.blocks.len() >= FEWEST_BLOCKS_ALONE).collect();
        // A function whose name the build still has was not renamed.
        let old: Vec<_> = old.into_iter().filter(|&index| !namesakes.contains_key(&self.old_keys[index])).collect();
        let mut all: Vec<_> = self.new_keys.keys().copied().collect();
        all.sort_unstable();
        let found = self.take_best(self.offers(
            &old,
            &all,
            if B::IS_WHOLE { LEAST_LIKENESS_ALONE } else { LEAST_LIKENESS_IN_PART },
        ));
        self.by_callers(found);
    }

    /// Pairs the functions that are the only free ones of their name on both sides.
    fn by_lone_names(
        &mut self,
        bearers: &FxHashMap<u64, Vec<B::Function>>,
        key: impl Fn(&Self, usize) -> u64,
        is_sure: impl Fn(&Self, usize, B::Function) -> bool,
    ) {
        let old = self::bearers(self.open().map(|index| (key(self, index), index)));
        let lone = |(key, old): (&u64, &Vec<usize>)| match (&old[..], &bearers.get(key)?[..]) {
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
            let mut votes: Vec<_> = callers.par_iter().flat_map_iter(|&caller| self.votes(caller)).collect();
            crate::samples::sum_by_key(&mut votes, |vote| (vote.0, vote.1), |vote| &mut vote.2);
            let offers = votes.into_par_iter().filter_map(|(old, new, calls)| {
                // A profile has no code of a callee that did not run, and then the call alone must do.
                let compared = self.new_sketch(new).map(|sketch| self.old_sketch(old).likeness(&sketch));
                let likeness = compared.or((!B::IS_WHOLE).then_some(LEAST_LIKENESS))?;
                let is_namesake = self.old_keys[old] == self.new_key(new);
                // One block that has changed at all is like no other.
                let is_tiny = self.old[old].shape.blocks.len() < FEWEST_BLOCKS_ALONE;
                let rank = likeness + f32::from(is_namesake) + (calls as f32).ln_1p() / 16.0;
                (is_namesake || is_tiny || likeness >= LEAST_LIKENESS).then_some((rank, old, new))
            });
            callers = self.take_best(offers.collect());
        }
    }

    /// The free callees that one pair's matched sites have, with the weight of each site.
    fn votes(&self, caller: usize) -> Vec<(usize, B::Function, u64)> {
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
                    && self.is_open(callee as usize)
                    && self.old[callee as usize].has_code()
                    && !self.taken.contains(&new)
                {
                    votes.push((callee as usize, new, old.tally.site(site.offset).iter().map(|one| one.count).sum()));
                }
            }
        }
        votes
    }

    /// The pairs of one of `old` and a free one of `new` whose bodies have the `least` likeness.
    fn offers(&self, old: &[usize], new: &[B::Function], least: f32) -> Vec<(f32, usize, B::Function)> {
        if !old.iter().any(|&index| self.old[index].has_code()) {
            return Vec::new();
        }
        let free = new.par_iter().filter(|new| !self.taken.contains(new));
        let mut new: Vec<_> = free.filter_map(|&new| Some((self.new_sketch(new)?, new))).collect();
        new.sort_by_key(|(sketch, _)| sketch.blocks);
        let offers = old.par_iter().filter(|&&index| self.old[index].has_code()).flat_map_iter(|&index| {
            let own = self.old_sketch(index);
            let first = new.partition_point(|(sketch, _)| sketch.blocks < own.blocks).saturating_sub(MAX_RIVALS / 4);
            let rivals = new[first..].iter().take(MAX_RIVALS);
            rivals.map(move |(sketch, new)| (own.likeness(sketch), index, *new)).filter(move |offer| offer.0 >= least)
        });
        offers.collect()
    }

    /// Takes the best offers first, each function once. Returns the old ones that got a partner.
    fn take_best(&mut self, mut offers: Vec<(f32, usize, B::Function)>) -> Vec<usize> {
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
                    let blocks = align((&old.shape, |to| self.old_keys[to as usize]), (&shape, |to| self.new_key(to)));
                    Code::Changed(shape, blocks)
                }
            };
            (index, Pair { new, code })
        });
        for (index, pair) in aligned.collect::<Vec<_>>() {
            self.taken.extend(self.old[index].has_code().then_some(pair.new));
            self.pairs[index] = Some(pair);
        }
    }

    fn new_key(&self, function: B::Function) -> u64 {
        self.new_keys.get(&function).copied().unwrap_or(0)
    }

    fn old_sketch(&self, index: usize) -> Sketch {
        Sketch::new(&self.old[index].shape, |callee| self.old_keys[callee as usize])
    }

    fn new_sketch(&self, function: B::Function) -> Option<Sketch> {
        Some(Sketch::new(&*self.build.shape(function)?, |callee| self.new_key(callee)))
    }
}

/// The functions under each key, once each.
pub fn bearers<F: Ord>(all: impl Iterator<Item = (u64, F)>) -> FxHashMap<u64, Vec<F>> {
    let mut bearers: FxHashMap<u64, Vec<F>> = FxHashMap::default();
    all.for_each(|(key, function)| bearers.entry(key).or_default().push(function));
    for functions in bearers.values_mut() {
        functions.sort_unstable();
        functions.dedup();
    }
    bearers
}
