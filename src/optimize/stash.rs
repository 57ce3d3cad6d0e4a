//! Copies of binaries, which can be put back in their places.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use crate::output::Draft;

/// What some paths held at one time.
pub struct Stash(Vec<Entry>);

struct Entry {
    path: PathBuf,
    /// Where the links from `path` end.
    real: PathBuf,
    /// The symbolic links that lead there, each with its text.
    links: Vec<(PathBuf, PathBuf)>,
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
            let (real, links) = follow(path);
            Ok(Entry { path: path.into(), real, links, copy, date: date(path) })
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
        self.restore_file()?;
        for (link, text) in self.links.iter().filter(|(link, text)| link.read_link().ok().as_ref() != Some(text)) {
            let folder = folder_of(link);
            fs::create_dir_all(folder)?;
            let draft = tempfile::Builder::new().make_in(folder, |draft| symlink(text, draft));
            draft
                .and_then(|draft| Ok(draft.persist(link)?))
                .with_context(|| format!("cannot write {}", link.display()))?;
        }
        Ok(())
    }

    fn restore_file(&self) -> Result<()> {
        // A link that a build has put in the file's place leads to another file, which is not ours to write.
        if self.real.is_symlink() {
            fs::remove_file(&self.real)?;
        }
        let now = fs::metadata(&self.real).ok();
        let Some((copy, then)) = &self.copy else {
            let is_made = now.is_some_and(|now| now.is_file());
            return if is_made { Ok(fs::remove_file(&self.real)?) } else { Ok(()) };
        };
        let identity = |file: &Metadata| (file.dev(), file.ino(), file.len(), file.modified().ok());
        if now.is_some_and(|now| identity(&now) == identity(then) && now.modified().ok() == self.date) {
            return Ok(());
        }
        // A build that starts from clean may have removed the folder.
        fs::create_dir_all(folder_of(&self.real))?;
        let mut draft = Draft::new(&std::path::absolute(&self.real)?)?;
        io::copy(&mut File::open(copy)?, draft.file())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        draft.file().set_permissions(then.permissions())?;
        self.date.map_or(Ok(()), |date| draft.file().set_modified(date))?;
        draft.commit()
    }
}

/// The end of the links from `path`, and those links. The file's other names beside it count too, since a program loads
/// a library by one that `path` need not pass through. There must be no circle of links.
fn follow(path: &Path) -> (PathBuf, Vec<(PathBuf, PathBuf)>) {
    let (mut real, mut links) = (path.to_owned(), Vec::new());
    while let Ok(text) = real.read_link() {
        let next = folder_of(&real).join(&text);
        links.push((std::mem::replace(&mut real, next), text));
    }
    if let Ok(file) = real.canonicalize() {
        let beside = fs::read_dir(folder_of(&real)).into_iter().flatten().flatten().map(|entry| entry.path());
        let beside = beside.filter_map(|link| link.read_link().ok().map(|text| (link, text)));
        links.extend(beside.filter(|(link, _)| link.canonicalize().is_ok_and(|end| end == file)));
    }
    (real, links)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// When the file was last written, if it is there.
pub fn date(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
