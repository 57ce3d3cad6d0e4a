//! The compilers that the tests use.

/// A release of clang and lld, and the processor that it builds for.
#[derive(Clone, Copy)]
pub struct Toolchain {
    pub version: u32,
    pub architecture: &'static str,
}

impl Toolchain {
    pub const fn x86_64(version: u32) -> Toolchain {
        Toolchain { version, architecture: "x86_64" }
    }

    pub const fn aarch64(version: u32) -> Toolchain {
        Toolchain { version, architecture: "aarch64" }
    }

    /// The start of a command that compiles and links `source`.
    pub fn compiler(self, source: &str) -> String {
        let driver = if source.ends_with(".cpp") { "clang++" } else { "clang" };
        format!("{driver}-{} --target={}-linux-gnu -O2 -fuse-ld=lld -Wl,--build-id", self.version, self.architecture)
    }

    /// The flags that ask for an address map.
    pub fn map_flags(self, with_lto: bool) -> &'static str {
        match (self.version, with_lto) {
            (19.., false) => "-fbasic-block-address-map",
            (19.., true) => "-Wl,--lto-basic-block-address-map",
            (_, false) => "-fbasic-block-sections=labels",
            (_, true) => "-Wl,--lto-basic-block-sections=labels",
        }
    }
}
