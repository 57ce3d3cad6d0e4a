//! Copies of binaries, which can be put back in their places.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use crate::output::Draft;

/// What some paths held at one time.
pub struct Stash(Vec<Entry>);

struct Entry {
    path: PathBuf,
    /// Nothing, if there was no file.
    copy: Option<(TempPath, Metadata)>,
    date: Option<SystemTime>,
}

impl Stash {
    /// Copies the files at `paths` into `folder`.
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>, folder: &Path) -> Result<Stash> {
        let entry = |path: &Path| -> Result<Entry> {
            let copy = match fs::metadata(path) {
                Ok(metadata) => {
                    anyhow::ensure!(metadata.is_file(), "{} is not a file; name the binary itself", path.display());
                    let mut copy = NamedTempFile::new_in(folder)?;
                    File::open(path).and_then(|mut file| io::copy(&mut file, &mut copy)).with_context(|| {
                        format!("cannot copy {} into {}; make room, or set TMPDIR", path.display(), folder.display())
                    })?;
                    Some((copy.into_temp_path(), metadata))
                }
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
            };
            Ok(Entry { path: path.into(), copy, date: date(path) })
        };
        Ok(Stash(paths.into_iter().map(|path| entry(path.as_ref())).collect::<Result<_>>()?))
    }

    /// Takes from `later` the files that this stash lacks.
    pub fn fill_from(&mut self, later: Stash) {
        for entry in later.0 {
            match self.0.iter_mut().find(|own| own.path == entry.path) {
                Some(own) if own.copy.is_some() => {}
                Some(own) => *own = entry,
                None => self.0.push(entry),
            }
        }
    }

    /// Gives each file the date that it has in `other`, so that a build system takes both for up to date.
    pub fn date_like(&mut self, other: &Stash) {
        for entry in &mut self.0 {
            entry.date = other.0.iter().find(|like| like.path == entry.path).map_or(entry.date, |like| like.date);
        }
    }

    /// A path whose file has been written since [`Stash::restore`].
    pub fn changed(&self) -> Option<&Path> {
        self.0.iter().find(|entry| date(&entry.path) != entry.date).map(|entry| &*entry.path)
    }

    /// Puts each file back atomically, with its time, which build systems go by. Where there was none, whatever a
    /// build has put there is removed.
    pub fn restore(&self) -> Result<()> {
        let outcomes: Vec<_> = self.0.iter().map(Entry::restore).collect();
        outcomes.into_iter().collect()
    }
}

impl Entry {
    fn restore(&self) -> Result<()> {
        let now = fs::metadata(&self.path).ok();
        let Some((copy, then)) = &self.copy else {
            let is_made = now.is_some_and(|now| now.is_file());
            return if is_made { Ok(fs::remove_file(&self.path)?) } else { Ok(()) };
        };
        let identity = |file: &Metadata| (file.dev(), file.ino(), file.len(), file.modified().ok());
        if now.is_some_and(|now| identity(&now) == identity(then) && now.modified().ok() == self.date) {
            return Ok(());
        }
        // A build that starts from clean may have removed the folder.
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut draft = Draft::new(&self.path)?;
        io::copy(&mut File::open(copy)?, draft.file())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        draft.file().set_permissions(then.permissions())?;
        self.date.map_or(Ok(()), |date| draft.file().set_modified(date))?;
        draft.commit()
    }
}

/// When the file was last written, if it is there.
pub fn date(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
