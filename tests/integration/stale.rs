//! Profiles of one build, used for another.

use fastrand::Rng;

use crate::support::{Program, Toolchain, assert_has, maze};

/// Records `app`, keeps it as `old` with the profile `old.profile`, and builds `app` anew from the edited `source`.
pub fn age(program: &Program, source: &str, edit: impl FnOnce(String) -> String) {
    program.record();
    program.run_cleanly("hotblocks save -q app -o old.profile && mv app old");
    program.write(source, edit(program.text(source)));
    program.build();
}

/// The shares of `old.profile` that match `app` exactly, loosely and not at all.
pub fn matched(program: &Program) -> [f64; 3] {
    program.layout("app old.profile --stats stats.json");
    let found = &program.json("stats.json")["outputs"][0]["binaries"][0]["matches"][0];
    ["exact", "loose", "unmatched"].map(|kind| found[kind].as_f64().unwrap())
}

/// The text of `old.profile` once it is carried over to `app`.
pub fn carried(program: &Program) -> String {
    program.run_cleanly("hotblocks save -q app old.profile && hotblocks inspect --text app.profile")
}

/// Adds statements and branches all over a maze, which renumbers its blocks, and renames every third function.
fn edited(text: String) -> String {
    let mut rng = Rng::with_seed(5);
    let line = |line: &str| match rng.u32(..12) {
        _ if !line.starts_with("if (") => format!("{line}\n"),
        0 => format!("if (sink[7] == 0xdead) puts(\"odd\");\n{line}\n"),
        1 => format!("sink[5] += 77;\n{line}\n"),
        _ => format!("{line}\n"),
    };
    let text: String = text.lines().map(line).collect();
    (0..40).step_by(3).fold(text, |text, number| text.replace(&format!(" f{number}("), &format!(" moved{number}(")))
}

#[test]
fn an_edited_program_keeps_most_of_its_gain() {
    for toolchain in [Toolchain::x86_64(22), Toolchain::aarch64(22)] {
        let program = maze(2, 40, 1000).toolchain(toolchain);
        age(&program, "maze.c", edited);
        let [exact, loose, unmatched] = matched(&program);
        assert!(exact > 0.5 && loose > 0.0 && unmatched < 0.1, "{exact} {loose} {unmatched}");
        let before = program.record();
        let [fresh, stale] = ["perf.data", "old.profile"].map(|profile| {
            program.relink(&format!("app {profile}"), "");
            program.gain(&before)
        });
        assert!(fresh > 0.1 && stale > 0.9 * fresh, "{stale} of {fresh}");
        assert_has(&program.run("hotblocks layout app old.profile").stderr, &["matched:", "exactly", "not at all"]);
        program.assert_refused("app old.profile --min-match 99.99%", &["old.profile", "--min-match"]);
    }
}

#[test]
fn another_compiler_and_an_earlier_layout_match() {
    let program = Program::new("branchy.c").toolchain(Toolchain::x86_64(19));
    program.record();
    program.relink("app", program.map_flags());
    program.trace("--perf-data second.data --period 211", "relinked");
    program.run_cleanly("hotblocks save -q relinked second.data -o old.profile");
    let program = program.toolchain(Toolchain::x86_64(22));
    let before = program.record();
    assert!(matched(&program)[2] < 0.1);
    program.relink("app old.profile", "");
    assert!(program.gain(&before) > 0.1);
}

#[test]
fn a_rolling_profile_of_optimised_builds_keeps_its_worth() {
    let program = maze(2, 40, 1000);
    let release = |name: &str, period: u32| {
        let before = program.record();
        program.relink("app", program.map_flags());
        assert_has(&program.text("app.clusters"), &["\np "]);
        program.trace(&format!("--perf-data {name}.data --period {period}"), "relinked");
        program.run_cleanly(&format!("hotblocks save -q relinked {name}.data -o {name}.profile"));
        (program.gain(&before), before)
    };
    release("old", 211);
    program.write("maze.c", edited(program.text("maze.c")));
    let (fresh, before) = release("new", 2011);
    program.run_cleanly("hotblocks merge -q old.profile new.profile -o sum");
    program.relink("app sum", "");
    let rolled = program.gain(&before);
    assert!(rolled > 0.9 * fresh, "{rolled} of {fresh}");
}

