//! A program with its libraries.

use crate::support::{Program, assert_has};

/// Builds `twins.c` as `output`, with `twins_other.c` as a library beside it.
fn build(program: &Program, output: &str, flags: [&str; 2]) {
    let compiler = "clang-22 -O2 -gmlt -fuse-ld=lld -Wl,--build-id -ffunction-sections";
    program.run_cleanly(&format!("{compiler} {} -shared -fPIC twins_other.c -o lib{output}.so", flags[1]));
    program.run_cleanly(&format!("{compiler} {} twins.c -L. -l{output} -Wl,-rpath,'$ORIGIN' -o {output}", flags[0]));
}

fn flags(name: &str) -> String {
    format!(
        "-fbasic-block-sections=list={name}.clusters -Wl,--symbol-ordering-file={name}.order,--no-warn-symbol-ordering"
    )
}

#[test]
fn a_pair_of_files_for_each_or_one_for_all() {
    let program = Program::new("twins.c");
    build(&program, "app", [program.map_flags(); 2]);
    let before = program.trace("--perf-data perf.data --period 211", "app");

    program.run("ln -s libapp.so libapp.so.1; hotblocks layout app - --binary libapp.so --binary libapp.so.1 < <(cat perf.data)");
    for name in ["app", "libapp.so"] {
        assert_eq!(["clusters", "order"].map(|kind| program.text(&format!("{name}.{kind}"))), program.layout(name));
    }
    build(&program, "relinked", [&flags("app"), ""]);
    let without_library = program.gain(&before);
    build(&program, "relinked", [&flags("app"), &flags("libapp.so")]);
    let with_library = program.gain(&before);
    assert!(without_library > 0.05 && with_library > without_library + 0.05);

    let [clusters, _] = program.layout("app --binary libapp.so --combine");
    assert_has(&clusters, &["m twins.c\nf pick\n", "m twins_other.c\nf pick\n"]);
    build(&program, "relinked", [&flags("out"), &flags("out")]);
    assert!((program.gain(&before) - with_library).abs() < 0.02);

    program.assert_refused("app --binary libapp.so", &["--combine"]);
    program.write("sums", "B 1000 2000 1 0\n");
    program.assert_refused("app sums --binary libapp.so --combine", &["one binary at a time"]);
}

#[test]
fn an_idle_binary_is_passed_over_only_in_a_whole_build() {
    let program = Program::new("branchy.c");
    program.record();
    program.compile("idle", "-fbasic-block-address-map -Wl,--build-id=0x1234");
    assert_has(&program.expect(1, "hotblocks layout app --binary idle").stderr, &["idle", "no sample"]);
    assert!(!program.path("app.clusters").exists());
    // Both binaries hold the same functions, which may be named only once.
    let lines = |arguments| {
        let mut lines: Vec<_> = program.layout(arguments).concat().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(lines("idle --binary app --combine"), lines("app"));
}

#[test]
fn static_namesakes_in_two_binaries_are_not_taken_for_one_function() {
    let program = Program::new("twins.c");
    // The two functions called `pick` now differ in a constant only.
    let source = program.text("twins_other.c").replace("% 53 < 52", "% 53 < 1").replace("% 47 < 1", "% 47 < 46");
    program.write("twins_other.c", source);
    build(&program, "app", ["-g0 -fbasic-block-address-map"; 2]);
    program.trace("--perf-data perf.data --period 211", "app");
    assert_has(&program.layout("app")[0], &["f pick\n"]);
    assert!(!program.layout("app --binary libapp.so --combine")[0].contains("pick"));
}

#[test]
fn samples_that_two_saved_profiles_share_count_once() {
    let program = Program::new("twins.c");
    build(&program, "app", [program.map_flags(); 2]);
    program.trace("--perf-data perf.data --period 211", "app");
    program.run_cleanly("hotblocks save -q app perf.data -o one && hotblocks save -q libapp.so perf.data -o other");
    let used = |inputs: &str| {
        program.layout(&format!("app {inputs} --binary libapp.so --combine --stats stats.json"));
        program.json("stats.json")["samples"]["used"].as_u64().unwrap()
    };
    let (all, apart) =
        (used("perf.data"), ["one", "other"].map(|name| program.inspect(name)["samples"].as_u64().unwrap()));
    assert!(apart[0] + apart[1] > all);
    assert_eq!(used("one other"), apart[0].max(apart[1]));
    assert_eq!(used("one other one other"), 2 * apart[0].max(apart[1]));
    program.assert_refused(
        &format!("app one other --binary libapp.so --combine --min-samples {}", all + 1),
        &["--min-samples"],
    );
}
