//! From what did not take effect to the likely cause, and its cure.

use rustc_hash::FxHashSet;
use thiserror::Error;

use super::Check;
use super::functions::{Finding, State};
use super::report::{BinaryReport, Share};
use super::subject::Subject;
use crate::binary::{Driver, stable_name};
use crate::emit::{ClusterFile, Dialect};
use crate::samples::printable;

/// The likely cause of a layout that was not applied. `binary` and `example` are fit to print.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Cause {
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
        "unknown names, such as `{example}`: the files are for another program or another version of it. \
         If they cover several binaries, name all of these, or add --ignore-absent"
    )]
    UnknownNames { example: String },
    #[error(
        "unknown names, such as `{example}`, which is there with another hash: build exactly as for the profile. \
         Hashes change with -g and with source paths, and in Rust with --target, features, and `debug`, `strip` and `lto`"
    )]
    OtherHashes { example: String },
    #[error(
        "unknown block ids, such as in `{example}` of {binary}: its sources, its compiler or its flags differ from \
         those of the profiled build. Make them the same, or profile this build"
    )]
    UnknownBlocks { binary: String, example: String },
    #[error("{binary} was built by GCC, which cannot take a layout; build it with clang")]
    Gcc { binary: String },
    #[error(
        "{binary} was built by LLVM {llvm}, which ignores a `v1` cluster file; write the file with --llvm-version {llvm}"
    )]
    Dialect { binary: String, llvm: u32 },
    #[error(
        "functions such as `{example}` are bound to their compile units, and {binary} has no debug info; \
         add -gmlt to the rebuild"
    )]
    NoDebugInfo { binary: String, example: String },
    #[error(
        "{binary} has {has}, such as in `{example}`. Cargo returns old code when only the cluster file's contents \
         change, so give that file a new name; and check that -Cllvm-args=-basic-block-sections=FILE reaches rustc",
        has = what_it_has(*is_laid_out)
    )]
    OldRustCode { binary: String, example: String, is_laid_out: bool },
    #[error(
        "{binary} has another layout, such as in `{example}`. The ThinLTO cache, ccache and Make return old code when \
         only the cluster file changes: empty the cache and rebuild from clean"
    )]
    OldCode { binary: String, example: String },
    #[error(
        "the compiler applied no layout to functions such as `{example}` of {binary}. Under LTO and ThinLTO its own \
         flags do nothing: link with -Wl,--lto-basic-block-sections=FILE, and empty the ThinLTO cache, which returns old \
         code. Otherwise, rebuild from clean with -fbasic-block-sections=list=FILE"
    )]
    NoFlag { binary: String, example: String },
    #[error(
        "{binary} lacks clones. The compiler warns of each path that it drops; if it did not, it returned old code: \
         rebuild from clean"
    )]
    NoClones { binary: String },
    #[error(
        "the symbols of {binary} are not in order, and lld did not link it. Link with -fuse-ld=lld and \
         -Wl,--symbol-ordering-file=FILE, or have `hotblocks layout` write the order for GNU ld or gold"
    )]
    OtherLinker { binary: String },
    #[error(
        "the symbols of {binary} are not in order. Link it again with -Wl,--symbol-ordering-file=FILE, \
         from code that was compiled with -ffunction-sections"
    )]
    NoOrder { binary: String },
    #[error("{binary} is older than the layout's files, so the build may not have run at all")]
    NotRebuilt { binary: String },
}

fn what_it_has(is_laid_out: bool) -> &'static str {
    if is_laid_out { "another layout" } else { "the compiler's own block order" }
}

fn shown(name: &[u8]) -> String {
    printable(&String::from_utf8_lossy(name))
}

/// Why the functions that a binary has are not as the files ask, if too many are not.
pub fn of_binary(
    check: &Check,
    subject: &Subject,
    file: &ClusterFile,
    findings: &[Option<Finding>],
    measured: &BinaryReport,
) -> Vec<Cause> {
    let binary = || printable(&subject.path.to_string_lossy());
    let mut causes = Vec::new();
    if measured.functions.is_below(check.least_share) || measured.blocks.is_below(check.least_share) {
        causes.extend(of_functions(subject, file, findings, binary()));
    } else if measured.clones.is_below(check.least_share) {
        causes.push(Cause::NoClones { binary: binary() });
    }
    if measured.symbols.is_below(check.least_share) {
        let binary = binary();
        causes.push(if subject.linked.linker == Some("LLD") {
            Cause::NoOrder { binary }
        } else {
            Cause::OtherLinker { binary }
        });
    }
    let written = check.clusters.iter().chain(&check.order).filter_map(|path| path.metadata().ok()?.modified().ok());
    if !causes.is_empty() && subject.linked.modified().is_some_and(|linked| Some(linked) < written.max()) {
        causes.push(Cause::NotRebuilt { binary: binary() });
    }
    causes
}

fn of_functions(subject: &Subject, file: &ClusterFile, findings: &[Option<Finding>], binary: String) -> Option<Cause> {
    let found = file.functions.iter().zip(findings).filter_map(|(listed, finding)| Some((listed, (*finding)?)));
    let failed = Vec::from_iter(found.filter(|(_, finding)| finding.state > State::Untold));
    // The best state says the most: one unknown id shows another build, and one split function shows a layout.
    let (listed, Finding { state, .. }) = failed.iter().min_by_key(|(_, finding)| finding.state)?;
    let (example, compiler) = (shown(&listed.names[0]), subject.linked.compiler);
    let any_applied = findings.iter().flatten().any(|finding| finding.state == State::Applied);
    Some(match (state, compiler.driver) {
        (_, Driver::Gcc) => Cause::Gcc { binary },
        (_, Driver::Clang) if file.dialect > Dialect::of(compiler.llvm) => {
            Cause::Dialect { binary, llvm: compiler.llvm }
        }
        (State::UnknownBlocks, _) => Cause::UnknownBlocks { binary, example },
        _ if any_applied && failed.iter().all(|(_, it)| it.lacks_unit) => Cause::NoDebugInfo { binary, example },
        (_, Driver::Rustc | Driver::Mixed) => {
            Cause::OldRustCode { binary, example, is_laid_out: *state == State::OtherLayout }
        }
        (State::OtherLayout, _) => Cause::OldCode { binary, example },
        _ => Cause::NoFlag { binary, example },
    })
}

/// Why the `absent` names are in no binary, if there are too many.
pub fn of_names(check: &Check, subjects: &[Subject], known: Share, absent: &[&[u8]]) -> Option<Cause> {
    let is_excused = check.ignore_absent && known.held > 0;
    if is_excused || !known.is_below(check.least_share) {
        return None;
    }
    let stable: FxHashSet<_> = subjects.iter().flat_map(Subject::names).map(stable_name).collect();
    let is_renamed = |name: &&&[u8]| *stable_name(name) != ***name && stable.contains(&stable_name(name));
    let renamed = Vec::from_iter(absent.iter().filter(is_renamed));
    Some(match renamed.first() {
        Some(name) if 2 * renamed.len() >= absent.len() => Cause::OtherHashes { example: shown(name) },
        _ => Cause::UnknownNames { example: shown(absent.first()?) },
    })
}
