//! The user's flags for rustc, with those of a stage.

use super::Setup;
use crate::binary::{Compiler, Driver};
use crate::toolchain::flags::{self, LayoutFiles};

/// The ways to have the linker strip, which no later flag undoes.
const STRIPPING: [&str; 3] = ["-s", "-Wl,-s", "-Wl,--strip-all"];

/// The flags of the build that applies `layout`, or without one, of the build that is profiled.
pub fn for_build(setup: &Setup, layout: Option<&LayoutFiles>) -> Vec<String> {
    let mut all = setup.rustflags.clone();
    if setup.strips {
        remove_link_arguments(&mut all, |argument| STRIPPING.contains(&argument));
        // A flag keeps the names of symbols as they are, which a change to the profile's `strip` would not.
        all.push("-Cstrip=none".into());
    }
    if setup.replaced_linker.is_some() {
        remove_link_arguments(&mut all, |argument| argument.starts_with("--ld-path="));
        all.push(format!("-Clink-arg=-B{}", setup.tools.join("gcc-ld").display()));
        all.push("-Clink-arg=-fuse-ld=lld".into());
    }
    // The rebuild gets the map too, so that the order of its blocks can be verified.
    for layout in std::iter::once(None).chain(layout.map(Some)) {
        let flags = |driver| flags::for_build(Compiler { driver, ..setup.compiler }, setup.linker, layout);
        let own = flags(Driver::Rustc);
        // The user's linker stays, and may be another release than the one of that name.
        all.extend(own.compile.into_iter().chain(own.link).filter(|flag| !flag.starts_with("-Clink-arg=-fuse-ld=")));
        if setup.rustflags.iter().any(|flag| flag.contains("linker-plugin-lto")) {
            all.extend(flags(Driver::Clang).link_with_lto.iter().map(|flag| format!("-Clink-arg={flag}")));
        }
    }
    all
}

/// Takes out each `-C link-arg` whose argument `is_unwanted`.
fn remove_link_arguments(flags: &mut Vec<String>, is_unwanted: impl Fn(&str) -> bool) {
    for flag in std::mem::take(flags) {
        let setting = flag.strip_prefix("-C").or_else(|| flag.strip_prefix("--codegen=")).unwrap_or(&flag);
        match setting.split_once('=') {
            Some(("link-arg" | "link-args", argument)) if is_unwanted(argument) => {
                flags.pop_if(|last| last == "-C" || last == "--codegen");
            }
            _ => flags.push(flag),
        }
    }
}
