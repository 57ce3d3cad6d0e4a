//! The compiler and linker flags of the two builds.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::binary::{Compiler, Driver};
use crate::emit::Linker;

/// Arguments for a compiler's driver. For rustc, both lists go into `RUSTFLAGS`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Flags {
    /// For compiling.
    pub compile: Vec<String>,
    /// For linking.
    pub link: Vec<String>,
    /// Also for linking, under LTO, where code is generated then and the compile flags do nothing.
    pub link_with_lto: Vec<String>,
}

/// A layout as files. The paths should be absolute, since builds change folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct LayoutFiles {
    /// The cluster file.
    pub clusters: PathBuf,
    /// The symbol order. Its equivalents lie beside it: see [`Linker::order_path`].
    pub order: PathBuf,
    /// Whether to leave out the padding between functions.
    pub pack_functions: bool,
}

/// The oldest LLVM whose builds are supported.
pub const OLDEST_LLVM: u32 = 16;
/// The first LLVM in which the map has a flag of its own, and so can be had together with a layout.
pub const FIRST_WITH_MAP_FLAG: u32 = 19;

/// Stops the padding of each function to 16 bytes, which is a fortieth of the hot code. It changes no block id.
/// The padding of loops is worth its bytes.
const PACK_FUNCTIONS: &str = "-align-all-functions=1";

/// Changes no path. But Cargo hashes the flags into the names of its files unless they remap a path, and without this
/// `OUT_DIR` would differ between the two builds, and so the symbols of code that is generated there.
const SAME_FOLDERS: &str = "--remap-path-prefix=/hotblocks-unused=/hotblocks-unused";

/// The flags of the build that is profiled, with lld under LTO.
pub fn for_profiling(compiler: Compiler) -> Flags {
    for_build(compiler, Linker::Lld, None)
}

/// The flags of the build that applies `layout`, or without one, of the build that is profiled.
pub fn for_build(compiler: Compiler, linker: Linker, layout: Option<&LayoutFiles>) -> Flags {
    let choice = layout.map(|_| format!("-fuse-ld={}", linker.name()));
    let link = choice.into_iter().chain(for_linker(linker, layout).into_iter().flat_map(through_driver));
    if matches!(compiler.driver, Driver::Rustc | Driver::Mixed) {
        let options = for_llvm(FIRST_WITH_MAP_FLAG, linker, layout);
        let compile =
            options.iter().map(|option| format!("-Cllvm-args={option}")).chain([SAME_FOLDERS.into()]).collect();
        return Flags { compile, link: link.map(|flag| format!("-Clink-arg={flag}")).collect(), link_with_lto: vec![] };
    }
    let link_with_lto = for_lto(compiler.llvm, linker, layout).into_iter().flat_map(through_driver).collect();
    Flags { compile: for_clang(compiler.llvm, linker, layout), link: link.collect(), link_with_lto }
}

/// Clang's flags for compiling.
pub(crate) fn for_clang(llvm: u32, linker: Linker, layout: Option<&LayoutFiles>) -> Vec<String> {
    let Some(layout) = layout else { return vec![format!("-f{}", map_option(llvm))] };
    let mut flags =
        vec!["-ffunction-sections".into(), format!("-fbasic-block-sections=list={}", layout.clusters.display())];
    flags.extend(linker.orders_sections().then(|| "-funique-basic-block-section-names".into()));
    if layout.pack_functions {
        // Builds pass their compile flags to the link too, where this one would be unused, and fail under -Werror.
        let quietly = ["--start-no-unused-arguments", "-mllvm", PACK_FUNCTIONS, "--end-no-unused-arguments"];
        flags.extend(quietly.map(String::from));
    }
    flags
}

/// The linker's own arguments, with or without LTO.
pub(crate) fn for_linker(linker: Linker, layout: Option<&LayoutFiles>) -> Vec<String> {
    let Some(layout) = layout else { return vec!["--build-id".into()] };
    let order = linker.order_path(&layout.order);
    let with_file = |option: &str, file: &Path| format!("--{option}={}", file.display());
    match linker {
        Linker::Lld => vec![with_file("symbol-ordering-file", &order), "--no-warn-symbol-ordering".into()],
        Linker::Bfd => vec![with_file("script", &order)],
        Linker::Gold => vec![with_file("section-ordering-file", &order)],
        Linker::Mold => vec!["-zkeep-text-section-prefix".into()],
    }
}

/// The linker's own arguments for the code that it generates. The last turns off the ThinLTO cache, which would hand
/// back code made without the others.
pub(crate) fn for_lto(llvm: u32, linker: Linker, layout: Option<&LayoutFiles>) -> Vec<String> {
    if linker != Linker::Lld {
        let mut options = for_llvm(llvm, linker, layout);
        options.extend(layout.map(|_| "-function-sections".into()));
        options.push("cache-dir=".into());
        return options.iter().map(|option| format!("-plugin-opt={option}")).collect();
    }
    let for_lld = |option: String| match &option[..] {
        PACK_FUNCTIONS => format!("-mllvm={option}"),
        _ => format!("--lto{option}"),
    };
    for_llvm(llvm, linker, layout).into_iter().map(for_lld).chain(["--thinlto-cache-dir=".into()]).collect()
}

/// The options of LLVM's code generator.
fn for_llvm(llvm: u32, linker: Linker, layout: Option<&LayoutFiles>) -> Vec<String> {
    let Some(layout) = layout else { return vec![format!("-{}", map_option(llvm))] };
    let mut options = vec![format!("-basic-block-sections={}", layout.clusters.display())];
    options.extend(linker.orders_sections().then(|| "-unique-basic-block-section-names".into()));
    options.extend(layout.pack_functions.then(|| PACK_FUNCTIONS.into()));
    options
}

fn map_option(llvm: u32) -> &'static str {
    if llvm >= FIRST_WITH_MAP_FLAG { "basic-block-address-map" } else { "basic-block-sections=labels" }
}

/// `-Wl,` would cut an argument at its commas.
fn through_driver(argument: String) -> Vec<String> {
    if argument.contains(',') { vec!["-Xlinker".into(), argument] } else { vec![format!("-Wl,{argument}")] }
}

/// `arguments` as a shell would need them.
pub fn quoted(arguments: &[String]) -> String {
    let is_plain = |argument: &str| {
        !argument.is_empty()
            && argument.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=,./+:@".contains(&byte))
    };
    let quote = |argument: &String| {
        if is_plain(argument) { argument.clone() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
    };
    arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
}
