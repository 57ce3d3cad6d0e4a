//! Each build system, linker and kind of optimisation gives a binary with the layout, and a tree that is up to date.

use super::{CLEAN, MAKE, Project, TRAIN};
use crate::support::assert_has;

macro_rules! makes {
    ($($name:ident: $variables:literal;)*) => {$(
        #[test]
        fn $name() {
            let project = Project::new();
            let said = project.optimize(&format!("--binary app --build 'make {}' {TRAIN}", $variables));
            assert_has(&said, &["forecast:", "fewer taken branches", "order:", "optimised app"]);
            project.assert_laid_out("app");
            project.assert_works("./app");
            project.run(&format!("make --question {}", $variables));
        }
    )*};
}

makes! {
    clang_16_and_gnu_ld: "CC=clang-16";
    clang_19_and_gold: "CC=clang-19 LDFLAGS=-fuse-ld=gold";
    clang_22_and_lld: "CC=clang-22 LDFLAGS=-fuse-ld=lld";
    thin_lto_by_lld_16: "CC=\"clang-16 -flto=thin\" LDFLAGS=-fuse-ld=lld AR=llvm-ar-16";
    thin_lto_by_gnu_ld: "CC=\"clang-22 -flto=thin\" AR=llvm-ar-22";
    full_lto_by_gold: "CC=\"clang-19 -flto\" LDFLAGS=-fuse-ld=gold AR=llvm-ar-19";
    a_linker_named_by_its_path: "CC=clang-22 LDFLAGS=--ld-path=/usr/bin/ld.lld-19";
}

#[test]
fn the_users_flags_and_linker_are_kept() {
    let project = Project::new();
    let build = "make CC=clang-22 CFLAGS=\"-O2 -g\" LDFLAGS=\"-fuse-ld=gold -Wl,--defsym=own_link=7\"";
    let command = format!("hotblocks optimize --binary app --build '{build}' {TRAIN}");
    project.run(&format!("CCC_OVERRIDE_OPTIONS=+-Dchurn=own_override {command}"));
    assert_has(&project.symbols("app").join(" "), &["own_link", "own_override.cold"]);
    assert_has(&project.run("readelf -SW app").stdout, &[".debug_info", ".note.gnu.gold-version"]);
}

#[test]
fn lld_takes_over_a_link_that_cannot_have_the_layout() {
    for flags in ["-fuse-ld=mold", "-fuse-ld=gold -Wl,--gc-sections"] {
        let project = Project::new();
        let said = project.optimize(&format!("--binary app --build 'make CC=clang-22 LDFLAGS=\"{flags}\"' {TRAIN}"));
        assert_has(&said, &["both builds are linked by lld"]);
        project.assert_laid_out("app");
    }
}

#[test]
fn a_stripped_binary_stays_stripped() {
    for build in ["make CC=clang-22 LDFLAGS=-s", "make CC=clang-22 && llvm-strip-22 app"] {
        let project = Project::new();
        let said = project.optimize(&format!("--binary app --build '{build}' {TRAIN}"));
        assert_has(&said, &[" of app;", "binary:   app,", "(100%) symbols in their order"]);
        assert!(project.symbols("app").is_empty());
        project.assert_works("./app");
    }
}

#[test]
fn a_built_tree_is_rebuilt_and_all_else_is_left_as_it_was() {
    let project = Project::new();
    project.write("vendor/blob.c", "int blob(void) { return 1; }");
    project.write("teapot.obj", "v 0 0 0");
    project.run("gcc -c vendor/blob.c -o vendor/blob.o && rm vendor/blob.c && make CC=clang-22 LDFLAGS=vendor/blob.o");
    let before = project.listing();
    project.optimize(&format!("--binary app --build 'make CC=clang-22 LDFLAGS=vendor/blob.o' {CLEAN} {TRAIN}"));
    project.assert_laid_out("app");
    let after = project.listing();
    let changed = after.lines().filter(|line| !before.contains(line)).map(|line| line.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(changed), ["./app", "./branchy.o", "./libmachine.a", "./main.o"]);
    assert_eq!(after.lines().count(), before.lines().count());

    // An edit and a plain build still give a right program.
    project.run("sed -i 's/value = 1;/value = 2 - 1;/' main.c && make CC=clang-22");
    project.assert_works("./app");
}

