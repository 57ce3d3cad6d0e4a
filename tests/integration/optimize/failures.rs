//! A run that fails, is interrupted or makes things slower leaves a whole binary, and a tree that builds as before.

use super::{IS_REBUILD, IS_SPLIT, MAKE, Project, TRAIN};
use crate::support::assert_has;

/// A project whose program is built already, with a copy as `plain`. Its objects are gone, so it needs no `--clean`.
fn built() -> Project {
    let project = Project::new();
    project.run("make CC=clang-22 && cp -p app plain && rm *.o *.a");
    project
}

/// Checks that the earlier program is there, and that a plain build then gives one with no layout.
#[track_caller]
fn assert_as_before(project: &Project) {
    project.run("cmp app plain && test -x app && test ! app -nt plain && test ! app -ot plain");
    project.run("test ! -e hotblocks-layout/layout.order && make CC=clang-22");
    assert!(!project.is_split("app"));
    project.assert_works("./app");
}

#[test]
fn a_failing_step_shows_its_output_and_puts_the_binary_back() {
    let fail = "{ echo own $((6*7)); echo words $((7*8)) >&2; exit 3; }";
    let spoil = format!("{{ echo half >app; {fail}; }}");
    for (arguments, step) in [
        (format!("--binary app --build 'make CC=clang-22; {spoil}' {TRAIN}"), "the build"),
        (format!("--binary app --build 'make CC=clang-22; ! {IS_REBUILD} || {spoil}' {TRAIN}"), "the build"),
        (format!("{MAKE} --train '{fail}'"), "the training command"),
        (format!("{MAKE} {TRAIN} --test '{fail}'"), "the test command, with the baseline,"),
    ] {
        let project = built();
        assert_has(&project.refused(&arguments), &["own 42\nwords 56\n", &format!("{step} failed (exit status: 3)")]);
        assert_as_before(&project);
    }
}

#[test]
fn with_no_earlier_binary_the_baseline_stays_or_nothing() {
    let project = Project::new();
    project.refused(&format!("--binary app --build 'echo half >app; false' {TRAIN}"));
    assert!(!project.path("app").exists());
    project.refused(&format!("--binary app --build 'make CC=clang-22; ! {IS_REBUILD} || ! echo half >app' {TRAIN}"));
    project.assert_works("./app");
    assert!(!project.is_split("app"));
}

#[test]
fn a_compile_error_is_the_users_own_and_is_met_once() {
    let project = built();
    project.run("echo 'int broken(' >>main.c");
    let said = project.refused(&format!("--binary app --build 'echo >>builds; make CC=clang-22' {TRAIN}"));
    assert_has(&said, &["main.c:", "error: expected"]);
    assert_eq!(project.text("builds"), "\n");
}

#[test]
fn a_signal_ends_the_whole_step_and_puts_the_binary_back() {
    // The step's grandchild spoils the binary as it goes down, a while after the signal.
    let hang = "sh -c \"trap \\\"sleep 0.2; echo half >app; exit\\\" TERM INT HUP; echo at work; echo \\$\\$ >waiting; \
        while :; do sleep 0.05; done\"; true";
    for (arguments, signal, status) in [
        (format!("--binary app --build 'make CC=clang-22; {hang}' {TRAIN}"), "TERM", 143),
        (format!("--binary app --build 'make CC=clang-22; if {IS_REBUILD}; then {hang}; fi' {TRAIN}"), "INT", 130),
        (format!("{MAKE} --train '{hang}'"), "INT", 130),
        (format!("{MAKE} {TRAIN} --test 'if {IS_SPLIT}; then {hang}; fi'"), "HUP", 129),
    ] {
        let project = built();
        let printed = project.expect(
            status,
            &format!(
                "mkdir tmp; TMPDIR=$PWD/tmp env --default-signal hotblocks optimize {arguments} &
                while [ ! -s waiting ] && kill -0 $!; do sleep 0.02; done; kill -{signal} $!; wait $!"
            ),
        );
        assert_has(&printed.stderr, &["\nat work\n", &format!("interrupted by SIG{signal}")]);
        project.run("test ! -e /proc/$(cat waiting) && rmdir tmp");
        assert_as_before(&project);
    }
}

#[test]
fn a_slower_result_gives_way_to_the_baseline() {
    let project = built();
    let said = project.optimize(&format!("{MAKE} {TRAIN} --rounds 10 --test '! {IS_SPLIT} || sleep 0.15'"));
    assert_has(&said, &["more time (95% confidence interval", "10 rounds", "the baseline stays at app"]);
    assert!(!project.is_split("app"));
    project.assert_works("./app");
    project.run("test ! -e hotblocks-layout && make --question");
}

#[test]
fn a_faster_result_stays_after_runs_in_turns() {
    let project = built();
    let test = format!("if {IS_SPLIT}; then printf R; else printf B; sleep 0.15; fi >>turns; make --question");
    let said = project.optimize(&format!("{MAKE} {TRAIN} --rounds 10 --test '{test}'"));
    assert_has(&said, &["less time (95% confidence interval", "optimised app"]);
    assert_eq!(project.text("turns"), format!("BR{}", "BRRB".repeat(5)));
    project.assert_laid_out("app");
    project.run("make --question");
}

