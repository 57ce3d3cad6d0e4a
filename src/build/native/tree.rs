//! Makes a build system compile everything again, without deleting a file or touching a source.
//!
//! Make and Ninja remake what is older than its inputs, so the objects are dated back to 1970. One that the build then
//! leaves alone, such as a vendor's, gets its own date again. If we are killed, the worst outcome is a full rebuild.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use crate::build::stash::date;

const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;
/// A folder with one of these is part of a build tree.
const MARKERS: [&str; 4] = ["CMakeCache.txt", "build.ninja", "config.status", "Makefile"];
const OBJECT_EXTENSIONS: [&str; 6] = ["o", "obj", "os", "oo", "bc", "a"];
const OBJECT_MAGIC: [&[u8]; 4] = [b"\x7fELF", b"BC\xc0\xde", b"!<arch>\n", b"!<thin>\n"];

/// The folders that hold a project's objects.
pub struct Tree {
    folders: Vec<PathBuf>,
    /// The dates of the objects before our first build.
    original: Option<FxHashMap<PathBuf, SystemTime>>,
}

/// Files that are dated back, with their own dates. Dropping it restores those that were not made again.
pub struct Aged(FxHashMap<PathBuf, SystemTime>);

impl Tree {
    pub fn new(folders: Vec<PathBuf>) -> Tree {
        Tree { folders, original: None }
    }

    /// Dates back every object, and `binaries`, which may be made straight from their sources.
    pub fn age(&mut self, binaries: &[PathBuf]) -> Aged {
        let mut dates = self.objects(binaries);
        self.original.get_or_insert_with(|| dates.clone());
        dates.extend(binaries.iter().filter_map(|path| Some((path.clone(), date(path)?))));
        dates.keys().for_each(|path| set_date(path, LONG_AGO));
        Aged(dates)
    }

    /// Dates back, for good, the objects that our builds made.
    pub fn age_what_was_built(&self, binaries: &[PathBuf]) {
        let Some(original) = &self.original else { return };
        let built = self.objects(binaries).into_iter().filter(|(path, date)| original.get(path) != Some(date));
        built.for_each(|(path, _)| set_date(&path, LONG_AGO));
    }

    fn objects(&self, binaries: &[PathBuf]) -> FxHashMap<PathBuf, SystemTime> {
        let here = PathBuf::from(".");
        let named = self.folders.iter().chain([&here]).filter_map(|folder| folder.canonicalize().ok());
        let roots: FxHashSet<_> = named.chain(binaries.iter().filter_map(|binary| build_tree(binary))).collect();
        // A root inside another gets its own walk.
        let is_walked = |entry: &DirEntry| {
            entry.depth() == 0
                || !entry.file_type().is_dir()
                || !(entry.file_name() == ".git" || roots.contains(entry.path()))
        };
        let entries = roots.iter().flat_map(|root| WalkDir::new(root).into_iter().filter_entry(is_walked)).flatten();
        let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
        files.filter(|path| is_object(path)).filter_map(|path| date(&path).map(|date| (path, date))).collect()
    }
}

impl Drop for Aged {
    fn drop(&mut self) {
        self.0.iter().filter(|(path, _)| date(path) == Some(LONG_AGO)).for_each(|(path, &own)| set_date(path, own));
    }
}

/// The top of the build tree that `binary` lies in.
fn build_tree(binary: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(binary).ok()?;
    let folder = absolute.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok())?;
    let has = |folder: &Path, markers: &[&str]| markers.iter().any(|marker| folder.join(marker).is_file());
    // A makefile can be in each folder of a tree, and the other markers only at its top.
    let top = folder.ancestors().find(|folder| has(folder, &MARKERS[..3]));
    let with_makefiles = folder.ancestors().skip_while(|folder| !has(folder, &MARKERS));
    top.or_else(|| with_makefiles.take_while(|folder| has(folder, &MARKERS)).last()).map(PathBuf::from)
}

fn is_object(path: &Path) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        // Libtool's makefiles go by this note beside each object.
        Some("lo") => starts_with(path, &[b"# ", OBJECT_MAGIC[0], OBJECT_MAGIC[1]]),
        Some(extension) => OBJECT_EXTENSIONS.contains(&extension) && starts_with(path, &OBJECT_MAGIC),
        None => false,
    }
}

/// Whether the file starts with one of `starts`, of at most eight bytes.
pub fn starts_with(path: &Path, starts: &[&[u8]]) -> bool {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(8).read_to_end(&mut head));
    starts.iter().any(|start| head.starts_with(start))
}

/// A file that we may not date is another user's, and not ours to rebuild.
fn set_date(path: &Path, date: SystemTime) {
    let _ = File::open(path).and_then(|file| file.set_modified(date));
}
