//! The compiler and linker flags of the two builds.

use std::path::Path;

use serde::Serialize;

use crate::binary::{Compiler, Driver};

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

/// Stops the padding of each function to 16 bytes, which is a fortieth of the hot code. It changes no block id.
/// The padding of loops is worth its bytes.
const PACK_FUNCTIONS: &str = "-align-all-functions=1";

/// The flags of the build that is profiled.
pub fn for_profiling(compiler: Compiler) -> Flags {
    let (compile, lto) = match compiler {
        Compiler { driver: Driver::Rustc | Driver::Mixed, .. } => ("-Cllvm-args=-basic-block-address-map", None),
        Compiler { llvm: 19.., .. } => ("-fbasic-block-address-map", Some("-Wl,--lto-basic-block-address-map")),
        _ => ("-fbasic-block-sections=labels", Some("-Wl,--lto-basic-block-sections=labels")),
    };
    Flags { compile: vec![compile.into()], link: vec![], link_with_lto: lto.into_iter().map(String::from).collect() }
}

/// The flags of the build that applies a layout. The paths should be absolute, since builds change folders.
pub fn for_layout(compiler: Compiler, clusters: &Path, order: &Path, pack_functions: bool) -> Flags {
    let (clusters, packing) = (clusters.display(), pack_functions.then_some(PACK_FUNCTIONS).into_iter());
    let ordering = [format!("--symbol-ordering-file={}", order.display()), "--no-warn-symbol-ordering".into()];
    let ordering = std::iter::once("-fuse-ld=lld".into()).chain(ordering.into_iter().flat_map(for_linker));
    let mut flags = Flags { compile: vec![], link: vec![], link_with_lto: vec![] };
    if matches!(compiler.driver, Driver::Rustc | Driver::Mixed) {
        flags.compile.push(format!("-Cllvm-args=-basic-block-sections={clusters}"));
        flags.compile.extend(packing.map(|option| format!("-Cllvm-args={option}")));
        flags.link.extend(ordering.map(|argument| format!("-Clink-arg={argument}")));
    } else {
        flags.compile.extend(["-ffunction-sections".into(), format!("-fbasic-block-sections=list={clusters}")]);
        // Builds pass their compile flags to the link too, where this one would be unused, and fail under -Werror.
        let quietly = |option| ["--start-no-unused-arguments", "-mllvm", option, "--end-no-unused-arguments"];
        flags.compile.extend(packing.clone().flat_map(quietly).map(String::from));
        flags.link.extend(ordering);
        flags.link_with_lto.extend(for_linker(format!("--lto-basic-block-sections={clusters}")));
        flags.link_with_lto.extend(packing.map(|option| format!("-Wl,-mllvm,{option}")));
    }
    flags
}

/// `-Wl,` would cut an argument at its commas.
fn for_linker(argument: String) -> Vec<String> {
    if argument.contains(',') { vec!["-Xlinker".into(), argument] } else { vec![format!("-Wl,{argument}")] }
}

/// `arguments` as a shell would need them.
pub fn quoted(arguments: &[String]) -> String {
    let is_plain =
        |argument: &str| argument.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=,./+:@".contains(&byte));
    let quote = |argument: &String| {
        if is_plain(argument) { argument.clone() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
    };
    arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
}