#[test]
fn unstable_suffixes_do_not_count() {
    let program = Program::new("twins.c").flags("-funique-internal-linkage-names");
    program.record();
    program.run_cleanly("hotblocks save -q app -o old.profile");
    let old = program.layout("app");
    program.run_cleanly(
        "clang-22 -O2 -fbasic-block-address-map -funique-internal-linkage-names ./twins.c ./twins_other.c -o app",
    );
    assert_eq!(matched(&program), [1.0, 0.0, 0.0]);
    let new = program.layout("app old.profile");
    let blocks = |text: &str| {
        let mut lines: Vec<_> = text.lines().filter(|line| !line.starts_with('f')).map(String::from).collect();
        lines.sort();
        lines
    };
    assert_ne!(new[0], old[0]);
    assert_eq!(blocks(&new[0]), blocks(&old[0]));
}

#[test]
fn rusts_hashes_do_not_count() {
    let program = Program::new("panics.rs");
    program.record();
    program.run_cleanly("hotblocks save -q app -o old.profile");
    let old = program.layout("app");
    program.compile("app", &format!("{} -Cmetadata=other", program.map_flags()));
    assert_eq!(matched(&program), [1.0, 0.0, 0.0]);
    assert_ne!(program.layout("app old.profile")[1], old[1]);
}

#[test]
fn a_renamed_function_is_found_by_its_body_or_its_callers() {
    let program = Program::new("branchy.c");
    age(&program, "branchy.c", |text| {
        // Nothing calls the first by name any more, and only its callers tell the second from a decoy.
        let text = text.replace("twice(value + 1)", "handlers[0](value + 1)").replace("settle", "calm");
        text.replace(
            "APART unsigned note(",
            "APART unsigned decoy(unsigned v) { return rare += v; }\nAPART unsigned note(",
        )
        .replace("note(", "jot(")
    });
    let text = carried(&program);
    assert_has(&text, &["\nfunction \"calm\"", "\nfunction \"jot\""]);
    assert!(!text.contains("decoy") && matched(&program)[2] < 0.05);
}

