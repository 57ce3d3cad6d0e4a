//! Orders the blocks of one function for a high Ext-TSP score.
//!
//! Chains of blocks are joined greedily. One may be cut to let the other in, but only where a new fallthrough comes of
//! it, which keeps the candidates few:
//!
//! ```text
//! a ─60─► c,  a ─50─► b ─50─► c       a c is joined first; cutting it gives a b c, which is worth 100.
//! ```

use super::chains::Stretch::{Back, Front, Guest};
use super::chains::{Chains, Item, Join, NONE};
use super::greedy::{Link, Objective, join_chains};
use super::score::Jump;

/// The longest chain that is cut. A cut renumbers the blocks after it.
const MAX_CUT_LENGTH: u32 = 1024;
/// The most jumps inside a chain that are scored anew for each cut. Beyond it, only the fallthroughs are.
const MAX_INNER_JUMPS: usize = 128;
/// A cut is not scored if it loses more fallthroughs than this share of those that it makes.
const HOPELESS_LOSS: f64 = 1.15;

/// Returns all blocks in their new order. Block 0 is the entry, and stays first.
///
/// ```
/// use hotblocks::layout::{Jump, order_blocks};
///
/// let jump = |from, to, count| Jump { from, to, count, can_fall: true };
/// let jumps = [jump(0, 1, 1.0), jump(0, 2, 99.0), jump(1, 3, 1.0), jump(2, 3, 99.0)];
/// assert_eq!(order_blocks(&[8; 4], &jumps), [0, 2, 3, 1]);
/// ```
pub fn order_blocks(sizes: &[u32], jumps: &[Jump]) -> Vec<u32> {
    let mut jumps: Vec<Jump> = jumps.iter().copied().filter(|jump| jump.from != jump.to).collect();
    jumps.sort_by_key(|jump| (jump.from, !jump.can_fall));
    let (mut weights, mut degrees) = (vec![0.0; sizes.len()], vec![[0u32; 2]; sizes.len()]);
    for jump in &jumps {
        weights[jump.to as usize] += jump.count;
        degrees[jump.from as usize][0] += 1;
        degrees[jump.to as usize][1] += 1;
    }
    let mut chains =
        Chains::new(sizes.iter().zip(weights).map(|(&size, weight)| (size, weight * f64::from(size.max(1)))));
    // The only way out of one block and into another always falls through, unless it closes a loop.
    for jump in jumps.iter().filter(|jump| jump.can_fall && jump.from < jump.to) {
        let (first, second) = (chains.item(jump.from).chain, chains.item(jump.to).chain);
        if degrees[jump.from as usize][0] == 1 && degrees[jump.to as usize][1] == 1 {
            chains.join(&Join::append(first, second), first);
        }
    }

    let links: Vec<Link> = jumps.iter().map(|jump| Link { from: jump.from, to: jump.to, weight: jump.count }).collect();
    let starts = (0..=sizes.len() as u32).map(|block| jumps.partition_point(|jump| jump.from < block) as u32).collect();
    let mut objective = ExtTsp { jumps: &jumps, starts, inner: vec![Some(Vec::new()); sizes.len()] };
    for (index, jump) in
        (0..).zip(&jumps).filter(|(_, jump)| chains.item(jump.from).chain == chains.item(jump.to).chain)
    {
        objective.inner[chains.item(jump.from).chain as usize].get_or_insert_default().push(index);
    }
    join_chains(&mut chains, &links, &mut objective);
    let mut ordered = chains.by_density();
    ordered.sort_by_key(|chain| chain.head != 0);
    ordered.into_iter().flat_map(|chain| chains.members(chain)).collect()
}

struct ExtTsp<'a> {
    /// By source, the direct ones first.
    jumps: &'a [Jump],
    /// Where each block's jumps start.
    starts: Vec<u32>,
    /// The jumps inside each chain, until they are too many.
    inner: Vec<Option<Vec<u32>>>,
}

impl ExtTsp<'_> {
    /// The count that falls through if `to` follows `from`.
    fn fallthrough(&self, from: u32, to: u32) -> f64 {
        let own = &self.jumps[self.starts[from as usize] as usize..self.starts[from as usize + 1] as usize];
        own.iter().take_while(|jump| jump.can_fall).filter(|jump| jump.to == to).map(|jump| jump.count).sum()
    }

    #[inline]
    fn score(&self, chains: &Chains, jumps: &[u32], offset: impl Fn(&Item) -> i64) -> f64 {
        let scores = jumps.iter().map(|&index| &self.jumps[index as usize]).map(|jump| {
            let from = chains.item(jump.from);
            jump.score(offset(chains.item(jump.to)) - offset(from) - i64::from(from.size))
        });
        scores.sum()
    }

    fn gain(&self, chains: &Chains, join: &Join, links: &[u32]) -> Option<f64> {
        let ends = join.order.map(|stretch| chains.ends(join, stretch));
        if ends[1..].iter().flatten().any(|&(first, _)| first == 0) {
            return None;
        }
        let placement = || chains.placement(join);
        let between = |placement: &super::chains::Placement| self.score(chains, links, |item| placement.offset(item));
        let [Some(first), Some(second), Some(third)] = ends else { return Some(between(&placement())) };

        let lost = self.fallthrough(chains.item(join.cut).previous, join.cut);
        let made = self.fallthrough(first.1, second.0) + self.fallthrough(second.1, third.0);
        if lost > made * HOPELESS_LOSS {
            return None;
        }
        let (placement, host) = (placement(), chains.chain(join.host));
        let inside = match &self.inner[join.host as usize] {
            Some(inner) => {
                self.score(chains, inner, |item| placement.offset(item)) - self.score(chains, inner, |item| item.offset)
            }
            None if join.order[1] == Guest => -lost,
            None => self.fallthrough(host.tail, host.head) - lost,
        };
        Some(between(&placement) + inside)
    }
}

impl Objective for ExtTsp<'_> {
    fn best_join(&mut self, chains: &Chains, [first, second]: [u32; 2], links: &[u32]) -> Option<(f64, Join)> {
        let mut best: Option<(f64, Join)> = None;
        let mut consider = |join: Join| {
            let gain = self.gain(chains, &join, links).filter(|&gain| best.is_none_or(|(best, _)| gain > best));
            best = gain.map(|gain| (gain, join)).or(best);
        };
        consider(Join::append(first, second));
        consider(Join::append(second, first));
        for jump in links.iter().map(|&link| &self.jumps[link as usize]).filter(|jump| jump.can_fall) {
            let (from, to) = (chains.item(jump.from), chains.item(jump.to));
            let (host, guest, cut, orders) = match (from.next, to.previous) {
                (NONE, NONE) => continue,
                (next, NONE) => (from.chain, to.chain, next, [[Front, Guest, Back], [Back, Front, Guest]]),
                (NONE, _) => (to.chain, from.chain, jump.to, [[Front, Guest, Back], [Guest, Back, Front]]),
                _ => continue,
            };
            if chains.chain(host).length <= MAX_CUT_LENGTH {
                orders.into_iter().for_each(|order| consider(Join { host, guest, cut, order }));
            }
        }
        best
    }

    fn joined(&mut self, survivor: u32, absorbed: u32, links: &[u32]) {
        let both = self.inner[survivor as usize].take().zip(self.inner[absorbed as usize].take());
        self.inner[survivor as usize] = both
            .filter(|(own, more)| own.len() + more.len() + links.len() <= MAX_INNER_JUMPS)
            .map(|(mut own, more)| {
                own.extend(more.iter().chain(links));
                own
            });
    }
}
