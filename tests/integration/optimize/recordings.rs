//! Recordings from production, in place of training.

use super::{CLEAN, MAKE, Project, TRAIN};
use crate::support::assert_has;

const WITH_MAP: &str = "make CC='clang-22 -fbasic-block-address-map' CFLAGS=-O2";
/// Gives `churn` other block ids.
const EDIT: &str = "sed -i 's/^  if (value % 59/  if (rare == 77) tick(4);\\n&/' main.c";

#[test]
fn of_the_binary_that_the_build_replaces() {
    let project = Project::new();
    project.run(&format!("{WITH_MAP} && hotblocks record ./app 2000000 && {EDIT}"));
    assert_has(&project.optimize(&format!("{MAKE} {CLEAN} --recording perf.data")), &["% of app exactly"]);
    project.assert_laid_out("app");
    assert!(project.symbols("app").contains(&"churn.cold".into()));
}

#[test]
fn of_an_earlier_result() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN}"));
    project.run("hotblocks record --density 3 ./app 2000000");
    let said = project.optimize(&format!("{MAKE} --recording perf.data"));
    let forecast =
        said.lines().find_map(|line| line.strip_prefix("forecast: ")?.split('%').next()?.parse::<f64>().ok());
    assert!(forecast > Some(25.0), "{said}");
    project.assert_laid_out("app");
}

#[test]
fn of_the_same_build_made_again() {
    let project = Project::new();
    project.run(&format!("{WITH_MAP} && hotblocks record ./app 2000000 && make clean"));
    project.optimize("--binary app --build 'make CC=clang-22 CFLAGS=-O2' --recording perf.data");
    project.assert_laid_out("app");
}

#[test]
fn of_a_cross_build_for_aarch64() {
    let project = Project::new();
    let make = "make AR=llvm-ar-22 LDFLAGS=\"-fuse-ld=lld -Wl,--build-id\" CC=\"clang-22 --target=aarch64-linux-gnu";
    project.run(&format!("{make} -fbasic-block-address-map\""));
    let trace = |options| {
        let printed = project.run_cleanly(&format!("branchtrace --stats trace.json {options} ./app 30000"));
        (printed, project.json("trace.json")["taken_branches"].as_u64().unwrap())
    };
    let before = trace("--perf-data perf.data --period 211");
    let said = project.optimize(&format!("--binary app --build '{make}\"' {CLEAN} --recording perf.data"));
    assert_has(&said, &["(100%) functions laid out", "optimised app"]);
    project.assert_laid_out("app");
    let after = trace("");
    assert!(after.0 == before.0 && after.1 < before.1 / 4 * 3, "{before:?} and {after:?}");
}

#[test]
fn of_another_build_whose_binaries_must_be_named() {
    let project = Project::new();
    let build = "clang-22 -O2 $MAP -w -shared -fPIC -Dmain=run_machine branchy.c -o libmachine.so && \
        clang-22 -O2 $MAP main.c -L. -lmachine -Wl,-rpath,$PWD -o app";
    project.run(&format!(
        "MAP=-fbasic-block-address-map; {build}; hotblocks record ./app 2000000; mkdir old; mv app libmachine.so old; {EDIT}"
    ));
    let arguments = format!("--binary app --binary libmachine.so --build '{build}' --recording perf.data");
    assert_has(&project.refused(&arguments), &["--profiled-binary", "another build"]);
    // The baseline has stayed, and is not the one that was recorded.
    assert_has(&project.refused(&format!("{arguments} --profiled-binary app")), &["another build"]);

    let said = project.optimize(&format!("{arguments} --profiled-binary old/app --profiled-binary old/libmachine.so"));
    assert_has(&said, &["% of old/app exactly"]);
    project.assert_laid_out("app");
    project.assert_laid_out("libmachine.so");
    project.assert_works("./app");
}
