//! Fallthroughs that are inferred from branch frequencies.

use std::collections::BTreeMap;

use hotblocks::profile::{EdgeKind, Profile};

use crate::support::sums::{Exact, Frequency, frequencies_proto};
use crate::support::{Example, Program, Toolchain};

/// The sum, over all edges, of the smaller of the two shares of the total.
fn overlap(left: &Profile, right: &Profile) -> f64 {
    let [left, right] = [left, right].map(|profile| -> BTreeMap<_, f64> {
        let edges = || profile.graphs.iter().flat_map(|graph| graph.edges.iter().map(|edge| (graph.function, edge)));
        let total: u64 = edges().map(|(_, edge)| edge.count).sum();
        edges()
            .map(|(function, edge)| ((function, edge.from, edge.to, edge.kind), edge.count as f64 / total as f64))
            .collect()
    });
    left.iter().map(|(edge, share)| share.min(right.get(edge).copied().unwrap_or(0.0))).sum()
}

#[track_caller]
fn assert_overlap(toolchain: Toolchain, least: f64) {
    let program = Program::new("patterns.cpp").toolchain(toolchain);
    program.build();
    program.trace("--counts exact.txt", "app");
    let frequencies = Exact::parse(&program.text("exact.txt")).frequencies(&program.binary("app"));
    program.write("all.frequencies", frequencies_proto(&frequencies));
    let truth = program.profile("app", "exact.txt");
    assert!(truth.graphs.iter().map(|graph| graph.edges.len()).sum::<usize>() > 800);
    let overlap = overlap(&program.profile("app", "all.frequencies"), &truth);
    println!("overlap: {overlap}");
    assert!(overlap >= least);
}

#[test]
fn edges_overlap_the_true_ones_on_x86_64() {
    assert_overlap(Toolchain::x86_64(22), 0.97);
}

#[test]
fn edges_overlap_the_true_ones_on_aarch64() {
    assert_overlap(Toolchain::aarch64(22), 0.99);
}

#[test]
fn the_whole_loop_gains() {
    let program = Program::new("branchy.c");
    let before = program.record();
    let frequencies = Exact::parse(&program.text("exact.txt")).frequencies(&program.binary("app"));
    let (first, second) = frequencies.split_at(30);
    program.write("1.frequencies", frequencies_proto(first));
    program.write("2.frequencies", frequencies_proto(second));
    program.relink("app 1.frequencies 2.frequencies", "");
    assert!(program.gain(&before) > 0.1);
}

/// `steps` has seven blocks in a row. Blocks 0, 2 and 4 end in a branch over the next, and 1, 3 and 5 in a call.
struct Steps {
    program: Program,
    starts: Vec<u64>,
    /// The last instruction of each block.
    lasts: Vec<u64>,
}

impl Steps {
    fn new(toolchain: Toolchain) -> Steps {
        let source = "volatile int a, b, c;
            __attribute__((noinline)) void note(void) { a++; }
            void steps(void) { if (a > 1) note(); if (b > 2) note(); if (c > 3) note(); a = 0; }
            int main(void) {}";
        let program = Program::from_text("steps.c", source).toolchain(toolchain);
        program.build();
        let body = program.binary("app").body(program.function("app", "steps"));
        let lasts: BTreeMap<_, _> = body.instructions().map(|(block, last)| (block, last.address.0)).collect();
        assert_eq!(lasts.len(), 7);
        Steps {
            starts: body.blocks.iter().map(|block| block.address.0).collect(),
            lasts: lasts.into_values().collect(),
            program,
        }
    }

    fn call(&self, count: u64) -> Frequency {
        (0, Some(self.starts[0]), count)
    }

    fn skip(&self, from: usize, count: u64) -> Frequency {
        (self.lasts[from], Some(self.starts[from + 2]), count)
    }

    /// The fallthrough out of each block.
    fn infer(&self, frequencies: &[Frequency]) -> [u64; 6] {
        self.program.write("steps.frequencies", frequencies_proto(frequencies));
        let mut counts = [0; 6];
        let edges = self.program.graph("app", "steps.frequencies", "steps").edges;
        edges
            .iter()
            .filter(|edge| edge.kind == EdgeKind::Fallthrough)
            .for_each(|edge| counts[edge.from.get()] = edge.count);
        counts
    }
}

#[test]
fn on_x86_64_what_enters_and_does_not_leave_falls_through() {
    let steps = Steps::new(Toolchain::x86_64(22));
    assert_eq!(steps.infer(&[steps.call(100), steps.skip(0, 30), steps.skip(4, 15)]), [70, 70, 100, 100, 85, 85]);
    // The last sampled block feeds only its successor.
    assert_eq!(steps.infer(&[steps.call(100), steps.skip(0, 30)]), [70, 70, 100, 0, 0, 0]);
    assert_eq!(steps.infer(&[steps.call(10), steps.skip(0, 30)]), [0, 0, 30, 0, 0, 0]);
    assert_eq!(steps.infer(&[steps.call(100), (steps.lasts[0], None, 9)]), [100, 0, 0, 0, 0, 0]);
}

#[test]
fn on_aarch64_the_last_branch_is_measured() {
    let steps = Steps::new(Toolchain::aarch64(22));
    let not_taken = (steps.lasts[0], None, 9);
    assert_eq!(steps.infer(&[steps.call(100), steps.skip(0, 30), not_taken]), [9, 9, 39, 0, 0, 0]);
    assert_eq!(steps.infer(&[steps.call(100), steps.skip(0, 30)]), [0, 0, 30, 0, 0, 0]);
    // A call at a block's end measures nothing, and its return counts toward that block.
    let (call, back) = ((steps.lasts[1], Some(0), 8), (0, Some(steps.starts[2]), 12));
    assert_eq!(steps.infer(&[not_taken, call, back]), [9, 13, 0, 0, 0, 0]);
}

#[test]
fn a_long_file_and_a_damaged_one() {
    let example = Example::new();
    let traces = example.counts("perf.data").traces;
    let address = |place: hotblocks::samples::Place| place.address().map_or(0, |address| address.0);
    let branches: Vec<_> = traces.iter().map(|one| (address(one.from), Some(address(one.to)), one.count)).collect();
    let proto = frequencies_proto(&branches);
    example.write("once.frequencies", &proto);
    example.write("long.frequencies", proto.repeat(2000));
    let mut expected = example.counts("once.frequencies");
    expected.frequencies.iter_mut().for_each(|branch| branch.count *= 2000);
    assert!(expected.frequencies.len() > 10 && example.counts("long.frequencies") == expected);

    let negative = frequencies_proto(&[(branches[0].0, None, u64::MAX)]);
    for bytes in [&proto[..proto.len() - 1], &[&proto[..], &[0x0a, 0xff, 0xff, 0xff, 0x7f]].concat(), &negative] {
        example.write("bad.frequencies", bytes);
        example.assert_refused("wordcount bad.frequencies", &["bad.frequencies", "damaged"]);
    }
}
