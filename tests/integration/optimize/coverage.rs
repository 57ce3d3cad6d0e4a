//! A layout that would miss most of the work, or rests on a few samples, is refused before the rebuild.

use super::{MAKE, Project, TRAIN};
use crate::support::assert_has;

/// Leaves the program's own loop next to nothing to do.
const WORK_IN_THE_LIBRARY: &str = "sed -i 's|8 \\* atoi(arguments\\[1\\])|atoi(arguments[1]) / 2|' main.c";
/// Leaves the library a small part of the work.
const WORK_IN_THE_PROGRAM: &str = "sed -i 's|8 \\* atoi|40 * atoi|' main.c";

/// The share that the note on `name` gives.
#[track_caller]
fn percent(said: &str, name: &str) -> u32 {
    said.split_once(&format!("{name} has ")).expect(said).1.split('%').next().unwrap().parse().unwrap()
}

#[test]
fn a_library_that_was_not_named() {
    let project = Project::new();
    project.run(&format!("{WORK_IN_THE_LIBRARY}; CC=clang-22 cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release"));
    let arguments = "--binary out/app --build 'ninja -C out' --train 'out/app 4000000'";
    let said = project.refused(arguments);
    assert_has(&said, &["gets no layout; give it a --binary too", "--min-coverage", "the profile is kept"]);
    assert!(percent(&said, "out/libmachine.so.1.2") > 50 && !said.contains("rebuild:"), "{said}");
    assert!(!project.optimize(&format!("{arguments} --binary out/libmachine.so")).contains("give it a --binary"));
}

#[test]
fn a_prebuilt_archive_stays_as_it_is() {
    // The second has an address map, but nobody saw its command.
    for compiler in ["gcc", "clang-22 -fbasic-block-address-map"] {
        let project = Project::new();
        project.run(&format!("make CC='{compiler}' libmachine.a && cp libmachine.a was && cp main.c main.was"));
        project.run(WORK_IN_THE_LIBRARY);
        let said = project.refused(&format!("{MAKE} --train './app 4000000'"));
        assert_has(&said, &["this build did not compile it", "--clean"]);
        assert!(percent(&said, "libmachine.a") > 50 && !said.contains("rebuild:"), "{said}");

        project.run(&format!("cp main.was main.c && {WORK_IN_THE_PROGRAM}"));
        let said = project.optimize(&format!("{MAKE} {TRAIN}"));
        assert!((2..50).contains(&percent(&said, "libmachine.a")), "{said}");
        assert!(project.symbols("app").contains(&"churn.cold".into()));
        project.run("cmp libmachine.a was");
    }
}

#[test]
fn the_work_of_other_programs_does_not_count() {
    let project = Project::new();
    project.run("make CC=gcc && mv app client && make clean && CC=clang-22 cmake -B out -G Ninja");
    let said = project.optimize(
        "--binary out/app --binary out/libmachine.so --build 'ninja -C out' --train './client 20000000; out/app 1000000' \
         --check true",
    );
    assert!(!said.contains("client has"), "{said}");
}

#[test]
fn a_handful_of_samples() {
    let project = Project::new();
    project.run(
        "make CC='clang-22 -fbasic-block-address-map' && branchtrace --perf-data few.data --period 60013 ./app 3000",
    );
    let said = project.refused(&format!("{MAKE} --clean 'make clean' --recording few.data"));
    assert_has(&said, &["would rest on only", "for longer"]);
    assert!(!said.contains("rebuild:"), "{said}");
}
