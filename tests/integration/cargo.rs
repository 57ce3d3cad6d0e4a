//! `cargo hotblocks`, on real projects and the real Cargo.

use std::fs;

use crate::support::{Folder, assert_has, repository};

/// The tests' own Cargo must not pass its settings on.
const CLEAN: &str = "unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR";

/// A program that works for a fraction of a second, and prints which settings reached it.
const PROGRAM: &str = r#"
#![allow(unexpected_cfgs)]
use std::hint::black_box;

#[inline(never)]
pub fn step(value: u64) -> u64 {
    if value % 61 == 0 { return black_box(value) / 3 + black_box(7); }
    if value == u64::MAX { println!("never {value}"); }
    value.rotate_left(7) ^ black_box(value) * 31
}

pub fn main() {
    let seed = std::env::args().nth(1).map_or(1, |word| word.len() as u64);
    let sum = (0..20_000_000).fold(seed, |sum, round| step(sum.wrapping_add(round)));
    let settings = [(cfg!(one), "one"), (cfg!(two), "two"), (cfg!(feature = "extra"), "extra")];
    println!("{sum} {:?}", settings.iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>());
}
"#;

fn package(folder: &Folder, place: &str, name: &str, more: &str) {
    let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n[features]\nextra = []\n{more}");
    folder.write(&format!("{place}/Cargo.toml"), manifest);
    folder.write(&format!("{place}/src/main.rs"), PROGRAM);
}

fn project(more: &str) -> Folder {
    let folder = Folder::new();
    package(&folder, ".", "app", &format!("[workspace]\n{more}"));
    folder
}

/// Runs a line that must succeed, and returns all that it printed.
#[track_caller]
fn run(folder: &Folder, line: &str) -> String {
    let printed = folder.run(&format!("{CLEAN}; {line}"));
    printed.stdout + &printed.stderr
}

#[track_caller]
fn assert_fails(folder: &Folder, line: &str, words: &[&str]) {
    assert_has(&folder.expect(1, &format!("{CLEAN}; {line}")).stderr, words);
}

#[track_caller]
fn assert_laid_out(folder: &Folder, binary: &str) {
    let files = "--clusters hotblocks-layout/layout.clusters --order hotblocks-layout/layout.order";
    assert_has(&run(folder, &format!("hotblocks verify {binary} {files} --at-least 100")), &["blocks:"]);
}

