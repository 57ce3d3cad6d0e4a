//! A whole function in a few words, for finding it again under another name.

use crate::binary::mix;
use crate::profile::shape::Shape;

const WORDS: usize = 16;

/// A set with a bit for each kind of block in a function, and for each callee.
#[derive(Clone, Copy)]
pub struct Sketch {
    pub blocks: usize,
    bits: [u64; WORDS],
}

impl Sketch {
    /// `key` hashes a callee's name.
    pub fn new<F: Copy>(shape: &Shape<F>, key: impl Fn(F) -> u64) -> Sketch {
        let prints = shape.blocks.iter().map(|block| block.fingerprint);
        let layers = prints.flat_map(|print| {
            [print.exact.into(), mix(1, print.features.into()), mix(2, (print.features & 0xffff).into())]
        });
        let mut bits = [0; WORDS];
        for item in layers.chain(shape.sites.iter().filter_map(|site| site.target.function()).map(key)) {
            let bit = (mix(0, item) >> 32) as usize % (64 * WORDS);
            bits[bit / 64] |= 1 << (bit % 64);
        }
        Sketch { blocks: shape.blocks.len(), bits }
    }

    /// From 0 for strangers to 1 for the same code.
    pub fn likeness(&self, other: &Sketch) -> f32 {
        let count = |join: fn(u64, u64) -> u64| {
            self.bits.iter().zip(&other.bits).map(|(&left, &right)| join(left, right).count_ones()).sum::<u32>() as f32
        };
        let (own, others, both) = (count(|left, _| left), count(|_, right| right), count(|left, right| left & right));
        // Two large functions share many bits by chance.
        let by_chance = own * others / (64 * WORDS) as f32;
        ((both - by_chance) / (own + others - both - by_chance).max(1.0)).max(0.0)
    }
}
