//! `hotblocks show --function` on a program whose every count is known.

use hotblocks::report::{Kind, Spread, Target};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::sums::Exact;
use crate::support::{Program, Toolchain, assert_has};

fn recorded(toolchain: Toolchain) -> Program {
    let program = Program::new("sites.c").toolchain(toolchain);
    program.build();
    program.trace("--perf-data perf.data --period 37 --counts exact.txt", "app");
    program
}

fn listing(program: &Program, arguments: &str) -> Value {
    let all: Value = program.run_cleanly(&format!("hotblocks show --json {arguments}")).parse().unwrap();
    all["binaries"][0]["functions"][0].clone()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn sites(listing: &Value) -> impl Iterator<Item = &Value> {
    items(&listing["blocks"]).flat_map(|block| items(&block["sites"]))
}

/// The one site of a type in a function.
#[track_caller]
fn site(program: &Program, profile: &str, function: &str, site_type: &str) -> Value {
    let listing = listing(program, &format!("app {profile} --function {function}"));
    let found: Vec<_> = sites(&listing).filter(|site| site["type"] == site_type).collect();
    assert_eq!(found.len(), 1, "{listing:#}");
    found[0].clone()
}

fn fields(value: &Value, names: &[&str]) -> Value {
    names.iter().map(|&name| value[name].clone()).collect()
}

fn leaders(site: &Value) -> Value {
    items(&site["targets"]).map(|one| json!([one["target"]["name"], one["count"], one["probability"]])).collect()
}

fn check_the_truth(program: &Program) {
    let conditionals = [
        ("quarter", json!([250, 750, 0.25, "forward", null])),
        ("never", json!([0, 1000, 0.0, "forward", "never_taken"])),
        ("always", json!([1000, 0, 1.0, "forward", "always_taken"])),
        ("loop", json!([900, 100, 0.9, "backward", null])),
    ];
    for (function, truth) in conditionals {
        let site = site(program, "exact.txt", function, "conditional");
        assert_eq!(fields(&site, &["taken", "not_taken", "probability", "direction", "bias"]), truth, "{function}");
        assert_eq!(fields(&site, &["count", "mispredicted"]), json!([1000, null]));
    }

    let switch = site(program, "exact.txt", "table", "switch");
    let cases: Value = items(&switch["targets"]).map(|case| fields(case, &["count", "probability"])).collect();
    assert_eq!(cases, json!([[600, 0.6], [200, 0.2], [100, 0.1], [50, 0.05], [30, 0.03], [20, 0.02]]));

    let calls = [
        ("empty", "empty", json!([]), 0),
        ("mono", "monomorphic", json!([["b", 1000, 1.0]]), 0),
        ("poly", "polymorphic", json!([["b", 400, 0.4], ["c", 300, 0.3], ["d", 200, 0.2], ["a", 100, 0.1]]), 0),
        ("skewed_poly", "skewed polymorphic", json!([["b", 750, 0.75], ["a", 250, 0.25]]), 0),
        ("nearly_skewed", "polymorphic", json!([["b", 749, 0.749], ["a", 251, 0.251]]), 0),
        ("mega", "megamorphic", json!([["f", 400, 0.4], ["e", 140, 0.14], ["d", 130, 0.13], ["c", 120, 0.12]]), 210),
        (
            "skewed_mega",
            "skewed megamorphic",
            json!([["e", 900, 0.9], ["d", 40, 0.04], ["c", 30, 0.03], ["b", 20, 0.02]]),
            10,
        ),
    ];
    for (function, kind, targets, other) in calls {
        let site = site(program, "exact.txt", function, "indirect_call");
        assert_eq!(json!([site["kind"], leaders(&site), site["other"]]), json!([kind, targets, other]), "{function}");
    }
    let tail = site(program, "exact.txt", "tail", "indirect_jump");
    assert_eq!(json!([tail["kind"], leaders(&tail)]), json!(["polymorphic", [["c", 600, 0.6], ["a", 400, 0.4]]]));

    assert_eq!(sites(&listing(program, "app exact.txt --function system_call")).count(), 1, "it has only its return");
    assert_counts_are_the_tracers(program, "main");
}

/// Every site of the function ran as often as the tracer saw its instruction run, and none is missing.
fn assert_counts_are_the_tracers(program: &Program, function: &str) {
    let (exact, binary) = (Exact::parse(&program.text("exact.txt")), program.binary("app"));
    let body = binary.body(program.function("app", function));
    let listing = listing(program, &format!("app exact.txt --function {function}"));
    let shown: Vec<_> = sites(&listing).map(|site| (site["offset"].as_u64().unwrap(), site)).collect();
    for (_, instruction) in body.instructions() {
        let address = instruction.address.0;
        let taken: u64 = exact.branches.iter().filter(|branch| branch[0] == address).map(|branch| branch[2]).sum();
        match shown.iter().find(|(offset, _)| *offset == u64::from(body.offset(instruction.address))) {
            Some((_, site)) => assert_eq!(site["count"], exact.executions(address), "{site}"),
            None => assert_eq!(taken, 0, "{address:x} is not listed"),
        }
    }
}

#[test]
fn every_count_probability_and_kind_is_the_truth() {
    for toolchain in [Toolchain::x86_64(22), Toolchain::x86_64(16), Toolchain::aarch64(22)] {
        check_the_truth(&recorded(toolchain));
    }
}

#[test]
fn a_saved_profile_shows_the_same_sites_even_in_a_later_build() {
    let program = recorded(Toolchain::x86_64(22));
    program.run("hotblocks save app exact.txt -o app.profile");
    let both = |function| {
        ["exact.txt", "app.profile"].map(|profile| listing(&program, &format!("app {profile} --function {function}")))
    };
    ["main", "table", "mega"].map(both).iter().for_each(|[recorded, saved]| assert_eq!(recorded, saved));

    let before = site(&program, "exact.txt", "mega", "indirect_call");
    program.write("sites.c", program.text("sites.c").replace("{ if (target >= 0)", "{ sink = 9; if (target >= 0)"));
    program.build();
    let after = site(&program, "app.profile", "mega", "indirect_call");
    assert_ne!(after["offset"], before["offset"]);
    assert_eq!(fields(&after, &["kind", "targets", "other"]), fields(&before, &["kind", "targets", "other"]));
    assert_has(&program.run_cleanly("hotblocks show app app.profile"), &["app.profile is of another build"]);
    assert_has(&program.run_cleanly("hotblocks show app app.profile --function mega"), &["are estimates"]);
    program.run_cleanly("hotblocks report app app.profile -q");
}

#[test]
fn sampled_stacks_show_the_leader_that_came_last() {
    let program = recorded(Toolchain::x86_64(22));
    for (function, kind, leader) in [("mega", "megamorphic", "f"), ("skewed_mega", "skewed megamorphic", "e")] {
        let site = site(&program, "perf.data", function, "indirect_call");
        assert_eq!(json!([site["kind"], leaders(&site)[0][0]]), json!([kind, leader]));
    }
    let probability = site(&program, "perf.data", "quarter", "conditional")["probability"].as_f64().unwrap();
    assert!((probability - 0.25).abs() < 0.02, "{probability}");

    let more = site(&program, "exact.txt --targets 6", "mega", "indirect_call");
    assert_eq!(fields(&more, &["kind", "other", "other_targets"]), json!(["polymorphic", 0, 0]));
    let fewer = site(&program, "exact.txt --targets 1", "skewed_poly", "indirect_call");
    assert_eq!(fields(&fewer, &["kind", "other", "other_targets"]), json!(["skewed megamorphic", 250, 1]));
}

#[test]
fn the_text_has_counts_mispredictions_and_source_lines() {
    let program = recorded(Toolchain::x86_64(22));
    program.run_cleanly("awk '$1 == \"B\" { $5 = int($4 / 10) } 1' exact.txt >missed.txt");
    let show = |function| program.run_cleanly(&format!("hotblocks show app missed.txt --function {function}"));
    let line = program.text("sites.c").lines().position(|line| line.contains("the loop's line")).unwrap() + 1;
    assert_has(
        &show("loop"),
        &["conditional, backward", &format!("900 taken, 100 not (90.0%), 90 mispredicted  sites.c:{line}\n")],
    );
    assert_has(&show("never"), &["0 taken, 1,000 not (never taken)"]);
    assert_has(&show("always"), &["1,000 taken, 0 not (always taken)"]);
    assert_has(
        &show("mega"),
        &["indirect call, megamorphic: 1,000", "40.0%      400  f\n", "210  other (2 targets)\n"],
    );
    assert_has(&show("main"), &["call to unused: 0"]);

    program.run_cleanly("llvm-objcopy-22 --only-keep-debug app app.debug; llvm-strip-22 --strip-debug app -o bare");
    let source =
        |binary| listing(&program, &format!("{binary} exact.txt --function loop"))["blocks"][1]["source"].clone();
    assert_eq!(source("bare"), Value::Null);
    assert_eq!(source("bare --debug-file app.debug"), json!({"file": "sites.c", "line": line}));
}

#[test]
fn a_binary_with_parts_and_clones_keeps_its_counts() {
    let program = Program::new("branchy.c");
    program.record();
    program.relink("app", program.map_flags());
    assert!(program.text("app.clusters").contains("\np "), "nothing was cloned");
    program.run_cleanly("mv relinked app");
    program.trace("--counts exact.txt", "app");
    ["main", "step", "settle"].into_iter().for_each(|function| assert_counts_are_the_tracers(&program, function));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn leaders_and_the_rest_add_up(counts in prop::collection::vec(1..50u64, 0..12), kept in 1..6usize) {
        let target = |id| Target::Block { index: hotblocks::binary::BlockIndex(id), id };
        let spread = Spread::new((0..).map(target).zip(counts.clone()).collect(), kept);
        let mut sorted = counts.clone();
        sorted.sort_by(|left, right| right.cmp(left));
        let rest = sorted.split_off(kept.min(counts.len()));
        prop_assert_eq!(spread.targets.iter().map(|one| one.count).collect::<Vec<_>>(), sorted);
        prop_assert_eq!((spread.other, spread.other_targets), (rest.iter().sum(), rest.len()));
        let is_megamorphic = matches!(spread.kind, Kind::Megamorphic | Kind::SkewedMegamorphic);
        prop_assert_eq!(is_megamorphic, counts.len() > kept);
    }
}
