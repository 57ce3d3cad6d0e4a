//! The steady placement, for hot code that fits the TLB. There it hardly matters which page a piece is on, and the
//! search for pages would only follow the noise in the counts.
//!
//! Only the seams that are worth something stay. The chains then form a few cohorts of like heat, and inside a cohort
//! the counts have no say.

use super::Rules;
use super::chains::{Chain, Chains};
use super::cost::{CACHE_SIZE, LINE_SIZE};
use super::lines::Seam;
use super::pieces::Piece;

/// How many lines in each epoch the seams that are given up may be worth, all together.
const MARGIN: f64 = 0.012 * CACHE_SIZE / LINE_SIZE;
/// The least heat of each cohort but the last.
const LEAST_HEATS: [f64; 3] = [1.0 / 6.0, 1.0 / 36.0, 1.0 / 216.0];

/// Gives up the weakest seams between functions. They are the first to change with the next recording.
pub fn drop_weak_seams(seams: &mut Vec<Seam>, pieces: &[Piece]) {
    seams.sort_by(|left, right| left.gain.total_cmp(&right.gain));
    let mut left = MARGIN;
    seams.retain(|seam| {
        let is_between_functions = pieces[seam.before as usize].is_entry();
        left -= if is_between_functions { seam.gain } else { 0.0 };
        !is_between_functions || left < 0.0
    });
}

/// The chains by cohort. Inside one, the names of their functions decide, so that the order of linking does not.
pub fn by_cohort<'a>(chains: &'a Chains, pieces: &[Piece], rules: &[Rules]) -> Vec<&'a Chain> {
    let mut sorted = chains.by_density();
    sorted.sort_by_key(|chain| {
        let (cohort, head) =
            (LEAST_HEATS.partition_point(|&least| chain.density() < least), &pieces[chain.head as usize]);
        (cohort, head.is_entry(), rules[head.function as usize].key, chain.head)
    });
    sorted
}
