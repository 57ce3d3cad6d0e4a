//! What `layout` and `inspect` write and say.

use serde_json::json;

use crate::support::capture::{Capture, What};
use crate::support::{Example, Program, assert_has, repository};

#[test]
fn default_names_and_the_summary() {
    let example = Example::new();
    let printed = example.run("hotblocks layout wordcount");
    assert_eq!(printed.stdout, "");
    let [clusters, order] =
        ["wordcount.clusters", "wordcount.order"].map(|name| example.path(name).display().to_string());
    let flags = [format!("-fbasic-block-sections=list={clusters}"), format!("--symbol-ordering-file={order}")];
    assert_has(&printed.stderr, &["16 used, 0 dropped", "3 functions", "fewer taken branches", &flags[0], &flags[1]]);
    assert!(printed.stderr.lines().count() < 12);
    assert_eq!(
        [example.text("wordcount.clusters"), example.text("wordcount.order")],
        example.layout("wordcount perf.data")
    );
}

#[test]
fn the_examples_binary_is_built_from_its_source() {
    let (example, source) = (Example::new(), repository("testdata/example/wordcount.c"));
    let program = Program::from_text("wordcount.c", &std::fs::read_to_string(source).unwrap());
    program.write("shipped", example.read("wordcount"));
    program.run("chmod +x shipped; printf \"The cat's <b>hat</b>, the 3.5 cats\\n\" > input");
    program.build();
    let output = program.trace("", "shipped < input").output;
    assert_eq!(program.trace("", "app < input").output, output);
    assert_has(&output, &["      2 the\n", "1 lines, 5 words, 1 numbers"]);
}

#[test]
fn stats_time_and_quiet() {
    let example = Example::new();
    example.run_cleanly("hotblocks layout wordcount --quiet --stats stats.json");
    let stats = example.json("stats.json");
    assert_eq!(stats["samples"]["used"], Example::SAMPLES);
    assert_eq!(stats["outputs"][0]["compiler"], json!({"driver": "clang", "llvm": 22}));
    let binary = &stats["outputs"][0]["binaries"][0];
    assert_eq!(binary["hot_functions"], 3);
    let forecast = format!("{:.1}% fewer", 100.0 * binary["taken_branches_saved"].as_f64().unwrap());
    assert_has(&example.run("hotblocks layout wordcount").stderr, &[&forecast, &format!("{} B", binary["hot_bytes"])]);

    let phases = example.run("hotblocks layout wordcount --quiet --time").stderr;
    assert!(phases.lines().all(|line| line.contains(" ms  ")), "{phases}");
    assert_has(&phases, &["binaries", "recordings", "profile", "layout", "write"]);
}

#[test]
fn the_dialect_follows_the_compiler_unless_told() {
    let example = Example::new();
    assert!(example.layout("wordcount")[0].starts_with("v1\nf "));
    let [old, _] = example.layout("wordcount --llvm-version 16");
    assert!(old.lines().all(|line| line.starts_with('!')), "{old}");
    assert_has(&old, &["!scan_word\n!!0"]);
}

#[test]
fn recordings_add_up() {
    let (example, mut first) = Example::with_capture();
    let mut second = first.clone();
    first.items.truncate(12);
    second.items.drain(4..12);
    let names = [first, second].map(|part| example.save(&part.file()));
    assert_eq!(example.layout(&format!("wordcount {}", names.join(" "))), example.layout("wordcount"));
    assert_has(&example.run("hotblocks layout wordcount 0.data 1.data perf.data").stderr, &["32 used"]);
}

#[test]
fn one_thread_and_many_write_the_same_bytes() {
    let program = Program::new("branchy.c");
    program.build();
    program.trace("--perf-data perf.data --period 23", "app");
    assert!(program.read("perf.data").len() > 5 << 20);
    let run =
        |threads| (program.layout(&format!("app --threads {threads} --stats stats.json")), program.text("stats.json"));
    let alone = run(1);
    [2, 3, 16].into_iter().for_each(|threads| assert_eq!(run(threads), alone));
}

#[test]
fn outputs_keep_their_links_and_permissions() {
    let example = Example::new();
    let [clusters, order] = example.layout("wordcount");
    example.run("echo old > real; chmod 640 real; ln -s real link; ln -s new dangling");
    example.run("hotblocks layout wordcount --clusters link --order dangling; test -L link -a -L dangling");
    assert_eq!([example.text("real"), example.text("new")], [clusters, order]);
    assert_eq!(example.run("stat -c %a real").stdout, "640\n");
}

