//! Names that the linker changes, and places that a program relies on.

use super::{assert_hazards, assert_verified, check, is_split, symbols};
use crate::support::{Program, Toolchain, assert_has};

/// `STEP(name, n)` defines a function that is worth reordering and splitting.
const STEP: &str = r#"
    #include <stdio.h>
    static volatile unsigned sink;
    #define STEP(name, n) __attribute__((noinline)) unsigned name(unsigned x) { \
      if (x == 0xfffffff0) puts(#name); if (x % 16 == n) { sink = x / 7; x += n; } return x * 3 + n; }
"#;

/// A `main` that evaluates `expression` many times.
fn main_of(expression: &str) -> String {
    format!(
        r#"int main(void) {{ unsigned x = 1; for (int i = 0; i < 30000; i++) x = {expression}; printf("%u\n", x); }}"#
    )
}

#[test]
fn functions_that_symver_renames_are_left_alone() {
    let library = r#"STEP(step_old, 1) STEP(step_new, 2) STEP(hash_new, 3) static STEP(inner, 4)
        unsigned outer(unsigned x) { return inner(x) + 1; }
        asm(".symver step_old, step@V1, remove\n.symver step_new, step@@V2, remove\n.symver hash_new, hash@@V2, remove");"#;
    let declarations = r#"unsigned step(unsigned), older(unsigned), hash(unsigned), outer(unsigned);
        asm(".symver older, step@V1");"#;
    for linker in ["lld", "bfd", "gold"] {
        let program = Program::from_text("lib.c", &format!("{STEP}{library}"))
            .flags(&format!("-fuse-ld={linker} -shared -fPIC -Wl,--version-script=versions -fbasic-block-address-map"));
        program.write("versions", "V1 { global: step; outer; local: *; }; V2 { global: step; hash; } V1;");
        program.write("main.c", format!("{STEP}{declarations}{}", main_of("outer(hash(step(older(x + i))))")));
        program.build();
        program.run("cp app libstep.so; clang-22 -O2 main.c -L. -lstep '-Wl,-rpath,$ORIGIN' -o main");
        let before = program.trace("--perf-data perf.data --period 211", "main").output;
        program.relink(&format!("app --linker {linker}"), "");
        assert_verified(&program);
        assert_eq!(program.run_cleanly("cp relinked libstep.so; ./main"), before);
        assert_has(&program.text("app.clusters"), &["f inner\n", "f outer\n"]);
        assert!(!program.text("app.order").contains("hash"), "{linker}");
    }
}

#[test]
fn a_name_from_defsym_does_not_lend_its_clusters_to_the_old_function() {
    let functions = "STEP(new, 1) STEP(wrapped, 2) unsigned old(unsigned x) { return x + 1; }";
    let wrapper = "unsigned old(unsigned), wrapped(unsigned), __real_wrapped(unsigned);
        __attribute__((noinline)) unsigned __wrap_wrapped(unsigned x) { return __real_wrapped(x) + 1; }";
    for linker in ["lld", "bfd", "gold"] {
        let source = format!("{STEP}{wrapper}{}", main_of("old(wrapped(x + i))"));
        let program = Program::from_text("app.c", &source)
            .flags(&format!("other.c -fuse-ld={linker} -Wl,--defsym=old=new,--wrap=wrapped -fbasic-block-address-map"));
        program.write("other.c", format!("{STEP}{functions}"));
        let before = program.record();
        program.relink(&format!("app --linker {linker}"), "");
        program.gain(&before);
        assert_verified(&program);
        assert_has(&program.text("app.clusters"), &["f new\n", "f wrapped\n"]);
    }
}

#[test]
fn gnu_linkers_order_names_outside_ascii() {
    let functions = "STEP(a, 1) STEP(名前, 2) STEP(b, 3) STEP(é, 4) STEP(c, 5) STEP(unused, 6)";
    for linker in ["bfd", "gold"] {
        let program = Program::from_text("app.c", &format!("{STEP}{functions}{}", main_of("c(é(a(名前(b(x + i)))))")));
        let before = program.record();
        program.relink(&format!("app --linker {linker}"), "");
        program.gain(&before);
        let order = program.text("app.order");
        assert_has(&order, &["名前\n", "é.cold\n"]);
        let placed = symbols(&program, "relinked").into_iter().skip_while(|symbol| !order.starts_with(&symbol[..]));
        assert_eq!(Vec::from_iter(placed.take(order.lines().count())), Vec::from_iter(order.lines()));
    }
}

#[test]
fn a_named_section_keeps_its_order() {
    let source = r#"//# flags: other.c
        #define OWN __attribute__((section("own")))
        extern const char __start_own[];
        OWN STEP(first, 1) OWN static STEP(twin, 2) OWN STEP(last, 3)
        unsigned (*volatile all[])(unsigned) = {first, twin, last}, other(unsigned);
        int main(void) {
          unsigned x = 1;
          for (int i = 0; i < 30000; i++) x = other(last(x + i));
          printf("%u %d %d\n", x, (void *)all[0] == __start_own, (void *)all[1] < (void *)all[2]);
        }"#;
    let program = Program::from_text("app.c", &format!("{STEP}{source}"));
    program
        .write("other.c", format!("{STEP} static STEP(twin, 4) unsigned other(unsigned x) {{ return twin(x) + 1; }}"));
    assert_hazards(&check(program), &["named_section"]);
}

#[test]
fn cfi_check_stays_below_the_functions_that_it_checks() {
    let library = "static STEP(one, 1) static STEP(two, 2) static STEP(three, 3)
        typedef unsigned (*Step)(unsigned);
        Step pick(int n) { return n == 0 ? one : n == 1 ? two : three; }";
    let main = format!("{STEP} typedef unsigned (*Step)(unsigned); Step pick(int);{}", main_of("pick(i % 3)(x + i)"));
    for flags in ["-flto=full", "-flto=thin", "-flto=full -fno-sanitize-cfi-canonical-jump-tables"] {
        let flags = format!("{flags} -fvisibility=default -fsanitize=cfi-icall -fsanitize-cfi-cross-dso");
        let program = Program::from_text("lib.c", &format!("{STEP}{library}")).flags(&flags).flags("-shared -fPIC");
        program.write("main.c", &main);
        program.build();
        let compiler = Toolchain::x86_64(22).compiler("main.c");
        program.run(&format!("cp app libstep.so; {compiler} {flags} main.c -L. -lstep '-Wl,-rpath,$ORIGIN' -o main"));
        let before = program.trace("--perf-data perf.data --period 211", "main").output;
        program.relink("app", "");
        assert_eq!(program.run_cleanly("cp relinked libstep.so; ./main"), before);
        assert_verified(&program);
    }
}

#[test]
fn the_bytes_before_an_entry_move_with_it() {
    let functions = "STEP(one, 1) STEP(two, 2) unsigned (*volatile steps[])(unsigned) = {one, two};";
    let source = format!("{STEP}{functions}{}", main_of("steps[i % 3 > 0](x + i) + ((unsigned char *)steps[1])[-5]"));
    for flags in ["-fsanitize=kcfi", "-fsanitize=function -fsanitize-trap=all", "-fpatchable-function-entry=9,7"] {
        let program = check(Program::from_text("app.c", &source).flags(flags));
        assert!(is_split(&program, "two"), "{flags}");
        assert_verified(&program);
    }
}
