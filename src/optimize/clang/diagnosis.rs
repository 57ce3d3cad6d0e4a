//! Says why a build did not give a binary that can be laid out.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::link::{self, Link};
use super::object;
use crate::binary::{Compiler, Driver, Linked};
use crate::optimize::{Failed, Product};
use crate::toolchain::flags::OLDEST_LLVM;

pub const CHOOSE_CLANG: &str = "as in `make CC=clang CXX=clang++`. For Autotools, CMake and Meson, configure a new build \
    folder with CC=clang CXX=clang++ in the environment";
const ADD_CLEAN: &str = "add --clean with the command that removes its objects, such as --clean 'make clean'";

/// The message for a binary whose objects were there before the run.
pub fn built_already(binary: &Path) -> String {
    format!("the objects of {} are built already, and their commands are not known; {ADD_CLEAN}", binary.display())
}

/// The message for a binary that shows this `difference` when it is linked from our copies of its objects.
pub fn links_by_path(binary: &Path, difference: &str) -> String {
    format!(
        "{} would differ in {difference} if it were linked from copies of its objects in another folder. If a linker \
         script names objects by their paths, start those patterns with `*`; if it sorts them by their paths, add the flags that `hotblocks flags` prints by hand",
        binary.display()
    )
}

/// Adds the cure to the `error` of a build, where we are its cause. It may have `missed_files` that we took out.
pub fn of_failure(error: anyhow::Error, missed_files: bool) -> anyhow::Error {
    let Some(failed) = error.downcast_ref::<Failed>() else { return error };
    if String::from_utf8_lossy(&failed.output).contains("'--start-no-unused-arguments'") {
        error.context(format!("this clang is too old; use clang {OLDEST_LLVM} or later, {CHOOSE_CLANG}"))
    } else if missed_files {
        error.context(format!("if the build lacks an object or a library that it takes for done, {ADD_CLEAN}"))
    } else {
        error
    }
}

/// The one of `links` that made the binary at `path`. `has_compiled` says whether clang has run at all.
pub fn link_of<'a>(path: &Path, links: &'a [Link], has_compiled: bool) -> Result<&'a Link> {
    let name = path.display();
    ensure!(
        path.exists(),
        "the build did not make {name}; check --binary, which is relative to the current folder. If the build takes it \
         for done, add --clean with the command that removes its objects"
    );
    ensure!(
        object::is_elf(path),
        "{name} is not an ELF file; give --binary the program or the shared library itself, not a script or an archive"
    );
    let Compiler { driver, .. } = Linked::open(path, &[]).with_context(|| name.to_string())?.compiler;
    let id = link::build_id(path);
    let made_it = |link: &&Link| id.is_some() && link.build_id == id;
    // Two links with the same result may have had different plans.
    match links.iter().filter(made_it).max_by_key(|link| (link.has_layout, link.is_named)) {
        Some(link) => Ok(link),
        None if driver == Driver::Gcc => {
            bail!("{name} was built by GCC, which cannot take a layout; use clang, {CHOOSE_CLANG}")
        }
        None if driver == Driver::Rustc => bail!("{name} was built by rustc; use `cargo hotblocks optimize`"),
        None if has_compiled => bail!(
            "the build did not link {name} through clang. If it runs GCC or the linker itself for that, have it run \
             clang; if it found nothing to do, {ADD_CLEAN}"
        ),
        None => bail!(
            "the build compiled and linked nothing through clang. If it found nothing to do, name its Ninja, CMake or Meson \
             folder with --build-dir, or {ADD_CLEAN}. If it clears \
             the environment, as Bazel, SCons and containers do, add the flags that `hotblocks flags` prints"
        ),
    }
}

/// Checks that `product` can be laid out, or that it can be seen whether it was.
pub fn check(product: &Product, needs_map: bool) -> Result<()> {
    let name = product.path.display();
    let linked = Linked::open(product.readable(), &[]).with_context(|| name.to_string())?;
    ensure!(
        linked.compiler.driver != Driver::Gcc,
        "{name} was built by GCC, which cannot take a layout; use clang, {CHOOSE_CLANG}"
    );
    ensure!(
        linked.symbols()?.iter().any(|symbol| symbol.is_function),
        "{name} is stripped; give --binary the file from before that"
    );
    ensure!(
        linked.has_map() || !needs_map,
        "{name} has no basic-block address map, as clang made none of its objects in this build; drop any \
         -fno-integrated-as, or {ADD_CLEAN}"
    );
    Ok(())
}
