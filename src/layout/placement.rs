//! Puts the pieces of all functions in order: for lines, then for pages or in cohorts, then near the previous order.

use super::cost::Model;
use super::function::Shape;
use super::pieces::{Numbers, Piece, Pieces};
use super::rehearsal::Stage;
use super::{Options, Previous, Rules, cohorts, lines, pages, places};
use crate::profile::Profile;

/// How many times 64 epochs are rehearsed to judge the previous order.
const JUDGING_WORDS: usize = 6;

/// The pieces of all functions, in their new order.
pub fn place(
    profile: &Profile,
    shapes: &[Shape],
    rules: &[Rules],
    previous: &[Previous],
    options: &Options,
    model: &Model,
) -> Vec<Piece> {
    let (numbers, words) = (Numbers::new(shapes), options.effort.rehearsal_words());
    let has_previous = options.reorder_functions && previous.iter().any(|one| one.places.iter().any(Option::is_some));
    let is_rehearsed =
        options.reorder_functions && (words > 0 || has_previous) && !model.fits_cache && !shapes.is_empty();
    let stage = || is_rehearsed.then(|| Stage::new(profile, shapes, rules, &numbers, model));
    let (all, stage) = rayon::join(|| Pieces::new(shapes, &numbers, &profile.transfers, model), stage);
    let mut chains = all.chains();
    if let Some(stage) = stage.as_ref().filter(|_| words > 0) {
        let (epochs, gains) =
            rayon::join(|| stage.rehearse(&all, 0..words), || lines::gains_from_branches(&all, model));
        let mut seams = lines::choose_seams(&all, &epochs, gains, model);
        if model.fits_tlb {
            cohorts::drop_weak_seams(&mut seams, &all.pieces);
        }
        seams.iter().for_each(|seam| chains.link(seam.before, seam.after));
    }
    // With no rehearsal, it is the search for pages that puts code which runs together in one line.
    let is_steady = options.reorder_functions && model.fits_tlb && (words > 0 || model.fits_cache);
    if options.reorder_functions && !is_steady {
        pages::join_pages(&mut chains, &all.crossings, model);
    }
    let sorted = if is_steady { cohorts::by_cohort(&chains, &all.pieces, rules) } else { chains.by_density() };
    let mut order: Vec<u32> = sorted.into_iter().flat_map(|chain| chains.members(chain)).collect();
    if has_previous {
        let functions = previous.iter().zip(&profile.graphs).zip(shapes);
        let old: Vec<_> = functions.flat_map(|((previous, graph), shape)| previous.places_of(graph, shape)).collect();
        let epochs = stage.map(|stage| stage.rehearse(&all, words..words + JUDGING_WORDS));
        order = places::keep_places(&all.pieces, &order, &old, epochs.as_ref());
    }
    order.into_iter().map(|piece| all.pieces[piece as usize].clone()).collect()
}
