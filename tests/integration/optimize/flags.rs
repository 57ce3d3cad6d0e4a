//! What `hotblocks flags` prints, and what `layout` writes for each linker, in real builds.

use hotblocks::toolchain::flags::quoted;
use proptest::prelude::*;

use super::Project;
use crate::support::{Folder, Program, assert_has};

/// A folder whose name needs quotes in a shell, and cannot follow `-Wl,`.
const ODD: &str = r#""it's, odd""#;

/// Takes the sample through both builds with the flags that are printed for this toolchain.
fn build_by_hand(version: u32, linker: &str, lto: &str) {
    let project = Project::new();
    let (clang, options) = (format!("clang-{version}"), format!("--linker {linker} --lto {lto}"));
    let own = format!(
        "-O2 -Werror -Wno-return-type {}",
        if lto == "none" { "-fno-lto".into() } else { format!("-flto={lto}") }
    );
    let build = |files: &str| {
        let flags = |step| project.run_cleanly(&format!("hotblocks flags {step} --compiler {clang} {options} {files}"));
        let (compile, link) = (flags("compile").replace('\n', ""), flags("link").replace('\n', ""));
        project.run_cleanly(&format!(
            "{clang} {own} {compile} -c main.c; {clang} {own} {compile} -Dmain=run_machine -c branchy.c
            {clang} {own} {link} main.o branchy.o -o app"
        ));
        (compile, link)
    };
    build("");
    let files = format!("--clusters {ODD}/c --order {ODD}/o");
    let hint = project
        .run(&format!("mkdir {ODD}; hotblocks record ./app 2000000; hotblocks layout app {files} --linker {linker}"));
    let (compile, link) = build(&files);
    let hinted = |label| hint.stderr.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim();
    assert_eq!(compile, hinted("compile:"));
    let with_lto = if lto == "none" { String::new() } else { format!(" {}", hinted("with LTO: also link with")) };
    assert_eq!(link, hinted("link:").to_owned() + &with_lto);

    project.assert_works("./app");
    assert!(project.is_split("app"));
    if linker != "mold" {
        project.assert_follows("app", "it's, odd/o");
    }
    build(&format!("{files} --pack-functions"));
    let addresses = project.run("llvm-nm-22 app | grep -E ' (step|settle|depth|churn|tick|note)$'").stdout;
    assert!(addresses.lines().any(|line| !line[..16].ends_with('0')), "all are aligned:\n{addresses}");
}

macro_rules! toolchains {
    ($($name:ident: $version:literal, $linker:literal, $lto:literal;)*) => {$(
        #[test]
        fn $name() {
            build_by_hand($version, $linker, $lto);
        }
    )*};
}

toolchains! {
    lld: 22, "lld", "none";
    lld_with_thin_lto: 22, "lld", "thin";
    lld_16_with_full_lto: 16, "lld", "full";
    gnu_ld: 22, "bfd", "none";
    gnu_ld_with_thin_lto: 19, "bfd", "thin";
    gold: 16, "gold", "none";
    gold_with_thin_lto: 22, "gold", "thin";
    mold_with_thin_lto: 22, "mold", "thin";
}

