//! Keeps pieces in their previous order, and moves as few as it takes to come near the cost of a new one.
//!
//! Both orders are judged by a rehearsal that neither was fitted to. The pieces that lose most in their old places
//! move first, each behind the piece that it follows in the new order. With all moved, it is the new order.

use super::cost::{CACHE_SIZE, LINE_SIZE, PAGE_SIZE};
use super::lines::Epochs;
use super::pieces::Piece;

/// How many more lines may miss in an epoch for the sake of the previous order.
const MARGIN: f64 = 0.01 * CACHE_SIZE / LINE_SIZE;
/// What one more page in an epoch costs, in lines.
const PAGE: f64 = 2.0;

/// `places` has each piece's previous place. A piece with none starts out at the end. Without `epochs` the code
/// fits the cache, and nothing is worth a move.
pub fn keep_places(pieces: &[Piece], new: &[u32], places: &[Option<u32>], epochs: Option<&Epochs>) -> Vec<u32> {
    let mut old = new.to_vec();
    old.sort_by_key(|&piece| places[piece as usize].map_or((u32::MAX, 0), |place| (place, piece)));
    let Some(epochs) = epochs else { return old };
    let judge = Judge { pieces, epochs };
    let (most, old_costs) = (judge.total(new) + MARGIN, judge.costs(&old));
    let losses: Vec<f64> = old_costs.iter().zip(judge.costs(new)).map(|(old, new)| old - new).collect();
    let mut worst = new.to_vec();
    worst.sort_by(|&left, &right| losses[right as usize].total_cmp(&losses[left as usize]));
    let counts = std::iter::successors(Some(0), |count| Some(count + count / 2 + 1));
    let mut orders = counts.take_while(|&count| count < new.len()).map(|count| mix(&old, new, &worst[..count]));
    orders.find(|order| judge.total(order) <= most).unwrap_or_else(|| new.to_vec())
}

/// `old`, with each of the `moved` behind the piece that comes before it in `new`.
fn mix(old: &[u32], new: &[u32], moved: &[u32]) -> Vec<u32> {
    let mut keys = vec![(0, 0); old.len()];
    (1..).zip(old).for_each(|(place, &piece)| keys[piece as usize] = (place, 0));
    moved.iter().for_each(|&piece| keys[piece as usize] = (0, 1));
    let mut last = (0, 0);
    for &piece in new {
        let key = &mut keys[piece as usize];
        last = if key.1 == 0 { *key } else { (last.0, last.1 + 1) };
        *key = last;
    }
    let mut order = old.to_vec();
    order.sort_by_key(|&piece| keys[piece as usize]);
    order
}

struct Judge<'a> {
    pieces: &'a [Piece],
    epochs: &'a Epochs,
}

impl Judge<'_> {
    /// The cost of the pages that run in an epoch, less the lines that seams share.
    fn total(&self, order: &[u32]) -> f64 {
        self.costs(order).iter().sum()
    }

    /// Each piece's part of that total.
    fn costs(&self, order: &[u32]) -> Vec<f64> {
        let (mut costs, one_epoch) = (vec![0.0; order.len()], 1.0 / (64 * self.epochs.words) as f64);
        for seam in order.windows(2) {
            let shared = f64::from(self.epochs.shared(2 * seam[0] + 1, 2 * seam[1])) * one_epoch;
            seam.iter().for_each(|&piece| costs[piece as usize] -= shared / 2.0);
        }
        let (mut ends, mut address) = (Vec::with_capacity(2 * order.len()), 0);
        for &piece in order {
            ends.push((address / PAGE_SIZE, 2 * piece));
            address += u64::from(self.pieces[piece as usize].size);
            ends.push((address / PAGE_SIZE, 2 * piece + 1));
        }
        // The ends on a page bear its cost by how often each runs.
        for page in ends.chunk_by(|left, right| left.0 == right.0) {
            let ran =
                |word: usize| page.iter().fold(0u64, |all, &(_, end)| all | self.epochs.of(end)[word]).count_ones();
            let cost = PAGE * f64::from((0..self.epochs.words).map(ran).sum::<u32>()) * one_epoch;
            let runs = |end| f64::from(self.epochs.shared(end, end));
            let all_runs = page.iter().map(|&(_, end)| runs(end)).sum::<f64>().max(1.0);
            page.iter().for_each(|&(_, end)| costs[end as usize / 2] += cost * runs(end) / all_runs);
        }
        costs
    }
}