#[test]
fn a_build_folder_elsewhere_must_be_named() {
    let project = Project::inside("elsewhere");
    project.run("CC=clang-22 cmake -S elsewhere -B elsewhere/out -G Ninja && ninja -C elsewhere/out && mkdir here");
    let build = "ninja -C ../elsewhere/out && clang-22 $(find ../elsewhere/out -name \"*.c.o\") -o app";
    let command = format!("cd here && hotblocks optimize --binary app --build '{build}' {TRAIN}");
    assert_has(&project.expect(1, &command).stderr, &["built already", "--clean"]);
    project.run(&format!("{command} --build-dir ../elsewhere/out"));
    project.assert_follows("here/app", "here/hotblocks-layout/layout.order");
}

#[test]
fn calls_of_clang_that_do_not_link_stay_so() {
    let project = Project::new();
    project.write("all.h", "#include <stdio.h>\n");
    project.write("stub.s", ".section .note.GNU-stack,\"\",@progbits\n");
    let build = "clang-22 -v && clang-22 -Werror -x c-header all.h -o all.pch && clang-22 -Werror -E all.h && \
        clang-22 -Werror -c stub.s && make CC=clang-22 main.o branchy.o && \
        clang-22 -r main.o branchy.o stub.o -o all.o && clang-22 -Werror all.o -o app";
    project.optimize(&format!("--binary app --build '{build}' {TRAIN}"));
    project.assert_laid_out("app");
}

#[test]
fn ccache_neither_gives_its_objects_nor_gets_ours() {
    let project = Project::new();
    let (cache, make) = ("export CCACHE_DIR=$PWD/cache", "make CC=\"ccache clang-22\"");
    project.run(&format!("{cache}; {make} && cp app plain"));
    project.run(&format!("{cache}; hotblocks optimize --binary app --build '{make}' {CLEAN} {TRAIN}"));
    project.assert_laid_out("app");
    project.run(&format!("{cache}; make clean && {make} && cmp app plain"));
    assert_has(&project.run(&format!("{cache}; ccache --print-stats")).stdout, &["direct_cache_hit\t2\n"]);
}

#[test]
fn the_thin_lto_cache_neither_gives_its_code_nor_gets_ours() {
    for cache in ["-fuse-ld=lld -Wl,--thinlto-cache-dir=cache", "-fuse-ld=gold -Wl,-plugin-opt=cache-dir=cache"] {
        let project = Project::new();
        let make = format!("make CC=\"clang-22 -flto=thin\" AR=llvm-ar-22 LDFLAGS=\"{cache}\"");
        let entries = project.run(&format!("{make} >&2 && cp app plain && cksum cache/llvmcache-*")).stdout;
        project.optimize(&format!("--binary app --build '{make}' {CLEAN} {TRAIN}"));
        project.assert_laid_out("app");
        assert_eq!(project.run("cksum cache/llvmcache-*").stdout, entries);
        project.run(&format!("make clean && {make} && cmp app plain"));
    }
}

#[test]
fn autotools_with_libtool() {
    let project = Project::new();
    project.run("autoreconf --install && mkdir out");
    let build = "cd out && { test -f Makefile || ../configure CC=clang-16; } && make";
    project.optimize(&format!(
        "--binary out/app --binary out/.libs/libmachine.so --build '{build}' --train 'out/app 2000000'"
    ));
    project.assert_laid_out("out/.libs/app");
    project.assert_laid_out("out/.libs/libmachine.so");
    project.assert_works("out/app");
    // Nothing of the run is written down in the tree.
    project.run("cd out && make --question app && make clean && make");
    assert!(!project.is_split("out/.libs/libmachine.so"));
}

#[test]
fn cmake_with_a_library_behind_links() {
    let project = Project::inside("source");
    project.run("CC=clang-22 cmake -S source -B out -DCMAKE_BUILD_TYPE=Release && make -C out");
    project.run(
        "cd source && hotblocks optimize --binary ../out/app --binary ../out/libmachine.so --binary ../out/libmachine.so.1 \
         --build 'make -C ../out' --train '../out/app 2000000' --layout-dir ../hotblocks-layout",
    );
    project.assert_laid_out("out/app");
    project.assert_laid_out("out/libmachine.so.1.2");
    project.assert_works("out/app");
    assert!(!project.run("make -C out").stdout.contains("Linking"));
}

