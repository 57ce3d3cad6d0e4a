//! `hotblocks show`: its table, its verdict, its graphs, and how it finds and prints names.

use serde_json::Value;

use crate::support::{Example, Folder, Program, assert_has, maze};

fn shown(folder: &Folder, arguments: &str) -> Value {
    folder.run_cleanly(&format!("hotblocks show --json {arguments}")).parse::<Value>().unwrap()["binaries"][0].take()
}

fn column<'a>(binary: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    binary["functions"].as_array().unwrap().iter().map(move |row| &row[name])
}

#[test]
fn the_table_adds_up_to_the_summary_of_layout() {
    let program = Program::new("branchy.c");
    program.record();
    for options in ["", "--no-cloning --no-splitting"] {
        program.layout(&format!("app {options} --stats stats.json"));
        let (stats, binary) =
            (&program.json("stats.json")["outputs"][0]["binaries"][0], shown(&program, &format!("app {options}")));
        assert_eq!(binary["taken_branches_saved"], stats["taken_branches_saved"]);
        for name in ["hot_bytes", "cold_bytes", "hot_parts", "cloned_paths"] {
            assert_eq!(stats[name], column(&binary, name).map(|cell| cell.as_u64().unwrap()).sum::<u64>(), "{name}");
        }
        let shares: Vec<_> = column(&binary, "share").map(|share| share.as_f64().unwrap()).collect();
        assert!(shares.iter().rev().is_sorted() && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{shares:?}");
    }
    let table = program.run_cleanly("hotblocks show app --top 2");
    assert_has(&table, &["fewer taken branches", "  step\n", "more functions; --top lists them"]);
    assert!(!table.contains("depth"), "{table}");
}

#[test]
fn the_verdict_tells_small_programs_and_poor_profiles() {
    let answers = |folder: &Folder, arguments| {
        let verdict = shown(folder, arguments)["verdict"].take();
        ["size", "samples"].map(|question| verdict[question]["answer"].as_str().unwrap().to_owned())
    };
    let large = maze(1, 300, 100);
    large.record();
    assert_eq!(answers(&large, "app exact.txt"), ["Large enough", "Enough samples"]);
    large.trace("--perf-data thin.data --period 4001", "app");
    assert_eq!(answers(&large, "app thin.data")[1], "Too few samples");
    large.run_cleanly("awk '$1 == \"F\" { print \"S\", $2, $4 }' exact.txt >plain.txt");
    assert_eq!(answers(&large, "app plain.txt")[1], "Plain samples only");
    let listing = large.run_cleanly("hotblocks show app plain.txt --function f0");
    assert!(listing.contains("no sites are listed") && !listing.contains("conditional"), "{listing}");
    assert_eq!(answers(&Example::new(), "wordcount"), ["Too small", "Too few samples"]);
}

#[test]
fn functions_are_found_by_symbol_by_name_or_by_a_part() {
    let source = "volatile int sink;
        namespace shapes {
          [[gnu::noinline]] void grow(int by) { sink = by; }
          [[gnu::noinline]] void grow(long by) { sink = by + 1; }
          [[gnu::noinline]] static void growl() { sink = 2; []() __attribute__((noinline)) { sink = 4; }(); }
          [[gnu::noinline]] void idle() { sink = 3; }
        }
        int main() { for (int i = 0; i < 9999; i++) shapes::grow(i), shapes::grow(1L), shapes::growl(); }";
    let program = Program::from_text("shapes.cpp", source).flags("-funique-internal-linkage-names");
    program.record();
    let found = |name: &str| {
        let binary = shown(&program, &format!("app --function '{name}'"));
        let mut names: Vec<_> = column(&binary, "name").map(|name| name.as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(found("_ZN6shapes4growEi"), ["shapes::grow(int)"]);
    assert_eq!(found("shapes::grow(long)"), ["shapes::grow(long)"]);
    assert_eq!(found("shapes::grow"), ["shapes::grow(int)", "shapes::grow(long)"]);
    assert_eq!(found("shapes::growl"), ["shapes::growl()"]);
    assert_eq!(found("w(lo"), ["shapes::grow(long)"]);
    let refusal = |name| program.expect(1, &format!("hotblocks show app --function {name}")).stderr;
    assert_has(&refusal("grow"), &["4 sampled functions", "\n  shapes::growl()"]);
    assert_has(&refusal("shapes::idle"), &["app: no sample is in shapes::idle"]);
    assert_has(&refusal("shrink"), &["app: no sampled function has shrink", "leave out --function"]);
}

#[test]
fn a_name_cannot_turn_a_line_round() {
    assert_eq!(hotblocks::samples::printable("a\u{202e}é\u{2066}"), r"a\u{202e}é\u{2066}");
}

#[test]
fn rust_names_are_demangled() {
    let program = Program::new("panics.rs");
    program.record();
    assert!(column(&shown(&program, "app"), "name").any(|name| name == "app::check"));
}

#[test]
fn names_stay_text_in_json_in_graphs_and_at_the_terminal() {
    let program = Program::new("odd_names.c");
    program.record();
    let binary = shown(&program, "app");
    for name in ["</script><img src=x>", "say \"\\N\" &lt; <!--", "red\x1b[31m"] {
        assert!(column(&binary, "name").any(|own| own == name), "{name} is not in {binary}");
    }
    for arguments in ["", "--function main", "--function red", "--dot"] {
        let text = program.run_cleanly(&format!("hotblocks show app {arguments}"));
        assert!(text.contains("u{1b}[31m") && !text.contains('\x1b'), "{text}");
    }
    // The text that Graphviz draws.
    let drawn = |arguments| {
        let operations = program.run_cleanly(&format!("hotblocks show app --dot {arguments} | dot -Tjson"));
        operations.lines().filter(|line| line.contains("\"text\"")).collect::<String>()
    };
    assert_has(&drawn(""), &[r#""<\/script><img src=x>""#, r#""say \"\\N\" &lt; <!--""#, r#""main""#]);
    assert_has(&drawn("--function script"), &[r#""<\/script><img src=x>""#, "<img src=y>&amp;.c:1", "block 0 at +0x0"]);
}
