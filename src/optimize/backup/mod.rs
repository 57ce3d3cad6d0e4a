//! What some paths held at one time, which can be taken out of the tree and put back.
//!
//! A file that is taken out is renamed, so the very same file comes back, with its owner, mode, attributes, links and
//! date. Each has a copy too, for when a build overwrites it or removes its folder. A journal in the scratch folder lets
//! the next run do the putting back, if this one is killed.

mod file;
mod names;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use file::Identity;
use rustc_hash::{FxHashMap, FxHashSet};

use self::file::SavedFile;
use self::names::Names;
use super::scratch::Scratch;

const JOURNALS: &str = "backups";

/// The state of some paths.
pub struct Backup<'a> {
    entries: Vec<Entry>,
    scratch: &'a Scratch,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Entry {
    names: Names,
    /// Nothing, if there was no file.
    file: Option<SavedFile>,
}

impl<'a> Backup<'a> {
    /// Saves the files at `paths`. Their hard links in `trees` are put back with them.
    pub fn new(paths: &[PathBuf], trees: &[PathBuf], scratch: &'a Scratch) -> Result<Backup<'a>> {
        let journals = scratch.path().join(JOURNALS);
        fs::create_dir_all(&journals)?;
        let folder = journals.join(format!("{:06}", fs::read_dir(&journals)?.count()));
        fs::create_dir(&folder)?;
        let (mut entries, mut places) = (Vec::<Entry>::new(), FxHashMap::default());
        for path in paths {
            let is_there = is_a_file(path)?;
            let names = Names::of(path, trees)?;
            let place = *places.entry(names.real.clone()).or_insert(entries.len());
            // Several paths may lead to one file, as `libz.so` and `libz.so.1` do.
            if let Some(first) = entries.get_mut(place) {
                first.names.symbolic_links.extend(names.symbolic_links);
                continue;
            }
            let file = is_there.then(|| SavedFile::new(&names.real, folder.join(place.to_string()))).transpose()?;
            entries.push(Entry { names, file });
        }
        fs::write(folder.join("journal"), postcard::to_stdvec(&entries)?)?;
        Ok(Backup { entries, scratch })
    }

    /// Takes its files out of the tree, as far as they are in their places.
    pub fn take_out(&self) -> Result<()> {
        self.files().try_for_each(SavedFile::take_out)
    }

    /// Takes out those that are at one of `paths`.
    pub fn take_out_of(&self, paths: &[PathBuf]) -> Result<()> {
        let wanted = FxHashSet::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()));
        self.files().filter(|file| wanted.contains(&file.path)).try_for_each(SavedFile::take_out)
    }

    /// A path that no longer holds its file.
    pub fn changed(&self) -> Option<&Path> {
        self.files().find(|file| !file.is_in_place()).map(|file| &*file.path)
    }

    /// Puts each file back, over whatever is in its place. `instead` stands in for the paths that had no file. Where
    /// neither had one, what a build has put there is removed.
    pub fn restore(&mut self, instead: Option<&mut Backup>) -> Result<()> {
        let mut outcomes = Vec::new();
        let mut filled = FxHashSet::default();
        let later = instead.into_iter().flat_map(|backup| &mut backup.entries);
        let (full, empty): (Vec<_>, Vec<_>) = self.entries.iter_mut().chain(later).partition(|it| it.file.is_some());
        for entry in full.into_iter().chain(empty) {
            if entry.names.all().all(|name| !filled.contains(name)) {
                filled.extend(entry.names.all().cloned());
                outcomes.push(entry.restore());
            }
        }
        self.keep_copies_unless(outcomes)
    }

    /// Puts back the files that were taken out and that nothing has replaced, and returns whether there were any.
    pub fn restore_missing(&mut self) -> Result<bool> {
        let files = self.entries.iter_mut().filter_map(|entry| entry.file.as_mut());
        let outcomes = Vec::from_iter(
            files.filter(|file| file.is_out() && file.path.symlink_metadata().is_err()).map(SavedFile::put_back),
        );
        let were_any = !outcomes.is_empty();
        self.keep_copies_unless(outcomes).map(|()| were_any)
    }

    fn keep_copies_unless(&mut self, outcomes: Vec<Result<()>>) -> Result<()> {
        outcomes.into_iter().collect::<Result<()>>().inspect_err(|_| self.scratch.keep())
    }

    fn files(&self) -> impl Iterator<Item = &SavedFile> {
        self.entries.iter().filter_map(|entry| entry.file.as_ref())
    }
}

impl Drop for Backup<'_> {
    fn drop(&mut self) {
        self.files().for_each(SavedFile::forget);
    }
}

impl Entry {
    fn restore(&mut self) -> Result<()> {
        match &mut self.file {
            Some(file) => file.put_back().and_then(|()| self.names.restore_links()),
            None if self.names.real.is_symlink() || self.names.real.is_file() => Ok(fs::remove_file(&self.names.real)?),
            None => Ok(()),
        }
    }
}

/// Whether there is anything at `path`, which must then be a plain file.
fn is_a_file(path: &Path) -> Result<bool> {
    match fs::metadata(path) {
        Ok(found) => {
            ensure!(found.is_file(), "{} is not a file; name the binary itself", path.display());
            Ok(true)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Puts back what a killed run had taken out or replaced, by the journals in its `scratch` folder. A whole file that
/// has been built since then stays, unless it `is_its_work`. Returns the paths.
pub fn recover(scratch: &Path, is_its_work: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::from_iter(fs::read_dir(scratch.join(JOURNALS)).into_iter().flatten().flatten());
    folders.sort_by_key(fs::DirEntry::file_name);
    // A journal is written before anything is taken out, so one that is cut short has nothing to put back.
    let read = |folder: &fs::DirEntry| postcard::from_bytes(&fs::read(folder.path().join("journal")).ok()?).ok();
    let mut entries: Vec<Entry> = folders.iter().filter_map(read).flat_map(|entries: Vec<Entry>| entries).collect();
    let saved = || entries.iter().filter_map(|entry| entry.file.as_ref());
    let of_that_run = FxHashSet::from_iter(
        saved().filter(|file| file.is_in_place() || is_its_work(&file.path)).map(|file| file.path.clone()),
    );

    let (mut seen, mut restored) = (FxHashSet::default(), Vec::new());
    for entry in &mut entries {
        let Some(file) = &entry.file else { continue };
        let is_earliest = seen.insert(file.path.clone());
        if is_earliest && !file.is_in_place() && (of_that_run.contains(&file.path) || !file.has_whole_successor()) {
            restored.push(file.path.clone());
            entry.restore()?;
        }
    }
    entries.iter().filter_map(|entry| entry.file.as_ref()).for_each(SavedFile::forget);
    Ok(restored)
}
