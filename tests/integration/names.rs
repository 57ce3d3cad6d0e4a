//! Static functions that share a name never get each other's block order.

use crate::support::{Program, Toolchain, assert_has};

fn gain(program: &Program) -> f64 {
    let before = program.record();
    program.relink("app", "");
    program.gain(&before)
}

#[test]
fn with_debug_info_each_gets_its_own() {
    let apart = gain(&Program::new("twins.c").flags("-funique-internal-linkage-names"));
    assert!(apart > 0.15, "{apart}");
    for (version, flags, folder) in [
        (19, "-gmlt", ""),
        (22, "-g", ""),
        (22, "-gdwarf-4 -gz", ""),
        (22, "-gmlt -flto=thin", ""),
        (22, "-g -ffile-prefix-map=twins=./in/twins", "in/"),
    ] {
        let program = Program::new("twins.c").toolchain(Toolchain::x86_64(version)).flags(flags);
        assert!((gain(&program) - apart).abs() < 0.03, "{flags}");
        let headings = ["twins", "twins_other"].map(|unit| format!("m {folder}{unit}.c\nf pick\n"));
        assert_has(&program.text("app.clusters"), &[&headings[0], &headings[1]]);
    }
}

#[test]
fn where_no_unit_can_be_named_neither_is_reordered() {
    for (version, flags) in [
        (22, ""),
        (16, "-g"),
        (22, "-g '-ffile-prefix-map=twins=a space'"),
        (22, "-g -ffile-prefix-map=twins_other.c=twins.c"),
    ] {
        let program = Program::new("twins.c").toolchain(Toolchain::x86_64(version)).flags(flags).check();
        assert!(!program.text("app.clusters").contains("pick"), "{flags}");
        assert_has(&program.text("app.order"), &["pick\n"]);
        assert_has(
            &program.run("hotblocks layout app").stderr,
            &["stays in 2 hot functions", "-funique-internal-linkage-names"],
        );
    }
}

#[test]
fn a_namesake_that_never_ran_is_left_alone() {
    let program = Program::new("twins.c");
    program.write("twins.c", program.text("twins.c").replace("other(value);", "(sum == 7 ? other(value) : 0);"));
    let program = program.check();
    assert!(!program.text("app.clusters").contains("pick"));
    let program = program.flags("-gmlt").check();
    assert_eq!(program.text("app.clusters").matches("f pick\n").count(), 1);
    assert_has(&program.text("app.clusters"), &["m twins.c\nf pick\n"]);
}
