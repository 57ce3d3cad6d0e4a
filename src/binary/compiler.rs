//! Which compiler built a binary.

use serde::{Deserialize, Serialize};

/// The program that takes the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    /// Clang, also where the binary does not say.
    Clang,
    /// The Rust compiler.
    Rustc,
    /// The Rust compiler, with clang for some of the code.
    Mixed,
    /// GCC alone, which can neither write the map nor take a layout.
    Gcc,
}

/// The compiler of a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    /// The program that takes the flags.
    pub driver: Driver,
    /// LLVM's major version: the oldest that may have written part of the address map.
    pub llvm: u32,
}

impl Compiler {
    /// Whether it clones paths. LLVM 18 does too, but also copies blocks that inline assembly jumps to.
    pub fn can_clone(self) -> bool {
        self.llvm >= 19
    }

    /// Reads the `.comment` section, which also names the compilers of start-up code and of libraries with no map.
    pub fn identify(comment: &[u8], oldest_map_version: Option<u8>) -> Compiler {
        const FIRST_WITH_MAP_FLAG: u32 = 19;
        let comment = String::from_utf8_lossy(comment);
        let possible = match oldest_map_version {
            None => 0..=u32::MAX,
            Some(0) => 12..=14,
            Some(1) => 15..=16,
            Some(2) => 17..=20,
            Some(3) => 21..=21,
            Some(_) => 22..=u32::MAX,
        };
        let clangs = versions_after(&comment, "clang version ");
        let clang = clangs.filter(|version| possible.contains(version)).min();
        let driver = match clang {
            Some(_) if comment.contains("rustc version") => Driver::Mixed,
            None if comment.contains("rustc version") => Driver::Rustc,
            None if oldest_map_version.is_none() && comment.contains("GCC:") && !comment.contains("clang") => {
                Driver::Gcc
            }
            _ => Driver::Clang,
        };
        let unnamed = if oldest_map_version.is_some() { *possible.start() } else { FIRST_WITH_MAP_FLAG };
        Compiler { driver, llvm: clang.unwrap_or(unnamed) }
    }
}

/// The major version after each `marker` in `text`, such as a tool's banner.
pub fn versions_after<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = u32> + 'a {
    text.split(marker).skip(1).filter_map(|rest| rest.split('.').next()?.parse().ok())
}
