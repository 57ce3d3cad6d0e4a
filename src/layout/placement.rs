//! Orders the hot parts of all functions, after CDSort (Pupyrev and others): a join gains by making calls shorter, and
//! loses by diluting hot code with cooler code, which then takes up the instruction TLB.

use super::chains::{Chain, Chains, Join};
use super::greedy::{Link, Objective, join_chains};

const MAX_CHAIN_LENGTH: u32 = 128;
const PAGE_SIZE: f64 = 2048.0;
const TLB_ENTRIES: i32 = 16;
const DILUTION_WEIGHT: f64 = 0.25;

/// A contiguous piece of code.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Its bytes.
    pub size: u32,
    /// How much it runs.
    pub weight: f64,
}

/// Branches from one piece to another.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// The piece that they leave, and the offset in it.
    pub from: (u32, u32),
    /// The piece that they enter, and the offset in it.
    pub to: (u32, u32),
    /// How often they run.
    pub count: f64,
}

/// Returns all pieces in their new order.
pub fn order_pieces(pieces: &[Piece], crossings: &[Crossing]) -> Vec<u32> {
    let mut chains = Chains::new(pieces.iter().map(|piece| (piece.size, piece.weight)));
    let links: Vec<Link> = crossings
        .iter()
        .map(|crossing| Link { from: crossing.from.0, to: crossing.to.0, weight: crossing.count })
        .collect();
    join_chains(&mut chains, &links, &mut Locality { crossings, total: pieces.iter().map(|piece| piece.weight).sum() });
    chains.by_density().into_iter().flat_map(|chain| chains.members(chain)).collect()
}

struct Locality<'a> {
    crossings: &'a [Crossing],
    total: f64,
}

impl Locality<'_> {
    fn misses(&self, weight: f64, size: i64) -> f64 {
        weight * (1.0 - weight / size as f64 * PAGE_SIZE / self.total).max(0.0).powi(TLB_ENTRIES)
    }
}

impl Objective for Locality<'_> {
    fn best_join(&mut self, chains: &Chains, [first, second]: [u32; 2], links: &[u32]) -> Option<(f64, Join)> {
        let (one, other): (&Chain, &Chain) = (chains.chain(first), chains.chain(second));
        if one.length + other.length > MAX_CHAIN_LENGTH {
            return None;
        }
        let apart = self.misses(one.weight, one.size) + self.misses(other.weight, other.size);
        let dilution = self.misses(one.weight + other.weight, one.size + other.size) - apart;
        let gain = |join: Join| {
            let placement = chains.placement(&join);
            let place = |(piece, offset): (u32, u32)| placement.offset(chains.item(piece)) + i64::from(offset);
            let nearness = |crossing: &Crossing| {
                crossing.count / ((place(crossing.from) - place(crossing.to)).abs().max(1) as f64).sqrt().sqrt()
            };
            let nearness: f64 = links.iter().map(|&link| nearness(&self.crossings[link as usize])).sum();
            ((nearness - DILUTION_WEIGHT * dilution) / one.size.min(other.size) as f64, join)
        };
        let (forward, backward) = (gain(Join::append(first, second)), gain(Join::append(second, first)));
        Some(if backward.0 > forward.0 { backward } else { forward })
    }
}
