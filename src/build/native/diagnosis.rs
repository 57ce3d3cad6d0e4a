//! Says why a build did not give a binary that the loop can use.

use anyhow::{Context, Result, ensure};

use crate::binary::{Architecture, Compiler, Driver, Linked};
use crate::build::flags::OLDEST_LLVM;
use crate::build::{Failed, Product, Stage};

/// An older one cannot split a function there.
const OLDEST_LLVM_ON_AARCH64: u32 = 19;
const CHOOSE_CLANG: &str = "as in `make CC=clang CXX=clang++`. For Autotools, CMake and Meson, configure a new build \
    folder with CC=clang CXX=clang++ in the environment";

/// Adds the cure to the failure of a build whose clang knows none of our flags.
pub fn of_failure(error: anyhow::Error) -> anyhow::Error {
    let output = error.downcast_ref::<Failed>().map(|failed| String::from_utf8_lossy(&failed.output));
    if output.is_some_and(|output| output.contains("'--start-no-unused-arguments'")) {
        return error.context(format!("this clang is too old; use clang {OLDEST_LLVM} or later, {CHOOSE_CLANG}"));
    }
    error
}

/// Checks that the build of `stage` made `product` with our flags.
pub fn check(product: &Product, stage: Stage, has_run_clang: bool) -> Result<()> {
    let name = product.path.display();
    ensure!(
        product.path.exists(),
        "the build did not make {name}; check --binary, which is relative to the current folder"
    );
    ensure!(
        super::tree::starts_with(&product.path, &[b"\x7fELF"]),
        "{name} is not an ELF file; give --binary the program or the shared library itself, not a script or an archive"
    );
    let linked = Linked::open(product.readable(), &[]).with_context(|| name.to_string())?;
    let Compiler { driver, llvm } = linked.compiler;
    ensure!(driver != Driver::Gcc, "{name} was built by GCC, which cannot take a layout; use clang, {CHOOSE_CLANG}");
    ensure!(driver != Driver::Rustc, "{name} was built by rustc; use `cargo hotblocks optimize`");
    let oldest = if linked.architecture() == Architecture::X86_64 { OLDEST_LLVM } else { OLDEST_LLVM_ON_AARCH64 };
    ensure!(
        llvm >= oldest,
        "{name} was built by clang {llvm}, which is too old; use clang {oldest} or later, {CHOOSE_CLANG}"
    );
    ensure!(
        has_run_clang,
        "the build compiled and linked nothing with our flags. If it found nothing to do, start --build with its clean \
         command. If it clears the environment, as Bazel, SCons and containers do, add the flags that `hotblocks flags` prints"
    );
    ensure!(
        linked.symbols()?.iter().any(|symbol| symbol.is_function),
        "{name} is stripped; give --binary the file from before that"
    );
    ensure!(
        linked.has_map() || matches!(stage, Stage::Layout(..)),
        "{name} has no basic-block address map, so its objects were not compiled again; name their folder with \
         --build-dir, or start --build with its clean command"
    );
    Ok(())
}
