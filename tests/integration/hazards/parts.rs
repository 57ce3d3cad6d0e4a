//! What parts must not cost: alignment, unwind records, and the names in crash reports.

use super::{assert_hazards, is_split};
use crate::support::{Program, Toolchain, assert_has, maze};

#[test]
fn every_function_keeps_its_alignment() {
    for (version, flags, alignment) in [(16, "", 16), (22, "", 16), (22, "-falign-functions=64", 64)] {
        let program = maze(5, 300, 60).toolchain(Toolchain::x86_64(version)).flags(flags).check();
        assert_has(&program.text("app.order"), &[".__part."]);
        let (old, new) = (program.binary("app"), program.run("llvm-nm-22 --defined-only relinked").stdout);
        let names = Vec::from_iter(old.functions().flat_map(|function| old.names(function)));
        let entries = Vec::from_iter(new.lines().filter(|line| names.contains(&&line.as_bytes()[19..])));
        assert_eq!(entries.len(), names.len());
        for line in entries {
            assert_eq!(u64::from_str_radix(&line[..16], 16).unwrap() % alignment, 0, "{line}");
        }
    }
}

#[test]
fn a_part_with_no_bytes_does_not_take_the_unwind_record_of_the_next() {
    // Each `hollow` has one block that never runs, and it is empty. Whatever their order, one comes before a `thrower`.
    let source = r#"//# unseen arguments: rare
        #include <cstdio>
        volatile unsigned sink, is_armed;
        __attribute__((noinline)) void raise(unsigned x) { throw x; }
        template <int N> __attribute__((noinline)) void hollow(unsigned x) {
          if (x % 16 == N) { sink = x / 7; sink = N; }
          asm goto("" :::: never);
          sink += 3;
          return;
        never:
          __builtin_unreachable();
        }
        template <int N> __attribute__((noinline)) void thrower(unsigned x) {
          if (is_armed) { raise(x + N); sink = 2; }
          if (x % 16 == N) { sink = x / 7; sink = N; }
          sink += 4;
        }
        template <int N> void both(unsigned x) {
          hollow<N>(x);
          try { thrower<N>(x); } catch (unsigned thrown) { sink += thrown; }
          if constexpr (N > 0) both<N - 1>(x);
        }
        int main(int count, char **) {
          is_armed = count > 1;
          for (unsigned i = 0; i < (is_armed ? 1 : 20000); i++) both<7>(i);
          std::printf("%u\n", sink);
        }"#;
    for version in [19, 22] {
        let program = Program::from_text("app.cpp", source).toolchain(Toolchain::x86_64(version)).check();
        assert!(is_split(&program, "_Z7throwerILi3EEvj") && !is_split(&program, "_Z6hollowILi3EEvj"));
    }
}

#[test]
fn dladdr_names_the_blocks_that_never_ran() {
    let source = r#"//# unseen arguments: rare
        //# flags: -rdynamic -D_GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        volatile unsigned sink;
        __attribute__((noinline)) void report(void) {
          Dl_info found;
          dladdr(__builtin_return_address(0), &found);
          puts(found.dli_sname ? found.dli_sname : "unknown");
        }
        __attribute__((noinline)) void step(int x) {
          if (x < 0) { report(); sink = 1; }
          if (x % 16 == 1) { sink = x / 7; sink = 2; }
          sink += 3;
        }
        int main(int count, char **arguments) { for (int i = 1 - count; i < 50000; i++) step(i); }"#;
    let program = Program::from_text("app.c", source).check();
    assert_hazards(&program, &["unexported_parts"]);
    program.relink("app --allow-unnamed-parts", "");
    assert_eq!(program.run_cleanly("./relinked rare"), "unknown\n");
}

#[test]
fn rust_is_split_only_if_its_parts_will_be_named() {
    let source = r#"use std::hint::black_box;
        #[inline(never)]
        fn step(mut x: u32, is_rare: bool) -> u32 {
            if is_rare { println!("{}", std::backtrace::Backtrace::force_capture()); x = black_box(x / 9) }
            if x % 16 == 0 { x = black_box(x / 7) }
            x.wrapping_mul(3)
        }
        fn main() {
            let x = (0..50000).fold(1, |x, i| step(x / 2 + i, black_box(false)));
            println!("{}", step(x, std::env::args().len() > 1));
        }"#;
    let program = Program::from_text("app.rs", source).check();
    assert_hazards(&program, &["untyped_parts"]);
    assert_has(&program.run_cleanly("./relinked rare"), &["0: app::step"]);
    program.relink("app --name-parts", "");
    assert_has(&program.text("app.order"), &[".cold"]);
    assert_has(&program.run("hotblocks name-parts relinked; ./relinked rare").stdout, &["0: app::step"]);
}
