//! A binary that is put back or swapped is the same file as before, and a killed run loses nothing.

use super::{CLEAN, IS_SPLIT, MAKE, Project, TRAIN};
use crate::support::assert_has;

/// Prints the mode, the owner, the number of links and an attribute of `app`, and whether `alias` is the same file.
const DESCRIBE: &str = "stat -c \"%a %u:%g %h\" app; test app -ef alias; python3 attribute.py";
/// The folder of the test, and one on another file system.
const TEMPORARY_FOLDERS: [&str; 2] = ["$(mktemp -d -p $PWD)", "$(mktemp -d -p /dev/shm)"];

/// Only root can give a file away.
fn project_that_marks_its_binary() -> Project {
    let project = Project::new();
    let steps = "\t[ $$(id -u) != 0 ] || chown 60001:60002 $@\n\tchmod 4750 $@\n\tln -f $@ alias\n\t\
        python3 -c 'import os; os.setxattr(\"app\", \"user.mark\", b\"kept\")'\n";
    project.write("Makefile", project.text("Makefile").replace("-o $@\n", &format!("-o $@\n{steps}")));
    project.write("attribute.py", "import os; print(os.getxattr('app', 'user.mark'))");
    project
}

#[test]
fn the_earlier_binary_comes_back_with_its_owner_mode_attributes_and_links() {
    for folder in TEMPORARY_FOLDERS {
        // The second removes even a file that was moved aside in the tree.
        for clean in ["make clean", "make clean; rm -f alias .hotblocks*"] {
            let project = project_that_marks_its_binary();
            let describe = || project.run(&format!("{DESCRIBE}; cksum app; stat -c %y app")).stdout;
            project.run("make CC=clang-22");
            let before = describe();
            let arguments = format!("{MAKE} --clean '{clean}' --train false");
            project.run(&format!("export TMPDIR={folder}; ! hotblocks optimize {arguments}; rmdir $TMPDIR"));
            assert_eq!(describe(), before);
            assert_eq!(project.run("find . -name '.hotblocks*'").stdout, "");
        }
    }
}

#[test]
fn both_binaries_are_timed_with_their_owner_mode_attributes_and_links() {
    for folder in TEMPORARY_FOLDERS {
        let project = project_that_marks_its_binary();
        let test = format!("set -e; {{ {DESCRIBE}; }} >>seen; {IS_SPLIT} || sleep 0.1");
        project.run(&format!(
            "export TMPDIR={folder}; hotblocks optimize {MAKE} {TRAIN} --rounds 6 --test '{test}'; rmdir $TMPDIR"
        ));
        let after = project.run(DESCRIBE).stdout;
        assert_has(&after, &["4750 ", " 2\nb'kept'"]);
        assert_eq!(project.text("seen"), after.repeat(14));
        project.assert_laid_out("alias");
    }
}

#[test]
fn the_last_copy_stays_where_the_binary_cannot_be_put_back() {
    let project = Project::new();
    project.run("mkdir out tmp && make CC=clang-22 && cp app out/app");
    let run = |build| format!("TMPDIR=$PWD/tmp hotblocks optimize --binary out/app --build '{build}' {TRAIN}");
    assert_has(&project.expect(1, &run("rm -r out; touch out; false")).stderr, &["cannot put back", "its copy is"]);
    assert_has(&project.expect(1, &format!("rm out; {}", run("false"))).stderr, &["out/app is back in its place"]);
    project.run("cmp app out/app && rmdir tmp");
}

#[test]
fn after_sigkill_nothing_waits_and_the_next_run_clears_up() {
    // In the second, the baseline has taken the place of the earlier binary.
    let wait = "touch waiting; until [ -e killed ]; do sleep 0.02; done";
    let outlive = format!("({wait}; make CC=clang-22; touch ended) & wait");
    for arguments in
        [format!("--binary app --build '{outlive}' {TRAIN}"), format!("{MAKE} --train 'touch ended; {wait}'")]
    {
        let project = Project::new();
        project.run("mkdir tmp && make CC=clang-22 && cp app plain");
        let modes = project.run(&format!(
            "TMPDIR=$PWD/tmp hotblocks optimize {arguments} {CLEAN} &
            until [ -e waiting ]; do kill -0 $!; sleep 0.02; done; kill -KILL $!; wait $! || touch killed
            timeout 60 sh -c 'until [ -e ended ]; do sleep 0.02; done'; stat -c %a tmp/*"
        ));
        assert_eq!(modes.stdout, "700\n");
        let next = project.expect(1, &format!("TMPDIR=$PWD/tmp hotblocks optimize --binary app --build false {TRAIN}"));
        assert_has(&next.stderr, &["app is back in its place"]);
        project.run("cmp app plain && rmdir tmp");
    }
}

#[test]
fn a_second_run_in_the_tree_is_refused() {
    let project = Project::new();
    let second = |binary| format!("! hotblocks optimize --binary {binary} --build \"touch ran\" --train true");
    let train =
        format!("{} 2>here; (mkdir -p sub; cd sub; {} 2>../below); ./app 2000000", second("app"), second("../app"));
    project.optimize(&format!("{MAKE} --train './app 2000000' --check '{train}'"));
    ["here", "below"].iter().for_each(|said| assert_has(&project.text(said), &["another run of hotblocks"]));
    assert_eq!(project.run("find . -name ran").stdout, "");
    project.assert_laid_out("app");
}

#[test]
fn a_file_that_the_build_does_not_make_again_comes_back() {
    let project = Project::new();
    let build = |name| {
        format!(
            "--binary tool --build 'make CC=clang-22 && cp app {name} && ln -sfn {name} tool' --train './tool 2000000'"
        )
    };
    project.optimize(&build("tool-1"));
    let first = project.read("tool-1");
    project.optimize(&build("tool-2"));
    assert!(project.read("tool-1") == first && project.run("readlink tool").stdout == "tool-2\n");
}

#[test]
fn an_unchecked_result_does_not_outlive_a_killed_run() {
    let project = Project::new();
    project.run("make CC=clang-22 && cp app plain");
    let build = format!("make CC=clang-22; ! {IS_SPLIT} || kill -KILL $PPID");
    project.expect(137, &format!("hotblocks optimize --binary app --build '{build}' {CLEAN} {TRAIN} || exit $?"));
    assert!(project.is_split("app"));
    project.refused(&format!("--binary app --build false {TRAIN}"));
    project.run("cmp app plain");
}
