//! Cloning and pieces, judged by what the compiler and the linker make of them.

use std::collections::HashMap;

use crate::support::{Program, Toolchain, assert_has, maze};

pub fn stat(program: &Program, name: &str) -> f64 {
    program.json("stats.json")["outputs"][0]["binaries"][0][name].as_f64().unwrap()
}

/// Checks that each cluster is a part of `relinked` with just its blocks, and that the parts come in the order asked for.
pub fn assert_applied(program: &Program) {
    let binary = program.binary("relinked");
    let symbols = program.run("llvm-nm-22 --defined-only relinked").stdout;
    let addresses: HashMap<&str, u64> =
        symbols.lines().map(|line| (&line[19..], u64::from_str_radix(&line[..16], 16).unwrap())).collect();
    for text in program.text("app.clusters").split("\nf ").skip(1) {
        let name = text.lines().next().unwrap();
        let body = binary.body(program.function("relinked", name));
        for (number, cluster) in text.lines().filter_map(|line| line.strip_prefix("c ")).enumerate() {
            let symbol = if number == 0 { name.into() } else { format!("{name}.__part.{number}") };
            let part = body.parts().iter().rfind(|part| part.start.0 == addresses[&symbol[..]]).unwrap();
            let found: Vec<String> =
                body.blocks[part.blocks.clone()].iter().map(|block| block.id.0.to_string()).collect();
            assert_eq!(
                found,
                Vec::from_iter(cluster.split(' ').map(|block| block.split('.').next().unwrap())),
                "{symbol}"
            );
        }
    }
    assert!(program.text("app.order").lines().map(|symbol| addresses[symbol]).is_sorted());
}

#[test]
fn clones_are_made_as_written_and_save_what_was_forecast() {
    for (seed, version, effort) in [(1, 22, "normal"), (2, 19, "high"), (3, 22, "high")] {
        let program = maze(seed, 25, 2000).toolchain(Toolchain::x86_64(version)).flags("-g");
        let before = program.record();
        program.relink("app --no-cloning", "");
        let without = program.gain(&before);
        assert_eq!(stat(&program, "cloned_paths"), 0.0);
        program.relink(&format!("app --effort {effort}"), program.map_flags());
        let with = program.gain(&before);
        assert_applied(&program);
        assert!(
            stat(&program, "cloned_paths") > 10.0 && with > without + 0.03,
            "{with} with clones, {without} without"
        );
        assert!((stat(&program, "taken_branches_saved") - with).abs() < 0.04, "it saves {with}");
    }
}

#[test]
fn aarch64_gets_clones_but_no_pieces_and_no_flag() {
    let program = maze(4, 300, 1500).toolchain(Toolchain::aarch64(22));
    let before = program.record();
    program.relink("app", "");
    assert!(program.gain(&before) > 0.1 && stat(&program, "cloned_paths") > 10.0);
    assert!(!program.text("app.order").contains(".__part.") && !program.text("stats.json").contains("align"));
    assert_eq!(program.json("stats.json")["outputs"][0]["binaries"][0]["fits_cache"], false);
}

#[test]
fn pieces_save_cache_misses_in_a_large_program() {
    let program = maze(5, 400, 100);
    let before = program.record();
    let misses = |arguments| {
        program.relink(arguments, program.map_flags());
        assert_applied(&program);
        program.trace("", "relinked");
        program.json("trace.json")["l1i_misses"].as_f64().unwrap()
    };
    let whole = misses("app --no-cloning --no-pieces");
    assert_eq!(stat(&program, "hot_parts"), stat(&program, "hot_functions"));
    assert!(misses("app --no-cloning") < whole);
    assert!(stat(&program, "hot_parts") > stat(&program, "hot_functions") && program.gain(&before) > 0.1);
    assert!(!program.text("stats.json").contains("align"), "functions keep their alignment");
    assert_eq!(program.layout("app --threads 1"), program.layout("app --threads 7"));
}