#[test]
fn gnu_linkers_place_each_piece_and_each_odd_name() {
    let folder = Folder::new();
    let names = ["z", "a b", "*", "x)(;}", "é[1]", "/*q", "plain$1"];
    let function = |(index, name)| {
        format!(
            "int f{index}(int x) __asm__({name:?}); int f{index}(int x) {{ return x ? puts(\"{index}\") + 1 : getchar() + 2; }}\n"
        )
    };
    let functions: String = names.into_iter().enumerate().map(function).collect();
    let special = "__attribute__((cold)) void rare(void) { puts(\"\"); } void skipped(void) { puts(\"-\"); }";
    folder.write("a.c", format!("#include <stdio.h>\n{functions}{special} int main(void) {{ return 0; }}"));
    folder.write("clusters", "v1\nf z\nc 0\nc 2\n");
    let order = ["z.__part.1", "plain$1", "/*q", "rare", "é[1]", "z", "main", "x)(;}", "a b", "z.cold"];
    let parsed = hotblocks::emit::OrderFile::parse(order.join("\n").as_bytes()).unwrap();
    for linker in [hotblocks::emit::Linker::Bfd, hotblocks::emit::Linker::Gold] {
        folder.write(&format!("order.{}", linker.name()), linker.translate(&parsed).unwrap());
        let options = format!("--llvm-version 22 --linker {} --clusters clusters --order order", linker.name());
        let flags = |step| folder.run_cleanly(&format!("hotblocks flags {step} {options}")).replace('\n', " ");
        folder.run_cleanly(&format!("clang-22 -O2 a.c {} {} -o app && ./app", flags("compile"), flags("link")));
        let symbols = folder.run("llvm-nm-22 --numeric-sort --just-symbol-name app").stdout;
        let placed = symbols.lines().skip_while(|symbol| *symbol != order[0]).filter(|symbol| *symbol != "*");
        assert_eq!(Vec::from_iter(placed.take(order.len())), order, "{linker:?}");
    }
}

#[test]
fn rustc_with_each_linker() {
    for linker in ["lld", "bfd"] {
        let program = Program::new("panics.rs");
        let flags = |files: &str| {
            let of = |step| {
                program.run_cleanly(&format!("hotblocks flags {step} --compiler rustc --linker {linker} {files}"))
            };
            (of("compile") + &of("link")).replace('\n', " ")
        };
        program.compile("app", &flags(""));
        program.trace("--perf-data perf.data --period 211", "app");
        program.run(&format!("hotblocks layout app --linker {linker}"));
        program.compile("relinked", &flags("--clusters app.clusters --order app.order"));
        program.run("hotblocks verify relinked --clusters app.clusters --order app.order");
    }
}

#[test]
fn the_compiler_is_asked_for_its_version() {
    let folder = Folder::new();
    for (line, printed) in [
        ("CC='ccache clang-16' CCACHE_DIR=cache hotblocks flags compile", "-fbasic-block-sections=labels\n"),
        (
            "ln -s $(which clang-19) 'my cc'; CC=gcc hotblocks flags compile --compiler './my cc'",
            "-fbasic-block-address-map\n",
        ),
        ("hotblocks flags --llvm-version 20", "compile:  -fbasic-block-address-map\nlink:     -Wl,--build-id\n"),
        ("hotblocks flags link --llvm-version 20 --json", "[\"-Wl,--build-id\"]\n"),
    ] {
        assert_eq!(folder.run_cleanly(line), printed);
    }
    for (compiler, words) in [
        ("gcc", "GCC, which cannot take a layout"),
        ("echo clang version 14.0.6", "clang 14, which is too old"),
        ("absent", "cannot run absent"),
        ("ls", "neither clang nor rustc"),
    ] {
        assert_has(&folder.expect(1, &format!("hotblocks flags --compiler '{compiler}'")).stderr, &[words]);
    }
}

#[test]
fn a_path_that_rustflags_cannot_hold_is_refused() {
    let (folder, line) = (Folder::new(), "hotblocks flags --compiler rustc --clusters 'a b/c' --order 'a b/o'");
    assert_has(&folder.expect(1, line).stderr, &["a b/c has white space", "--json"]);
    assert_has(&folder.run_cleanly(&format!("{line} --json")), &["a b/c\""]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 40, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_shell_reads_quoted_arguments_back(arguments in prop::collection::vec("[ -~\n\té]{0,8}", 1..6)) {
        let line = format!("printf '%s\\0' {}", quoted(&arguments));
        let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout;
        prop_assert_eq!(String::from_utf8(printed).unwrap(), arguments.join("\0") + "\0");
    }
}
