//! The profile against the tracer's exact counts.

use hotblocks::binary::Traits;
use hotblocks::profile::{Profile, TransferKind};

use crate::support::capture::{Capture, What};
use crate::support::sums::Exact;
use crate::support::{Program, Toolchain};

/// Checks each block's count against how often its first instruction ran, and that as much leaves it as enters.
#[track_caller]
fn assert_exact(program: &Program, profile: &Profile) {
    let (binary, exact) = (program.binary("app"), Exact::parse(&program.text("exact.txt")));
    assert!(profile.graphs.len() >= 6);
    assert_eq!(profile.stats.dropped.0.keys().collect::<Vec<_>>(), [&hotblocks::profile::BranchDrop::NoMap]);
    for graph in &profile.graphs {
        for (index, (block, node)) in binary.body(graph.function).blocks.iter().zip(&graph.nodes).enumerate() {
            if block.size > 0 {
                assert_eq!(node.count, exact.executions(block.address.0), "{block:x?}");
            }
            let entering: u64 = graph.edges.iter().filter(|edge| edge.to.get() == index).map(|edge| edge.count).sum();
            let leaving: u64 = graph.edges.iter().filter(|edge| edge.from.get() == index).map(|edge| edge.count).sum();
            assert!(index == graph.entry.get() || node.count == entering, "{block:x?} has {entering} entering");
            let may_exit = block.has(Traits::RETURNS) || block.has(Traits::TAIL_CALL);
            assert!(may_exit || node.count == leaving, "{block:x?} has {leaving} leaving");
        }
    }
}

#[test]
fn blocks_and_edges_from_exact_sums() {
    for source in ["corners.c", "branchy.c"] {
        for toolchain in [Toolchain::x86_64(16), Toolchain::x86_64(22), Toolchain::aarch64(22)] {
            let program = Program::new(source).toolchain(toolchain);
            program.record();
            assert_exact(&program, &program.profile("app", "exact.txt"));
        }
    }
}

#[test]
fn blocks_edges_and_transfers_from_one_stack_of_the_whole_run() {
    let program = Program::new("corners.c");
    program.build();
    program.trace("--perf-data perf.data --period 1 --depth 1 --counts exact.txt", "app");
    let mut capture = Capture::read(&program.read("perf.data"));
    let map = capture.map_of("app").clone();
    let is_own = |address: &u64| address.wrapping_sub(map.start) < map.length;
    let mut stack: Vec<_> = capture.stacks().map(|one| one[0]).filter(|entry| entry[..2].iter().any(is_own)).collect();
    stack.reverse();
    capture.take_samples();
    capture.items.push(What::Sample { ip: stack[0][1], stack }.at(Capture::PID, Capture::START));
    program.write("whole.data", capture.file());
    let profile = program.profile("app", "whole.data");
    assert_exact(&program, &profile);
    assert!(
        profile.graphs.iter().flat_map(|graph| &graph.nodes).filter(|node| node.size == 0 && node.count > 0).count()
            >= 3
    );

    let binary = program.binary("app");
    let name = |graph: u32| binary.names(profile.graphs[graph as usize].function).next().unwrap();
    let between = |from: &str, to: &str, kind| {
        let is_wanted = |one: &&hotblocks::profile::Transfer| {
            (name(one.from.graph), name(one.to.graph), one.kind) == (from.as_bytes(), to.as_bytes(), kind)
        };
        profile
            .transfers
            .iter()
            .filter(is_wanted)
            .map(|one| (one.from.block.0, one.to.block.0, one.count))
            .collect::<Vec<_>>()
    };
    assert_eq!(between("forwards", "joins", TransferKind::TailCall), [(0, 0, 60)]);
    assert_eq!(between("perhaps", "note", TransferKind::TailCall), [(0, 0, 28)]);
    assert_eq!(between("main", "spins", TransferKind::Call), [(1, 0, 60)]);
    assert_eq!(between("joins", "note", TransferKind::Call), [(1, 0, 80)]);
    // The return's address is the first of block 2, but its call is in block 1.
    assert_eq!(between("note", "joins", TransferKind::Return), [(0, 1, 80)]);
    assert_eq!(profile.stats.tail_calls, 88);
}

#[test]
fn a_run_that_the_code_forbids_is_dropped() {
    let program = Program::new("corners.c");
    program.build();
    let binary = program.binary("app");
    let [joins, empties] = ["joins", "empties"].map(|name| binary.body(program.function("app", name)).blocks);
    let [start, end] = [joins[0].address.0, joins[2].address.0];
    program.write(
        "runs",
        format!("F {start:x} {end:x} 5\nF {end:x} {start:x} 7\nF {start:x} {:x} 11\n", empties[0].address.0),
    );
    let profile = program.profile("app", "runs");
    assert_eq!(profile.stats.dropped.get(hotblocks::profile::BranchDrop::ImpossibleRun), 18);
    let counts: Vec<_> = profile.graphs.iter().flat_map(|graph| &graph.nodes).map(|node| node.count).collect();
    assert_eq!(counts, [5, 5, 5]);
}
