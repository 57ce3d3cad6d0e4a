//! The cost model behind cloning, cutting and placement, and the source of the forecast.
//!
//! Costs are in taken branches. An *epoch* is the time in which the program runs a cache's worth of distinct code, so
//! a cache line misses about once in each epoch in which it runs. The *heat* of code is the chance that it runs in an
//! epoch. A loop is thus no hotter for its many rounds, and two rare blocks gain from sharing a line only if they run
//! together.

use rayon::prelude::*;

use crate::profile::{EdgeKind, Graph, Profile};

/// The bytes of a cache line.
pub const LINE_SIZE: f64 = 64.0;
/// The bytes of a page.
pub const PAGE_SIZE: u64 = 4096;
/// The bytes of a first-level instruction cache.
pub const CACHE_SIZE: f64 = 32768.0;
/// The bytes that an instruction TLB of 64 pages reaches.
pub const TLB_REACH: f64 = 262144.0;
/// What a miss in the cache costs. It is mostly hidden by prefetching.
const MISS: f64 = 1.5;
/// What a cloned byte costs in each epoch, wherever it is: room in the outer caches and in the branch predictor.
const CLONED_BYTE: f64 = 0.00025;
/// How much dearer a clone's misses are under the steady placement, which has given up some lines already.
const STEADY_CLONE: f64 = 1.5;
/// The bytes of the jump that a cut adds.
const JUMP_SIZE: f64 = 4.0;
/// The most taken branches in an epoch. A program that fits the cache still loses it to others now and then.
const LONGEST_EPOCH: f64 = 1e5;
/// The most code with a count of one, as a share of a cache, in a profile that shows all that could fill that cache.
const MOST_SEEN_ONCE: f64 = 1.0 / 8.0;
/// The share of all heat that rare code may have together, and the most runs in an epoch that any of it has.
const RARE: (f64, f64) = (0.0015, 0.02);
/// A smaller saving may be chance.
const LEAST_SIGNIFICANT_COUNT: f64 = 16.0;
/// The expected count at which unseen code turns cold, for each independent sample.
const COLD_COUNT_PER_SAMPLE: f64 = 1e-6;

/// The scale of one profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The taken branches of the profiled binary, in the profile's counts.
    pub taken_branches: f64,
    /// How many epochs pass in that time.
    pub epochs: f64,
    /// Whether all the code that matters fits the cache, so that only taken branches are left to save.
    pub fits_cache: bool,
    /// The expected count under which a block that was not seen is cold. The more samples, the more their silence says.
    pub coldest: f64,
    /// Whether all the code that ran fits the instruction TLB, so that its pages hardly matter.
    pub fits_tlb: bool,
    /// The count up to which code matters too little for its noisy counts to shape the layout. It is zero in a program
    /// where such code adds up.
    pub rare: f64,
}

impl Model {
    /// The model of a profile that was made from this many independent samples.
    pub fn new(profile: &Profile, samples: u64) -> Model {
        let summary = |graph: &Graph| {
            let ran = graph.nodes.iter().filter(|node| node.count > 0);
            (taken_jumps(graph), Vec::from_iter(ran.map(|node| (node.count, f64::from(node.size)))))
        };
        let (jumps, ran): (Vec<f64>, Vec<_>) = profile.graphs.par_iter().map(summary).unzip();
        let (jumps, mut bytes) = (jumps.iter().sum::<f64>(), [0.0; 64]);
        ran.iter().flatten().for_each(|(count, size)| bytes[count.ilog2() as usize] += size);
        let transfers = match profile.stats.calls + profile.stats.tail_calls + profile.stats.returns {
            // From plain samples only the calls are inferred, and each has its return.
            0 => 2.0 * profile.transfers.iter().map(|call| call.count as f64).sum::<f64>(),
            seen => seen as f64,
        };
        let (taken_branches, epochs) = ((jumps + transfers).max(1.0), epochs(&bytes));
        let fewest = taken_branches / LONGEST_EPOCH;
        // Where much was seen just once, much more was not seen at all.
        let fits_cache = epochs < fewest && bytes[0] < MOST_SEEN_ONCE * CACHE_SIZE;
        let fits_tlb = bytes.iter().sum::<f64>() < TLB_REACH && bytes[0] < MOST_SEEN_ONCE * TLB_REACH;
        let model = Model {
            taken_branches,
            epochs: epochs.max(fewest),
            fits_cache,
            coldest: coldest(samples),
            fits_tlb,
            rare: 0.0,
        };
        Model { rare: model.rare_count(ran.iter().flatten()), ..model }
    }

