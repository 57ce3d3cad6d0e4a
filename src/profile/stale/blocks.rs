//! Matches the blocks of two versions of a function.
//!
//! Most blocks are a few common instructions, so their code alone does not tell them apart. Those that are one of a
//! kind on both sides are the seeds, and calls make the best ones. From each match the search spreads to the blocks
//! before and after it, and always takes next the pair with the most in its favour: alike code, the same callees, and
//! neighbours that are matched with each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::side::{MAX_FAN, Side};
use crate::binary::{BlockIndex, Traits};

/// What speaks for a pair, beside alike code, which is worth up to one.
const SAME_CALLEES: f32 = 0.6;
const OTHER_CALLEES: f32 = -0.3;
const OTHER_ENDING: f32 = -0.5;
const SAME_EDGE: f32 = 0.4;
const SAME_NEIGHBOURS: [f32; 4] = [0.1, 0.1, 0.35, 0.35];
/// What a pair gets for being the only blocks with their key, for each layer of keys.
const SEED_BONUSES: [f32; 4] = [0.7, 0.35, 0.3, 0.3];
/// The least score in each round. A round starts with new seeds, from among the blocks that are left.
const LEAST_SCORES: [f32; 4] = [1.2, 1.0, 0.8, 0.7];
/// The least score of a copy, and how alike its code must be.
const LEAST_COPY_SCORE: f32 = 1.0;
const LEAST_COPY_LIKENESS: f32 = 0.7;

struct Aligner<'a> {
    old: Side<'a>,
    new: Side<'a>,
    /// The bits of a positive score sort as the score does.
    queue: BinaryHeap<(u32, Reverse<(u32, u32)>)>,
    /// Whether old blocks now join new ones that have a partner already.
    seeks_copies: bool,
}

/// The new block of each old one.
pub fn align([old, new]: [Side; 2]) -> Vec<Option<BlockIndex>> {
    let mut aligner = Aligner { old, new, queue: BinaryHeap::new(), seeks_copies: false };
    aligner.take(aligner.old.entry, aligner.new.entry);
    for least in LEAST_SCORES {
        aligner.sow();
        aligner.reap(least);
    }
    aligner.old.matches()
}

/// Finds the blocks that are copies of matched ones, as unrolling and tail duplication leave them. Returns the
/// `matches` with the old copies added, and for each new block the one that it is a copy of, or itself.
pub fn add_copies([old, new]: [Side; 2], matches: &[Option<BlockIndex>]) -> (Vec<Option<BlockIndex>>, Vec<BlockIndex>) {
    let mut aligner = Aligner { old, new, queue: BinaryHeap::new(), seeks_copies: true };
    for (old, new) in aligner.old.originals.iter().zip(matches).filter_map(|(old, new)| Some((old, (*new)?))) {
        (aligner.old.partners[old.get()], aligner.new.partners[new.get()]) = (Some(new.0), Some(old.0));
    }
    // Each side has its turn as the old one.
    for _ in 0..2 {
        for (old, new) in (0..).zip(aligner.old.partners.clone()) {
            new.into_iter().for_each(|new| aligner.spread(old, new));
        }
        aligner.reap(LEAST_COPY_SCORE);
        aligner.queue.clear();
        std::mem::swap(&mut aligner.old, &mut aligner.new);
    }
    let matches = aligner.old.matches();
    let original = |(&own, origin): (_, Option<BlockIndex>)| origin.and_then(|old| matches[old.get()]).unwrap_or(own);
    let originals = aligner.new.originals.iter().zip(aligner.new.matches()).map(original).collect();
    (matches, originals)
}

