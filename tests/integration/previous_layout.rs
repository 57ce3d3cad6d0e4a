//! Staying close to an earlier layout, whatever build it was for.

use fastrand::Rng;

use crate::layout_levers::{assert_applied, stat};
use crate::support::{Program, Toolchain, assert_has, maze};

const PREVIOUS: &str = "--previous-clusters previous.clusters --previous-order previous.order";

fn set_previous(program: &Program, [clusters, order]: &[String; 2]) {
    program.write("previous.clusters", clusters);
    program.write("previous.order", order);
}

/// The share of the functions in both layouts whose lines differ, and the share that another symbol follows.
pub fn churn(old: &[String; 2], new: &[String; 2]) -> [f64; 2] {
    let functions = |[clusters, order]: &[String; 2]| -> std::collections::HashMap<String, [String; 2]> {
        let next = |name| order.lines().skip_while(|&line| line != name).nth(1).unwrap_or_default().into();
        let listed = clusters.split("\nf ").skip(1).map(|text| text.trim_end().split_once('\n').unwrap());
        listed.map(|(name, lines)| (name.into(), [lines.into(), next(name)])).collect()
    };
    let (old, new) = (functions(old), functions(new));
    let both: Vec<_> = old.iter().filter_map(|(name, old)| Some((old, new.get(name)?))).collect();
    [0, 1].map(|kind| both.iter().filter(|(old, new)| old[kind] != new[kind]).count() as f64 / both.len() as f64)
}

/// Relinks with `arguments`, and returns the taken branches and the cache misses of the result.
fn costs(program: &Program, arguments: &str) -> [f64; 2] {
    program.relink(arguments, program.map_flags());
    assert_applied(program);
    program.trace("", "relinked");
    ["taken_branches", "l1i_misses"].map(|name| program.json("trace.json")[name].as_f64().unwrap())
}

#[test]
fn a_good_layout_stays_and_a_bad_one_goes() {
    let program = maze(5, 300, 300);
    program.build();
    program.trace("--perf-data perf.data --period 23", "app");
    program.trace("--perf-data again.data --period 23 --seed 2", "app");
    let first = program.layout("app");
    set_previous(&program, &first);
    assert_eq!(program.layout(&format!("app {PREVIOUS}")), first);
    let [blocks, neighbours] = churn(&first, &program.layout(&format!("app again.data {PREVIOUS}")));
    assert!(blocks < 0.05 && neighbours < 0.05, "{blocks} and {neighbours}");
    assert_ne!(program.layout("app again.data"), first);

    let fresh = costs(&program, "app again.data");
    let assert_as_good = || {
        let [taken, misses] = costs(&program, &format!("app again.data {PREVIOUS}"));
        assert!(taken < 1.01 * fresh[0] && misses < 1.03 * fresh[1], "{taken} and {misses}, against {fresh:?}");
    };
    assert_as_good();
    let [clusters, order] = program.layout("app --no-block-order --no-splitting");
    let mut symbols: Vec<&str> = order.lines().collect();
    Rng::with_seed(1).shuffle(&mut symbols);
    set_previous(&program, &[clusters, symbols.join("\n")]);
    assert_as_good();
    assert!(stat(&program, "kept_functions") < 0.2 * stat(&program, "hot_functions"));
}

#[test]
fn an_order_past_the_margin_is_mended_and_not_replaced() {
    let program = maze(5, 300, 300);
    program.build();
    program.trace("--perf-data perf.data --period 23", "app");
    let [clusters, order] = program.layout("app");
    let mut symbols = Vec::from_iter(order.lines().enumerate());
    symbols.sort_by_key(|&(place, _)| place % 3 == 0);
    let worn = [clusters, Vec::from_iter(symbols.into_iter().map(|(_, symbol)| symbol)).join("\n")];
    set_previous(&program, &worn);
    let mended = program.layout(&format!("app {PREVIOUS}"));
    let [_, neighbours] = churn(&worn, &mended);
    assert!(mended[1].trim_end() != worn[1] && neighbours < 0.3, "{neighbours}");
    let [[_, fresh], [_, misses]] = ["app".into(), format!("app {PREVIOUS}")].map(|one| costs(&program, &one));
    assert!(misses < 1.05 * fresh, "{misses} against {fresh}");
}

#[test]
fn the_previous_files_may_be_the_outputs_and_may_have_other_line_ends() {
    let program = maze(1, 25, 500);
    program.record();
    let first = program.layout("app");
    program.trace("--perf-data again.data --period 211 --seed 2", "app");
    set_previous(&program, &first);
    let second = program.layout(&format!("app again.data {PREVIOUS}"));
    set_previous(&program, &first.map(|text| text.replace('\n', " \r\n\r\n")));
    let outputs = "--clusters ./previous.clusters --order previous.order";
    program.run_cleanly(&format!("hotblocks layout -q app again.data {PREVIOUS} {outputs}"));
    assert_eq!(["previous.clusters", "previous.order"].map(|name| program.text(name)), second);

    set_previous(&program, &Default::default());
    assert_eq!(program.layout(&format!("app {PREVIOUS}")), program.layout("app"));
}

#[test]
fn a_function_is_found_under_another_unstable_suffix() {
    let program = maze(1, 25, 500);
    program.record();
    let [clusters, order] = program.layout("app");
    let backwards: String = order.lines().rev().map(|line| format!("{line}\n")).collect();
    set_previous(&program, &[clusters, backwards]);
    let expected = program.layout(&format!("app {PREVIOUS}"));
    assert_ne!(expected[1], order);
    program.run(r"sed -i -E 's/^(f )?f[0-9]+/&.llvm.123/' previous.clusters previous.order");
    assert_has(&program.text("previous.clusters"), &["\nf f3.llvm.123\n"]);
    assert_eq!(program.layout(&format!("app {PREVIOUS}")), expected);
}