#[test]
fn the_guide() {
    let guide = fs::read_to_string(repository("docs/rust.md")).unwrap();
    let blocks = Vec::from_iter(guide.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    assert!(blocks.len() >= 3);
    let folder = project("");
    for block in blocks {
        // Timing is tested with the loop, and here a slower result would be a matter of chance.
        run(&folder, &block.replace("--test ", "# "));
        assert_laid_out(&folder, "target/release/app");
        run(&folder, "rm target/release/app");
    }
}

#[test]
fn a_workspace_at_an_awkward_path_with_its_own_profile_and_config() {
    let (folder, top) = (Folder::new(), "it's \"a\", $place");
    let profile = "[profile.fast]\ninherits = 'release'\nlto = 'thin'\nstrip = true\n";
    folder.write(
        &format!("{top}/Cargo.toml"),
        format!("[workspace]\nmembers = ['app', 'other']\nresolver = '3'\n{profile}"),
    );
    let config = "[build]\nrustflags = '--cfg two'\n[target.'cfg(unix)']\nrustflags = ['--cfg', 'one']\n";
    folder.write(&format!("{top}/.cargo/config.toml"), config);
    ["app", "other"].iter().for_each(|name| package(&folder, &format!("{top}/{name}"), name, ""));

    let options = "-p app --profile fast --features extra";
    let printed =
        run(&folder, &format!("cd it*/other; TMPDIR=$PWD cargo hotblocks optimize {options} -- 'a \"b\"; c'"));
    assert_has(&printed, &["(100%) functions", "optimised"]);
    let output = run(&folder, "it*/target/fast/app 'a \"b\"; c'");
    assert_has(&output, &[r#"["one", "extra"]"#]);
    assert_has(&run(&folder, "nm it*/target/fast/app"), &["no symbols"]);
    assert!(folder.path(&format!("{top}/hotblocks-layout/layout.clusters")).exists());
    assert!(!folder.path(&format!("{top}/target/fast/other")).exists());
}

#[test]
fn flags_are_kept_wherever_they_come_from() {
    let folder = project("");
    folder.write(".cargo/config.toml", "[build]\nrustflags = '--cfg one'\n");
    for (variables, options, settings) in [
        ("", "", r#"["one"]"#),
        ("RUSTFLAGS='--cfg  two -Dwarnings'", "", r#"["two"]"#),
        ("RUSTFLAGS=", "", "[]"),
        (r"RUSTFLAGS=--cfg=one CARGO_ENCODED_RUSTFLAGS=$'--cfg=two\x1f--cfg=x=\x22a b\x22'", "", r#"["two"]"#),
        ("", r#"--config 'target."cfg(unix)".rustflags = ["--cfg=one", "--cfg=two"]'"#, r#"["one", "two"]"#),
    ] {
        assert_has(&run(&folder, &format!("$({variables} cargo hotblocks build {options})")), &[settings]);
    }
}

#[test]
fn other_linkers_and_ways_to_strip() {
    let folder = project("");
    for (flags, words) in [
        ("-Clink-arg=-fuse-ld=bfd", "optimised"),
        ("-Clink-arg=-fuse-ld=gold", "gold cannot take a layout"),
        ("-Clinker-plugin-lto", "optimised"),
    ] {
        assert_has(&run(&folder, &format!("RUSTFLAGS={flags} cargo hotblocks optimize")), &[words]);
        assert_laid_out(&folder, "target/release/app");
    }
    for command in [
        "RUSTFLAGS='-C link-arg=-Wl,-s' cargo hotblocks optimize",
        "cargo hotblocks optimize --config profile.release.package.app.strip=true",
    ] {
        run(&folder, command);
        assert_has(&run(&folder, "nm target/release/app; target/release/app"), &["no symbols"]);
    }
}

#[test]
fn generated_code_is_the_same_in_both_builds() {
    let folder = project("[profile.release]\ndebug = 1\n");
    folder.write("template.rs", PROGRAM.replace("#![", "#["));
    folder.write(
        "build.rs",
        r#"fn main() { std::fs::copy("template.rs", std::env::var("OUT_DIR").unwrap() + "/made.rs").unwrap(); }"#,
    );
    let main = r#"mod made { include!(concat!(env!("OUT_DIR"), "/made.rs")); } fn main() { made::main(); eprintln!(env!("OUT_DIR")); }"#;
    folder.write("src/main.rs", main);
    let before = run(&folder, "$(cargo hotblocks build 2>/dev/null)");
    run(&folder, "cargo hotblocks optimize");
    assert_laid_out(&folder, "target/release/app");
    assert_eq!(run(&folder, "target/release/app"), before);

    // The printed flags do as much, and a second layout under the same name is not taken for the first.
    let flags = "hotblocks flags --compiler rustc";
    for options in ["", "--no-splitting"] {
        run(&folder, &format!("RUSTFLAGS=\"$({flags} compile) $({flags} link)\" cargo build --release"));
        let before = run(&folder, "target/release/app");
        let hint = run(
            &folder,
            &format!("hotblocks record target/release/app; hotblocks layout target/release/app {options}"),
        );
        let hint = hint.split_once("in RUSTFLAGS: ").unwrap().1.trim();
        run(&folder, &format!("RUSTFLAGS='{hint} -Cllvm-args=-basic-block-address-map' cargo build --release"));
        run(&folder, "hotblocks verify target/release/app --at-least 100");
        assert_eq!(run(&folder, "target/release/app"), before);
    }
}

#[test]
fn several_binaries_and_a_library() {
    let folder = project("[lib]\nname = 'plugin'\ncrate-type = ['cdylib']\n");
    folder.write("src/bin/aid.rs", PROGRAM);
    folder.write("src/lib.rs", format!("{PROGRAM} #[unsafe(no_mangle)] extern \"C\" fn work() {{ main() }}"));
    assert_fails(&folder, "cargo hotblocks optimize", &["several binaries (aid, app)", "--bin"]);
    run(&folder, "cargo hotblocks optimize --train 'target/release/aid; target/release/app'");
    assert_laid_out(&folder, "target/release/aid target/release/app");
    run(&folder, "sed -i \"1a default-run = 'app'\" Cargo.toml");
    assert_has(&run(&folder, "cargo hotblocks optimize"), &["train:    ./target/release/app"]);

    assert_fails(&folder, "cargo hotblocks optimize --lib", &["a library cannot be run"]);
    // The recorder notices the library only after a while.
    folder.write("load.py", "import ctypes\nfor _ in range(10): ctypes.CDLL('target/release/libplugin.so').work()");
    run(&folder, "cargo hotblocks optimize --lib --train 'python3 load.py'");
    assert_laid_out(&folder, "target/release/libplugin.so");
}

#[test]
fn recordings_belong_to_their_build() {
    let folder = project("");
    assert_has(&run(&folder, "cargo hotblocks run; cargo hotblocks optimize"), &["has recorded this build"]);
    assert_fails(&folder, "cargo hotblocks layout -F extra", &["this build has no recording"]);
    assert_has(&run(&folder, "cargo hotblocks optimize -F extra"), &["train:    ./target/release/app"]);
    folder.expect(3, "cargo hotblocks run --train 'exit 3'");
    assert_fails(&folder, "cargo hotblocks clean; cargo hotblocks layout", &["this build has no recording"]);
}

#[test]
fn a_failure_shows_its_cause_and_keeps_the_binary() {
    let folder = project("");
    assert_fails(&folder, "cargo hotblocks optimize --profile none", &["profile `none` is not defined"]);
    assert_fails(&folder, "cargo hotblocks optimize --manifest-path no/Cargo.toml", &["no/Cargo.toml"]);
    run(&folder, "cargo hotblocks optimize");
    let before = folder.read("target/release/app");
    assert_fails(&folder, "cargo hotblocks optimize --train 'cargo run --release'", &["run the binary by its path"]);
    // The hashes in Rust's names follow the profile.
    assert_fails(&folder, "CARGO_PROFILE_RELEASE_DEBUG=1 cargo hotblocks optimize --apply", &["another hash"]);
    folder.write("src/main.rs", "fn main() { missing() }");
    assert_fails(&folder, "cargo hotblocks optimize", &["cannot find function `missing`", "the build failed"]);
    assert!(folder.read("target/release/app") == before);
}

#[test]
fn a_failure_after_run_keeps_the_optimised_binary() {
    let folder = project("");
    run(&folder, "cargo hotblocks run; cargo hotblocks layout; test -s hotblocks-layout/app.profile");
    run(&folder, "cargo hotblocks optimize; cp target/release/app before");
    assert_fails(&folder, "cargo hotblocks optimize --test false", &["the test command"]);
    run(&folder, "cmp target/release/app before");
}

#[test]
fn a_stripped_build_is_recorded_in_production() {
    let (folder, copy) = (project("[profile.release]\nstrip = true\n"), "target/hotblocks/unstripped/release/app");
    assert_has(&run(&folder, "cp $(cargo hotblocks build) deployed"), &[copy]);
    run(&folder, "hotblocks record --density 3 -o production.data ./deployed");
    let printed =
        run(&folder, &format!("cargo hotblocks optimize --recording production.data --profiled-binary {copy}"));
    assert_has(&printed, &["(100%) functions laid out", "optimised"]);
}

#[test]
fn a_result_that_fails_its_check_gives_way_to_the_baseline() {
    let folder = project("");
    let train = "cp -n target/release/app baseline; target/release/app; cmp target/release/app baseline";
    assert_fails(&folder, &format!("cargo hotblocks optimize --train '{train}'"), &["the result is rejected"]);
    run(&folder, "cmp target/release/app baseline; test -s hotblocks-layout/app.profile");
    let second = "cargo hotblocks optimize 2>&1 | grep \"another run\"";
    run(&folder, &format!("cargo hotblocks optimize --no-splitting --skip '*::main' --check '{second}'"));
    assert!(!folder.text("hotblocks-layout/layout.order").contains(".cold"));
}

#[test]
fn a_backtrace_names_the_functions_of_cold_parts() {
    let folder = project("");
    let panics = PROGRAM.replace(
        "if value == u64::MAX {",
        "if FAILS.get().is_some() { panic!(\"in {value}\"); }\n if value == u64::MAX {",
    );
    let panics =
        panics.replace("let seed", "if std::env::var_os(\"FAIL\").is_some() { FAILS.set(()).unwrap(); }\n let seed");
    folder.write("src/main.rs", panics + "static FAILS: std::sync::OnceLock<()> = std::sync::OnceLock::new();");
    run(&folder, "cargo hotblocks optimize");
    assert_has(&folder.expect(101, "FAIL=1 RUST_BACKTRACE=1 target/release/app").stderr, &["app::step.cold"]);
}

#[test]
fn a_path_that_the_compiler_refuses_is_left_out() {
    let folder = project("");
    run(&folder, "cargo hotblocks optimize; sed -i '0,/^f .*step.*/s//&\\np 0 999/' hotblocks-layout/layout.clusters");
    assert_has(
        &run(&folder, "cargo hotblocks optimize --apply"),
        &["again, without clones in 1 function", "optimised"],
    );
}