#[test]
fn the_cpu_clock_counts_work_and_not_waiting() {
    let test = format!("if {IS_SPLIT}; then sleep 0.2; else ./app 2000000; fi");
    let said = built().optimize(&format!("{MAKE} {TRAIN} --rounds 12 --clock cpu --ignore-output --test '{test}'"));
    assert_has(&said, &["less CPU time"]);
}

#[test]
fn a_layout_that_did_not_take_is_a_failure() {
    let project = built();
    let build = format!("if {IS_REBUILD}; then unset CCC_OVERRIDE_OPTIONS; fi; make -B CC=clang-22");
    assert_has(
        &project.refused(&format!("--binary app --build '{build}' {TRAIN}")),
        &["did not link app through clang"],
    );
    assert_as_before(&project);
}

#[test]
fn each_mistake_gets_its_cure() {
    let build = |command: &str| format!("--binary app --build '{command}' {TRAIN}");
    for (arguments, words) in [
        (build("make CC=gcc"), &["is GCC", "CC=clang"][..]),
        (build("clang-22 -c main.c && make CC=gcc"), &["did not link app through clang"]),
        (
            build("make CC=\"clang-16 --target=aarch64-linux-gnu\""),
            &["clang 16, which is too old", "clang 19 or later"],
        ),
        (build("sh ancient"), &["too old", "clang 16 or later"]),
        (build("true"), &["did not make app", "--clean"]),
        (build("env -i PATH=$PATH make CC=clang-22"), &["clears the environment", "hotblocks flags"]),
        (format!("--binary app --binary typo --build 'make CC=clang-22' {TRAIN}"), &["did not make typo", "--binary"]),
        (format!("--binary app --binary main.c --build 'make CC=clang-22' {TRAIN}"), &["main.c is not an ELF file"]),
        (format!("--binary . --build false {TRAIN}"), &["is not a file"]),
        (format!("{MAKE} --train true"), &["training gave no profile", "--train"]),
        (format!("{MAKE} {TRAIN} --test 'make -B CC=clang-22'"), &["the --test command removed app or wrote it anew"]),
        (format!("{MAKE} --recording typo"), &["cannot open typo"]),
        (format!("{MAKE} --apply"), &["hotblocks-layout/layout.clusters", "--train"]),
        (format!("{MAKE} {TRAIN} --layout-dir main.c/kept"), &["cannot write in main.c/kept"]),
    ] {
        let project = built();
        project.write("ancient", "echo \"clang: error: unsupported option '--start-no-unused-arguments'\"; exit 1");
        let source = project.run("stat -c '%s %y' main.c").stdout;
        assert_has(&project.refused(&arguments), words);
        assert_eq!(project.run("stat -c '%s %y' main.c").stdout, source);
        assert_as_before(&project);
    }
    let project = Project::new();
    for arguments in ["", "--train a --apply", "--train a --profiled-binary b", "--train a --test b --rounds 5"] {
        project.expect(2, &format!("hotblocks optimize {MAKE} {arguments}"));
    }
}

#[test]
fn an_unusable_compiler_is_refused_at_its_first_call() {
    for (compiler, words) in [("gcc", "is GCC"), ("clang-16 --target=aarch64-linux-gnu", "too old")] {
        let project = Project::with_rules("format:\n\tclang-format -i *.c\n");
        let arguments = format!("--binary app --build 'make -k; touch ended' {TRAIN}");
        assert_has(&project.expect(1, &format!("CC='{compiler}' hotblocks optimize {arguments}")).stderr, &[words]);
        assert_eq!(project.run("find . -name '*.o'").stdout, "");
    }
}

#[test]
fn gcc_may_build_a_helper() {
    let project = Project::with_rules("main.o: helper\nhelper:\n\techo 'int main() {}' | gcc -xc - -o $@\n");
    project.run(&format!("CC=clang-22 hotblocks optimize --binary app --build make {TRAIN} && ./helper"));
    project.assert_laid_out("app");
}

#[test]
fn a_failed_rebuild_keeps_the_profile() {
    let project = Project::new();
    let failing = format!("--binary app --build '! {IS_REBUILD} && make CC=clang-22' {TRAIN}");
    assert_has(&project.refused(&failing), &["--recording hotblocks-layout/app.profile"]);
    project.optimize(&format!("{MAKE} --recording hotblocks-layout/app.profile"));
    project.assert_laid_out("app");

    let profile = project.read("hotblocks-layout/app.profile");
    project.run("rm built-once");
    assert_has(&project.refused(&failing), &["--recording hotblocks-layout/app.new.profile"]);
    assert!(project.read("hotblocks-layout/app.profile") == profile);
}

#[test]
fn a_kept_layout_that_the_compiler_would_ignore_is_refused() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN} --no-splitting"));
    let said = project.refused("--binary app --build 'make CC=clang-16' --clean 'make clean' --apply");
    assert_has(&said, &["is for LLVM 22", "built by LLVM 16"]);
}
