//! What is foretold of a relinked binary, beside what it does.

use std::collections::BTreeMap;

use hotblocks::Job;
use hotblocks::report::{Cover, Explainer};

use crate::support::sums::Exact;
use crate::support::{Program, Toolchain, maze};

#[test]
fn the_forecast_is_for_the_whole_process() {
    let source = "#include <stdio.h>
        volatile int sink;
        int main(void) {
          char text[32];
          for (int i = 0; i < 200000; i++) {
            if (__builtin_expect(i % 64, 0)) sink = i, sink = 1;
            if (__builtin_expect(i % 61, 0)) sink = i, sink = 2;
            if (i % 12 == 0) sink = snprintf(text, sizeof text, \"%d %x\", i, i);
          }
        }";
    let program = Program::from_text("library.c", source);
    let before = program.record();
    program.relink("app", "");
    let summary = program.json("stats.json");
    let binary = &summary["outputs"][0]["binaries"][0];
    let own = binary["branches"]["jumps"].as_f64().unwrap() / summary["samples"]["taken_branches"].as_f64().unwrap();
    assert!(own < 0.7, "the library takes too few of the branches: {own}");
    let (forecast, gain) = (binary["taken_branches_saved"].as_f64().unwrap(), program.gain(&before));
    assert!(gain > 0.2 && ((1.0 - forecast) / (1.0 - gain) - 1.0).abs() < 0.03, "{forecast} against {gain}");
}

/// The lines or pages of `size` bytes that hold the runs that the tracer saw.
fn traced_cover(counts: &str, size: u64) -> Cover {
    let mut units = BTreeMap::<u64, u64>::new();
    for [start, last, count] in Exact::parse(counts).runs {
        // The length of the last instruction is not known.
        (start..last + 3).for_each(|byte| *units.entry(byte / size).or_default() += count);
    }
    let mut weights: Vec<u64> = units.into_values().collect();
    weights.sort_by(|left, right| right.cmp(left));
    let total: u64 = weights.iter().sum();
    let holding = |percent| (0..).find(|&count| 100 * weights[..count].iter().sum::<u64>() >= percent * total).unwrap();
    Cover { p90: holding(90), p99: holding(99), all: weights.len() }
}

#[test]
fn the_lines_and_pages_that_hold_the_execution_are_those_of_real_binaries() {
    for toolchain in [Toolchain::x86_64(22), Toolchain::aarch64(22)] {
        let program = maze(2, 300, 100).toolchain(toolchain);
        program.record();
        program.relink("app exact.txt", "");
        program.trace("--counts relinked.txt", "relinked");
        let (outcome, subjects) =
            Job::new(program.path("app"), program.path("exact.txt")).study(&|_, _, _| {}).unwrap();
        let footprints = Explainer::all(&outcome, &subjects, 4)[0].footprints();
        for (footprint, counts) in footprints.iter().zip(["exact.txt", "relinked.txt"]) {
            for (cover, size) in [(footprint.lines, 64), (footprint.pages, 4096)] {
                let real = traced_cover(&program.text(counts), size);
                let pairs = [(cover.p90, real.p90), (cover.p99, real.p99), (cover.all, real.all)];
                let is_near = |&(ours, real): &(usize, usize)| ours.abs_diff(real) <= 1 + real / 25;
                assert!(
                    pairs.iter().all(is_near),
                    "{counts} on {}: {cover:?} against {real:?}",
                    toolchain.architecture
                );
            }
        }
    }
}