#[test]
fn cmake_configured_by_the_build_command_is_as_without_us() {
    let project = Project::new();
    let configure = "CC=clang-16 cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release";
    project.run(&format!("{configure} && mv out plain"));
    project.optimize(&format!("--binary out/app --build '{configure} && ninja -C out' --train 'out/app 2000000'"));
    project.assert_laid_out("out/app");
    project.run("sed 's|/plain|/out|' plain/CMakeCache.txt | diff - out/CMakeCache.txt");
}

#[test]
fn thin_lto_names_hold_when_the_command_line_is_recorded() {
    let project = Project::new();
    project.run("sed -i 's/^APART unsigned \\(settle\\|depth\\|note\\|step\\)/static &/' branchy.c");
    let compiler = "clang-22 -flto=thin -g -grecord-command-line";
    let link = "-fuse-ld=lld -Wl,-mllvm,-import-instr-limit=1000";
    project.optimize(&format!("--binary app --build 'make CC=\"{compiler}\" LDFLAGS=\"{link}\"' {TRAIN}"));
    assert_has(&project.text("hotblocks-layout/layout.order"), &[".llvm."]);
    project.assert_laid_out("app");
}

#[test]
fn meson_with_thin_lto_and_its_cache() {
    let project = Project::new();
    let options = "--buildtype=release -Db_lto=true -Db_lto_mode=thin -Db_thinlto_cache=true";
    project.run(&format!("CC=clang-22 CC_LD=lld meson setup out {options} && ninja -C out"));
    project.optimize("--binary out/app --binary out/libmachine.so --build 'ninja -C out' --train 'out/app 2000000'");
    project.assert_laid_out("out/app");
    project.assert_laid_out("out/libmachine.so");
    project.assert_works("out/app");
    assert_has(&project.run("ninja -C out").stdout, &["no work to do"]);
}

#[test]
fn paths_with_spaces_and_quotes() {
    const PLACE: &str = "it's a \"$(touch injected)\", too";
    let project = Project::inside(PLACE);
    project.write("place", PLACE);
    project.run(
        r#"cd "$(cat place)"; export TMPDIR=$PWD NAME="my 'app\" \$x;"
        hotblocks optimize --binary "$NAME" --layout-dir "$NAME layout" --train '"./$NAME" 2000000' \
          --build 'make CC=clang-22 && clang-22 -s main.o branchy.o -o "$NAME"' --test '"./$NAME"' --rounds 6 2>../said
        grep -q 'baseline stays' ../said || test -s "$NAME layout/layout.clusters"
        cp "$NAME" ../app"#,
    );
    project.assert_works("./app");
    assert_has(&project.text("said"), &["(100%) symbols in their order"]);
    assert_eq!(project.run("find . -name injected").stdout, "");
}

#[test]
fn a_later_build_applies_the_kept_files_alone() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN}"));
    project.run(r"mv app first && make clean && sed -i 's/$/  \r/; 3i\  ' hotblocks-layout/layout.*");
    let said = project.optimize("--binary app --build 'echo >>builds; make CC=clang-22' --apply");
    assert_has(&said, &["optimised app, with the layout in hotblocks-layout"]);
    assert_eq!(project.text("builds"), "\n");
    assert_eq!(project.read("app"), project.read("first"));

    project.write("hotblocks-layout/layout.order", "");
    assert_has(&project.refused(&format!("{MAKE} --apply")), &["layout.order is empty"]);
}

#[test]
fn the_kept_layout_is_the_previous_one_only_on_request() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN}"));
    project.write("hotblocks-layout/layout.clusters", "v1\nnot a line\n");
    assert_has(&project.refused(&format!("{MAKE} {TRAIN} --stable")), &["layout.clusters", "line 2"]);
    assert!(!project.optimize(&format!("{MAKE} {TRAIN}")).contains("kept:"));
    let clusters = project.text("hotblocks-layout/layout.clusters");
    project.optimize(&format!("{MAKE} --recording hotblocks-layout/app.profile --stable"));
    assert_eq!(project.text("hotblocks-layout/layout.clusters"), clusters);
    let said = project.optimize(&format!("{MAKE} --train './app 2500000' --stable"));
    assert!(said.contains("kept:     the previous shape of") && !said.contains("shape of 0"), "{said}");
}
