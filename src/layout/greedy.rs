//! The search that orders blocks and functions alike: join the two chains that gain most, until no join gains.
//!
//! A join changes the gains of all the chain's neighbours, and working those out again each time is what makes this
//! method quadratic. Gains mostly fall, so an old one serves as a bound: it is worked out again only when it reaches
//! the top of the queue, or when its pair has gained links.

use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::chains::{Chains, Join, NONE};

/// The most links between two chains that are weighed. Beyond it, the lightest are forgotten.
const MAX_PAIR_LINKS: usize = 64;
/// How often a pair goes back into the queue before it is just joined. All the pairs of a hub go out of date at once.
const MAX_RETURNS: u32 = 24;

/// Something that draws two items together.
#[derive(Clone, Copy)]
pub struct Link {
    pub from: u32,
    pub to: u32,
    pub weight: f64,
}

/// What the search is after.
pub trait Objective {
    /// The best way to join two chains with these links between them, and its gain.
    fn best_join(&mut self, chains: &Chains, pair: [u32; 2], links: &[u32]) -> Option<(f64, Join)>;

    /// The chain `absorbed` has become part of `survivor`, and `links` are now inside it.
    fn joined(&mut self, _survivor: u32, _absorbed: u32, _links: &[u32]) {}
}

struct Pair {
    chains: [u32; 2],
    /// The first of its links, or [`NONE`] once the pair is gone.
    links: u32,
    /// Its best join, and the two chains' total length at the time, which tells whether it is out of date.
    best: Option<(f64, Join, u32)>,
    /// How often it was found to be out of date.
    returns: u32,
}

struct Search<'a, O> {
    chains: &'a mut Chains,
    links: &'a [Link],
    objective: &'a mut O,
    next_link: Vec<u32>,
    pairs: Vec<Pair>,
    by_chains: FxHashMap<[u32; 2], u32>,
    /// Each chain's pairs form a list, in which entry `2 * pair + side` leads to the next.
    first_side: Vec<u32>,
    next_side: Vec<u32>,
    /// What it costs to absorb each chain.
    bulk: Vec<u32>,
    /// Each gain above its pair, as one number, which compares with no branch. Of equal gains the first pair wins.
    queue: BinaryHeap<u128>,
    gathered: Vec<u32>,
}

/// Joins `chains` for as long as `objective` gains.
pub fn join_chains(chains: &mut Chains, links: &[Link], objective: &mut impl Objective) {
    let mut search = Search {
        next_link: vec![NONE; links.len()],
        pairs: Vec::with_capacity(links.len()),
        by_chains: FxHashMap::with_capacity_and_hasher(links.len(), Default::default()),
        first_side: vec![NONE; chains.chains.len()],
        next_side: Vec::with_capacity(2 * links.len()),
        bulk: chains.chains.iter().map(|chain| chain.length).collect(),
        queue: BinaryHeap::with_capacity(links.len()),
        gathered: Vec::new(),
        chains,
        links,
        objective,
    };
    (0..links.len() as u32).for_each(|link| search.add(link));
    (0..search.pairs.len() as u32).for_each(|pair| search.weigh(pair));
    while let Some(first) = search.queue.pop() {
        let (gain, pair) = ((first >> 64) as u64, !(first as u32));
        match search.pairs[pair as usize].best {
            Some((best, ..)) if best.to_bits() != gain => {}
            Some((_, join, length)) if length == search.length(pair) => search.join(pair, &join),
            Some(_) => search.weigh_again(pair),
            None => {}
        }
    }
}

fn sorted([first, second]: [u32; 2]) -> [u32; 2] {
    [first.min(second), first.max(second)]
}