#[test]
fn a_call_that_became_direct_keeps_its_one_target_and_a_new_callee_is_warm() {
    let source = "volatile unsigned sink;
        __attribute__((noinline)) void one(unsigned x) { sink += x; }
        __attribute__((noinline)) void other(unsigned x) { sink ^= x; }
        __attribute__((noinline)) void added(unsigned x) { if (x % 7) sink *= x; else sink -= 3; }
        void (*volatile table[])(unsigned) = {one, other, other, other};
        int main(void) { _Pragma(\"nounroll\") for (unsigned i = 0; i < 40000; i++) { sink = sink * 5 + 1; table[i & 3](i); } }";
    let program = Program::from_text("app.c", source);
    age(&program, "app.c", |text| text.replace("table[i & 3](i);", "one(i); added(i);"));
    assert_has(&program.run_cleanly("hotblocks inspect --text old.profile"), &["indirect-call function \"other\""]);
    let text = carried(&program);
    assert_has(&text, &[" call function \"one\"", "\nfunction \"added\""]);
    assert!(!text.contains("call function \"other\""), "{text}");
}

#[test]
fn profiles_of_two_builds_merge_onto_the_last() {
    let program = maze(2, 40, 200);
    age(&program, "maze.c", edited);
    program.trace("--perf-data few.data --period 30011", "app");
    program.run_cleanly("hotblocks save -q app few.data -o new.profile");
    let said = program.run("hotblocks merge old.profile new.profile -o sum").stderr;
    assert_has(&said, &["matched:", "old.profile"]);
    let [old, new, sum] = ["old.profile", "new.profile", "sum"].map(|name| program.inspect(name));
    assert_eq!(sum["build"], new["build"]);
    assert_eq!(sum["samples"], old["samples"].as_u64().unwrap() + new["samples"].as_u64().unwrap());
    // What the short run missed is still there.
    assert!(new["functions"].as_u64() < old["functions"].as_u64());
    assert_eq!(program.layout("app sum")[0].matches("\nf ").count(), old["functions"].as_u64().unwrap() as usize);
}

#[test]
fn the_code_of_the_build_itself_wins_in_any_order_of_merging() {
    let program = maze(2, 40, 200);
    age(&program, "maze.c", edited);
    program.trace("--perf-data few.data --period 30011", "app");
    program.record();
    program.run_cleanly("hotblocks save -q app few.data -o few; hotblocks save -q app -o all");
    program.run_cleanly("hotblocks merge -q old.profile few -o rolling");
    program.run_cleanly("hotblocks merge -q rolling all -o one; hotblocks merge -q all rolling -o old.profile");
    assert_eq!(matched(&program), [1.0, 0.0, 0.0]);
    assert!(program.read("one") == program.read("old.profile"));
}

/// Two files, each with a static `run` that is called through a pointer, and `main`, which calls the one that it is told.
fn namesakes(bodies: [&str; 2]) -> Program {
    let main = "extern unsigned (*runs_a)(unsigned), (*runs_b)(unsigned); volatile unsigned sink;
        int main(int count, char **words) { for (int i = 0; i < 9000; i++) sink += (count > 1 ? runs_b : runs_a)(i); }";
    let program = Program::from_text("main.c", main);
    for (name, body) in ["a", "b"].into_iter().zip(bodies) {
        let text = format!(
            "extern volatile unsigned sink; __attribute__((noinline)) unsigned work_{name}(unsigned x) {{ return sink += x; }}
            static unsigned run(unsigned x) {{ {body} return work_{name}(x) + 1; }} unsigned (*runs_{name})(unsigned) = run;"
        );
        program.write(&format!("{name}.c"), text);
    }
    program
}

#[test]
fn twins_are_told_apart_by_their_callees_when_the_link_order_changes() {
    let program = namesakes(["", ""]);
    program.compile("app", "-fbasic-block-address-map a.c b.c");
    program.trace("--perf-data perf.data --period 211", "app");
    program.run_cleanly("hotblocks save -q app -o old.profile");
    program.compile("app", "-fbasic-block-address-map b.c a.c");
    let text = carried(&program);
    assert!(text.contains("function \"run\" twin 1") && !text.contains("work_b"), "{text}");
}

#[test]
fn a_merge_does_not_take_one_namesake_for_another() {
    for flags in ["", "-funique-internal-linkage-names"] {
        let program = namesakes(["if (x % 3) sink ^= 9;", "while (x > 8000) x -= sink % 5 + 700;"]);
        for (name, arguments) in [("old", ""), ("app", "b")] {
            program.compile(name, &format!("-fbasic-block-address-map {flags} a.c b.c -Wl,--build-id=uuid"));
            program.trace("--perf-data perf.data --period 211", &format!("{name} {arguments}"));
            program.run_cleanly(&format!("hotblocks save -q {name}"));
        }
        program.run_cleanly("hotblocks merge -q old.profile app.profile -o sum --min-match 0");
        assert_eq!(program.layout("app sum"), program.layout("app old.profile app.profile"));
    }
}

#[test]
fn an_unrelated_program_is_refused() {
    // Both have a main and functions of the same names.
    let (program, other) = (maze(2, 20, 200), Program::new("branchy.c"));
    for one in [&program, &other] {
        one.record();
        one.run_cleanly("hotblocks save -q app");
    }
    program.write("other.profile", other.read("app.profile"));
    program.assert_refused("app other.profile", &["other.profile", "another program"]);
    for weights in ["1 1", "1 0"] {
        let line = format!("hotblocks merge other.profile app.profile -o sum --weight {weights}");
        assert_has(&program.expect(1, &line).stderr, &["another program"]);
    }
}

#[test]
fn clang_matches_by_the_hashes_that_we_pass_on() {
    let program = Program::new("branchy.c");
    program.record();
    program.assert_refused("app --block-hashes", &["no block hashes", "-emit-bb-hash"]);
    program.run_cleanly("hotblocks save -q app");
    program.compile("hashed", "-fbasic-block-address-map -mllvm -emit-bb-hash");
    let [clusters, _] = program.layout("hashed app.profile --block-hashes");
    assert_has(&clusters, &["\ng 0:", "\nh 0:"]);
    let more = "if (value == 0xfeedface) puts(\"rare\");\n  if (value % 61";
    program.write("branchy.c", program.text("branchy.c").replace("if (value % 61", more));
    let before = program.record();
    program.compile("relinked", "-fbasic-block-sections=list=out.clusters -mllvm -basic-block-section-match-infer");
    assert!(program.gain(&before) > 0.05);
}
