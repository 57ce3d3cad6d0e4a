//! Jump tables, unwinding and BTI on aarch64.

use super::{assert_hazards, assert_verified, check, is_split};
use crate::support::{Program, Toolchain};

fn program(name: &str, source: &str, version: u32) -> Program {
    Program::from_text(name, source).toolchain(Toolchain::aarch64(version))
}

#[test]
fn the_cases_that_never_ran_stay_behind_the_hot_ones() {
    let source = r#"//# unseen arguments: rare
        #include <stdio.h>
        #define RARE(n) case n: if (x % 64 == n) printf("%u of " #n "\n", x); x = x / n + 5; break;
        __attribute__((noinline)) unsigned step(unsigned x, int operation) {
          switch (operation) {
            case 0: x += 12345; break;
            case 1: x ^= x << 7; break;
            RARE(2) RARE(3) RARE(4) RARE(5) RARE(6) RARE(7) RARE(8) RARE(9) RARE(10) RARE(11) RARE(12) RARE(13)
          }
          if (x == 77) puts("lucky");
          return x + 1;
        }
        int main(int count, char **arguments) {
          unsigned x = 1;
          for (int i = 0; i < 30000; i++) x = step(x, i % (count > 1 ? 14 : 2));
          printf("%u\n", x);
        }"#;
    let program = check(program("app.c", source, 22).flags("-fbasic-block-address-map"));
    assert_verified(&program);
    assert_hazards(&program, &["jump_table"]);
}

/// Throws, through `work`, only when there is an argument.
const THROWER: &str = r#"//# unseen arguments: rare
    #include <cstdio>
    volatile unsigned sink, is_armed;
    __attribute__((noinline)) void check(unsigned x) { if (is_armed) throw x; sink = x; }
    extern "C" __attribute__((noinline)) void work(unsigned n) { BODY }
    int main(int count, char **) {
      is_armed = count > 1;
      try {
        for (unsigned i = 0; i < 30000; i++) work(is_armed ? 1 << 20 : i % 200);
      } catch (unsigned thrown) { std::printf("caught %u\n", thrown); }
      std::printf("%u\n", sink);
    }"#;

#[test]
fn exceptions_pass_through_blocks_that_never_ran() {
    let source = THROWER.replace(
        "BODY",
        "if (n > 999) { sink = n / 9; check(n / 7); sink = 5; } if (n % 16 == 1) sink = n / 3; check(n); sink += 3;",
    );
    for flags in ["", "-fno-asynchronous-unwind-tables", "-mbranch-protection=pac-ret"] {
        assert_hazards(&check(program("app.cpp", &source, 19).flags(flags)), &["cold_part_unwinding"]);
        assert!(is_split(&check(program("app.cpp", &source, 22).flags(flags)), "work"), "{flags}");
    }
}

#[test]
fn no_call_comes_before_a_prologue_that_only_synchronous_tables_describe() {
    // The prologue runs seldom, and the loop behind it often.
    let body = "if (n < 197) return;
        sink = n;
        n = sink;
        do { if (n % 4 == 0) check(n); sink = n; } while (--n);
        sink = 1;";
    let source = THROWER.replace("BODY", body);
    let synchronous = check(program("app.cpp", &source, 22).flags("-fno-asynchronous-unwind-tables"));
    assert_hazards(&synchronous, &["late_prologue"]);
    assert!(!synchronous.text("app.clusters").contains("work"));
    assert_hazards(&check(program("app.cpp", &source, 22)), &[]);
}

/// While x16 is live, the compiler leaves a cold part by an indirect jump. The C library is not built for BTI.
const WITHOUT_LIBC: &str = r#"//# unseen arguments: rare
    //# flags: -mbranch-protection=bti -static -nostdlib
    volatile long sink;
    __attribute__((noinline)) long step(long x) {
      register long held asm("x16") = x;
      asm volatile("" : "+r"(held));
      if (x < 0) { sink = x / 7; sink = 3; }
      if (x % 16 == 1) { sink = x / 9; sink = 5; }
      sink += 1; sink += 2; sink += 3; sink += 4;
      asm volatile("" : "+r"(held));
      return held + sink;
    }
    static void system_call(long number, long first, void *second, long third) {
      asm volatile("mov x8, %0; mov x0, %1; mov x1, %2; mov x2, %3; svc 0"
                   :: "r"(number), "r"(first), "r"(second), "r"(third) : "x0", "x1", "x2", "x8", "memory");
    }
    void start(long *stack) {
      for (long i = 0; i < 30000; i++) step(i);
      char digit = '0' + (step(stack[0] > 1 ? -1 : 0) & 7);
      system_call(64, 1, &digit, 1);
      system_call(93, 0, 0, 0);
    }
    asm(".globl _start\n_start: bti c\nmov x0, sp\nbl start");"#;

#[test]
fn no_indirect_jump_enters_a_block_under_bti() {
    assert_hazards(&check(program("app.c", WITHOUT_LIBC, 22)), &["branch_protection"]);
}

#[test]
fn a_kernel_with_bti_is_known_by_its_code() {
    let script =
        "SECTIONS { . = 0xffff800080000000; _text = .; .text : { *(.text*) } /DISCARD/ : { *(.note.gnu.property) } }";
    for (protection, has_cold_part) in [("bti", false), ("none", true)] {
        let program = program("app.c", WITHOUT_LIBC, 22);
        program.write("script", script);
        program.compile("vmlinux", &format!("-fbasic-block-address-map -mbranch-protection={protection} -T script"));
        let step = program.binary("vmlinux").entry(program.function("vmlinux", "step")).0;
        let start = program.binary("vmlinux").body(program.function("vmlinux", "start"));
        let call = start.instructions().find(|(_, one)| matches!(one.flow, hotblocks::binary::Flow::Call(Some(_))));
        program.write("counts.txt", format!("B {:x} {step:x} 1000000 0\n", call.unwrap().1.address.0));
        assert_eq!(program.layout("vmlinux counts.txt")[1].contains("step.cold"), has_cold_part);
    }
}
