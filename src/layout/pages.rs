//! Joins chains of pieces that branch to each other, so that they share pages.
//!
//! As in CDSort, a join gains by making branches short, small chains go first, and hot code is not diluted. Unlike
//! there, a branch counts by its heat and not by its count, since a loop of calls misses no more than one call does.
//! Only chains of like heat are joined: sorted by it, they then load all sets of the cache evenly.

use rustc_hash::FxHashMap;

use super::chains::{Chains, Join};
use super::cost::{Model, TLB_REACH};
use super::greedy::{Link, Objective, join_chains};
use super::pieces::{Crossing, Spot};

/// The most bytes joined here.
const MAX_CHAIN_SIZE: i64 = TLB_REACH as i64 / 2;
/// The most by which the mean heat of two chains may differ.
const MAX_HEAT_GAP: f64 = 0.1;
/// The distance at which a branch gains half as much as one to the very next byte.
const HALF_GAIN_DISTANCE: f64 = 1024.0;

pub fn join_pages(chains: &mut Chains, crossings: &[Crossing], model: &Model) {
    // The branches between two pieces become one link, at the place of the first.
    let (mut links, mut spots, mut known) = (Vec::<Link>::new(), Vec::new(), FxHashMap::default());
    for &Crossing { from, to, count, .. } in crossings
        .iter()
        .filter(|crossing| chains.item(crossing.from.piece).chain != chains.item(crossing.to.piece).chain)
    {
        let link = *known.entry([from.piece.min(to.piece), from.piece.max(to.piece)]).or_insert_with(|| {
            links.push(Link { from: from.piece, to: to.piece, weight: 0.0 });
            spots.push([from, to]);
            links.len() - 1
        });
        links[link].weight += model.heat(count);
    }
    join_chains(chains, &links, &mut Pages { spots: &spots, links: &links });
}

struct Pages<'a> {
    spots: &'a [[Spot; 2]],
    links: &'a [Link],
}

impl Objective for Pages<'_> {
    fn best_join(&mut self, chains: &Chains, [first, second]: [u32; 2], links: &[u32]) -> Option<(f64, Join)> {
        let (one, other) = (chains.chain(first), chains.chain(second));
        let (cooler, hotter) = (one.density().min(other.density()), one.density().max(other.density()));
        if one.size + other.size > MAX_CHAIN_SIZE || hotter - cooler > MAX_HEAT_GAP {
            return None;
        }
        let scale = (cooler / hotter.max(f64::MIN_POSITIVE) / ((one.size + other.size) as f64).sqrt()).sqrt()
            / one.size.min(other.size) as f64;
        let gain = |join: Join| {
            let placement = chains.placement(&join);
            let place = |spot: Spot| placement.offset(chains.item(spot.piece)) + i64::from(spot.offset);
            let nearness = |&link: &u32| {
                let [from, to] = self.spots[link as usize];
                self.links[link as usize].weight / (1.0 + (place(from) - place(to)).abs() as f64 / HALF_GAIN_DISTANCE)
            };
            (scale * links.iter().map(nearness).sum::<f64>(), join)
        };
        let (forward, backward) = (gain(Join::append(first, second)), gain(Join::append(second, first)));
        Some(if backward.0 > forward.0 { backward } else { forward })
    }
}
