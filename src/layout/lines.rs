//! Joins pieces end to start, so that the cache line at each seam holds code that runs in the same epochs.
//!
//! Comparing every end with every start would take quadratic time. Sorting them by their sets of epochs brings like
//! ones together, and several sorts, each from another epoch on, find most of the good seams. Code that is too rare to
//! show up in the rehearsal is judged by its branches.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::chains::NONE;
use super::cost::{LINE_SIZE, Model};
use super::lots;
use super::pieces::Pieces;

/// How often the ends that are still free are sorted and joined anew.
const ROUNDS: usize = 3;
/// How many ends after each in a sort are compared with it.
const NEIGHBOURS: usize = 8;
/// The most bytes joined here. Beyond it, the order is chosen for pages.
const MAX_CHAIN_SIZE: i64 = 8192;
/// A seam must gain this share of the heat at its two sides, or it is left to the search for pages.
const LEAST_GAIN: f64 = 0.15;
/// The reach of a two-byte jump, and what one is worth against a long one, in lines.
const SHORT_JUMP: (f64, f64) = (128.0, 0.2);
/// How much a branch across a seam counts, beside the rehearsal.
const BRANCH_WEIGHT: f64 = 0.1;

/// How far the lot moves a seam's rank, as a power of its waiting time. Seams within about this share are one cohort.
const LOT_WEIGHT: f64 = 0.15;

/// The end of one piece, and the start of the next.
pub struct Seam {
    pub before: u32,
    pub after: u32,
    /// In lines for each epoch.
    pub gain: f64,
}

/// A seam as one number, which sorts with no branch. The best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ranked(u128);

impl Ranked {
    fn new(rank: f32, Seam { before, after, gain }: Seam) -> Ranked {
        let words = [!rank.to_bits(), before, after, (gain as f32).to_bits()];
        Ranked(words.into_iter().fold(0, |all, word| all << 32 | u128::from(word)))
    }

    fn seam(self) -> Seam {
        let [before, after, gain] = [64, 32, 0].map(|shift| (self.0 >> shift) as u32);
        Seam { before, after, gain: f32::from_bits(gain).into() }
    }
}

/// What a seam from one piece to another gains, in lines for each epoch.
type Gains = FxHashMap<(u32, u32), f64>;

/// For the start and the end of each piece in turn, the epochs in which it ran, as bits.
pub struct Epochs {
    pub bits: Vec<u64>,
    pub words: usize,
    /// For each piece, a lot that is drawn from its name.
    pub keys: Vec<u64>,
}

impl Epochs {
    pub fn of(&self, end: u32) -> &[u64] {
        &self.bits[end as usize * self.words..][..self.words]
    }

    /// In how many epochs both ends ran.
    #[inline]
    pub fn shared(&self, one: u32, other: u32) -> u32 {
        self.of(one).iter().zip(self.of(other)).map(|(one, other)| (one & other).count_ones()).sum()
    }

    /// The first five epochs from the word `first` on, as a key to sort by.
    fn key(&self, end: u32, first: usize) -> u64 {
        let ((earlier, later), mut key, mut wanted) = (self.of(end).split_at(first), 0, 5);
        for (index, mut word) in (0..).zip(later.iter().chain(earlier).copied()) {
            while word != 0 && wanted > 0 {
                wanted -= 1;
                key |= (0xfff - 64 * index - u64::from(word.trailing_zeros())) << (12 * wanted);
                word &= word - 1;
            }
        }
        key
    }

    /// The seams between those of the `ends` that come close when sorted from the word `first` on.
    fn seams(&self, ends: &[u32], first: usize) -> Vec<(u32, u32)> {
        let mut sorted: Vec<(u64, u32)> = ends.iter().map(|&end| (self.key(end, first), end)).collect();
        sorted.sort_unstable();
        let pairs = (1..)
            .zip(&sorted)
            .flat_map(|(next, &(_, one))| sorted[next..].iter().take(NEIGHBOURS).map(move |&(_, other)| (one, other)));
        let seams = pairs
            .filter(|(one, other)| one % 2 != other % 2)
            .map(|(one, other)| if one % 2 == 1 { (one, other) } else { (other, one) });
        seams.map(|(end, start)| (end / 2, start / 2)).collect()
    }
}

