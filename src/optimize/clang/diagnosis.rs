//! Says why a build did not give a binary that the loop can use.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::log::Log;
use crate::binary::{Architecture, Compiler, Driver, Linked};
use crate::optimize::{Failed, Product, Stage};
use crate::toolchain::flags::{FIRST_WITH_MAP_FLAG, OLDEST_LLVM};

/// An older one cannot split a function there.
const OLDEST_LLVM_ON_AARCH64: u32 = 19;
const CHOOSE_CLANG: &str = "as in `make CC=clang CXX=clang++`. For Autotools, CMake and Meson, configure a new build \
    folder with CC=clang CXX=clang++ in the environment";

/// Fails if the build did, with the cure where our flags are the cause, or if they got into code that is not for them.
pub fn of_build(built: Result<()>, log: &Log) -> Result<()> {
    let foreign = log.foreign_code().map(|(source, target)| {
        format!(
            "the build compiled {source} for {target}, whose code our flags would change. Make that code with a plain \
             build first, and keep --build from cleaning it; or start its command with `env -u {}`",
            super::OVERRIDE
        )
    });
    let Err(error) = built else { return foreign.map_or(Ok(()), |cause| Err(anyhow!(cause))) };
    let output = error.downcast_ref::<Failed>().map(|failed| String::from_utf8_lossy(&failed.output));
    let is_too_old = output.is_some_and(|output| output.contains("'--start-no-unused-arguments'"));
    let too_old =
        is_too_old.then(|| format!("this clang is too old; use clang {OLDEST_LLVM} or later, {CHOOSE_CLANG}"));
    Err(match too_old.or(foreign).or_else(|| clashing_compilers(log)) {
        Some(cause) => error.context(cause),
        None => error,
    })
}

/// Names the build's compilers, if no one set of flags suits them all.
fn clashing_compilers(log: &Log) -> Option<String> {
    let compilers = Vec::from_iter(log.compilers());
    let old = compilers.iter().filter(|(_, version)| *version < FIRST_WITH_MAP_FLAG).count();
    let names = compilers.iter().map(|(program, version)| format!("clang {version} ({})", program.display()));
    (0 < old && old < compilers.len()).then(|| {
        format!(
            "the build runs {}, which need different flags. Use one of them throughout, or start the commands of the one \
             that does not make the binary with `env -u {}`",
            Vec::from_iter(names).join(" and "),
            super::OVERRIDE
        )
    })
}

/// Checks that the build of `stage` made `product` with our flags.
pub fn check(product: &Product, stage: Stage, log: &Log) -> Result<()> {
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
        log.has_run_clang(),
        "the build compiled and linked nothing with our flags. If it found nothing to do, start --build with its clean \
         command. If it clears the environment, as Bazel, SCons and containers do, add the flags that `hotblocks flags` prints"
    );
    ensure!(
        linked.symbols()?.iter().any(|symbol| symbol.is_function),
        "{name} is stripped; give --binary the file from before that"
    );
    if !linked.has_map() && matches!(stage, Stage::Profile) {
        let not_compiled = "its objects were not compiled again; name their folder with --build-dir, or start --build \
            with its clean command";
        let cause = clashing_compilers(log).unwrap_or(not_compiled.into());
        bail!("{name} has no basic-block address map, as {cause}");
    }
    Ok(())
}
