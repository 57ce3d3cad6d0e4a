//! Strips a binary as the user's settings ask, after a copy with its symbols has been put aside.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Setup;
use crate::binary::Linked;
use crate::optimize::{Product, Runner};
use crate::output::Draft;

pub fn is_stripped(path: &Path) -> bool {
    Linked::open(path, &[]).is_ok_and(|linked| linked.symbols().is_ok_and(|symbols| symbols.is_empty()))
}

pub fn strip(path: PathBuf, setup: &Setup, runner: &Runner) -> Result<Product> {
    let folder = tempfile::tempdir_in(runner.scratch())?.keep();
    // A recording knows the binary by its name.
    let unstripped = folder.join(path.file_name().unwrap_or_default());
    let stripped = unstripped.with_added_extension("stripped");
    fs::copy(&path, &unstripped)?;
    let mut command = objcopy(setup);
    command.args(["--strip-all", "--remove-section=.llvm_bb_addr_map"]).args([&unstripped, &stripped]);
    runner.run("stripping", command)?;

    // The file is a hard link into Cargo's cache, so it is replaced, not rewritten.
    let mut draft = Draft::new(&path)?;
    std::io::copy(&mut File::open(&stripped)?, draft.file())?;
    draft.commit()?;
    Ok(Product { path, unstripped: Some(unstripped), ..Product::default() })
}

/// The toolchain's own knows every target.
fn objcopy(setup: &Setup) -> Command {
    let own = setup.tools.join("rust-objcopy");
    let mut command = Command::new(if own.exists() { own } else { "objcopy".into() });
    command.env("LD_LIBRARY_PATH", &setup.libraries);
    command
}