#[test]
fn an_output_may_be_standard_output() {
    let example = Example::new();
    let [_, order] = example.layout("wordcount");
    assert_eq!(example.run("hotblocks layout wordcount --order /dev/stdout").stdout, order);
    example.run("echo earlier > log; hotblocks layout wordcount --order /dev/stdout >> log");
    assert_eq!(example.text("log"), format!("earlier\n{order}"));

    example.run("hotblocks save wordcount; mkdir ./-");
    for command in [
        "layout wordcount --clusters",
        "layout wordcount --order",
        "layout wordcount --stats",
        "report wordcount -o",
        "save wordcount -o",
        "merge wordcount.profile -o",
        "create_llvm_prof --format=propeller --binary=wordcount --propeller_symorder=order --out",
    ] {
        let said =
            example.run(&format!("hotblocks {command} file 2>/dev/null; hotblocks {command} - | cmp - file")).stderr;
        assert!(command.contains("--stats") || said.contains("standard output") && !said.contains("/-"), "{said}");
    }
    example.run_cleanly("hotblocks report wordcount -q -o - | true; rmdir ./-");
    example.run_cleanly("hotblocks report wordcount -q -o ./-; test -s ./-");
    assert_has(&example.expect(1, "hotblocks report wordcount -o - >/dev/full").stderr, &["write standard output"]);
}

#[test]
fn what_standard_output_cannot_take_is_refused() {
    let example = Example::new();
    let files = example.run("ls -A").stdout;
    for (status, arguments, words) in [
        (1, "layout wordcount --clusters - --order -", "only one file"),
        (1, "layout wordcount --order - --linker bfd", "give --order a file"),
        (2, "man -o -", "name a folder"),
        (2, "optimize --binary app --build true --train true --layout-dir -", "name a folder"),
    ] {
        let printed = example.expect(status, &format!("hotblocks {arguments}"));
        assert_has(&printed.stderr, &[words]);
        assert_eq!(printed.stdout, "");
    }
    for arguments in ["save wordcount -o -", "record -o - touch ran"] {
        assert_has(&at_terminal(&example, &format!("hotblocks {arguments}")), &["standard output is a terminal"]);
    }
    assert_eq!(example.run("ls -A").stdout, files);
}

/// What a line of shell shows at a terminal.
fn at_terminal(example: &Example, line: &str) -> String {
    let spawn = "import pty, sys; pty.spawn(['bash', '-c', sys.argv[1]])";
    example.run(&format!("TERM=xterm python3 -c \"{spawn}\" '{line}'")).stdout
}

#[test]
fn a_slow_recording_shows_a_bar_at_a_terminal_only() {
    let example = Example::new();
    let slowly = "hotblocks layout wordcount <(sleep 0.5; cat perf.data)";
    let at_terminal = |flags| at_terminal(&example, &format!("{slowly} {flags}"));
    assert_has(&at_terminal(""), &["reading /dev/fd/", "KiB/", "16 used"]);
    assert_eq!(at_terminal("--quiet"), "");
    assert!(!example.run(slowly).stderr.contains("reading"));
}

#[test]
fn inspect_says_what_a_recording_holds() {
    let (example, mut capture) = Example::with_capture();
    capture.rename("libc.so.6", "/lib/\x1b[2Jodd");
    let library = capture.map_of("\x1b[2Jodd").start;
    let more = [library, library, library, 0x10].map(|ip| What::Sample { ip, stack: vec![] }.at(Capture::PID, 9000));
    capture.items.extend(more);
    example.write("perf.data", capture.file());
    let (inventory, id) = (example.inspect(""), example.binary("wordcount").build_id().unwrap().to_string());
    assert_eq!((&inventory["samples"], &inventory["branch_entries"]), (&json!(20), &json!(16 * 32)));
    assert_eq!(inventory["events"], json!([{"name": "branches:u", "samples": 20, "branch_stacks": true}]));
    let files = &inventory["binaries"];
    assert_eq!(files[0], json!({"path": "/opt/wordcount/wordcount", "build_id": id, "samples": 16, "share": 0.8}));
    assert_eq!(files[2], json!({"path": "[unknown]", "build_id": null, "samples": 1, "share": 0.05}));
    let text = example.run_cleanly("hotblocks inspect - < perf.data");
    assert_has(&text, &["samples         20", "branch_entries  512", "80.00%", &id, "15.00%", "\\u{1b}[2Jodd"]);
}
