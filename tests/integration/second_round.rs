//! Profiling a binary that is laid out already.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use hotblocks::binary::BlockIndex;
use hotblocks::profile::{Options, Profile, Run, Trails};

use crate::support::{Program, Toolchain, assert_has, maze};

/// How often each block of each function ran, by its id.
fn counts(program: &Program, binary: &str, recording: &str) -> BTreeMap<(String, u32), u64> {
    let (profile, binary) = (program.profile(binary, recording), program.binary(binary));
    let named = profile.graphs.iter().map(|graph| (binary.names(graph.function).next().unwrap(), graph));
    named
        .flat_map(|(name, graph)| {
            graph.nodes.iter().map(|node| ((String::from_utf8_lossy(name).into(), node.id.0), node.count))
        })
        .collect()
}

#[test]
fn it_is_as_good_as_the_first() {
    for (source, toolchain, flags) in [
        ("branchy.c", Toolchain::x86_64(19), ""),
        ("branchy.c", Toolchain::x86_64(22), ""),
        ("branchy.c", Toolchain::aarch64(22), ""),
        ("pad_after_empty.cpp", Toolchain::x86_64(19), ""),
        ("pad_after_empty.cpp", Toolchain::x86_64(22), "-g"),
    ] {
        let program = Program::new(source).toolchain(toolchain).flags(flags);
        let before = program.record();
        program.relink("app", program.map_flags());
        let first = program.gain(&before);
        program.run("mv relinked app-second");
        program.trace("--perf-data second.data --period 211", "app-second");
        program.relink("app-second second.data", "");
        let second = program.gain(&before);
        assert!(second > first - 0.02, "{first} and then {second}");
    }
}

#[test]
fn the_symbols_of_parts_do_not_stop_cloning() {
    let program = maze(1, 300, 100);
    program.record();
    program.relink("app exact.txt", program.map_flags());
    program.trace("--counts second.txt", "relinked");
    assert!(program.text("app.order").contains(".__part.") && program.text("app.clusters").contains("\np "));
    let [first, second] = [("app", "exact.txt"), ("relinked", "second.txt")].map(|(binary, recording)| {
        let counts = &program.recording(binary, recording).findings[0].counts;
        let graphs = Profile::new(&program.binary(binary), counts, &Options::default()).graphs;
        graphs.iter().flat_map(|graph| &graph.nodes).filter(|node| node.count > 0 && node.cloning.can_copy).count()
    });
    assert_eq!(first, second, "the blocks that can be copied");
}

#[test]
fn a_run_through_clones_still_shows_how_one_branch_foretells_another() {
    let source = "volatile unsigned sink, coin;
        __attribute__((noinline)) void f(void) {
          if (coin) { sink = 1; sink += 7; } else { sink = 2; sink ^= 9; }
          sink = 3;
          if (coin) { sink = 4; sink += 8; } else { sink = 5; sink ^= 6; }
          sink = 6;
          if (coin) { sink = 7; sink += 5; } else { sink = 8; sink ^= 3; }
        }
        int main(void) { for (int i = 0; i < 30000; i++) coin = i % 3 == 0, f(); }";
    let program = Program::from_text("coins.c", source);
    program.write("cloned", "v1\nf f\np 1 3 4 6\nc 0 2 3 5 6 8 1 3.1 4.1 6.1 7 4\n");
    program.compile("app", "-fbasic-block-address-map -fbasic-block-sections=list=cloned");
    program.trace("--perf-data perf.data --period 211", "app");
    let counts = &program.recording("app", "perf.data").findings[0].counts;
    let (graphs, f) =
        (Profile::new(&program.binary("app"), counts, &Options::default()).graphs, program.function("app", "f"));
    let graph = graphs.iter().find(|graph| graph.function == f).unwrap();
    let index = |&id: &u32| BlockIndex::new(graph.nodes.iter().position(|node| node.id.0 == id).unwrap());
    for (path, next) in [(&[1, 3][..], 4), (&[2, 3], 5), (&[1, 3, 4, 6], 7), (&[2, 3, 5, 6], 8)] {
        let path = Vec::from_iter(path.iter().map(index));
        let seen = BTreeSet::from_iter(graph.trails.as_ref().unwrap().after(&path).map(|(block, _)| block));
        assert_eq!(seen, [index(&next)].into(), "after {path:?}");
    }
    assert_has(&program.layout("app")[0], &["\np 1 3 4 6\n"]);
}

