//! Cluster files and symbol orders are read back as they were written.

use hotblocks::binary::{Binary, BlockId};
use hotblocks::emit::{self, ClusterFile, Dialect, Heading, ListedFunction, OrderFile, Output, PartKind, split_symbol};
use hotblocks::layout::{BlockName, FunctionLayout, Layout, Part};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Folder, assert_has, repository};

fn example() -> Binary {
    Binary::open(&repository("testdata/example/wordcount"), &[]).unwrap()
}

fn listed_function() -> impl Strategy<Value = ListedFunction> {
    let word = || vec(prop_oneof![b'"'..=b'.', b'0'..=u8::MAX], 1..12);
    let blocks = btree_set((prop_oneof![0..40u32, any::<u32>()], 0..3u32), 1..30).prop_map(Vec::from_iter);
    let paths = vec(vec(any::<u32>().prop_map(BlockId), 2..5), 0..3);
    (proptest::option::of(word()), vec(word(), 1..4), paths, blocks.prop_shuffle(), 1..9usize).prop_map(
        |(unit, names, paths, blocks, length)| {
            let blocks = Vec::from_iter(blocks.into_iter().map(|(id, copy)| BlockName { id: BlockId(id), copy }));
            ListedFunction { unit, names, paths, clusters: blocks.chunks(length).map(Vec::from).collect() }
        },
    )
}

/// `text` as an editor or another tool might have saved it.
fn untidy(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|&byte| byte == b'\n');
    lines.flat_map(|line| [b"# a comment\r\n\r\n", line, b" \r\n"].concat()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn clusters_come_back(mut functions in vec(listed_function(), 0..6), is_v1: bool) {
        let (binary, dialect) = (example(), if is_v1 { Dialect::V1 } else { Dialect::V0 });
        let mut serial = 0..;
        for function in &mut functions {
            function.names.iter_mut().for_each(|name| name.extend(format!("_{}", serial.next().unwrap()).bytes()));
            if !is_v1 {
                (function.unit, function.paths) = (None, vec![]);
            }
        }
        let layouts = functions.iter().map(|listed| FunctionLayout { forecast: Default::default(),
            function: binary.functions().next().unwrap(),
            paths: listed.paths.clone(),
            clusters: listed.clusters.clone(),
            has_cold_part: true,
            weight: 1,
        });
        let layout = Layout { functions: layouts.collect(), order: vec![], stats: Default::default() };
        let headings = Vec::from_iter(functions.iter().map(|listed| {
            vec![Heading { unit: listed.unit.clone(), names: listed.names.iter().map(Vec::as_slice).collect() }]
        }));
        let text = emit::cluster_file(&[Output { binary: &binary, layout: &layout, headings: &headings, graphs: None }], dialect);
        let written = ClusterFile { dialect, functions };
        prop_assert_eq!(&ClusterFile::parse(&text).unwrap(), &written);
        prop_assert_eq!(&ClusterFile::parse(&untidy(&text)).unwrap(), &written);
    }

    #[test]
    fn orders_come_back(
        parts in btree_set((0..3usize, proptest::option::of(0..200usize)), 0..30).prop_map(Vec::from_iter).prop_shuffle()
    ) {
        let binary = example();
        let whole = |function| FunctionLayout { forecast: Default::default(), function, paths: vec![], clusters: vec![], has_cold_part: true, weight: 1 };
        let order = parts.iter().map(|&(function, cluster)| Part { function, cluster }).collect();
        let layout = Layout { functions: binary.functions().map(whole).collect(), order, stats: Default::default() };
        let text = emit::order_file(&[Output { binary: &binary, layout: &layout, headings: &[], graphs: None }]);
        let written = Vec::from_iter(parts.iter().flat_map(|&(function, cluster)| {
            let kind = cluster.map_or(PartKind::Cold, |n| if n == 0 { PartKind::Entry } else { PartKind::Cluster(n as u32) });
            binary.names(layout.functions[function].function).map(move |name| (name, kind))
        }));
        for text in [untidy(&text), [b"\xef\xbb\xbf", &text[..], &text].concat(), text] {
            let read = OrderFile::parse(&text).unwrap();
            prop_assert_eq!(&Vec::from_iter(read.symbols.iter().map(|symbol| split_symbol(symbol))), &written);
        }
    }
}

#[test]
fn the_lines_of_other_tools_are_read_or_passed_over() {
    let parse = |text: &str| ClusterFile::parse(text.as_bytes()).unwrap().functions;
    let plain = parse("v1\nm a.c\nf one two\nc 0 2\nc 1");
    assert_eq!(
        parse("#id\nv1\n@x\nu 1f\nm a.c\nf one\ttwo\nc0  2\ng 0:9,2:9\nh 0:af\nt 2,1\ni 0,0 g,2,1\nc 1\n"),
        plain
    );
    assert_eq!(parse("v0\n!one/two M=a.c\n!!0 2\n!!1\n"), plain);
    assert_eq!(split_symbol(b"f.llvm.12.eh"), (&b"f.llvm.12"[..], PartKind::LandingPads));
    assert_eq!(split_symbol(b"f.cold.1").1, PartKind::Entry);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let folder = Folder::new();
    for (text, cause) in [
        ("v1\n\nf a\nc 0 x\n", "line 4: `x` is not a block id"),
        ("v1\nf a\nc 0 1.2.3\n", "line 3: `1.2.3` is not"),
        ("v1\nf a\nc 4294967296\n", "line 3: `4294967296` is not"),
        ("v1\nf a\np 0 1.1\n", "line 3: `1.1` is not"),
        ("v1\nf a\nc 0 1\nc 1\n", "line 4: block 1 is listed twice"),
        ("v1\nf a\nc\n", "line 3: it lists no block"),
        ("v1\nc 0\n", "line 2: blocks come before any function"),
        ("v1\nf\n", "line 2: the function has no name"),
        ("v1\nm a b.c\n", "line 2: `m` takes one"),
        ("v1\nm a.c\n", "cut short"),
        ("v1\n\x1bz\n", "starts with `\\x1b`"),
        ("v2\n", "line 1: version 2 is unknown"),
        ("f a\nc 0\n", "line 1: the header is missing"),
        ("main\nmain.cold\n", "not the symbol order"),
        ("v1\rf a\rc 0\r", "line 1 ends in a bare carriage return"),
        ("\u{feff}v1\n", "byte-order mark"),
        ("\x7fELF\0", "not text"),
    ] {
        folder.write("bad.clusters", text);
        let error = ClusterFile::read(&folder.path("bad.clusters")).unwrap_err();
        assert_has(&format!("{error:#}"), &["bad.clusters: ", cause]);
    }
    folder.write("bad.order", "v1\nf a\nc 0\n");
    let error = OrderFile::read(&folder.path("bad.order")).unwrap_err();
    assert_has(&format!("{error:#}"), &["bad.order: line 3: it is a line of a cluster file"]);
}
