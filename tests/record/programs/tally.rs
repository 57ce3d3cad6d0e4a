//! usage: tally THREADS ROUNDS    Counts made-up words in several threads.

use std::collections::{BTreeMap, HashMap};

fn tally(seed: u64, rounds: u64) -> u64 {
    let (mut words, mut state) = (HashMap::<String, u64>::new(), seed);
    for _ in 0..rounds {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        *words.entry(format!("word {:x}", state >> 53).to_uppercase()).or_default() += 1;
    }
    let sorted: BTreeMap<_, _> = words.into_iter().collect();
    sorted.values().fold(0, |sum, count| sum.rotate_left(3) ^ count)
}

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let rounds = numbers[1];
    let threads: Vec<_> = (1..numbers[0]).map(|seed| std::thread::spawn(move || tally(seed, rounds))).collect();
    println!("{}", tally(0, rounds));
    threads.into_iter().for_each(|thread| println!("{}", thread.join().unwrap()));
}
