//! `verify` passes what the real toolchain applied, and catches each way in which that fails in silence.

use crate::support::{Folder, Program, Toolchain, assert_has};

const VERIFY: &str = "hotblocks verify relinked --clusters app.clusters --order app.order";
const CLUSTERS: &str = "-ffunction-sections -fbasic-block-sections=list=app.clusters";
const ORDER: &str = "-Wl,--symbol-ordering-file=app.order,--no-warn-symbol-ordering";

fn laid_out(program: Program) -> Program {
    program.record();
    program.run("hotblocks layout app");
    program
}

/// Checks that every measure is whole, and returns the report.
#[track_caller]
fn assert_applied(folder: &Folder, command: &str) -> String {
    let report = folder.run_cleanly(command);
    assert!(report.lines().all(|line| !line.contains("%)") || line.contains("(100%)")), "{report}");
    report
}

#[track_caller]
fn assert_caught(folder: &Folder, command: &str, cause: &[&str]) -> String {
    let printed = folder.expect(1, command);
    assert_has(&printed.stderr, &["the layout was not applied"]);
    assert_has(&printed.stderr, cause);
    printed.stdout
}

/// Checks that the failure says what was `seen`, and blames no tool.
#[track_caller]
fn assert_only_seen(folder: &Folder, command: &str, seen: &str) {
    let failure = folder.expect(1, command).stderr;
    assert_has(&failure, &["the layout was not applied", seen]);
    for guess in ["LTO", "lld", "cache", "Cargo", "old code"] {
        assert!(!failure.contains(guess), "{failure}");
    }
}

#[test]
fn what_was_applied_passes_and_the_baseline_fails() {
    for (source, toolchain, flags) in [
        ("branchy.c", Toolchain::x86_64(16), ""),
        ("branchy.c", Toolchain::x86_64(19), "-flto=thin"),
        ("branchy.c", Toolchain::aarch64(19), ""),
        ("branchy.c", Toolchain::aarch64(22), ""),
        ("exceptions.cpp", Toolchain::x86_64(22), ""),
        ("exceptions.cpp", Toolchain::aarch64(22), ""),
        ("twins.c", Toolchain::x86_64(22), "-gmlt"),
        ("panics.rs", Toolchain::x86_64(22), ""),
    ] {
        let program = Program::new(source).toolchain(toolchain).flags(flags);
        program.record();
        program.relink("app", "");
        assert_has(&assert_applied(&program, VERIFY), &["its symbols", "symbols in their order"]);
        if toolchain.version >= 19 {
            program.relink("app", program.map_flags());
            assert_has(&assert_applied(&program, VERIFY), &["its address map", "blocks:"]);
        }
        assert_caught(&program, "hotblocks verify app", &["older than"]);
    }
}

#[test]
fn lto_is_blamed_only_where_the_binary_shows_it() {
    let program = laid_out(Program::new("branchy.c").flags("-flto"));
    for map in ["", program.map_flags()] {
        program.compile("relinked", &format!("{CLUSTERS} {ORDER} {map}"));
        assert_caught(&program, VERIFY, &["`ld-temp.o` shows", "--lto-basic-block-sections=FILE"]);
    }

    // ThinLTO promotes `step` when it imports `run`.
    let program = Program::from_text("main.c", "int run(int); int main(int n, char **v) { return run(n); }");
    program.write(
        "run.c",
        "__attribute__((noinline)) static int step(int n) { return 9 / n; } int run(int n) { return step(n); }",
    );
    program.write("app.clusters", "v1\nf main\nc 0\nc 1\n");
    let verify = "hotblocks verify relinked --clusters app.clusters";
    program.compile("relinked", "run.c -flto=thin");
    assert_caught(&program, verify, &["`step.llvm.", "built with LTO"]);
    program.compile("relinked", "run.c");
    assert_only_seen(&program, verify, "no function of relinked is split: `main` lacks the part `main.__part.1`");
}

