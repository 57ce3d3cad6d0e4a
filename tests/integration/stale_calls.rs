//! Old profiles of code that the compiler has since inlined, copied or instantiated differently.

use crate::stale::{age, carried, matched};
use crate::support::{Program, assert_has, maze};

/// The lines of `function` in the text of a profile.
fn section<'a>(text: &'a str, function: &str) -> &'a str {
    let rest = text.split_once(&format!("\nfunction {function} blocks")).unwrap_or_else(|| panic!("{text}")).1;
    rest.split("\nfunction ").next().unwrap()
}

/// The counts of the blocks that ran.
fn counts(section: &str) -> Vec<f64> {
    let blocks = section.lines().filter(|line| line.starts_with("  block"));
    blocks.map(|line| line.split_whitespace().nth(7).unwrap().parse().unwrap()).collect()
}

fn inlined(text: String) -> String {
    (1..8).fold(text, |text, number| {
        let name = format!(")) unsigned f{number}(");
        text.replace(&format!("noinline{name}"), &format!("always_inline)) static unsigned f{number}("))
    })
}

#[test]
fn counts_follow_code_into_its_caller_and_out_of_it() {
    let apart = maze(4, 8, 4000).text("maze.c");
    for [old, new] in [[apart.clone(), inlined(apart.clone())], [inlined(apart.clone()), apart]] {
        let program = Program::from_text("maze.c", &old);
        age(&program, "maze.c", |_| new);
        let (unmatched, before) = (matched(&program)[2], program.record());
        let [fresh, stale] = ["perf.data", "old.profile"].map(|profile| {
            program.relink(&format!("app {profile}"), "");
            program.gain(&before)
        });
        assert!(
            fresh > 0.1 && stale > 0.55 * fresh && unmatched < 0.55,
            "{stale} of {fresh}, with {unmatched} unmatched"
        );
    }
}

