//! Each program is built, recorded, laid out, relinked and run. Its comments say what to expect.

use crate::support::{Program, Toolchain};

macro_rules! loops {
    ($($name:ident: $source:literal, $architecture:ident $version:literal, $flags:literal;)*) => {$(
        #[test]
        fn $name() {
            Program::new($source).toolchain(Toolchain::$architecture($version)).flags($flags).check();
        }
    )*};
}

loops! {
    clang_16: "branchy.c", x86_64 16, "";
    clang_19: "branchy.c", x86_64 19, "";
    clang_22: "branchy.c", x86_64 22, "";
    clang_19_on_aarch64: "branchy.c", aarch64 19, "";
    clang_22_on_aarch64: "branchy.c", aarch64 22, "";

    clang_16_without_pie: "branchy.c", x86_64 16, "-fno-pie -no-pie";
    clang_19_without_pie: "branchy.c", x86_64 19, "-fno-pie -no-pie";
    clang_22_without_pie: "branchy.c", x86_64 22, "-fno-pie -no-pie";
    clang_19_on_aarch64_without_pie: "branchy.c", aarch64 19, "-fno-pie -no-pie";
    clang_22_on_aarch64_without_pie: "branchy.c", aarch64 22, "-fno-pie -no-pie";

    clang_16_with_thin_lto: "branchy.c", x86_64 16, "-flto=thin";
    clang_19_with_thin_lto: "branchy.c", x86_64 19, "-flto=thin";
    clang_22_with_thin_lto: "branchy.c", x86_64 22, "-flto=thin";
    clang_19_on_aarch64_with_thin_lto: "branchy.c", aarch64 19, "-flto=thin";
    clang_22_on_aarch64_with_thin_lto: "branchy.c", aarch64 22, "-flto=thin";

    static_link: "branchy.c", x86_64 22, "-static";
    static_pie: "branchy.c", x86_64 22, "-static-pie";
    segments_aligned_to_64_kib: "branchy.c", x86_64 22, "-Wl,-z,max-page-size=65536";
    branch_protection_on_aarch64: "branchy.c", aarch64 22, "-mbranch-protection=standard";

    exceptions_under_clang_16: "exceptions.cpp", x86_64 16, "";
    exceptions_under_clang_19: "exceptions.cpp", x86_64 19, "-g";
    exceptions: "exceptions.cpp", x86_64 22, "";
    exceptions_with_debug_info: "exceptions.cpp", x86_64 22, "-g";
    exceptions_on_aarch64: "exceptions.cpp", aarch64 22, "-g";
}

#[test]
fn rust_panics() {
    for flags in ["", "-g"] {
        let program = Program::new("panics.rs").flags(flags);
        let before = program.record();
        program.relink("app --name-parts", "");
        assert!(program.gain(&before) > 0.0);
        let symbols = program.run("llvm-nm-22 relinked").stdout;
        assert!(symbols.lines().any(|line| line.contains("check") && line.ends_with(".cold")), "nothing was split");
    }
}
