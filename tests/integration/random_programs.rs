//! A quick share of `scripts/random-programs`, which scripts/README.md describes.

use crate::support::{Folder, assert_has, repository};

/// Five programs for each default toolchain. The script also fails if the layouts change next to nothing.
#[test]
fn random_programs_print_what_their_baselines_print() {
    let script = repository("scripts/random-programs");
    // Its report goes to stderr, which a failure shows. The programs that fail stay in the test's folder.
    let printed = Folder::new().run(&format!("'{}' --seeds 1..25 --keep failed >&2", script.display()));
    assert_has(&printed.stderr, &["clang-16:x86_64", "clang-22:aarch64", "5 of 5 the same"]);
}

/// The first has blocks that aarch64 keeps out of the cold part, and the second a hot static initializer under gold.
#[test]
fn the_liberties_of_the_toolchain_are_no_failure() {
    let script = repository("scripts/random-programs");
    for arguments in ["--seeds 773 --toolchain clang-22:aarch64", "--seeds 972 --toolchain clang-16"] {
        assert_has(&Folder::new().run(&format!("'{}' {arguments} >&2", script.display())).stderr, &["1 of 1 the same"]);
    }
}
