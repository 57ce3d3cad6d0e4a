//! A name for a scratch folder that is the same in every run.
//!
//! The compiler's command line names that folder, and `-grecord-command-line` writes the line into each object. A random
//! name would change the binary's bytes, and under ThinLTO the names of its symbols.

use std::fs::{self, DirBuilder, File};
use std::hash::BuildHasher;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::libc::{O_DIRECTORY, O_NOFOLLOW};
use rustc_hash::FxBuildHasher;

/// A link, in a locked folder that only this user can enter. Dropping it removes both.
pub struct Alias {
    folder: PathBuf,
    _lock: File,
}

impl Alias {
    /// Names `target`, a folder that we have made, after the place of `binaries`.
    pub fn new(target: &Path, binaries: &[PathBuf]) -> Result<Alias> {
        let place = binaries.iter().filter_map(|path| std::path::absolute(path).ok()).min();
        // Not TMPDIR, which many job runners make anew each time.
        let folder = PathBuf::from(format!("/tmp/hotblocks-{:016x}", FxBuildHasher.hash_one(place)));
        let lock =
            claim(&folder, target.metadata()?.uid()).with_context(|| format!("cannot use {}", folder.display()))?;
        let alias = Alias { folder, _lock: lock };
        // A run that was killed leaves its link.
        let _ = fs::remove_file(alias.path());
        std::os::unix::fs::symlink(target, alias.path())?;
        Ok(alias)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("clang")
    }
}

impl Drop for Alias {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path()).and_then(|()| fs::remove_dir(&self.folder));
    }
}

/// Anyone can guess the name, so what is there counts only if it is a private folder of `user`.
fn claim(folder: &Path, user: u32) -> Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let lock = File::options().read(true).custom_flags(O_DIRECTORY | O_NOFOLLOW).open(folder)?;
    let found = lock.metadata()?;
    ensure!(found.uid() == user && found.mode() & 0o077 == 0, "it is not this user's alone");
    // Its last holder may have removed it since we opened it.
    ensure!(lock.try_lock().is_ok() && folder.symlink_metadata()?.ino() == found.ino(), "another run has it");
    Ok(lock)
}
