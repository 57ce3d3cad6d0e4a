//! The search for a block order, against its own score.

use hotblocks::layout::{Jump, order_blocks, score};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn jump(from: u32, to: u32, count: f64) -> Jump {
    Jump { from, to, count, can_fall: true }
}

fn functions(blocks: u32) -> impl Strategy<Value = (Vec<u32>, Vec<Jump>)> {
    let jumps = (0..blocks, 1..blocks, 1..1000u32, prop::bool::weighted(0.9));
    let jumps = jumps.prop_map(|(from, to, count, can_fall)| Jump { from, to, count: count.into(), can_fall });
    (prop::collection::vec(0..200u32, blocks as usize), prop::collection::vec(jumps, 1..2 * blocks as usize))
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

fn best_score(sizes: &[u32], jumps: &[Jump], order: &mut [u32], fixed: usize) -> f64 {
    let mut best = if fixed == order.len() { score(sizes, jumps, order) } else { 0.0 };
    for next in fixed..order.len() {
        order.swap(fixed, next);
        best = best.max(best_score(sizes, jumps, order, fixed + 1));
        order.swap(fixed, next);
    }
    best
}

#[test]
fn a_chain_is_cut_to_let_a_block_in() {
    let jumps = [jump(0, 1, 60.0), jump(0, 2, 50.0), jump(2, 1, 50.0)];
    assert_eq!(order_blocks(&[8; 3], &jumps), [0, 2, 1]);
}

#[test]
fn an_indirect_jump_takes_no_place_from_a_direct_one() {
    let jumps = [
        Jump { can_fall: false, ..jump(0, 1, 500.0) },
        Jump { can_fall: false, ..jump(0, 2, 100.0) },
        jump(2, 1, 100.0),
    ];
    assert_eq!(order_blocks(&[8; 3], &jumps), [0, 2, 1]);
}

#[test]
fn every_block_comes_once_and_the_entry_first() {
    let check = |(sizes, jumps): (Vec<u32>, Vec<Jump>)| {
        let mut order = order_blocks(&sizes, &jumps);
        prop_assert_eq!(order[0], 0);
        order.sort();
        prop_assert!(order.into_iter().eq(0..sizes.len() as u32));
        Ok(())
    };
    runner(200).run(&(2..300u32).prop_flat_map(functions), check).unwrap();
}

#[test]
fn the_search_comes_close_to_the_best_order() {
    let (mut runner, mut found, mut best) = (runner(1), 0.0, 0.0);
    for _ in 0..300 {
        let (sizes, jumps) = functions(7).new_tree(&mut runner).unwrap().current();
        found += score(&sizes, &jumps, &order_blocks(&sizes, &jumps));
        best += best_score(&sizes, &jumps, &mut [0, 1, 2, 3, 4, 5, 6], 1);
    }
    assert!(found <= best && found >= 0.98 * best, "{found} of {best}");
}
