//! The guides' own commands, read from their pages.

use super::Project;
use crate::support::{assert_has, guide};

/// Runs all commands under a heading in a fresh project, and returns it with their messages.
fn follow(page: &str, heading: &str) -> (Project, String) {
    let project = Project::new();
    let said = project.run(&guide(page, heading).concat()).stderr;
    (project, said)
}

#[test]
fn make() {
    let (project, said) = follow("c.md", "Make");
    assert_has(&said, &["timing:", "95% confidence interval"]);
    assert_eq!(project.is_split("app"), !said.contains("the baseline stays"));
    project.assert_works("./app");
}

#[test]
fn autotools() {
    let (project, _) = follow("c.md", "Autotools");
    project.assert_laid_out("build/.libs/app");
    project.assert_laid_out("build/.libs/libmachine.so");
}

#[test]
fn meson() {
    let (project, _) = follow("c.md", "Meson");
    project.assert_laid_out("build/app");
    project.assert_laid_out("build/libmachine.so");
}

#[test]
fn by_hand() {
    let (project, _) = follow("c.md", "By hand");
    project.assert_follows("app", "app.order");
    project.assert_works("./app");
}

#[test]
fn cmake_with_thin_lto_and_pgo() {
    let (project, _) = follow("cmake.md", "ThinLTO and PGO");
    project.assert_laid_out("build/app");
    project.assert_laid_out("build/libmachine.so");
    project.assert_works("build/app");
    assert_has(&project.run("llvm-dis-22 build/CMakeFiles/app.dir/main.c.o -o -").stdout, &["function_entry_count"]);
    assert_has(&project.run("ninja -C build").stdout, &["no work to do"]);
}

#[test]
fn a_release_job_with_the_same_sources() {
    let (project, said) = follow("ci.md", "The same sources");
    assert_has(&said, &["with the layout in hotblocks-layout"]);
    project.assert_laid_out("app");
}

#[test]
fn a_release_job_with_newer_sources() {
    for commands in guide("ci.md", "Newer sources") {
        let project = Project::new();
        assert_has(&project.run(&commands).stderr, &["matched:  100.0% of"]);
        project.assert_laid_out("app");
        assert!(project.symbols("app").contains(&"added".into()));
    }
}