impl<O: Objective> Search<'_, O> {
    fn add(&mut self, link: u32) {
        let Link { from, to, .. } = self.links[link as usize];
        let chains = [self.chains.item(from).chain, self.chains.item(to).chain];
        if chains[0] == chains[1] {
            return;
        }
        let pair = *self.by_chains.entry(sorted(chains)).or_insert_with(|| {
            for chain in chains {
                self.next_side
                    .push(std::mem::replace(&mut self.first_side[chain as usize], self.next_side.len() as u32));
                self.bulk[chain as usize] += 1;
            }
            self.pairs.push(Pair { chains, links: NONE, best: None, returns: 0 });
            self.pairs.len() as u32 - 1
        });
        self.next_link[link as usize] = std::mem::replace(&mut self.pairs[pair as usize].links, link);
    }

    fn length(&self, pair: u32) -> u32 {
        self.pairs[pair as usize].chains.iter().map(|&chain| self.chains.chain(chain).length).sum()
    }

    fn gather(&mut self, pair: u32) {
        let mut link = self.pairs[pair as usize].links;
        while link != NONE {
            self.gathered.push(link);
            link = self.next_link[link as usize];
        }
    }

    fn weigh(&mut self, pair: u32) {
        self.gathered.clear();
        self.gather(pair);
        let best = self
            .objective
            .best_join(self.chains, self.pairs[pair as usize].chains, &self.gathered)
            .filter(|best| best.0 > 0.0);
        // The bits of positive floats are in the order of their values.
        self.queue.extend(best.map(|(gain, _)| u128::from(gain.to_bits()) << 64 | u128::from(!pair)));
        self.pairs[pair as usize].best = best.map(|(gain, join)| (gain, join, self.length(pair)));
    }

    fn weigh_again(&mut self, pair: u32) {
        self.weigh(pair);
        self.pairs[pair as usize].returns += 1;
        if let Pair { best: Some((_, join, _)), returns: MAX_RETURNS.., .. } = self.pairs[pair as usize] {
            self.join(pair, &join);
        }
    }

    fn remove(&mut self, pair: u32) {
        self.gather(pair);
        (self.pairs[pair as usize].links, self.pairs[pair as usize].best) = (NONE, None);
    }

    fn join(&mut self, pair: u32, join: &Join) {
        let mut both = [join.guest, join.host];
        both.sort_by_key(|&chain| self.bulk[chain as usize]);
        let [absorbed, survivor] = both;
        self.chains.join(join, survivor);
        self.bulk[survivor as usize] += self.bulk[absorbed as usize];
        self.gathered.clear();
        self.remove(pair);
        self.objective.joined(survivor, absorbed, &self.gathered);

        let mut side = self.first_side[absorbed as usize];
        while side != NONE {
            let (next, pair) = (self.next_side[side as usize], side / 2);
            if self.pairs[pair as usize].links != NONE {
                let chains = &mut self.pairs[pair as usize].chains;
                self.by_chains.remove(&sorted(*chains));
                chains[side as usize % 2] = survivor;
                match self.by_chains.entry(sorted(*chains)) {
                    Entry::Occupied(twin) => {
                        let twin = *twin.get();
                        self.combine(pair, twin);
                    }
                    Entry::Vacant(place) => {
                        place.insert(pair);
                        self.next_side[side as usize] =
                            std::mem::replace(&mut self.first_side[survivor as usize], side);
                    }
                }
            }
            side = next;
        }
    }

    /// Moves the links of `pair` to `twin`, which is now between the same chains.
    fn combine(&mut self, pair: u32, twin: u32) {
        self.gathered.clear();
        self.remove(pair);
        self.remove(twin);
        if self.gathered.len() > MAX_PAIR_LINKS {
            let weight = |link: &u32| self.links[*link as usize].weight;
            self.gathered.sort_unstable_by(|left, right| weight(right).total_cmp(&weight(left)).then(left.cmp(right)));
            self.gathered.truncate(MAX_PAIR_LINKS * 3 / 4);
        }
        for &link in &self.gathered {
            self.next_link[link as usize] = std::mem::replace(&mut self.pairs[twin as usize].links, link);
        }
        self.weigh(twin);
    }
}
