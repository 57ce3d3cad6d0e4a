//! The result is run before it stays. A command that fails on the split binary plays a wrong result here.

use super::{CLEAN, IS_SPLIT, MAKE, Project, TRAIN};
use crate::support::assert_has;

/// A built project whose build makes a copy of its program, as Redis's does.
fn project_with_a_copy() -> Project {
    let project = Project::new();
    project.write("Makefile", project.text("Makefile").replace("-o $@\n", "-o $@\n\tcp $@ copy\n"));
    project.run("make CC=clang-22");
    project
}

#[test]
fn a_result_that_fails_gives_way_to_the_baseline() {
    let train = "cp -n app baseline; ./app 2000000";
    for (arguments, words) in [
        (
            format!("--train '{train}' --check '! {IS_SPLIT}' --test true"),
            "the --check command, with the layout, failed",
        ),
        (format!("--train '{train}' --test '! {IS_SPLIT}'"), "the test command, with the layout, failed"),
        (format!("--train '{train}; ! {IS_SPLIT}'"), "the --train command, with the layout, failed"),
        (format!("--train '{train}' --rounds 6 --test '{IS_SPLIT} || echo right'"), "on standard output in every run"),
        (
            format!("--train '{train}' --rounds 6 --test '{IS_SPLIT} || echo right >&2'"),
            "on standard error in every run",
        ),
    ] {
        let project = project_with_a_copy();
        assert_has(&project.refused(&format!("{MAKE} {CLEAN} {arguments}")), &["the result is rejected", words]);
        project
            .run("cmp app baseline && cmp copy baseline && test ! -e hotblocks-layout/layout.order && make --question");
    }
}

#[test]
fn the_check_takes_the_place_of_the_training() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} --train 'mkdir once && ./app 2000000' --check '{IS_SPLIT} && echo >>checks'"));
    assert_eq!(project.text("checks"), "\n");
}

#[test]
fn output_may_differ_if_it_always_does_or_on_request() {
    let slow_baseline = format!("{IS_SPLIT} || sleep 0.1");
    for test in [format!("'{slow_baseline}; date +%N'"), format!("'{slow_baseline}; cksum app' --ignore-output")] {
        let project = Project::new();
        project.optimize(&format!("{MAKE} {TRAIN} --rounds 6 --test {test}"));
        project.assert_laid_out("app");
    }
}

#[test]
fn a_kept_layout_is_checked_on_request() {
    let project = project_with_a_copy();
    project.optimize(&format!("{MAKE} {CLEAN} {TRAIN}"));
    assert_has(&project.optimize(&format!("{MAKE} --apply")), &["has not been run; give --check"]);
    project.refused(&format!("{MAKE} --apply --check '! {IS_SPLIT}'"));
    assert!(!project.is_split("app") && !project.is_split("copy"));
    project.assert_works("./app");
}

#[test]
fn what_cmake_installs_is_the_binary_that_stays() {
    let project = Project::new();
    project
        .write("CMakeLists.txt", project.text("CMakeLists.txt").replace("SHARED", "STATIC") + "install(TARGETS app)\n");
    project.run("CC=clang-22 cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PWD/prefix");
    let arguments = "--binary out/app --build 'ninja -C out install' --train 'out/app 2000000'";
    project.optimize(arguments);
    project.assert_laid_out("prefix/bin/app");
    project.refused(&format!("{arguments} --check false"));
    project.run("cmp out/app prefix/bin/app");
}
