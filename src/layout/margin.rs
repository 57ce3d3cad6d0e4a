//! Trades a little speed for stability: a function takes a steadier shape unless its own is better by a margin.
//!
//! The margin is shared. Functions give way in the order of what they lose, until all together lose a fixed share of
//! the program's cost. So as few as possible change, and the loss cannot grow with their number or over many rounds.

use rayon::prelude::*;

use super::cost::Model;
use super::function::Shape;
use super::price::price;
use crate::profile::Graph;

/// Replaces `shapes` by their `rivals`, at the cost of at most this `share` of the program's.
pub fn give_way(graphs: &[Graph], shapes: &mut [Shape], mut rivals: Vec<Option<Shape>>, share: f64, model: &Model) {
    let loss = |(index, rival): (usize, &Option<Shape>)| {
        let [rival, own] = [rival.as_ref()?, &shapes[index]].map(|shape| price(&graphs[index], shape, model));
        Some(((rival - own).max(0.0), index))
    };
    let mut losses: Vec<(f64, usize)> = rivals.par_iter().enumerate().filter_map(loss).collect();
    losses.sort_by(|left, right| left.0.total_cmp(&right.0));
    let saved: f64 = shapes.iter().filter_map(|shape| shape.saved).sum();
    let mut left = share * model.program_cost(saved);
    for (loss, index) in losses {
        left -= loss;
        if left < 0.0 {
            break;
        }
        shapes[index] = rivals[index].take().expect("it has a price");
    }
}