impl Aligner<'_> {
    fn is_free(&self, old: u32, new: u32) -> bool {
        self.old.is_free(old as usize)
            && if self.seeks_copies { self.may_copy(old, new) } else { self.new.is_free(new as usize) }
    }

    /// The two halves of a block are not copies of it, unless it is a loop.
    fn may_copy(&self, old: u32, new: u32) -> bool {
        let is_partner = |&near: &u32| self.old.partners[near as usize] == Some(new);
        let is_beside = |side| self.old.few_edges(side, old).iter().any(is_partner);
        self.new.partners.get(new as usize).is_some_and(Option::is_some)
            && self.old.blocks[old as usize].fingerprint.likeness(self.new.blocks[new as usize].fingerprint)
                >= LEAST_COPY_LIKENESS
            && (self.new.few_edges(0, new).contains(&new) || !(is_beside(0) || is_beside(1)))
    }

    /// Takes the best pairs, down to the `least` score.
    fn reap(&mut self, least: f32) {
        while let Some(&(score, Reverse((old, new)))) = self.queue.peek()
            && f32::from_bits(score) >= least
        {
            self.queue.pop();
            if self.is_free(old, new) {
                self.take(old, new);
            }
        }
    }

    fn neighbours(&self, old: u32, new: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
        self.old.neighbours[old as usize].into_iter().zip(self.new.neighbours[new as usize])
    }

    fn sow(&mut self) {
        for (layer, bonus) in SEED_BONUSES.into_iter().enumerate() {
            let new = self.new.lone_blocks(layer);
            for (key, old) in self.old.lone_blocks(layer) {
                old.zip(new.get(&key).copied().flatten())
                    .into_iter()
                    .for_each(|(old, new)| self.offer(old, new, bonus));
            }
        }
    }

    fn take(&mut self, old: u32, new: u32) {
        self.old.partners[old as usize] = Some(new);
        self.new.partners[new as usize].get_or_insert(old);
        self.spread(old, new);
    }

    /// Offers the pairs around one that is matched.
    fn spread(&mut self, old: u32, new: u32) {
        let mut near = Vec::from_iter(self.neighbours(old, new));
        for side in [0, 1] {
            for &old in self.old.few_edges(side, old) {
                near.extend(self.new.few_edges(side, new).iter().map(|&new| (old, new)));
            }
        }
        near.into_iter().for_each(|(old, new)| self.offer(old, new, 0.0));
    }

    fn offer(&mut self, old: u32, new: u32, bonus: f32) {
        if self.is_free(old, new) {
            let score = bonus + self.likeness(old as usize, new as usize) + self.support(old, new);
            self.queue.push((score.max(0.0).to_bits(), Reverse((old, new))));
        }
    }

    fn likeness(&self, old: usize, new: usize) -> f32 {
        const ENDINGS: u8 = Traits::RETURNS.0 | Traits::LANDING_PAD.0 | Traits::INDIRECT_JUMP.0;
        let (one, other) = (self.old.blocks[old], self.new.blocks[new]);
        let (print, others) = (one.fingerprint, other.fingerprint);
        let code = if print == others { 1.0 } else { 0.85 * print.likeness(others) };
        // Small blocks are often alike by chance.
        let wealth = 0.6 + 0.05 * (print.features | others.features).count_ones().min(8) as f32;
        let calls = match (self.old.calls[old], self.new.calls[new]) {
            (0, 0) => 0.0,
            (own, others) if own == others => SAME_CALLEES,
            _ => OTHER_CALLEES,
        };
        code * wealth + calls + if (one.traits.0 ^ other.traits.0) & ENDINGS == 0 { 0.0 } else { OTHER_ENDING }
    }

    /// What the matched blocks around both say.
    fn support(&self, old: u32, new: u32) -> f32 {
        let partner = |block: u32| self.old.partners.get(block as usize).copied().flatten();
        let same_edges = |side: usize| {
            let partners = self.old.few_edges(side, old).iter().filter_map(|&block| partner(block));
            let is_near = |block: &u32| self.new.edges[side][new as usize].binary_search(block).is_ok();
            let is_telling = |&block: &u32| self.new.edges[1 - side][block as usize].len() <= MAX_FAN;
            partners.filter(is_near).map(|block| if is_telling(&block) { 1.0 } else { 0.5 }).sum::<f32>().min(2.0)
        };
        let beside =
            self.neighbours(old, new).zip(SAME_NEIGHBOURS).filter(|&((old, new), _)| partner(old) == Some(new));
        SAME_EDGE * (same_edges(0) + same_edges(1)) + beside.map(|(_, worth)| worth).sum::<f32>()
    }
}
