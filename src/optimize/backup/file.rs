//! One saved file: itself, while it is out of the tree, and a copy with all that a copy can keep.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xattr::FileExt;

use crate::binary::Image;
use crate::optimize::folder_of;

const SET_USER_AND_GROUP_ID: u32 = 0o6000;

/// Tells a file from any other, and from itself after a write. A rename does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Identity {
    /// That of the file at `path`, if there is one.
    pub fn of(path: &Path) -> Option<Identity> {
        let found = fs::metadata(path).ok()?;
        let modified = (found.mtime(), found.mtime_nsec());
        Some(Identity { device: found.dev(), inode: found.ino(), size: found.len(), modified })
    }
}

#[derive(Serialize, Deserialize)]
pub struct SavedFile {
    /// Its place: absolute, and through no symbolic link.
    pub path: PathBuf,
    identity: Option<Identity>,
    copy: PathBuf,
    owner: u32,
    group: u32,
    mode: u32,
    modified: SystemTime,
    /// Such as capabilities, access lists and security labels.
    attributes: Vec<(OsString, Vec<u8>)>,
}

impl SavedFile {
    /// Copies the file at `path` to `copy`.
    pub fn new(path: &Path, copy: PathBuf) -> Result<SavedFile> {
        let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        File::create(&copy).and_then(|mut copy| io::copy(&mut file, &mut copy)).with_context(|| {
            format!("cannot copy {} to {}; make room, or set TMPDIR", path.display(), copy.display())
        })?;
        let found = file.metadata()?;
        let names = file.list_xattr().into_iter().flatten();
        let attributes = names.filter_map(|name| Some((name.clone(), file.get_xattr(&name).ok()??))).collect();
        Ok(SavedFile {
            path: path.into(),
            identity: Identity::of(path),
            copy,
            owner: found.uid(),
            group: found.gid(),
            mode: found.mode(),
            modified: found.modified()?,
            attributes,
        })
    }

    pub fn is_in_place(&self) -> bool {
        !self.path.is_symlink() && Identity::of(&self.path) == self.identity
    }

    /// Whether its place holds another file that can stand for it: a binary must not be cut short.
    pub fn has_whole_successor(&self) -> bool {
        self.path.exists() && (Image::open(&self.path).is_ok() || Image::open(&self.copy).is_err())
    }

    pub fn is_out(&self) -> bool {
        self.places_when_out().iter().any(|place| place.exists())
    }

    pub fn take_out(&self) -> Result<()> {
        if !self.is_in_place() {
            return Ok(());
        }
        let [in_scratch, in_tree] = self.places_when_out();
        match fs::rename(&self.path, in_scratch) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => fs::rename(&self.path, in_tree),
            outcome => outcome,
        }
        .with_context(|| format!("cannot move {} aside; its folder must be writable", self.path.display()))
    }

    /// Replaces whatever is in its place, in one step.
    pub fn put_back(&mut self) -> Result<()> {
        if self.is_in_place() {
            return Ok(());
        }
        let itself = self.places_when_out().into_iter().find(|place| Identity::of(place) == self.identity);
        // A build that starts from clean may have removed the folder.
        let outcome = fs::create_dir_all(folder_of(&self.path)).and_then(|()| match itself {
            Some(place) => fs::rename(place, &self.path),
            None => self.make_from_copy(),
        });
        outcome
            .with_context(|| format!("cannot put back {}; its copy is {}", self.path.display(), self.copy.display()))?;
        self.identity = Identity::of(&self.path);
        Ok(())
    }

    /// Removes the file, if it is still out of the tree.
    pub fn forget(&self) {
        self.places_when_out().iter().for_each(|place| _ = fs::remove_file(place));
    }

    /// The second is for a scratch folder on another file system, which a rename cannot reach.
    fn places_when_out(&self) -> [PathBuf; 2] {
        let tag = xxhash_rust::xxh3::xxh3_64(self.copy.as_os_str().as_encoded_bytes());
        [self.copy.with_extension("itself"), self.path.with_file_name(format!(".hotblocks-{tag:016x}"))]
    }

    fn make_from_copy(&self) -> io::Result<()> {
        let draft = tempfile::Builder::new().prefix(".hotblocks").tempfile_in(folder_of(&self.path))?;
        let mut file = draft.as_file();
        io::copy(&mut File::open(&self.copy)?, &mut file)?;
        // A change of owner clears the set-user-ID bit and the capabilities, so it comes first. Where we may not make
        // it, that bit would give out our own rights.
        let has_owner = fchown(file, Some(self.owner), Some(self.group)).is_ok();
        file.set_permissions(Permissions::from_mode(self.mode & if has_owner { !0 } else { !SET_USER_AND_GROUP_ID }))?;
        for (name, value) in &self.attributes {
            // Only root can give a capability, and a file without it is better than none.
            let _ = file.set_xattr(name, value);
        }
        file.set_times(FileTimes::new().set_modified(self.modified))?;
        draft.persist(&self.path).map(drop).map_err(io::Error::from)
    }
}
