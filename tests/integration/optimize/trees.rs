//! Trees with more in them than one compiler's objects: prebuilt files, libraries, other targets and other compilers.

use super::{MAKE, Project, TRAIN};
use crate::support::assert_has;

fn with_rules(rules: &str) -> Project {
    let project = Project::new();
    project.write("Makefile", project.text("Makefile") + rules);
    project
}

#[test]
fn an_update_of_a_prebuilt_file_gets_into_the_result() {
    for rules in [
        "libdep.so: vendor.o\n\t$(CC) -shared $< -o $@\n",
        "libdep.so: made.c\n\t$(CC) -shared $< -o $@\nmade.c: vendor.o\n\techo \"char *s = \\\"$$(grep -ao 'release-.' $<)\\\";\" >$@\n",
        "libdep.so: both.a\n\t$(CC) -shared -Wl,--whole-archive $< -Wl,--no-whole-archive -o $@\nboth.a: own.o vendor.o\n\tar rc $@ $?\n",
    ] {
        let project = with_rules(&format!("app: libdep.so\n{rules}"));
        let vendor = |release| format!("echo 'char *s = \"release-{release}\";' | gcc -fPIC -xc -c - -o vendor.o");
        project.run(&format!("echo 'int own;' >own.c; {}; make CC=clang-22; sleep 0.05; {}", vendor(1), vendor(2)));
        project.optimize(&format!("{MAKE} {TRAIN}"));
        assert_eq!(project.run("grep -ao 'release-.' libdep.so").stdout, "release-2\n", "{rules}");
        project.assert_laid_out("app");
        project.run("make --question");
    }
}

#[test]
fn a_library_is_put_back_with_its_links() {
    let project = Project::new();
    project.run("CC=clang-22 cmake -B out -G Ninja && ninja -C out");
    let listing = || project.run("find out/libmachine.so* -printf '%p %y %l\\n'; cksum out/libmachine.so").stdout;
    let before = listing();
    for library in ["libmachine.so", "libmachine.so.1.2"] {
        project
            .refused(&format!("--binary out/app --binary out/{library} --build 'ninja -C out clean; false' {TRAIN}"));
        assert_eq!(listing(), before);
        project.assert_works("out/app");
    }
}

#[test]
fn a_hot_library_that_was_not_named_gets_a_note() {
    let project = Project::new();
    project.run("CC=clang-22 cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release");
    let arguments = "--binary out/app --build 'ninja -C out' --train 'out/app 2000000'";
    assert_has(&project.optimize(arguments), &["out/libmachine.so.1.2 has ", "gets no layout; give it a --binary"]);
    assert!(!project.optimize(&format!("{arguments} --binary out/libmachine.so")).contains("gets no layout"));
}

#[test]
fn code_for_another_target_is_never_changed() {
    for target in ["bpf", "wasm32"] {
        let project = with_rules(&format!("app: probe.o\nprobe.o: probe.c\n\t$(CC) -O2 --target={target} -c $<\n"));
        project.write("probe.c", "int probe(int x) { return x + 1; }");
        project.run(&format!("clang-22 -O2 --target={target} -c probe.c -o plain"));
        assert_has(
            &project.refused(&format!("{MAKE} {TRAIN}")),
            &[&format!("probe.c for {target}"), "plain build first"],
        );
        project.run("make CC=clang-22");
        project.optimize(&format!("{MAKE} {TRAIN}"));
        project.run("cmp probe.o plain");
        project.run("rm probe.o; sed -i '/--target/s/\t/&env -u CCC_OVERRIDE_OPTIONS /' Makefile");
        project.optimize(&format!("{MAKE} --apply"));
        project.run("cmp probe.o plain");
    }
}

#[test]
fn two_compilers_that_need_different_flags_are_named() {
    let project = Project::new();
    project.write("tool.c", "int main(void) { return 0; }");
    for (tool, main) in [(16, 22), (22, 16)] {
        let arguments =
            |start| format!("--binary app --build '{start} clang-{tool} -c tool.c && make CC=clang-{main}' {TRAIN}");
        let said = project.refused(&arguments(""));
        assert_has(&said, &["clang 16 (", "clang 22 (", "env -u CCC_OVERRIDE_OPTIONS"]);
        assert!(!said.contains("not compiled again"), "{said}");
        project.optimize(&arguments("env -u CCC_OVERRIDE_OPTIONS"));
    }
}

#[test]
fn recorded_command_lines_are_the_same_in_every_run() {
    for lto in ["", "-flto=thin"] {
        let project = Project::new();
        let make = format!("make CC=\"clang-22 -g -grecord-gcc-switches {lto}\" LDFLAGS=-fuse-ld=lld AR=llvm-ar-22");
        project.optimize(&format!("--binary app --build '{make}' {TRAIN}"));
        project.run(&format!(
            "mv app first; mkdir tmp; TMPDIR=$PWD/tmp hotblocks optimize --binary ./app --build '{make}' --apply; cmp app first"
        ));
        project.run("folder=$(grep -aom1 '/tmp/hotblocks-[0-9a-f]*' app | sort -u); test ! -e $folder");
    }
}

#[test]
fn a_stable_folder_that_is_open_to_others_is_not_used() {
    let project = Project::new();
    let build = "--binary app --build 'echo $CCC_OVERRIDE_OPTIONS >seen; false' --train true";
    project.refused(build);
    let folder = project.run("grep -o '/tmp/hotblocks-[0-9a-f]*' seen | sort -u").stdout.trim().to_owned();
    let said = project.run(&format!("mkdir -m 777 {folder}; ! hotblocks optimize {build}; rmdir {folder}")).stderr;
    assert_has(&said, &["not this user's alone"]);
    assert!(!project.text("seen").contains(&folder));
}

#[test]
fn a_baseline_made_straight_from_its_sources_is_not_kept_by_a_plain_build() {
    let project = Project::new();
    project.write("Makefile", "app: branchy.c\n\tclang-22 -O2 $^ -o $@\n");
    project.run("make && mv app plain");
    project.refused("--binary app --build make --train false");
    project.run("! cmp app plain || exit 1; make && cmp app plain");
}
