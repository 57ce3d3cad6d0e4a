//! Programs that a full layout would break. Each is built, recorded, laid out, relinked with no warning, and run.

mod aarch64;
mod labels;
mod linking;
mod parts;

use crate::support::Program;

/// Takes `program` through the loop with its exact counts, by which every block that did not run is cold.
#[track_caller]
fn check(program: Program) -> Program {
    let before = program.record();
    program.relink("app exact.txt", "");
    program.gain(&before);
    program
}

/// Checks the hazards under which the last layout counted hot functions.
#[track_caller]
fn assert_hazards(program: &Program, expected: &[&str]) {
    let stats = program.json("stats.json");
    let found = stats["outputs"][0]["binaries"][0]["limited_functions"].as_object().unwrap();
    assert_eq!(Vec::from_iter(found.keys()), expected);
}

/// Checks that all of the layout took effect in `relinked`.
#[track_caller]
fn assert_verified(program: &Program) {
    program.run("hotblocks verify relinked --clusters app.clusters --order app.order --at-least 100");
}

/// The symbols of `binary`, by address.
fn symbols(program: &Program, binary: &str) -> Vec<String> {
    let listing = program.run(&format!("llvm-nm-22 --numeric-sort --defined-only --just-symbol-name {binary}")).stdout;
    listing.lines().map(String::from).collect()
}

fn is_split(program: &Program, function: &str) -> bool {
    symbols(program, "relinked").contains(&format!("{function}.cold"))
}
