//! Keeps pieces in their previous order, and moves as few as it takes to come near the cost of a new one.
//!
//! Both orders are judged by a rehearsal that neither was fitted to. A piece moves behind the one that it follows in
//! the new order, and those that gain most by it go first. If such moves do not suffice, the new order is taken.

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
    let (most, mut order, mut count) = (judge.total(new) + MARGIN, old, 1);
    while judge.total(&order) > most {
        let mut moves = judge.moves(&order, new);
        if moves.is_empty() || count > new.len() {
            return new.to_vec();
        }
        moves.truncate(count);
        (order, count) = (mix(&order, new, &moves), count + count / 2 + 1);
    }
    order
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

/// The epochs in which the pieces on a page ran, as bits.
struct Page {
    any: Vec<u64>,
    several: Vec<u64>,
}

impl Judge<'_> {
    /// The cost of the pages that run in an epoch, less the lines that seams share.
    fn total(&self, order: &[u32]) -> f64 {
        let pages: f64 = self.pages(order).0.iter().map(|page| ones(page.any.iter().copied())).sum();
        let seams: f64 = order.windows(2).map(|seam| self.seam(Some(seam[0]), Some(seam[1]))).sum();
        (PAGE * pages - seams) / (64 * self.epochs.words) as f64
    }

    /// The pieces that would gain by leaving their places in `order` to follow what they do in `new`, the best first.
    fn moves(&self, order: &[u32], new: &[u32]) -> Vec<u32> {
        let (pages, homes) = self.pages(order);
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &piece)| places[piece as usize] = place);
        let before = |piece: u32| places[piece as usize].checked_sub(1).map(|place| order[place]);
        let after = |piece: u32| order.get(places[piece as usize] + 1).copied();
        let gain = |leader: u32, piece: u32| {
            let between =
                |one, other| self.seam(one, Some(piece)) + self.seam(Some(piece), other) - self.seam(one, other);
            let [from, to] = [piece, leader].map(|one| &pages[homes[one as usize]]);
            let share = (f64::from(self.pieces[piece as usize].size) / PAGE_SIZE as f64).min(1.0);
            // On a page it costs the epochs in which it runs alone, and its room in all that the page runs in.
            let cost = |page: &Page, others: &[u64]| {
                ones(self.ran(piece).zip(others).map(|(own, others)| own & !others))
                    + share * ones(page.any.iter().copied())
            };
            let pages = if std::ptr::eq(from, to) { 0.0 } else { cost(from, &from.several) - cost(to, &to.any) };
            PAGE * pages + between(Some(leader), after(leader)) - between(before(piece), after(piece))
        };
        let apart = new.windows(2).filter(|pair| before(pair[1]) != Some(pair[0]));
        let mut moves: Vec<_> =
            apart.map(|pair| (gain(pair[0], pair[1]), pair[1])).filter(|&(gain, _)| gain > 0.0).collect();
        moves.sort_by(|left, right| right.0.total_cmp(&left.0));
        moves.into_iter().map(|(_, piece)| piece).collect()
    }

    /// The pages of `order`, and the one that each piece starts on.
    fn pages(&self, order: &[u32]) -> (Vec<Page>, Vec<usize>) {
        let idle = || Page { any: vec![0; self.epochs.words], several: vec![0; self.epochs.words] };
        let (mut pages, mut homes, mut address) = (Vec::new(), vec![0; order.len()], 0);
        for &piece in order {
            let first = (address / PAGE_SIZE) as usize;
            address += u64::from(self.pieces[piece as usize].size);
            let last = (address / PAGE_SIZE) as usize;
            pages.resize_with(last + 1, idle);
            homes[piece as usize] = first;
            for (word, ran) in self.ran(piece).enumerate() {
                pages[first].several[word] |= pages[first].any[word] & ran;
                pages[first].any[word] |= self.epochs.of(2 * piece)[word];
                pages[last].any[word] |= self.epochs.of(2 * piece + 1)[word];
            }
        }
        (pages, homes)
    }

    /// The epochs in which either end of a piece ran.
    fn ran(&self, piece: u32) -> impl Iterator<Item = u64> {
        self.epochs.of(2 * piece).iter().zip(self.epochs.of(2 * piece + 1)).map(|(start, end)| start | end)
    }

    /// In how many epochs the line between two pieces serves both.
    fn seam(&self, before: Option<u32>, after: Option<u32>) -> f64 {
        before.zip(after).map_or(0.0, |(before, after)| self.epochs.shared(2 * before + 1, 2 * after).into())
    }
}

fn ones(words: impl Iterator<Item = u64>) -> f64 {
    words.map(u64::count_ones).sum::<u32>().into()
}