#[test]
fn nothing_is_cloned_at_low_effort_or_for_an_old_compiler() {
    let program = maze(1, 25, 500);
    program.record();
    let clones = |arguments| program.layout(arguments)[0].contains("\np ");
    assert_eq!(
        ["app", "app --effort low", "app --no-repair", "app --llvm-version 18"].map(clones),
        [true, false, false, false]
    );
}

/// Two hot ways lead into `TAIL`, which is worth a copy.
const SHARED_TAIL: &str = "#include <stdio.h>
    volatile int sink;
    void may_throw(int x);
    __attribute__((noinline)) int f(int x) {
      if (x & 1) { sink = x; sink = 3; } else { sink += x; sink ^= 5; }
      TAIL;
      sink = 7; sink = 8; sink = 9;
      return sink;
    }
    __attribute__((noinline)) void may_throw(int x) { if (x % 5000 == 0) throw x; }
    int main() { int sum = 0; for (int i = 0; i < 50000; i++) sum += f(i); printf(\"%d\\n\", sum); }";

#[test]
fn blocks_that_the_compiler_cannot_copy_are_not_cloned() {
    let is_cloned = |tail: &str| {
        let program = Program::from_text("tail.cpp", &SHARED_TAIL.replace("TAIL", tail)).check();
        program.text("app.clusters").split("\nf ").any(|text| text.starts_with("_Z1fi\np "))
    };
    assert!(is_cloned("asm volatile(\"nop\")"));
    assert!(!is_cloned("asm volatile(\"only_once: nop\")"));
    assert!(!is_cloned("try { may_throw(x); } catch (int thrown) { return thrown; }"));
}

#[test]
fn a_function_with_nothing_to_gain_stays_as_it_is() {
    let source = "volatile int sink;
        int main(int argc, char **argv) { for (int i = 0; i < argc * 300000; i++) sink += i; }";
    let program = Program::from_text("plain.c", source).flags("-fno-unroll-loops");
    program.record();
    assert_has(&program.run("hotblocks layout app").stderr, &["0.0% fewer", "fits the instruction cache"]);
    let code = |name| {
        program
            .binary(name)
            .body(program.function(name, "main"))
            .blocks
            .iter()
            .map(|block| (block.id, block.size))
            .collect::<Vec<_>>()
    };
    program.relink("app", program.map_flags());
    assert_eq!((code("relinked"), stat(&program, "untouched_functions")), (code("app"), 1.0));
}

#[test]
fn clones_are_folded_in_a_binary_with_no_split_function() {
    let program = Program::from_text("tail.cpp", &SHARED_TAIL.replace("TAIL", "asm volatile(\"nop\")"));
    let before = program.record();
    program.relink("app --no-splitting", program.map_flags());
    let first = program.gain(&before);
    assert!(stat(&program, "cloned_paths") > 0.0 && !program.binary("relinked").is_laid_out());
    program.trace("--perf-data second.data --period 211", "relinked");
    program.relink("relinked second.data", "");
    assert!(program.gain(&before) > first - 0.01 && stat(&program, "taken_branches_saved").abs() < 0.02);
}

#[test]
fn a_function_that_other_units_may_define_is_not_cloned() {
    let source = SHARED_TAIL.replace("TAIL", "asm volatile(\"nop\")").replace("int f(", "inline int f(");
    assert!(!Program::from_text("tail.cpp", &source).check().text("app.clusters").contains("\np "));
}

#[test]
fn rust_beside_c_gets_the_flags_of_both() {
    let program = Program::from_text(
        "tail.cpp",
        &(SHARED_TAIL.replace("TAIL", "") + r#"asm(".ident \"rustc version 1.95.0\"");"#),
    );
    program.record();
    let printed = program.run("hotblocks layout app --clusters 'a b'").stderr;
    assert_has(&printed, &["config.toml", "-Clink-arg=-fuse-ld=lld", "-fbasic-block-sections=list="]);
}
