//! Refuses a build by GCC at its first compilation.
//!
//! GCC looks in `COMPILER_PATH` for its compilers proper, so we stand in for those. A project that clang builds may
//! still use GCC for a helper or a bundled library. So GCC is refused only where nothing speaks of clang.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::diagnosis::CHOOSE_CLANG;
use super::link::Plan;
use super::{gate, tree, watch};
use crate::optimize::Task;
use crate::toolchain::Banner;

/// The compilers for C and for C++.
pub const NAMES: [&str; 2] = ["cc1", "cc1plus"];
const SEARCH_PATH: &str = "COMPILER_PATH";
/// Clang looks in the same path for its linker, and must not find our stand-in for that.
const SUBFOLDER: &str = "gcc";

/// Makes the stand-ins, in the `folder` of a run.
pub fn install(hotblocks: &Path, folder: &Path) -> Result<()> {
    fs::create_dir(folder.join(SUBFOLDER))?;
    Ok(NAMES.iter().try_for_each(|name| std::os::unix::fs::symlink(hotblocks, folder.join(SUBFOLDER).join(name)))?)
}

/// Sends GCC to the stand-ins in `folder`, unless the `build` itself names clang.
pub fn intercept(command: &mut Command, build: &Task, folder: &Path) {
    if !names_clang(build.text(&[]).as_bytes()) {
        let own = env::var_os(SEARCH_PATH).map(|own| [OsStr::new(":"), &own].join(OsStr::new("")));
        command.env(SEARCH_PATH, [folder.join(SUBFOLDER).as_os_str(), &own.unwrap_or_default()].join(OsStr::new("")));
    }
}

/// Whether clang is named in a script of the `build`, or in the build files at the top of `folders`.
pub fn is_clang_mentioned(build: &Task, folders: &[PathBuf]) -> bool {
    let scripts = shlex::split(&build.text(&[])).unwrap_or_default().into_iter().map(PathBuf::from);
    let names = || tree::TOP_MARKERS.iter().chain(&tree::MAKEFILES);
    let build_files = folders.iter().flat_map(|folder| names().map(|name| folder.join(name)));
    let mut texts = scripts.chain(build_files).filter(|path| path.is_file()).filter_map(|path| fs::read(path).ok());
    texts.any(|text| names_clang(&text))
}

/// Tools such as `clang-format` do not count, but `clang-22` and `clang++` do.
fn names_clang(text: &[u8]) -> bool {
    let is_tool = |rest: &[u8]| matches!(rest, [b'-' | b'_', next, ..] | [next, ..] if next.is_ascii_alphabetic());
    memmem::find_iter(text, b"clang").any(|start| !is_tool(&text[start + b"clang".len()..]))
}

/// Does the job of GCC's program `name`, or ends the build.
pub fn run(folder: &Path, name: &str, arguments: &[OsString]) -> Result<ExitStatus> {
    let driver = env::var_os("COLLECT_GCC").context("only `hotblocks optimize` can use hotblocks as a compiler")?;
    let only_preprocesses = arguments.iter().any(|argument| argument == "-E");
    if !only_preprocesses && !may_be_a_helper(folder, name)? {
        return Err(watch::refuse(
            folder,
            format!(
                "the build runs {}, which is GCC, and cannot take a layout; use clang, {CHOOSE_CLANG}. If GCC builds \
                 only helpers, that environment lets it go on",
                driver.display()
            ),
        ));
    }
    let search_path = env::var_os(SEARCH_PATH).unwrap_or_default();
    let others = env::join_paths(env::split_paths(&search_path).filter(|entry| !entry.starts_with(folder)))?;
    let answer = Command::new(&driver).arg(format!("-print-prog-name={name}")).env(SEARCH_PATH, others).output()?;
    let real = OsStr::from_bytes(answer.stdout.trim_ascii_end());
    ensure!(!Path::new(real).starts_with(folder), "{} has no {name} of its own", driver.display());
    Err(Command::new(real).args(arguments).exec()).with_context(|| format!("cannot run {}", real.display()))
}

fn may_be_a_helper(folder: &Path, name: &str) -> Result<bool> {
    if gate::has_been_used(folder) {
        return Ok(true);
    }
    // Make passes on a variable that was given on its command line.
    let chosen = env::var(if name == NAMES[0] { "CC" } else { "CXX" }).or_else(|_| env::var("CC"));
    Ok(match chosen.ok().and_then(|chosen| shlex::split(&chosen)).as_deref() {
        Some([program, arguments @ ..]) => {
            Banner::of(Command::new(program).args(arguments)).is_ok_and(|banner| banner.clang().is_some())
        }
        _ => Plan::read(folder)?.is_clang_mentioned,
    })
}
