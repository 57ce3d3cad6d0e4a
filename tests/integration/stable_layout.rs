//! Two recordings of the same work give like layouts, with no previous one at hand.

use crate::layout_levers::assert_applied;
use crate::previous_layout::churn;
use crate::support::{Program, maze};

fn record(program: &Program, arguments: &str, period: u32, seed: u32) -> [String; 2] {
    program.trace(&format!("--perf-data perf.data --period {period} --seed {seed}"), "app");
    program.layout(arguments)
}

/// A maze is a hard case: its functions are equally hot, and many of its odds are even. A search that follows the
/// counts changes over half of the functions' lines, and nine neighbours in ten.
#[test]
fn a_new_recording_changes_few_blocks_and_neighbours() {
    let program = maze(5, 300, 2000);
    program.build();
    // One pair of recordings changes anything from three to eight neighbours in ten.
    let layouts = [1, 2, 3, 4, 5].map(|seed| record(&program, "app --no-cloning", 53, seed));
    let churns = Vec::from_iter(layouts.windows(2).map(|pair| churn(&pair[0], &pair[1])));
    let [blocks, neighbours] = [0, 1].map(|kind| churns.iter().map(|pair| pair[kind]).sum::<f64>() / 4.0);
    assert!(layouts[0] != layouts[1] && blocks < 0.45 && neighbours < 0.8, "{churns:?}");
    program.relink("app", program.map_flags());
    assert_applied(&program);
}

#[test]
fn even_odds_leave_the_compilers_order() {
    let arm = |number| {
        format!(
            "__attribute__((noinline)) void f{number}(unsigned x) {{
               if (x >> {number} & 1) {{ sink = x; sink = {number}; }} else {{ sink += x; sink ^= 5; }} }}\n"
        )
    };
    let calls: String = (16..32).map(|number| format!("f{number}(x);")).collect();
    let source = format!(
        "volatile unsigned sink;\n{}int main() {{
           for (unsigned i = 0, x = 1; i < 50000; i++) {{ x = x * 1664525 + 1013904223; {calls} }} }}",
        (16..32).map(arm).collect::<String>()
    );
    let program = Program::from_text("coins.c", &source);
    program.build();
    let first = record(&program, "app", 101, 1);
    assert_eq!(first[0].matches("\nf f").count(), 16);
    (2..5).for_each(|seed| assert_eq!(record(&program, "app", 101, seed), first));
}

#[test]
fn an_unstable_suffix_changes_no_place() {
    let program = maze(5, 300, 300);
    program.build();
    let first = record(&program, "app", 53, 1);
    let rename = |suffix: &str| {
        program.write("names", (0..300).map(|number| format!("f{number} f{number}{suffix}\n")).collect::<String>());
        program.run_cleanly("llvm-objcopy-22 --redefine-syms names app renamed");
        program.layout("renamed").map(|text| text.replace(suffix, ""))
    };
    assert_eq!(rename(".llvm.271828"), first);
    assert_ne!(rename("_other")[1], first[1], "the names draw no lots");
}

#[test]
fn inside_a_cohort_the_order_of_linking_has_no_say() {
    let program = maze(5, 40, 3000).flags("-ffunction-sections");
    program.record();
    program.run_cleanly("hotblocks save -q app -o app.profile");
    program.compile("shuffled", &format!("{} '-Wl,--shuffle-sections=*=7'", program.map_flags()));
    let [first, second] = ["app", "shuffled"].map(|binary| program.layout(&format!("{binary} app.profile")));
    assert!(first[0] != second[0], "the cluster file follows the binary, which was not shuffled");
    assert_eq!(first[1], second[1]);
}
