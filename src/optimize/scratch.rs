//! A run's private folder for temporary files, and those that killed runs have left.

use std::cell::Cell;
use std::fs::{self, Permissions};
use std::hash::BuildHasher;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;

use super::lock::Lock;

/// A folder that only its owner can enter. Its path is absolute, and holds no white space.
pub struct Scratch {
    path: PathBuf,
    /// The start of the names of all such folders of runs from the current folder.
    prefix: String,
    is_kept: Cell<bool>,
    _lock: Lock,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        // Neither RUSTFLAGS nor CCC_OVERRIDE_OPTIONS can quote a path.
        let is_plain = |folder: &PathBuf| folder.to_str().is_some_and(|text| !text.contains(char::is_whitespace));
        let parent = std::env::temp_dir().canonicalize().ok().filter(is_plain).unwrap_or_else(|| "/tmp".into());
        let prefix = format!("hotblocks-run-{:016x}-", FxBuildHasher.hash_one(std::env::current_dir()?));
        let folder = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&parent)
            .with_context(|| format!("cannot write in {}; set TMPDIR to another folder", parent.display()))?;
        let lock = Lock::take(&[folder.path().into()])?;
        Ok(Scratch { path: folder.keep(), prefix, is_kept: Cell::new(false), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the folder for the next run, as it holds the last copy of a file.
    pub fn keep(&self) {
        self.is_kept.set(true);
    }

    /// The folders of this user's earlier runs from the current folder, which have ended without removing them.
    pub fn left_behind(&self) -> Result<Vec<PathBuf>> {
        let user = self.path.metadata()?.uid();
        let is_private = |found: fs::Metadata| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
        let neighbours = fs::read_dir(super::folder_of(&self.path)).into_iter().flatten().flatten();
        let ours = neighbours
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&self.prefix))
            .filter(|entry| entry.metadata().is_ok_and(is_private));
        Ok(ours.map(|entry| entry.path()).filter(|path| !Lock::is_taken(path)).collect())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept.get() {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
