//! `hotblocks merge`.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::sums::{Exact, frequencies_proto};
use crate::support::{Example, Program, assert_has, maze, repository};

/// A program with the recordings `N.data` of different work, and their profiles `N.profile`.
fn fleet(hosts: usize) -> Program {
    let program = maze(11, 30, 40);
    program.build();
    for host in 0..hosts {
        let (period, arguments) = (301 + 1000 * host, if host % 2 == 0 { "" } else { "other" });
        program.trace(
            &format!("--perf-data {host}.data --counts {host}.txt --period {period}"),
            &format!("app {arguments}"),
        );
        program.run_cleanly(&format!("hotblocks save -q app {host}.data -o {host}.profile"));
    }
    program
}

#[test]
fn any_tree_of_merges_gives_the_bytes_of_one_save() {
    let program = fleet(5);
    for host in [1, 2] {
        let exact = Exact::parse(&program.text(&format!("{host}.txt")));
        program.write(&format!("{host}.data"), frequencies_proto(&exact.frequencies(&program.binary("app"))));
        program.run_cleanly(&format!("hotblocks save -q app {host}.data -o {host}.profile"));
    }
    program.run_cleanly("hotblocks save -q app ?.data -o whole");
    for seed in 0..6 {
        let (mut rng, mut names) = (Rng::with_seed(seed), Vec::from_iter((0..5).map(|host| format!("{host}.profile"))));
        while names.len() > 1 {
            rng.shuffle(&mut names);
            let inputs = names.split_off(rng.usize(..names.len() - 1));
            names.push(format!("sum-{}", names.len()) + &inputs.len().to_string() + &rng.u32(..).to_string());
            program.run_cleanly(&format!("hotblocks merge -q {} -o {}", inputs.join(" "), names[names.len() - 1]));
        }
        assert!(program.read(&names[0]) == program.read("whole"), "seed {seed}");
    }
}

#[test]
fn the_manuals_fleet_example_runs() {
    let (program, manual) = (fleet(5), std::fs::read_to_string(repository("docs/profiles.md")).unwrap());
    let script =
        manual.split("```sh\n").find(|block| block.contains("parallel ")).unwrap().split("```").next().unwrap();
    program.run(
        "mkdir recordings && for n in {1..9}; do for f in ?.data; do ln $f \"recordings/host $n's $f\"; done; done",
    );
    program.run(&format!("export PARALLEL_HOME=$PWD/.parallel; mkdir .parallel\n{script}"));
    program.run_cleanly("hotblocks save -q app recordings/* -o whole");
    assert!(program.read("fleet.profile") == program.read("whole"));
}

#[test]
fn a_weight_is_so_many_copies() {
    let program = fleet(2);
    let text = |arguments| {
        let text =
            program.run_cleanly(&format!("hotblocks merge -q {arguments} -o sum && hotblocks inspect --text sum"));
        text.lines().filter(|line| !line.starts_with("samples")).collect::<Vec<_>>().join("\n")
    };
    let copies = text("0.profile 0.profile 0.profile 1.profile");
    assert_eq!(text("0.profile 1.profile --weight 3 1"), copies);
    assert_eq!(text("--weight 6,1 --decay 2 0.profile 1.profile"), copies);
    assert_eq!(text("0.profile 1.profile --weight 0 1"), text("1.profile"));
}

#[test]
fn a_rolling_profile_forgets() {
    let program = fleet(1);
    // So dense that, wherever the samples fall, it sees blocks that run only with the argument.
    program.trace("--perf-data old.data --period 7", "app other");
    program.run_cleanly("hotblocks save -q app old.data -o rolling");
    let blocks = |name| -> BTreeSet<String> {
        let list = "awk '$1 == \"function\" { name = $2 } $1 == \"block\" { print name, $2 }'";
        program.run_cleanly(&format!("hotblocks inspect --text {name} | {list}")).lines().map(String::from).collect()
    };
    program.run_cleanly("hotblocks merge -q rolling 0.profile --decay 2 -o rolling");
    assert!(blocks("rolling").is_superset(&blocks("0.profile")) && !blocks("rolling").is_subset(&blocks("0.profile")));
    program.run_cleanly("for _ in {1..20}; do hotblocks merge -q rolling 0.profile --decay 2 -o rolling; done");
    assert_eq!(blocks("rolling"), blocks("0.profile"));
    let [rolling, new] = ["rolling", "0.profile"].map(|name| program.inspect(name)["samples"].as_u64().unwrap());
    assert_eq!(rolling, 2 * new);
}

#[test]
fn plain_samples_give_way_to_branches_in_any_order() {
    let example = Example::new();
    let entry = example.binary("wordcount").entry(example.function("wordcount", "main")).0;
    let unmapped = example.binary("wordcount").segments()[0].address.0;
    example.write("points.txt", format!("S {entry:x} 5\nS {unmapped:x} 2\n"));
    example.run_cleanly("hotblocks save -q wordcount points.txt -o points; hotblocks save -q wordcount -o branches");
    example.run_cleanly("hotblocks save -q wordcount points.txt perf.data -o whole");
    for order in ["points branches", "branches points", "points branches --weight 100 1"] {
        example.run_cleanly(&format!("hotblocks merge -q {order} -o sum"));
        assert_eq!(example.layout("wordcount sum"), example.layout("wordcount"));
        assert!(example.read("sum") == example.read("whole"), "{order}");
    }
}

#[test]
fn mistakes_leave_the_output_alone() {
    let example = Example::new();
    example.run_cleanly("hotblocks save -q wordcount -o a");
    let before = example.read("a");
    for (arguments, cause) in [
        ("a perf.data", "perf.data: it is not a saved profile; make one with"),
        ("a missing", "missing: cannot open"),
        ("a a --weight 1", "2 profiles and 1 weights"),
        ("a a --weight=-1,1", "0 or more"),
        ("a a --weight nan 1", "0 or more"),
        ("a a --weight 1e30 1", "too large"),
        ("a a --decay 0.5", "1 or more"),
        ("a --decay 1e9", "nothing is left"),
    ] {
        assert_has(&example.expect(1, &format!("hotblocks merge {arguments} -o a")).stderr, &[cause]);
    }
    example.run_cleanly("hotblocks merge -q a --weight 1e12 -o big");
    example.assert_refused("wordcount big --min-samples 17", &["16 samples"]);
    assert_has(&example.expect(1, "hotblocks save wordcount $(yes big | head -99) -o a").stderr, &["over 2^54"]);
    // The kernel ends the process in the middle of its write.
    example.run("! (ulimit -f 0; hotblocks merge a a -o a)");
    assert_eq!(example.read("a"), before);
}