#[test]
fn an_inlined_callee_keeps_its_other_calls_and_returns_follow() {
    let source = "volatile unsigned sink;
        __attribute__((noinline)) void leaf(unsigned x) { sink += x; }
        __attribute__((noinline)) void middle(unsigned x) { if (x % 16) leaf(x); else sink *= 9; sink ^= 77; }
        __attribute__((noinline)) void often(unsigned x) { sink -= 5; /* hint */ middle(x); sink |= 3; }
        int main(void) { _Pragma(\"nounroll\") for (unsigned i = 0; i < 90000; i++) { often(i); if (i % 5 == 0) middle(i); } }";
    let program = Program::from_text("app.c", source).flags("-Wno-ignored-attributes");
    age(&program, "app.c", |text| text.replace("/* hint */", "[[clang::always_inline]]"));
    let (old, new) = (program.run_cleanly("hotblocks inspect --text old.profile"), carried(&program));
    assert!(!section(&new, "\"often\"").contains("call function \"middle\""), "{new}");
    let left = counts(section(&new, "\"middle\""))[0] / counts(section(&old, "\"middle\""))[0];
    assert!((0.1..0.3).contains(&left), "{left}");
    assert_has(section(&new, "\"leaf\""), &["return function \"often\"", "return function \"middle\""]);
}

#[test]
fn the_copies_of_a_loop_add_up() {
    let source = r##"volatile unsigned sink;
        #define LOOP(tag) _Pragma("nounroll") for (int i = 0; i < 64; i++) { sink = sink * 5 + 37; asm volatile("# " tag); }
        __attribute__((noinline)) void step(int odd) { if (odd) LOOP("one") else LOOP("other") sink ^= 9; }
        int main(void) { _Pragma("nounroll") for (int i = 0; i < 6000; i++) step(i & 1); }"##;
    let program = Program::from_text("app.c", source);
    age(&program, "app.c", |text| text.replace("if (odd)", "if (1)"));
    let texts = [program.run_cleanly("hotblocks inspect --text old.profile"), carried(&program)];
    let [old, new] = texts.map(|text| counts(section(&text, "\"step\"")).iter().sum::<f64>());
    assert!((new / old - 1.0).abs() < 0.15, "{new} of {old}");
}

const WORK: &str = "extern volatile unsigned sink;
    __attribute__((noinline)) static void work(unsigned x) { if (x < 1 << 30) sink += x; else sink = sink * 7 + 5; sink ^= 3; }";

#[test]
fn namesakes_that_cannot_be_told_apart_share_the_counts() {
    let main = "extern void (*one)(unsigned), (*two)(unsigned); volatile unsigned sink;
        int main(void) { _Pragma(\"nounroll\") for (int i = 0; i < 30000; i++) two(i); }";
    let program = Program::from_text("main.c", main).flags("-funique-internal-linkage-names -fbasic-block-address-map");
    for name in ["one", "two"] {
        program.write(&format!("{name}.c"), format!("{WORK} void (*{name})(unsigned) = work;"));
    }
    program.compile("app", "one.c two.c");
    program.trace("--perf-data perf.data --period 211", "app");
    program.run_cleanly("hotblocks save -q app -o old.profile");
    // Other paths give other suffixes.
    program.compile("app", "./one.c ./two.c");
    let text = carried(&program);
    assert_eq!(text.matches("\nfunction \"_ZL4work").count(), 2, "{text}");
    assert_eq!(section(&text, "\"main\"").matches("function \"_ZL4work").count(), 2, "{text}");
    assert_eq!(matched(&program), [1.0, 0.0, 0.0]);
}

#[test]
fn an_instance_that_became_two_is_divided_by_its_callers() {
    let main = "void one(unsigned), two(unsigned); volatile unsigned sink;
        int main(void) { _Pragma(\"nounroll\") for (int i = 0; i < 90000; i++) { two(i); if (i % 4 == 0) one(i); } }";
    let program = Program::from_text("main.c", main).flags("-fbasic-block-address-map");
    let caller = |name: &str| format!("void {name}(unsigned x) {{ work(x); sink++; }}");
    program.write("both.c", format!("{WORK} {} {}", caller("one"), caller("two")));
    program.compile("app", "both.c");
    program.trace("--perf-data perf.data --period 211", "app");
    let old = program.run_cleanly("hotblocks save -q app -o old.profile && hotblocks inspect --text old.profile");
    ["one", "two"].iter().for_each(|name| program.write(&format!("{name}.c"), format!("{WORK} {}", caller(name))));
    program.compile("app", "one.c two.c");
    let (old, new) = (counts(section(&old, "\"work\"")), carried(&program));
    for (function, share) in [("\"work\"", 0.2), ("\"work\" twin 1", 0.8)] {
        let counts = counts(section(&new, function));
        assert!(counts.len() == old.len() && (counts[0] / old[0] - share).abs() < 0.1, "{new}");
    }
}

/// How often the hottest block of `function` runs by the old profile, against a fresh one.
fn against_fresh(program: &Program, function: &str) -> f64 {
    let stale =
        program.run_cleanly("hotblocks save -q app old.profile --min-match 0 && hotblocks inspect --text app.profile");
    program.trace("--perf-data fresh.data --period 211", "app");
    let fresh = program.run_cleanly("hotblocks save -q app fresh.data -o fresh && hotblocks inspect --text fresh");
    let [stale, fresh] = [stale, fresh].map(|text| {
        let all = counts(section(&text, function));
        all.into_iter().fold(0.0, f64::max)
    });
    stale / fresh
}

#[test]
fn recursion_that_became_a_loop_counts_once() {
    let source = "volatile unsigned sink;
        __attribute__((noinline)) void walk(unsigned n) {
          if (!n) return;
          if (n & 4) sink = sink * 77 + 1234; else sink ^= 991;
          walk(n - 1); asm volatile(\"\");
        }
        int main(void) { _Pragma(\"nounroll\") for (int i = 0; i < 9000; i++) walk(40); }";
    let program = Program::from_text("app.c", source).flags("-fno-unroll-loops");
    age(&program, "app.c", |text| text.replace("asm volatile(\"\");", ""));
    let ratio = against_fresh(&program, "\"walk\"");
    assert!((0.5..1.5).contains(&ratio), "{ratio}");
}

#[test]
fn functions_that_inlined_each_other_count_once() {
    let source = "volatile unsigned sink; void odd(unsigned), even(unsigned);
        #define EVEN(rest) if (n) { if (n & 4) sink = sink * 77 + 1234; else sink ^= 991; rest; sink += 17; }
        #define ODD(rest) if (n) { if (n & 8) sink = sink / 13 - 55; else sink |= 4096; rest; sink -= 333; }
        __attribute__((noinline)) void even(unsigned n) { EVEN(odd(n - 1)) }
        __attribute__((noinline)) void odd(unsigned n) { ODD(even(n - 1)) }
        int main(void) { _Pragma(\"nounroll\") for (int i = 0; i < 4000; i++) { even(41); odd(41); } }";
    let program = Program::from_text("app.c", source);
    age(&program, "app.c", |text| {
        text.replace("{ EVEN(odd(n - 1)) }", "{ EVEN(n--; ODD(even(n - 1))) }")
            .replace("{ ODD(even(n - 1)) }", "{ ODD(n--; EVEN(odd(n - 1))) }")
    });
    let ratio = against_fresh(&program, "\"even\"") + against_fresh(&program, "\"odd\"");
    assert!((1.2..2.8).contains(&ratio), "{ratio}");
}

#[test]
fn each_of_many_alike_namesakes_gets_counts() {
    let instance = |number| {
        format!(
            "void w{number}(unsigned) asm(\"w.llvm.1{number}\");
             void w{number}(unsigned x) {{ if (x < 1 << 30) sink += x; else sink = sink * 7 + 5; sink ^= 3; }}\n"
        )
    };
    let (instances, table): (String, String) = (0..600).map(|number| (instance(number), format!("w{number},"))).unzip();
    let main = "int main(void) { for (int i = 0; i < 600 * 400; i++) table[i % 600](i); }";
    let source = format!("volatile unsigned sink; {instances} void (*table[])(unsigned) = {{{table}}}; {main}");
    let program = Program::from_text("app.c", &source);
    age(&program, "app.c", |text| text.replace(".llvm.1", ".llvm.2"));
    assert_eq!(carried(&program).matches("\nfunction \"w.llvm.2").count(), 600);
}

#[test]
fn new_calls_in_a_full_profile_overflow_nothing() {
    let source = "volatile unsigned sink;
        __attribute__((noinline)) void old(void) { sink++; }
        __attribute__((noinline)) void new(void) { sink--; }
        int main(void) { _Pragma(\"nounroll\") for (int i = 0; i < 20000; i++) { old(); /* more */ } }";
    let program = Program::from_text("app.c", source);
    age(&program, "app.c", |text| text.replace("/* more */", &"new();".repeat(16384)));
    let weight = (1 << 54) / 8 / 32 / program.inspect("old.profile")["samples"].as_u64().unwrap();
    program.run_cleanly(&format!("hotblocks merge -q old.profile --weight {weight} -o full"));
    assert_has(&program.layout("app full --min-match 0")[1], &["new\n"]);
}