/// Chooses seams that form no circle.
///
/// Where the code fits the TLB they are to be steady. Lots then choose among seams of about equal gain. And entries are
/// joined only to entries, so that the other pieces, which come and go with the cuts, do not stir up the functions.
pub fn choose_seams(all: &Pieces, epochs: &Epochs, mut branches: Gains, model: &Model) -> Vec<Seam> {
    let (mut chains, mut chosen) = (all.chains(), Vec::new());
    let counts: Vec<u32> =
        epochs.bits.chunks(epochs.words).map(|words| words.iter().map(|word| word.count_ones()).sum()).collect();
    let one_epoch = 1.0 / (64 * epochs.words) as f64;
    let kinds: Vec<bool> = all.pieces.iter().map(|piece| model.fits_tlb && piece.is_entry()).collect();
    let kind = |piece: u32| kinds[piece as usize];
    // One factor for each value of a byte of the lot spares a logarithm and a power for each seam.
    let luck: [f64; 256] = std::array::from_fn(|byte| lots::wait((2 * byte as u64 + 1) << 23).powf(-LOT_WEIGHT));
    let rank = |((before, after), from_branches): ((u32, u32), f64)| {
        if kind(before) != kind(after) {
            return None;
        }
        let (end, start) = (2 * before + 1, 2 * after);
        let both = epochs.shared(end, start);
        let either = f64::from(counts[end as usize] + counts[start as usize] - both);
        // The best of many candidates shares half an epoch by chance. And a seam between unlike ends takes the place of
        // a better one for the hotter.
        let both = (f64::from(both) - 0.5).max(0.0);
        let likeness = both / either.max(1.0);
        let gain = both * one_epoch * likeness * likeness.sqrt() + from_branches;
        let ranked = |rank: f64| Ranked::new(rank as f32, Seam { before, after, gain });
        if model.fits_tlb {
            let lot = || lots::draw(epochs.keys[before as usize], epochs.keys[after as usize]);
            return (gain > 0.0).then(|| ranked(gain * luck[usize::from((lot() >> 24) as u8)]));
        }
        let counted =
            || model.heat(all.pieces[before as usize].end_counts[1].max(all.pieces[after as usize].end_counts[0]));
        let heat = if either > 4.0 { either * one_epoch } else { counted() };
        (gain > LEAST_GAIN * heat).then(|| ranked(gain))
    };
    for _ in 0..ROUNDS {
        let is_free = |end: u32| {
            NONE == if end.is_multiple_of(2) { chains.item(end / 2).previous } else { chains.item(end / 2).next }
        };
        let free = (0..counts.len() as u32).filter(|&end| counts[end as usize] > 1 && is_free(end));
        let free: [Vec<u32>; 2] = free.partition(|end| kind(end / 2)).into();
        let near = |first| free.iter().flat_map(move |ends| epochs.seams(ends, first));
        let near = (0..epochs.words).into_par_iter().with_max_len(1).flat_map_iter(near);
        let mut seams: Vec<_> = near.filter_map(|seam| rank((seam, 0.0))).collect();
        seams.par_extend(std::mem::take(&mut branches).into_par_iter().filter_map(rank));
        seams.par_sort_unstable();
        for seam @ Seam { before, after, .. } in seams.into_iter().map(Ranked::seam) {
            let (end, start) = (chains.item(before), chains.item(after));
            let (first, second) = (chains.chain(end.chain), chains.chain(start.chain));
            if end.next == NONE
                && start.previous == NONE
                && end.chain != start.chain
                && first.size + second.size <= MAX_CHAIN_SIZE
            {
                chains.link(before, after);
                chosen.push(seam);
            }
        }
    }
    chosen
}

/// What the seams between pieces gain, going by the branches between them.
pub fn gains_from_branches(all: &Pieces, model: &Model) -> Gains {
    let mut gains = FxHashMap::with_capacity_and_hasher(all.crossings.len(), Default::default());
    for crossing in &all.crossings {
        for (before, after) in [(crossing.from, crossing.to), (crossing.to, crossing.from)] {
            let (first, second) = (&all.pieces[before.piece as usize], &all.pieces[after.piece as usize]);
            let span = f64::from(first.size - before.offset) + f64::from(after.offset);
            let (end, start) = (first.end_counts[1], second.end_counts[0]);
            let together = crossing.count.min(end).min(start);
            let shared = model.heat(together) * together
                / end.max(start).max(f64::MIN_POSITIVE)
                / (1.0 + span / (2.0 * LINE_SIZE));
            let shorter = if crossing.is_jump && span < SHORT_JUMP.0 { model.heat(crossing.count) } else { 0.0 };
            *gains.entry((before.piece, after.piece)).or_default() += BRANCH_WEIGHT * shared + SHORT_JUMP.1 * shorter;
        }
    }
    gains
}
