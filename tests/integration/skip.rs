//! `--skip` keeps functions out of both files.

use crate::support::{Program, assert_has};

#[test]
fn a_skipped_function_is_in_neither_file() {
    let program = Program::new("branchy.c");
    program
        .write("branchy.c", program.text("branchy.c") + "unsigned rest(unsigned) __attribute__((alias(\"settle\")));");
    let before = program.record();
    program.relink("app", "");
    let previous = "--previous-clusters app.clusters --previous-order app.order";
    program.relink(&format!("app --skip 'st?p' --skip 'res*' --skip ain {previous}"), "");
    program.gain(&before);
    for file in ["app.clusters", "app.order"] {
        let text = program.text(file);
        assert!(text.contains("main") && !["step", "settle", "rest"].iter().any(|name| text.contains(name)), "{text}");
    }
    let summary = program.run("hotblocks layout app --skip step --skip rest").stderr;
    assert!(summary.contains("skipped:  2 hot functions") && !summary.contains("cannot name"), "{summary}");
    program.run("hotblocks show app --skip step; hotblocks show app --skip '*'; hotblocks report app --skip step");
    program.relink("app --skip '*'", "");
    program.gain(&before);
    assert_has(&program.expect(2, "hotblocks layout app --skip 'operator['").stderr, &["[[]"]);
}

#[test]
fn a_pattern_matches_mangled_and_demangled_names() {
    let program = Program::new("pad_after_empty.cpp");
    program.record();
    for (pattern, is_skipped) in [("_Z5guardj", true), ("guard", true), ("guard(unsigned*)", true), ("guar", false)] {
        let [_, order] = program.layout(&format!("app --skip '{pattern}'"));
        assert_eq!(!order.contains("guard"), is_skipped, "{pattern}");
    }
}