#[test]
fn a_kept_function_that_is_only_moved_still_counts_as_untouched() {
    let program = Program::new("branchy.c");
    program.record();
    set_previous(&program, &program.layout("app --stats stats.json"));
    let untouched = stat(&program, "untouched_functions");
    program.layout(&format!("app {PREVIOUS} --stats stats.json"));
    assert!(untouched > 0.0 && stat(&program, "untouched_functions") >= untouched);
    assert_eq!(stat(&program, "kept_functions"), stat(&program, "hot_functions"));
}

/// Drops, repeats and swaps lines, and changes ids, while keeping each function's blocks distinct.
fn damage(clusters: &str, rng: &mut Rng) -> String {
    let mut text = String::from("v1\n");
    for function in clusters.split("\nf ").skip(1) {
        let mut lines: Vec<String> = function.lines().map(String::from).collect();
        let (line, other) = (rng.usize(1..lines.len()), rng.usize(1..lines.len()));
        let mut words: Vec<String> = lines[line].split(' ').map(String::from).collect();
        let word = rng.usize(1..words.len());
        match rng.u32(..7) {
            0 => drop(lines.remove(line)),
            1 => lines.swap(line, other),
            2 if words[0] == "p" => lines.insert(line, words.join(" ")),
            3 if words.len() > 2 => lines[line] = [&words[..word], &words[word + 1..]].concat().join(" "),
            4 => {
                words[word] = if words[0] == "p" { rng.u32(..30) } else { 9999 }.to_string();
                lines[line] = words.join(" ");
            }
            5 => {
                words[word..].reverse();
                lines[line] = words.join(" ");
            }
            _ => {}
        }
        text += &format!("f {}\n", lines.join("\n"));
    }
    text
}

#[test]
fn a_layout_of_other_code_gives_no_warning_and_no_loss() {
    let older = maze(2, 30, 500);
    older.record();
    let other = older.layout("app");
    for version in [19, 22] {
        let program = maze(1, 25, 2000).toolchain(Toolchain::x86_64(version));
        let before = program.record();
        let [clusters, order] = program.layout("app");
        program.relink("app", "");
        let (fresh, mut rng) = (program.gain(&before), Rng::with_seed(version.into()));
        let damaged = (0..3).map(|_| [damage(&clusters, &mut rng), order.clone()]);
        for previous in damaged.chain([other.clone()]) {
            set_previous(&program, &previous);
            program.relink(&format!("app {PREVIOUS}"), program.map_flags());
            assert_applied(&program);
            assert!(program.gain(&before) > fresh - 0.01);
            assert!(stat(&program, "kept_functions") > 0.0 || previous == other);
        }
    }
}

#[test]
fn landing_pads_are_not_kept_where_they_would_be_lost() {
    let program = Program::new("pad_after_empty.cpp");
    let before = program.record();
    let [clusters, order] = program.layout("app");
    // Only the entry is listed, or each block is a cluster.
    let entries = clusters.lines().filter(|line| line.starts_with("f ")).map(|line| format!("{line}\nc 0\n"));
    let whole = program.layout("app --no-splitting --no-cloning")[0].clone();
    let scatter =
        |line: &str| line.strip_prefix("c ").map_or(line.into(), |ids| format!("c {}", ids.replace(' ', "\nc ")));
    let scattered = whole.lines().map(|line| scatter(line) + "\n").collect();
    for previous in [format!("v1\n{}", entries.collect::<String>()), scattered, whole] {
        set_previous(&program, &[previous, order.clone()]);
        program.relink(&format!("app {PREVIOUS}"), "");
        program.gain(&before);
        assert!(!program.run("llvm-nm-22 relinked").stdout.contains(".eh\n"));
    }
}

#[test]
fn what_is_turned_off_is_not_kept() {
    let program = maze(5, 300, 300);
    program.build();
    program.trace("--perf-data perf.data --period 53", "app");
    let first = program.layout("app");
    assert!(first[0].contains("\np ") && first[1].contains(".__part.") && first[1].contains(".cold"));
    set_previous(&program, &first);
    for (option, gone) in [
        ("--no-cloning", "\np "),
        ("--effort low", "\np "),
        ("--llvm-version 18", "\np "),
        ("--no-pieces", ".__part."),
        ("--no-splitting", ".cold"),
    ] {
        assert!(!program.layout(&format!("app {option} {PREVIOUS}")).concat().contains(gone), "{option}");
    }
}

#[test]
fn wrong_previous_files_are_refused_and_none_is_lost() {
    let program = Program::new("branchy.c");
    program.record();
    program.assert_refused(&format!("app {PREVIOUS}"), &["previous.clusters", "cannot read"]);
    let first = program.layout("app");
    set_previous(&program, &first);
    let swapped = "--previous-clusters previous.order --previous-order previous.clusters";
    program.assert_refused(&format!("app {swapped}"), &["previous.order", "line 1", "symbol order"]);
    assert_has(
        &program.expect(2, "hotblocks layout app --previous-order previous.order").stderr,
        &["--previous-clusters"],
    );
    assert_has(&program.expect(1, &format!("hotblocks layout app --binary app {PREVIOUS}")).stderr, &["--combine"]);
    assert_has(&program.run(&format!("hotblocks layout app {PREVIOUS}")).stderr, &["kept:     the previous shape of"]);
    for outputs in ["--stats previous.order", "--clusters previous.order --order previous.clusters"] {
        assert_has(&program.expect(1, &format!("hotblocks layout app {PREVIOUS} {outputs}")).stderr, &["is an input"]);
    }
    assert_eq!(["previous.clusters", "previous.order"].map(|name| program.text(name)), first);
}
