//! Builds the programs of `programs/`, and reads recordings of them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::folder::{Folder, repository};

/// Both ways of stopping a thread.
pub const METHODS: [&str; 2] = ["run-ahead", "ptrace-only"];

/// A new folder with these files of `programs/`. Those in C and Rust are built, and named without the extension.
pub fn folder_with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in ["busy.h"].iter().chain(files) {
        folder.write(file, std::fs::read(repository("tests/record/programs").join(file)).unwrap());
        match file.split_once('.') {
            Some((name, "c")) => compile(&folder, file, name, ""),
            Some((name, "rs")) => drop(folder.run_cleanly(&format!("rustc -O --edition=2024 {file} -o {name}"))),
            _ => {}
        }
    }
    folder
}

pub fn compile(folder: &Folder, source: &str, output: &str, flags: &str) {
    let usual = "-O2 -Wall -D_GNU_SOURCE -pthread -fuse-ld=lld -Wl,--build-id";
    folder.run_cleanly(&format!("clang-22 {usual} {source} {flags} -lm -o {output}"));
}

/// How many stacks of `perf.data` end in each function or file, as perf sees it. `field` is `sym` or `dso`.
pub fn stacks_by(folder: &Folder, field: &str) -> BTreeMap<String, f64> {
    let mut counts = BTreeMap::new();
    for line in folder.run_cleanly(&format!("perf script -F ip,{field}")).lines() {
        let name = line.trim_end_matches(')').rsplit(['/', '(', ' ']).next().unwrap();
        *counts.entry(name.to_owned()).or_default() += 1.0;
    }
    counts
}

/// Repeats `run` until it says that the program was sampled. On a busy machine, ptrace alone can miss one that makes
/// many system calls.
#[track_caller]
pub fn until_sampled(mut run: impl FnMut() -> bool) {
    assert!((0..30).any(|_| run()), "the program was never sampled");
}

/// Checks a figure that a machine which stands still for a moment can spoil. A fault spoils every try.
#[track_caller]
pub fn assert_measures(range: Range<f64>, mut measure: impl FnMut() -> f64) {
    let mut figures = Vec::new();
    while !figures.last().is_some_and(|figure| range.contains(figure)) {
        assert!(figures.len() < 3, "none of {figures:?} is in {range:?}");
        figures.push(measure());
    }
    println!("{figures:?} in {range:?}");
}

/// A seeded generator (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.word() % limit
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
