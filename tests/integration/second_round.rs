//! Profiling a binary that is laid out already.

use std::collections::BTreeMap;

use hotblocks::profile::{Options, Profile};

use crate::support::{Program, Toolchain, maze};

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
