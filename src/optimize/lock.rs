//! Keeps a second run out of a tree.
//!
//! The locks are on the folders themselves, so they need no file, and end with this process. They are `fcntl` locks,
//! which a build's own `flock` does not see. A folder can only be locked for reading: so each run takes its lock first,
//! and then looks for another's.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{self, c_int};

use super::distinct;

/// Holds its folders until it is dropped.
pub struct Lock {
    _folders: Vec<File>,
}

impl Lock {
    /// Locks those of `folders` that exist, or fails if another run has one.
    pub fn take(folders: &[PathBuf]) -> Result<Lock> {
        let mut held = Vec::new();
        for path in distinct(folders) {
            let Ok(folder) = File::open(&path) else { continue };
            // A file system that has no locks is no reason to stop.
            let _ = fcntl(&folder, FcntlArg::F_OFD_SETLK(&whole_file(libc::F_RDLCK)));
            ensure!(
                !is_held_by_another(&folder),
                "another run of hotblocks is at work in {}; wait for it, or use a copy of the tree",
                path.canonicalize()?.display()
            );
            held.push(folder);
        }
        Ok(Lock { _folders: held })
    }

    /// Whether a run has the folder at `path`.
    pub fn is_taken(path: &Path) -> bool {
        File::open(path).is_ok_and(|folder| is_held_by_another(&folder))
    }
}

fn is_held_by_another(folder: &File) -> bool {
    let mut obstacle = whole_file(libc::F_WRLCK);
    fcntl(folder, FcntlArg::F_OFD_GETLK(&mut obstacle)).is_ok() && c_int::from(obstacle.l_type) != libc::F_UNLCK
}

fn whole_file(kind: c_int) -> libc::flock {
    libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}
