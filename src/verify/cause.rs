//! Why a binary fails the check. A cause is named only where the binary shows it; otherwise, what was seen.

use thiserror::Error;

use crate::samples::printable;

/// What is wrong with a binary, and the cure if that is known. All the strings are fit to print.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Cause {
    #[error(
        "{function} of {binary} has a landing pad at offset 0, so exceptions skip its handlers or destructors. \
         Its clusters do not fit its code: profile this build and lay it out again, and give a cluster file only to the \
         code that it was made for"
    )]
    LostLandingPad { binary: String, function: String },
    #[error("the files name no function; write them with `hotblocks layout`")]
    EmptyFiles,
    #[error("the cluster file is empty, but the order names parts of functions; write both with `hotblocks layout`")]
    EmptyClusters,
    #[error(
        "nothing that the files ask for would show in symbols; add the flag for an address map to the rebuild, \
         and check both files"
    )]
    NothingToSee,
    #[error(
        "unknown names, such as `{example}`, which no binary has. \
         If the files cover several binaries, name all of these, or add --ignore-absent"
    )]
    UnknownNames { example: String },
    #[error(
        "unknown names, such as `{example}`, which is there with another hash: build exactly as for the profile. \
         Hashes change with -g and with source paths, and in Rust with --target, features, and `debug`, `strip` and `lto`"
    )]
    OtherHashes { example: String },
    #[error(
        "unknown block ids in {binary}: {difference}, so it is not the code that was profiled. \
         Build it as for the profile, or profile this build"
    )]
    UnknownBlocks { binary: String, difference: String },
    #[error("{binary} was built by GCC, which cannot take a layout; build it with clang")]
    Gcc { binary: String },
    #[error(
        "{binary} was built by LLVM {llvm}, which ignores a `v1` cluster file; write the file with --llvm-version {llvm}"
    )]
    Dialect { binary: String, llvm: u32 },
    #[error(
        "functions such as `{example}` are bound to their compile units, and {binary} has no debug info for them; \
         add -gmlt to the rebuild"
    )]
    NoDebugInfo { binary: String, example: String },
    #[error(
        "no function of {binary} is split: {difference}. Its symbol `{evidence}` shows that it was built with LTO, where \
         only the linker's flag counts: link it with -Wl,--lto-basic-block-sections=FILE"
    )]
    NothingSplitUnderLto { binary: String, difference: String, evidence: String },
    #[error("no function of {binary} is split: {difference}. `hotblocks flags` prints the flags that its build needs")]
    NothingSplit { binary: String, difference: String },
    #[error("not all functions of {binary} are as listed: {difference}")]
    OtherLayout { binary: String, difference: String },
    #[error("{binary} lacks clones, such as in `{example}`. The compiler warns of each path that it refuses to clone")]
    NoClones { binary: String, example: String },
    #[error("{binary} was linked by mold, which takes no symbol order; link it with lld, or check only --clusters")]
    Mold { binary: String },
    #[error("the symbols of {binary} are not in order: `{late}` is listed before `{early}`, but lies after it")]
    OutOfOrder { binary: String, late: String, early: String },
    #[error("{binary} is older than the layout's files, so it was not linked since they were written")]
    NotRebuilt { binary: String },
    #[error(
        "{binary} is older than the layout's files. Cargo does not rebuild when only the cluster file's contents change, \
         so give that file a new name"
    )]
    RustNotRebuilt { binary: String },
}

/// A symbol's name, fit to print.
pub fn shown(name: &[u8]) -> String {
    printable(&String::from_utf8_lossy(name))
}
