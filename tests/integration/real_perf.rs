//! Recordings of the real `perf record`, which has only plain samples where there is no branch hardware.

use crate::support::{Program, assert_has};

const RECORD: &str = "perf record -N -e cpu-clock:u -c 100000 -o perf.data";
const WORK: &str = "./app 4000000";

fn built() -> Program {
    let program = Program::new("branchy.c");
    program.build();
    program
}

/// Checks the samples against what perf itself makes of the file, and the layout against that from its text.
#[track_caller]
fn assert_agrees_with_perf(program: &Program, name: &str) {
    program.run(&format!("perf script -i {name} -G --show-mmap-events --show-task-events -F pid,ip,dso > text"));
    let text = program.text("text");
    let samples: Vec<_> = text.lines().filter(|line| !line.contains("PERF_RECORD")).collect();
    let own = samples.iter().filter(|line| line.ends_with("/app)")).count();
    assert!(own > 50);
    let inventory = program.inspect(name);
    assert_eq!(inventory["samples"], samples.len());
    assert_eq!(inventory["binaries"][0]["samples"], own);
    assert_eq!(program.layout(&format!("app {name}")), program.layout("app text"));
}

#[test]
fn each_way_to_record() {
    let program = built();
    let ways =
        ["", "-z", "--threads", "--threads -z", "--buildid-mmap", "-e task-clock:u -s", "--call-graph dwarf,64 -d"];
    for (number, options) in ways.iter().enumerate() {
        program.run(&format!("{RECORD} {options} -o {number}.data -- {WORK}"));
        assert_agrees_with_perf(&program, &format!("{number}.data"));
    }
}

#[test]
fn a_pipe() {
    let program = built();
    program.run(&format!("{RECORD} -o - -- sh -c '{WORK} > /dev/null' | tee pipe.data | hotblocks layout app -"));
    assert_agrees_with_perf(&program, "pipe.data");
    assert_eq!(program.text("app.clusters"), program.layout("app pipe.data")[0]);
}

#[test]
fn children_of_a_shell() {
    let program = built();
    program.run(&format!("{RECORD} -- sh -c '{WORK} & {WORK}; wait; exec {WORK}'"));
    assert_agrees_with_perf(&program, "perf.data");
}

#[test]
fn the_default_fields_of_the_text() {
    let program = built();
    program.run(&format!("{RECORD} -g -- {WORK}; perf script -G --show-mmap-events > text"));
    assert_eq!(program.inspect("text")["samples"], program.inspect("perf.data")["samples"]);
    assert_eq!(program.layout("app text"), program.layout("app"));
}

#[test]
fn a_killed_perf() {
    let program = built();
    for options in ["", "-z"] {
        // The workload's parent is the perf that this line starts. It is killed once it has written samples.
        let is_written = "hotblocks layout app -q --order early && grep -qx step early";
        let work = format!("for _ in $(seq 100); do {WORK}; {is_written} && break; done; kill -9 $PPID");
        program.expect(137, &format!("{RECORD} -m 1 {options} -- sh -c '{work}' || exit"));
        assert_has(&program.run("hotblocks layout app").stderr, &["perf.data is cut short"]);
        assert_has(&program.text("app.order"), &["step\n"]);
    }
}

#[test]
fn plain_samples_give_a_working_layout_and_advice() {
    let program = built();
    program.run(&format!("{RECORD} -- ./app 20000000"));
    assert_has(&program.run("hotblocks layout app").stderr, &["perf record -b", "would do better"]);
    program.relink("app", "");
    assert_eq!(program.trace("", "relinked").output, program.trace("", "app").output);
}