    /// `ran` has the count and the size of each block.
    fn rare_count<'a>(&self, ran: impl Iterator<Item = &'a (u64, f64)>) -> f64 {
        const STEPS: usize = 64;
        let (step, mut heats) = (RARE.1 * self.epochs / STEPS as f64, [0.0; STEPS + 1]);
        ran.for_each(|&(count, size)| {
            heats[((count as f64 / step) as usize).min(STEPS)] += size * self.heat(count as f64)
        });
        let mut left = RARE.0 * heats.iter().sum::<f64>();
        let steps = heats[..STEPS].iter().take_while(|&heat| {
            left -= heat;
            left > 0.0
        });
        (steps.count() as f64 * step - 1.0).ceil().max(0.0)
    }

    /// The chance that code with this count runs in an epoch.
    #[inline]
    pub fn heat(&self, count: f64) -> f64 {
        count / (count + self.epochs)
    }

    /// Whether saving this many taken branches is more than chance.
    pub fn is_significant(&self, saved: f64) -> bool {
        saved >= LEAST_SIGNIFICANT_COUNT
    }

    /// The cost of copying a block, when the copy and the original then run with these counts. It takes more of the
    /// cache only in the epochs in which both run.
    pub fn clone_cost(&self, size: u32, copy: f64, original: f64) -> f64 {
        let both = self.heat(copy.min(original).max(0.0));
        let miss = if self.fits_tlb { MISS * STEADY_CLONE } else { MISS };
        (f64::from(size) + JUMP_SIZE / 2.0) * self.epochs * (miss / LINE_SIZE * both + CLONED_BYTE)
    }

    /// The cost of cutting a fallthrough with the count `jumps`, between blocks with the counts `before` and `after`.
    /// It is negative where their heat differs so much that each gains more from a neighbour like itself.
    pub fn cut_cost(&self, before: f64, after: f64, jumps: f64) -> f64 {
        let (before, after) = (self.heat(before), self.heat(after));
        let shared_lines = before.min(after) - (before * before + after * after) / 2.0;
        jumps + (shared_lines + before * JUMP_SIZE / LINE_SIZE) * self.epochs * MISS
    }

    /// The cost of keeping `bytes` of cold code inside a function that runs with this count.
    pub fn dilution_cost(&self, bytes: u64, count: f64) -> f64 {
        if self.fits_cache { 0.0 } else { (bytes as f64 / LINE_SIZE).min(1.0) * self.heat(count) * self.epochs * MISS }
    }

    /// The cost of this many `lines` in each epoch, and of the room that clones take elsewhere.
    pub fn cache_cost(&self, lines: f64, cloned_bytes: u64) -> f64 {
        (lines * MISS + cloned_bytes as f64 * CLONED_BYTE) * self.epochs
    }

    /// The cost of the whole program, once `saved` more edges fall through.
    pub fn program_cost(&self, saved: f64) -> f64 {
        self.taken_branches - saved + self.cache_cost(CACHE_SIZE / LINE_SIZE, 0)
    }

    /// The share of the binary's taken branches that go away if `saved` more edges fall through.
    pub fn forecast(&self, saved: f64) -> f64 {
        saved / self.taken_branches
    }
}

/// The expected count under which unseen code is cold, after this many independent samples.
pub fn coldest(samples: u64) -> f64 {
    samples as f64 * COLD_COUNT_PER_SAMPLE
}

/// How often a jump inside the function was taken in the profiled binary.
pub fn taken_jumps(graph: &Graph) -> f64 {
    graph.edges.iter().filter(|edge| edge.kind != EdgeKind::Fallthrough).map(|edge| edge.count as f64).sum()
}

/// The number of epochs at which the code that runs in one fills the cache (Che's approximation).
/// `bytes` holds the bytes of code by the logarithm of their count.
fn epochs(bytes: &[f64; 64]) -> f64 {
    let run = |epochs: f64| {
        (0..).zip(bytes).map(|(power, bytes)| bytes / (1.0 + epochs / (1.5 * 2f64.powi(power)))).sum::<f64>()
    };
    let (mut low, mut high) = (1e-6f64, 1e20);
    for _ in 0..16 {
        let middle = (low * high).sqrt();
        (low, high) = if run(middle) > CACHE_SIZE { (middle, high) } else { (low, middle) };
    }
    high
}