#[test]
fn a_function_that_the_compiler_knows_by_another_name() {
    let source = "volatile int v;
        #define BODY { if (n > 1) v = 1; return v; }
        int step_new(int n) BODY
        int plain(int n) BODY
        __asm__(\".symver step_new, step@@V1, remove\");";
    let program = Program::from_text("lib.c", source).flags("-O0 -fPIC -shared -Wl,--version-script=versions");
    program.write("versions", "V1 { global: *; };");
    program.write("app.clusters", "v1\nf step\nc 0 2\nc 1\nf plain\nc 0 2\nc 1\n");
    let verify = "hotblocks verify relinked --clusters app.clusters";
    program.compile("relinked", CLUSTERS);
    assert_only_seen(&program, verify, "`step` lacks the part `step.__part.1`");
    program.compile("relinked", &format!("{CLUSTERS} {}", program.map_flags()));
    assert_only_seen(&program, verify, "`step` has blocks 0 1 2 where the file lists 0 2");
}

#[test]
fn the_thin_lto_cache() {
    let program = laid_out(Program::new("branchy.c").flags("-flto=thin"));
    let cached = format!("{} -Wl,--thinlto-cache-dir=cache", program.map_flags());
    program.write("app.clusters", "v1\nf step\nc 0\n");
    program.compile("relinked", &format!("{cached} -Wl,--lto-basic-block-sections=$PWD/app.clusters"));
    program.relink("app", &cached);
    assert_only_seen(&program, VERIFY, "where the file lists");
    program.run("rm -r cache");
    program.relink("app", &cached);
    assert_applied(&program, VERIFY);
}

#[test]
fn cargo_returning_old_code_and_changing_names() {
    let program = Program::new("panics.rs");
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[[bin]]\nname = 'app'\npath = 'panics.rs'\n[workspace]";
    program.write("Cargo.toml", manifest);
    let build = |flags: &str, settings: &str, output: &str| {
        let flags = format!("RUSTFLAGS=\"{} {flags}\"", program.map_flags());
        let cargo = "cargo build -q --release --target-dir target";
        program.run(&format!("{flags} {settings} {cargo}; cp -p target/release/app {output}"));
    };
    build("", "", "app");
    program.trace("--perf-data perf.data --period 211", "app");
    let flags =
        format!("-Cllvm-args=-basic-block-sections=$PWD/app.clusters -Clink-arg={}", ORDER.replace("=", "=$PWD/"));

    program.run("hotblocks layout app --no-block-order");
    build(&flags, "", "relinked");
    assert_applied(&program, VERIFY);
    program.run("hotblocks layout app");
    build(&flags, "", "relinked");
    assert_caught(&program, VERIFY, &["Cargo does not rebuild", "older than"]);

    build(&flags, "CARGO_PROFILE_RELEASE_DEBUG=1", "relinked");
    assert_caught(&program, VERIFY, &["unknown names", "another hash"]);
}

#[test]
fn unknown_names() {
    let program = laid_out(Program::new("branchy.c"));
    for map in ["", program.map_flags()] {
        program.compile("relinked", &format!("{CLUSTERS} {ORDER} {map} -Dsettle=renamed"));
        assert_caught(&program, VERIFY, &["unknown names, such as `settle`"]);
        program.run(&format!("{VERIFY} --at-least 50"));
    }
    program.write("app.clusters", "v1\nf \x1b[2J\nc 0\n");
    assert_caught(&program, "hotblocks verify app --clusters app.clusters --ignore-absent", &["`\\u{1b}[2J`"]);
}

#[test]
fn unknown_block_ids() {
    let program = laid_out(Program::new("branchy.c"));
    // Another optimisation level numbers the blocks anew.
    program.compile(
        "relinked",
        &format!("{CLUSTERS} {ORDER} {} -O1 -Wno-backend-plugin 2>/dev/null", program.map_flags()),
    );
    assert_caught(&program, VERIFY, &["unknown block ids"]);

    program.write("app.clusters", "v1\nf step\nc 0 1 900 2\n");
    program.compile("relinked", &format!("{CLUSTERS} {ORDER} {}", program.map_flags()));
    assert_caught(&program, VERIFY, &["unknown block ids", "`step` has no block 900"]);
}

#[test]
fn clones_are_counted_and_missed() {
    let program = Program::from_text(
        "join.c",
        "volatile int v; int main(int n) { if (n > 1) v = 1; else { v = 2; v = 3; } v = 4; return v == 9; }",
    );
    let program = program.flags("-O0 -w");
    let build = |clusters: &str| {
        program.write("app.clusters", clusters);
        program.compile("relinked", &format!("{CLUSTERS} {}", program.map_flags()));
    };
    let verify = "hotblocks verify relinked --clusters app.clusters";
    build("v1\nf main\np 1 3\nc 0 1 3.1 2 3\n");
    assert_has(&assert_applied(&program, verify), &["clones:   1 of 1"]);
    build("v1\nf main\nc 0 1 3.1 2 3\n");
    assert_has(&assert_caught(&program, verify, &["lacks clones, such as in `main`"]), &["clones:   0 of 1"]);
}

#[test]
fn the_liberties_of_the_compiler_are_no_failure() {
    let program = Program::new("branchy.c").flags("-O0");
    for clusters in ["c 2 0 1", "c 2 1\nc 0 3", "c 1 2"] {
        program.write("app.clusters", format!("v1\nf settle\n{clusters}\n"));
        for map in ["", program.map_flags()] {
            program.compile("relinked", &format!("{CLUSTERS} {map}"));
            assert_has(&assert_applied(&program, "hotblocks verify relinked --clusters app.clusters"), &["1 of 1"]);
        }
    }
}

#[test]
fn a_dialect_too_new_and_units_without_debug_info() {
    let program = laid_out(Program::new("branchy.c").toolchain(Toolchain::x86_64(16)));
    program.relink("app --llvm-version 19", "");
    assert_caught(&program, VERIFY, &["LLVM 16", "--llvm-version 16"]);

    let program = laid_out(Program::new("twins.c").flags("-gmlt"));
    program.relink("app", &format!("-g0 {}", program.map_flags()));
    assert_caught(&program, VERIFY, &["`pick`", "add -gmlt"]);
}

#[test]
fn a_symbol_order_that_was_not_given() {
    let program = laid_out(Program::new("branchy.c"));
    // So small a program may be laid out in the order of its source.
    program.run("tac app.order >backwards; mv backwards app.order");
    program.compile("relinked", CLUSTERS);
    assert_only_seen(&program, VERIFY, "but lies after it");
    program.compile("relinked", &format!("{CLUSTERS} -fuse-ld=mold"));
    assert_caught(&program, VERIFY, &["linked by mold"]);
    program.compile("relinked", &format!("{CLUSTERS} -fuse-ld=bfd"));
    assert_only_seen(&program, VERIFY, "but lies after it");
    assert_applied(&program, "hotblocks verify relinked --clusters app.clusters");
    // Each output section is ordered by itself.
    program.compile("relinked", &format!("{CLUSTERS} {ORDER} -Wl,-z,keep-text-section-prefix"));
    assert_applied(&program, VERIFY);
}

#[test]
fn orders_for_gnu_ld_and_gold() {
    let program = Program::new("branchy.c");
    program.record();
    for linker in ["bfd", "gold"] {
        program.relink(&format!("app --linker {linker}"), program.map_flags());
        assert_has(&assert_applied(&program, VERIFY), &["symbols in their order"]);
        let mistaken = program.expect(1, &format!("{VERIFY}.{linker}"));
        assert_has(&mistaken.stderr, &["name the symbol order that was written beside it"]);
    }
}

#[test]
fn one_pair_of_files_for_several_binaries() {
    let program = Program::new("twins.c");
    let build = |flags: [&str; 2]| {
        let compiler = "clang-22 -O2 -gmlt -fuse-ld=lld -Wl,--build-id -fbasic-block-address-map";
        program.run_cleanly(&format!("{compiler} {} -shared -fPIC twins_other.c -o libapp.so", flags[1]));
        program.run_cleanly(&format!("{compiler} {} twins.c -L. -lapp -Wl,-rpath,'$ORIGIN' -o app", flags[0]));
    };
    build(["", ""]);
    program.trace("--perf-data perf.data --period 211", "app");
    program.run("hotblocks layout app --binary libapp.so --combine");
    let flags = format!("{CLUSTERS} {ORDER}");
    build([&flags, &flags]);
    assert_has(&assert_applied(&program, "hotblocks verify app libapp.so"), &["binary:   libapp.so"]);
    assert_caught(&program, "hotblocks verify app", &["name all of these"]);
    program.run("hotblocks verify app --ignore-absent");
    build([&flags, ""]);
    assert_caught(&program, "hotblocks verify app libapp.so", &["of libapp.so", "`pick`"]);
}

#[test]
fn nothing_passes_for_want_of_evidence() {
    let program = laid_out(Program::new("branchy.c"));
    program.relink("app", "");
    program.run("objcopy --only-keep-debug relinked symbols; strip relinked; : >empty");
    assert_has(&program.expect(1, VERIFY).stderr, &["relinked: it is stripped", "--debug-file"]);
    assert_applied(&program, &format!("{VERIFY} --debug-file symbols"));
    assert_caught(&program, "hotblocks verify app --clusters empty --order empty", &["name no function"]);
    program.write("parts.order", "main\nstep\nstep.cold\n");
    assert_caught(&program, "hotblocks verify app --clusters empty --order parts.order", &["cluster file is empty"]);
    let swapped = program.expect(1, "hotblocks verify app --clusters app.order --order app.clusters");
    assert_has(&swapped.stderr, &["app.order: line 1"]);

    program.write("whole.clusters", "v1\nf step\nc 0 2 1\n");
    program.compile("plain", "");
    assert_caught(&program, "hotblocks verify plain --clusters whole.clusters", &["address map"]);
}

#[test]
fn a_binary_that_shows_nothing_gets_a_note() {
    let program = Program::new("branchy.c");
    program.record();
    program.relink("app", "");
    program.run("echo 'int other(void) { return 1; }' | clang-22 -xc -shared - -o unrelated");
    for share in ["95%", "95", "0.95"] {
        let report = assert_applied(&program, &format!("{VERIFY} unrelated --at-least {share}"));
        let (first, second) = report.split_once("binary:   unrelated").unwrap();
        assert!(!first.contains("not checked") && second.contains("not checked"), "{report}");
    }
}
