//! Inline assembly, and labels whose address is taken.

use super::{assert_hazards, assert_verified, check, is_split};
use crate::support::{Program, Toolchain};

/// Two hot ways lead into `JOIN`, which is worth a copy. `RARE` runs only when there is an argument.
const TEMPLATE: &str = r#"//# unseen arguments: rare
    #include <stdio.h>
    volatile int sink;
    extern const char __start_probes[] __attribute__((weak)), __stop_probes[] __attribute__((weak));
    __attribute__((noinline)) int step(int x) {
      if (x < 0) { puts("negative"); RARE; sink = x / 7; }
      if (x & 1) { sink = x; sink = 3; } else { sink += x; sink ^= 5; }
      JOIN;
      sink += 7; sink += 8; sink += 9;
      return sink;
    }
    int main(int count, char **arguments) {
      unsigned sum = 0;
      for (int i = count > 1 ? -9 : 0; i < 50000; i++) sum += step(i);
      printf("%u, and a table of %d bytes\n", sum, (int)(__stop_probes - __start_probes));
    }"#;

fn program(join: &str, rare: &str) -> Program {
    Program::from_text("app.c", &TEMPLATE.replace("JOIN", join).replace("RARE", rare))
}

/// Assembly that has `label`, and adds `entry` to `section`.
fn probe(label: &str, section: &str, entry: &str) -> String {
    format!(r#"asm volatile("{label}: nop\n.pushsection {section},\"aw\"\n.balign 8\n{entry}\n.popsection")"#)
}

fn is_cloned(program: &Program) -> bool {
    program.text("app.clusters").contains("f step\np ")
}

#[test]
fn plain_assembly_gets_a_full_layout() {
    for flags in
        ["", "-fno-pie -no-pie", "-fcf-protection -fpatchable-function-entry=5", "-mbranches-within-32B-boundaries"]
    {
        let program = check(program(r#"asm volatile("nop")"#, "").flags(flags));
        assert_hazards(&program, &[]);
        assert!(is_cloned(&program) && is_split(&program, "step"), "{flags}");
    }
}

#[test]
fn a_table_keeps_its_entries() {
    for (entry, flags) in [
        (".quad 1b", ""),
        (".quad 1b", "-Wl,--pack-dyn-relocs=relr,-z,pack-relative-relocs"),
        (".quad 1b", "-fno-pie -no-pie"),
        (".long 1b, 7", "-fno-pie -no-pie"),
        (".long 1b - .", ""),
    ] {
        assert_hazards(&check(program(&probe("1", "probes", entry), "").flags(flags)), &["assembly_label"]);
    }
    let on_aarch64 = program(&probe("1", "probes", ".quad 1b"), "").toolchain(Toolchain::aarch64(22));
    assert_hazards(&check(on_aarch64), &["assembly_label"]);
}

#[test]
fn a_fixed_label_is_defined_once() {
    for (join, hazard) in [
        (&probe(".Lonce", "probes", ".quad .Lonce")[..], "assembly_label"),
        (r#"asm volatile("once: nop")"#, "assembly_label"),
        (r#"asm volatile(".type once, @function\nonce: nop")"#, "several_entries"),
        (r#"asm volatile("lea .Lonce(%%rip), %%rcx\n.Lonce:" ::: "rcx")"#, "local_label"),
        (r#"asm volatile("mov $2, %%ecx\n.Lonce: dec %%ecx\njnz .Lonce" ::: "rcx")"#, "local_label"),
        (r#"asm volatile("stc\njnc 1f\n.Lonce:\n.subsection 1\n1: jmp .Lonce\n.previous" ::: "cc")"#, "local_label"),
    ] {
        assert_hazards(&check(program(join, "")), &[hazard]);
    }
}

#[test]
fn a_pointer_among_variables_costs_only_the_copies_of_its_block() {
    for (section, entry, flags) in [
        (".data", ".quad .Lonce", ""),
        (".data", ".quad .Lonce", "-fno-pie -no-pie"),
        ("probes", r".quad .Lonce\n.zero 4096", "-fno-pie -no-pie"),
    ] {
        let program = check(program(&probe(".Lonce", section, entry), "").flags(flags));
        assert_hazards(&program, &[]);
        assert!(program.text("app.clusters").contains("f step\n"));
    }
}

#[test]
fn a_range_between_two_labels_keeps_its_blocks() {
    let (start, end) = (r#"asm volatile("start: nop")"#, probe("end", "probes", ".quad end - start"));
    let program = check(program(&end, start));
    assert_hazards(&program, &["assembly_across_blocks"]);
    assert!(!program.text("app.clusters").contains("step") && program.text("app.order").contains("step\n"));
}

#[test]
fn a_branch_with_no_long_form_keeps_its_reach() {
    let join = r#"asm goto("jrcxz %l[empty]" :: "c"(x + 3L) :: empty); if (0) { empty: sink = x / 9; }"#;
    assert_hazards(&check(program(join, "")), &["assembly_across_blocks"]);
}

#[test]
fn the_targets_of_asm_goto_are_not_cloned() {
    let static_key = r#"1: nop\n.pushsection probes,\"aw\"\n.long 1b - ., %l[join] - .\n.popsection"#;
    for (code, hazard) in [
        (static_key, "assembly_across_blocks"),
        (r"testl $2, %0\njnz %l[join]\nnop\nclc", "asm_goto"),
        ("jmp %l[join]", "asm_goto"),
    ] {
        let join = format!(r#"asm goto("{code}" :: "r"(x) : "cc" : join); sink = x / 3; sink = 1; join: sink++"#);
        for version in [19, 22] {
            let program = check(program(&join, "").toolchain(Toolchain::x86_64(version)));
            assert_hazards(&program, &[hazard]);
            assert_verified(&program);
        }
    }
}

/// An interpreter whose last instruction runs only when there is an argument.
const INTERPRETER: &str = r#"//# unseen arguments: rare
    #include <stdio.h>
    volatile unsigned sink;
    __attribute__((noinline)) unsigned run(const char *code, unsigned x) {
      static const TYPE table[] = {LABEL(end), LABEL(add), LABEL(mix), LABEL(print)};
      NEXT;
      add: x += 12345; if (x % 16 == 1) { sink = x / 7; sink = 1; } NEXT;
      mix: x ^= x >> 7; NEXT;
      print: printf("%u\n", x / 7); NEXT;
      end: return x;
    }
    int main(int count, char **arguments) {
      unsigned x = run(count > 1 ? "\1\3\2" : "\1", 1);
      for (int i = 0; i < 20000; i++) x = run("\1\2\1\1\2", x);
      printf("%u\n", x);
    }"#;

#[test]
fn labels_that_are_subtracted_stay_in_one_section() {
    let offsets = "-DTYPE=int '-DLABEL(x)=&&x - &&end' '-DNEXT=goto *(&&end + table[*code++])'";
    let pointers = "'-DTYPE=void *const' '-DLABEL(x)=&&x' '-DNEXT=goto *table[*code++]'";
    for (version, flags) in [(16, ""), (22, ""), (22, "-fno-pie -no-pie")] {
        let program = || Program::from_text("app.c", INTERPRETER).toolchain(Toolchain::x86_64(version)).flags(flags);
        assert_hazards(&check(program().flags(offsets)), &["label_arithmetic"]);
        assert!(is_split(&check(program().flags(pointers)), "run"));
    }
    let on_aarch64 = Program::from_text("app.c", INTERPRETER).toolchain(Toolchain::aarch64(22));
    assert_hazards(&check(on_aarch64.flags(offsets)), &["jump_table"]);
}
