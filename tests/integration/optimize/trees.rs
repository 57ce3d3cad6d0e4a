//! Trees with more in them than one compiler's objects: prebuilt files, libraries, other targets and other compilers.

use super::{CLEAN, MAKE, Project, TRAIN};
use crate::support::assert_has;

#[test]
fn an_update_of_a_prebuilt_file_gets_into_the_result() {
    for rules in [
        "libdep.so: vendor.o\n\t$(CC) -shared $< -o $@\n",
        "libdep.so: made.c\n\t$(CC) -shared $< -o $@\nmade.c: vendor.o\n\techo \"char *s = \\\"$$(grep -ao 'release-.' $<)\\\";\" >$@\n",
        "libdep.so: both.a\n\t$(CC) -shared -Wl,--whole-archive $< -Wl,--no-whole-archive -o $@\nboth.a: own.o vendor.o\n\tar rc $@ $?\n",
    ] {
        let project = Project::with_rules(&format!("app: libdep.so\n{rules}"));
        let vendor = |release| format!("echo 'char *s = \"release-{release}\";' | gcc -fPIC -xc -c - -o vendor.o");
        project.run(&format!("echo 'int own;' >own.c; {}; make CC=clang-22; sleep 0.05; {}", vendor(1), vendor(2)));
        project.optimize(&format!("{MAKE} {CLEAN} {TRAIN}"));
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
fn code_for_another_target_is_never_changed() {
    for target in ["bpf", "wasm32"] {
        let project =
            Project::with_rules(&format!("app: probe.o\nprobe.o: probe.c\n\t$(CC) -O2 --target={target} -c $<\n"));
        project.write("probe.c", "int probe(int x) { return x + 1; }");
        project.run(&format!("clang-22 -O2 --target={target} -c probe.c -o plain"));
        assert_has(
            &project.refused(&format!("{MAKE} {TRAIN}")),
            &[&format!("probe.c for {target}"), "plain build first"],
        );
        project.run("test ! -e probe.o && make CC=clang-22");
        project.optimize(&format!("{MAKE} {CLEAN} {TRAIN}"));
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
        let arguments = |start| {
            format!("--binary app --build '{start} clang-{tool} -c tool.c && make CC=clang-{main}' {CLEAN} {TRAIN}")
        };
        let said = project.refused(&arguments(""));
        assert_has(&said, &["clang 16 (", "clang 22 (", "env -u CCC_OVERRIDE_OPTIONS"]);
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
fn a_built_tree_is_refused_untouched_until_it_has_a_clean_command() {
    let project = Project::with_rules("app: version.o\nversion.o: version.c\n");
    project.run("echo 'int version;' >version.c && make CC=clang-22");
    let before = project.listing();
    assert_has(&project.refused(&format!("{MAKE} {TRAIN}")), &["built already", "--clean 'make clean'"]);
    assert_eq!(project.listing(), before);
    // One object that is compiled in every build does not hide the others.
    project.run("rm version.o");
    assert_has(&project.refused(&format!("{MAKE} {TRAIN}")), &["built already", "--clean 'make clean'"]);
    project.optimize(&format!("{MAKE} {CLEAN} {TRAIN}"));
    project.assert_laid_out("app");
}

#[test]
fn a_tree_that_it_built_needs_no_clean_command() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN}"));
    let objects = || project.run("stat -c '%n %y' main.o branchy.o libmachine.a").stdout;
    let before = objects();
    project.optimize(&format!("{MAKE} {TRAIN}"));
    project.assert_laid_out("app");
    assert_eq!(objects(), before);

    project.run("sed -i 's/value = 1;/value = 2 - 1;/' main.c && make CC=clang-22");
    project.optimize(&format!("{MAKE} {TRAIN}"));
    assert!(project.symbols("app").contains(&"churn.cold".into()));
    assert_eq!(project.run("stat -c %a \"$XDG_CACHE_HOME/hotblocks/trees\"").stdout, "700\n");
}

#[test]
fn the_list_of_products_spares_what_no_compiler_made() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let project = Project::new();
        let rule = "add_custom_command(OUTPUT once.c COMMAND mkdir only-once COMMAND touch once.c)\n\
            target_sources(app PRIVATE once.c)\n";
        project.write("CMakeLists.txt", project.text("CMakeLists.txt") + rule);
        project
            .run(&format!("CC=clang-22 cmake -B out -G '{generator}' -DCMAKE_BUILD_TYPE=Release && cmake --build out"));
        project.optimize(
            "--binary out/app --binary out/libmachine.so --build 'cmake --build out' --train 'out/app 2000000'",
        );
        project.assert_laid_out("out/app");
        project.run("cp out/app result && cmake --build out && cmp out/app result");
    }
}

#[test]
fn no_file_gets_a_false_date_and_no_rule_of_a_prebuilt_file_runs() {
    let project = Project::with_rules("app: vendor.a\nvendor.a: vendor.asm\n\trm $@; false\n");
    project.run("touch -d '2 days ago' vendor.asm; echo 'int v;' | gcc -xc -c - -o v.o; ar rc vendor.a v.o");
    let vendor = || project.run("stat -c '%n %i %y %z' v.o vendor.*").stdout;
    let before = vendor();
    project.optimize(&format!("--binary app --build 'make CC=clang-22 LDFLAGS=vendor.a' {TRAIN}"));
    assert_eq!(vendor(), before);
    assert_eq!(project.run("find . -type f ! -newer vendor.asm").stdout, "./vendor.asm\n");
}
