//! A stripped binary and its debug file.

use crate::support::{Example, Program};

const SPLIT: &str = "objcopy --only-keep-debug wordcount wordcount.debug";

#[test]
fn given_on_the_command_line() {
    let example = Example::new();
    example.run(&format!("{SPLIT}; strip wordcount -o no-symbols; llvm-strip-22 wordcount -o no-map"));
    example.assert_refused("no-symbols", &["stripped", "--debug-file"]);
    example.assert_refused("no-map", &["no basic-block address map", "do not strip"]);
    example.assert_refused("wordcount.debug", &["it is a debug file", "--debug-file"]);
    for arguments in [
        "no-symbols --debug-file wordcount.debug",
        "no-map --debug-file wordcount.debug",
        "no-map --debug-file wordcount",
    ] {
        assert_eq!(example.layout(arguments), example.layout("wordcount"));
    }
}

#[test]
fn found_by_its_link() {
    let example = Example::new();
    example.run(SPLIT);
    for (folder, debug) in [("a", "app.debug"), ("b", ".debug/app.debug"), ("c", ".debug/app")] {
        example.write(&format!("{folder}/{debug}"), example.read("wordcount.debug"));
        example
            .run(&format!("llvm-objcopy-22 --strip-all --add-gnu-debuglink={folder}/{debug} wordcount {folder}/app"));
        assert_eq!(example.layout(&format!("{folder}/app")), example.layout("wordcount"));
    }
}

#[test]
fn one_without_the_map_adds_only_its_symbols() {
    let example = Example::new();
    example.run(&format!("{SPLIT}; llvm-objcopy-22 -R .llvm_bb_addr_map wordcount.debug; strip wordcount -o app"));
    assert_eq!(example.layout("app --debug-file wordcount.debug"), example.layout("wordcount"));
}

#[test]
fn another_builds_is_refused() {
    let program = Program::new("branchy.c");
    program.record();
    program.compile("other", "-fbasic-block-address-map -g");
    program.run("objcopy --only-keep-debug other other.debug; strip app -o stripped");
    program.assert_refused("app --debug-file other.debug", &["other.debug", "not the debug file"]);
    program.assert_refused("stripped --debug-file other.debug", &["stripped", "same link"]);
    program.assert_refused("app --debug-file missing", &["missing", "cannot open"]);
}
