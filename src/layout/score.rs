//! The Ext-TSP score of a block order (Newell and Pupyrev, "Improved Basic Block Reordering", 2020).
//!
//! Each jump that becomes a fallthrough earns its count. One that stays a jump earns up to a tenth of that for being
//! short, since its target is then likely to be in the cache.

const NEAR_JUMP: f64 = 0.1;
const FORWARD_REACH: f64 = 1024.0;
const BACKWARD_REACH: f64 = 640.0;

/// A weighted edge between two blocks, which are positions in a list of sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Jump {
    /// The block that it leaves, at the end.
    pub from: u32,
    /// The block that it enters.
    pub to: u32,
    /// How often it runs.
    pub count: f64,
    /// Whether it needs no branch when its target comes next. False for an indirect jump.
    pub can_fall: bool,
}

impl Jump {
    /// What it earns when its target starts `distance` bytes after its source ends.
    #[inline]
    pub fn score(&self, distance: i64) -> f64 {
        let nearness = 1.0 - distance as f64 * if distance < 0 { -1.0 / BACKWARD_REACH } else { 1.0 / FORWARD_REACH };
        self.count * if distance == 0 && self.can_fall { 1.0 } else { NEAR_JUMP * nearness.max(0.0) }
    }
}

/// The score of the blocks in `order`. Jumps to or from blocks that are left out earn nothing.
///
/// ```
/// use hotblocks::layout::{Jump, score};
///
/// let jumps = [Jump { from: 0, to: 2, count: 100.0, can_fall: true }];
/// assert_eq!(score(&[16, 512, 16], &jumps, &[0, 2, 1]), 100.0);
/// assert_eq!(score(&[16, 512, 16], &jumps, &[0, 1, 2]), 5.0);
/// ```
pub fn score(sizes: &[u32], jumps: &[Jump], order: &[u32]) -> f64 {
    let (mut spans, mut end) = (vec![None; sizes.len()], 0);
    for &block in order {
        // Even an empty block stands between its neighbours.
        let start = end;
        end += i64::from(sizes[block as usize].max(1));
        spans[block as usize] = Some((start, end));
    }
    jumps.iter().filter_map(|jump| Some(jump.score(spans[jump.to as usize]?.0 - spans[jump.from as usize]?.1))).sum()
}