#[test]
fn trails_give_what_a_search_of_all_runs_finds() {
    let (mut rng, mut found) = (Rng::with_seed(1), 0);
    for _ in 0..300 {
        let moved: [_; 12] = std::array::from_fn(|_| BlockIndex(rng.u32(..3)));
        let is_added: [_; 12] = std::array::from_fn(|_| rng.u32(..8) == 0);
        let runs: [_; 20] = std::array::from_fn(|_| {
            let (first, next) = (rng.u32(..12), rng.bool().then(|| BlockIndex(rng.u32(..12))));
            let (last, is_resumed, count) = (BlockIndex(rng.u32(first..12)), rng.bool(), rng.u64(1..99));
            Run { first: BlockIndex(first), is_resumed, last, next, count }
        });
        let start = if rng.bool() { Trails::JUMP } else { BlockIndex(0) };
        let path = Vec::from_iter([start].into_iter().chain((0..rng.usize(1..4)).map(|_| BlockIndex(rng.u32(..3)))));
        let (mut expected, mut seen) = ([0; 3], [0; 3]);
        for run in &runs {
            let own = (run.first.0..=run.last.0).map(BlockIndex).filter(|block| !is_added[block.get()]);
            let blocks = own.chain(run.next).map(|block| moved[block.get()]);
            let trail = Vec::from_iter((!run.is_resumed).then_some(Trails::JUMP).into_iter().chain(blocks));
            let matches = trail.windows(path.len() + 1).filter(|window| window.starts_with(&path));
            matches.for_each(|window| expected[window[path.len()].get()] += run.count);
        }
        Trails::new(&runs, &moved, &is_added).after(&path).for_each(|(block, count)| seen[block.get()] += count);
        assert_eq!(seen, expected);
        found += seen.iter().filter(|&&count| count > 0).count();
    }
    assert!(found > 100, "{found}");
}

#[test]
fn parts_clones_and_added_jumps_fold_into_the_compilers_blocks() {
    let (x86_64, aarch64) = (Toolchain::x86_64(22), Toolchain::aarch64(22));
    for (toolchain, link) in [(x86_64, ""), (x86_64, "-Wl,--optimize-bb-jumps"), (aarch64, "")] {
        let program = Program::new("branchy.c").toolchain(toolchain);
        program.record();
        let mut clusters = String::from("v1\n");
        for name in ["settle", "step"] {
            let graph = program.graph("app", "exact.txt", name);
            let id = |block: hotblocks::binary::BlockIndex| graph.nodes[block.get()].id.0;
            let (from, to) =
                graph.edges.iter().map(|edge| (id(edge.from), id(edge.to))).find(|edge| edge.0 == 1).unwrap();
            let part = |side| {
                graph.nodes.iter().filter(move |node| node.id.0 % 3 == side).map(|node| format!(" {}", node.id.0))
            };
            let [first, second] = [0, 1].map(|side| part(side).collect::<String>());
            clusters += &format!("f {name}\np {from} {to}\nc{first}\nc{second} {to}.1\n");
        }
        program.write("scrambled.clusters", clusters);
        program.compile(
            "app-scrambled",
            &format!("-fbasic-block-address-map -fbasic-block-sections=list=scrambled.clusters {link}"),
        );
        program.trace("--counts scrambled.txt", "app-scrambled");
        let blocks = |name| program.binary(name).body(program.function(name, "step")).blocks.len();
        assert!(blocks("app-scrambled") > blocks("app"));
        assert_eq!(counts(&program, "app-scrambled", "scrambled.txt"), counts(&program, "app", "exact.txt"), "{link}");
    }
}
