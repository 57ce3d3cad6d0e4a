//! Makes a build system compile everything again, without deleting a file or touching a source.
//!
//! Make and Ninja remake what is older than its inputs, so the objects are dated back to 1970. One that the build then
//! leaves alone, such as a vendor's, gets its own date again, and the build must then run once more, since the false date
//! may have hidden an update. If we are killed, the worst outcome is a full rebuild.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use crate::optimize::stash::date;

const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;
/// Files that are dated back keep their order, this far apart, all within the first second.
const TICK: Duration = Duration::from_nanos(100);
/// A folder with one of these is part of a build tree.
const MARKERS: [&str; 4] = ["CMakeCache.txt", "build.ninja", "config.status", "Makefile"];
const OBJECT_EXTENSIONS: [&str; 6] = ["o", "obj", "os", "oo", "bc", "a"];
const OBJECT_MAGIC: [&[u8]; 5] = [b"\x7fELF", b"BC\xc0\xde", b"!<arch>\n", b"!<thin>\n", WEB_ASSEMBLY];
const WEB_ASSEMBLY: &[u8] = b"\0asm";

/// The folders that hold a project's objects.
pub struct Tree {
    folders: Vec<PathBuf>,
    /// The dates of the objects and the binaries before our first build.
    original: Option<FxHashMap<PathBuf, SystemTime>>,
}

/// Files that are dated back, with their own dates.
#[must_use]
pub struct Aged(Vec<(PathBuf, SystemTime)>);

impl Tree {
    pub fn new(folders: Vec<PathBuf>) -> Tree {
        Tree { folders, original: None }
    }

    /// Dates back every object that can take a layout, and `binaries`, which may be made straight from their sources.
    pub fn age(&mut self, binaries: &[PathBuf]) -> Aged {
        let dates = self.dates(binaries);
        self.original.get_or_insert_with(|| dates.clone());
        let mut files = Vec::from_iter(dates.into_iter().filter(|(path, own)| !is_long_ago(*own) && !is_foreign(path)));
        // A rule such as `ar r $@ $?` takes only the members that are newer than the archive.
        files.sort_by_key(|&(_, own)| own);
        for (rank, alike) in (1..).zip(files.chunk_by(|one, other| one.1 == other.1)) {
            alike.iter().for_each(|(path, _)| set_date(path, LONG_AGO + rank * TICK));
        }
        Aged(files)
    }

    /// Dates back, for good, the objects and the binaries that our builds made.
    pub fn age_what_was_built(&self, binaries: &[PathBuf]) {
        let Some(original) = &self.original else { return };
        let built = self.dates(binaries).into_iter().filter(|(path, date)| original.get(path) != Some(date));
        built.for_each(|(path, _)| set_date(&path, LONG_AGO));
    }

    fn dates(&self, binaries: &[PathBuf]) -> FxHashMap<PathBuf, SystemTime> {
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
        files
            .filter(|path| is_object(path))
            .chain(binaries.iter().cloned())
            .filter_map(|path| date(&path).map(|date| (path, date)))
            .collect()
    }
}

impl Aged {
    /// Gives the files that were not made again their own dates, and says whether there were any.
    pub fn restore(mut self) -> bool {
        self.0.retain(|(path, _)| date(path).is_some_and(is_long_ago));
        self.0.iter().for_each(|(path, own)| set_date(path, *own));
        !self.0.is_empty()
    }
}

fn is_long_ago(date: SystemTime) -> bool {
    date < LONG_AGO + Duration::from_secs(1)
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

/// Whether it is code for another processor, such as BPF.
fn is_foreign(path: &Path) -> bool {
    const X86_AND_AARCH64: [[u8; 2]; 3] = [[3, 0], [62, 0], [183, 0]];
    match head(path)[..] {
        [0x7f, b'E', b'L', b'F', .., low, high] => !X86_AND_AARCH64.contains(&[low, high]),
        ref other => other.starts_with(WEB_ASSEMBLY),
    }
}

/// Whether the file starts with one of `starts`, which are short.
pub fn starts_with(path: &Path, starts: &[&[u8]]) -> bool {
    let head = head(path);
    starts.iter().any(|start| head.starts_with(start))
}

/// The start of a file, as far as the field in which ELF names the processor.
fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(20).read_to_end(&mut head));
    head
}

/// A file that we may not date is another user's, and not ours to rebuild.
fn set_date(path: &Path, date: SystemTime) {
    let _ = File::open(path).and_then(|file| file.set_modified(date));
}
