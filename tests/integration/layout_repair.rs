//! Flow repair, on recordings too sparse to be consistent.

use std::collections::BTreeSet;

use hotblocks::binary::Traits;
use hotblocks::profile::{Options, Profile};

use crate::support::{Example, Program, assert_has, maze};

fn repaired(program: &Program, recording: &str) -> Profile {
    Profile::new(&program.binary("app"), &program.recording("app", recording).findings[0].counts, &Options::default())
}

#[test]
fn exact_counts_stay_exact_around_exceptions() {
    let source = "volatile int sink;
        extern \"C\" [[gnu::noinline]] void thrower(int x) { if (x % 2 == 0) throw x; sink = 1; }
        extern \"C\" [[gnu::noinline]] void catcher(int x) { try { thrower(x); sink = 2; } catch (int) { sink = 3; } }
        int main() { for (int i = 0; i < 2000; i++) catcher(i); }";
    let program = Program::from_text("app.cpp", source);
    program.record();
    let profile = repaired(&program, "exact.txt");
    for name in ["thrower", "catcher"] {
        let graph = profile.graphs.iter().find(|graph| graph.function == program.function("app", name)).unwrap();
        assert_eq!(graph.nodes[graph.entry.get()].count, 2000, "{name}");
        assert!(graph.nodes.iter().all(|node| node.count % 1000 == 0), "{graph:?}");
    }
}

#[test]
fn flow_is_conserved_and_no_sampled_edge_is_lost() {
    let program = maze(1, 30, 300);
    program.build();
    for (period, depth) in [(101, 32), (3001, 8), (499, 1)] {
        program.trace(&format!("--perf-data perf.data --period {period} --depth {depth}"), "app");
        let (profile, sampled) = (repaired(&program, "perf.data"), program.profile("app", "perf.data"));
        for sampled in &sampled.graphs {
            let graph = profile.graphs.iter().find(|graph| graph.function == sampled.function).unwrap();
            assert!(graph.nodes[graph.entry.get()].count > 0);
            for (block, node) in graph.nodes.iter().enumerate() {
                let ins: u64 = graph.edges.iter().filter(|edge| edge.to.get() == block).map(|edge| edge.count).sum();
                let outs: u64 = graph.edges.iter().filter(|edge| edge.from.get() == block).map(|edge| edge.count).sum();
                assert!(ins == node.count || block == graph.entry.get(), "{ins} enter {node:?}");
                assert!(outs == node.count || node.traits.has(Traits::RETURNS), "{outs} leave {node:?}");
                assert!(node.count > 0 || sampled.nodes[block].count == 0);
            }
            let is_kept =
                |from, to| graph.edges.iter().any(|edge| (edge.from, edge.to) == (from, to) && edge.count > 0);
            assert!(sampled.edges.iter().all(|edge| is_kept(edge.from, edge.to)));
        }
    }
}

#[test]
fn the_way_into_a_loop_and_out_of_it_is_not_cold() {
    let source = "volatile int sink;
        int main(int argc, char **argv) {
          if (argc > 5) return sink;
          sink = 1;
          if (argc > 4) return sink + 2;
          for (sink = 0; sink < 300000;) sink++;
          return 0;
        }";
    let program = Program::from_text("loop.c", source);
    program.build();
    program.trace("--perf-data perf.data --period 20011 --depth 2 --counts exact.txt", "app");
    let ran = |profile: Profile| -> Vec<bool> { profile.graphs[0].nodes.iter().map(|node| node.count > 0).collect() };
    let (truth, sampled) = (ran(program.profile("app", "exact.txt")), ran(program.profile("app", "perf.data")));
    assert_eq!(sampled.iter().filter(|&&ran| ran).count(), 1);
    assert_eq!(ran(repaired(&program, "perf.data")), truth);
}

#[test]
fn a_function_that_must_have_run_is_laid_out_with_no_sample() {
    let source = "volatile int sink;
        __attribute__((noinline)) void inner(void) { sink = 1; }
        __attribute__((noinline)) void outer(void) { inner(); sink = 2; }
        __attribute__((noinline)) void avoided(void) { sink = 3; }
        __attribute__((noinline)) void check(int x) { if (__builtin_expect(x > 5, 0)) avoided(); }
        int main(int argc, char **argv) {
          if (__builtin_expect(argc > 6, 0)) avoided();
          check(argc);
          outer();
          for (sink = 0; sink < 300000;) sink++;
        }";
    // For size, the call in `check` becomes a conditional jump.
    let program = Program::from_text("implied.c", source).flags("-Os");
    let before = program.record();
    program.run_cleanly("awk '$4 > 100000 { $4 = 99; print }' exact.txt > loop.txt");
    assert_eq!(program.profile("app", "loop.txt").graphs.len(), 1);
    program.relink("app loop.txt", "");
    program.gain(&before);
    let order = program.text("app.order");
    let placed = BTreeSet::from_iter(order.lines().filter(|line| !line.contains('.')));
    assert_eq!(placed, ["check", "inner", "main", "outer"].into());
    program.run_cleanly("hotblocks report -q app loop.txt -o report.html");
    assert_has(&program.run_cleanly("hotblocks show app loop.txt --function outer"), &["call", "inner"]);
}

#[test]
fn however_few_the_samples_the_way_to_an_abort_is_cold_and_a_way_back_is_warm() {
    let source = "void abort(void);
        volatile int sink;
        __attribute__((noinline)) void note(int x) { sink = x; }
        __attribute__((noinline)) void fails(int x) { if (x < 0) { do note(1); while (sink); abort(); } sink++; }
        __attribute__((noinline)) void goes_on(int x) { if (x < 0) { if (sink) note(1); note(2); } sink++; }
        int main(int argc, char **argv) { for (int i = 0; i < 20000; i++) fails(argc + i), goes_on(argc + i); }";
    // Without optimisation the blocks are those of the source.
    let program = Program::from_text("doomed.c", source).flags("-O0");
    program.build();
    program.trace("--perf-data perf.data --period 20011", "app");
    let are_cold = |name| {
        program.run_cleanly(&format!("hotblocks show app perf.data --json --function {name} >shown.json"));
        let blocks = program.json("shown.json")["binaries"][0]["functions"][0]["blocks"].take();
        Vec::from_iter(blocks.as_array().unwrap().iter().map(|block| block["cluster"].is_null()))
    };
    assert_eq!(are_cold("fails"), [false, true, true, true, true, false]);
    assert_eq!(are_cold("goes_on"), [false; 5]);
}

#[test]
fn the_stacks_of_one_burst_are_one_sample() {
    let example = Example::new();
    let burst = example.changed(|capture| capture.samples().for_each(|sample| sample.time = 1 << 40));
    let [apart, together] = [example.changed(|_| {}), burst].map(|bytes| example.recording(&bytes).stats);
    assert_eq!((apart.independent, together.used, together.independent), (apart.used, apart.used, 1));
}

#[test]
fn a_burst_may_span_the_readers_chunks() {
    let example = Example::new();
    let bursts = example.changed(|capture| {
        let length = 100 * capture.samples().count() as u64;
        capture.repeat(300);
        (0..).zip(capture.samples()).for_each(|(index, sample)| sample.time = (1 << 40) + index / length);
    });
    assert!(bursts.len() > 2 << 20);
    assert_eq!(example.recording(&bursts).stats.independent, 3);
}
