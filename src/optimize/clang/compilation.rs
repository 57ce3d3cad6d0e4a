//! The compilations that a watched build ran, and which of them made a given object.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::object::Object;

/// The file with one record after another, in the folder of a run.
pub const RECORDS: &str = "compilations";
/// The folder with the copies of generated sources, beside it.
pub const SOURCES: &str = "sources";

/// One run of the compiler proper that made an object. It needs no environment: the driver has put that into the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    /// The program and its arguments, without ours. The source is the last.
    pub words: Vec<OsString>,
    /// The folder that it ran in.
    pub folder: OsString,
    pub llvm: u32,
    /// Whether the log may have given wrong words.
    pub is_doubtful: bool,
    /// The name of a copy of the source, which was written during the run.
    pub source_copy: Option<String>,
    /// For one of an earlier run: the hash of its object, and when that was written.
    pub result: Option<(u128, SystemTime)>,
}

impl Compilation {
    /// The compilation with these `words`, if they make an object of machine code from a file.
    pub fn new(words: Vec<OsString>, llvm: u32, is_doubtful: bool) -> Option<Compilation> {
        let folder = ["-fcoverage-compilation-dir=", "-fdebug-compilation-dir="].iter().find_map(|flag| {
            let mut folders = words.iter().filter_map(|word| word.as_bytes().strip_prefix(flag.as_bytes()));
            folders.rfind(|folder| folder.starts_with(b"/")).map(|folder| OsStr::from_bytes(folder).to_owned())
        })?;
        let makes_object = words.iter().any(|word| word == "-emit-obj") && value_of(&words, "-o")? != "/dev/null";
        let has_source = words.last()? != "-";
        (makes_object && has_source).then_some(Compilation {
            words,
            folder,
            llvm,
            is_doubtful,
            source_copy: None,
            result: None,
        })
    }

    pub fn source(&self) -> PathBuf {
        self.path(self.words.last().map(OsString::as_os_str).unwrap_or_default())
    }

    pub fn output(&self) -> PathBuf {
        self.path(value_of(&self.words, "-o").unwrap_or_default())
    }

    /// The file that the compiler knew by `name`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(&self.folder).join(name)
    }

    /// The hash of the object that it made, and when that was written, as far as that can still be seen.
    pub fn result(&self) -> Option<(u128, SystemTime)> {
        self.result.or_else(|| {
            let output = self.output();
            Some((xxh3_128(&fs::read(&output).ok()?), output.metadata().ok()?.modified().ok()?))
        })
    }
}

/// A compilation that may have made an object.
pub struct Origin<'a> {
    pub compilation: &'a Compilation,
    /// When it wrote that object. Nothing, if only making the same bytes again can show that it did.
    pub written: Option<SystemTime>,
}

/// All that are known, oldest first.
pub struct Catalog {
    pub compilations: Vec<Compilation>,
    /// The result of each, once it has been asked for.
    results: Vec<OnceLock<Option<(u128, SystemTime)>>>,
    /// By the name that an object gives as its source's.
    by_source_name: FxHashMap<OsString, Vec<usize>>,
    by_output_name: FxHashMap<OsString, Vec<usize>>,
}

impl Catalog {
    /// Reads the records in the `folder` of a run. The last may be cut short, as the build goes on.
    pub fn read(folder: &Path) -> Result<Catalog> {
        let bytes = fs::read(folder.join(RECORDS))?;
        let (mut rest, mut compilations) = (&bytes[..], Vec::<Compilation>::new());
        while let Ok((compilation, after)) = postcard::take_from_bytes(rest) {
            compilations.push(compilation);
            rest = after;
        }
        let index_by = |path_of: fn(&Compilation) -> PathBuf| {
            let mut index: FxHashMap<OsString, Vec<usize>> = FxHashMap::default();
            for (number, compilation) in compilations.iter().enumerate() {
                index.entry(path_of(compilation).file_name().unwrap_or_default().into()).or_default().push(number);
            }
            index
        };
        let (by_source_name, by_output_name) = (index_by(Compilation::source), index_by(Compilation::output));
        Ok(Catalog { results: vec![OnceLock::new(); compilations.len()], compilations, by_source_name, by_output_name })
    }

    /// Whether any compilation may have made `object`.
    pub fn may_know(&self, object: &Object) -> bool {
        !self.with_its_name(object).is_empty() || !self.with_its_source(object).is_empty()
    }

    /// The compilations that may have made `object`, the likeliest first. That is the last one that wrote a file of its
    /// name, if that has its bytes. But a build can rename an object, or delete it once it is in an archive. Then only the
    /// name of its source is left to go by.
    pub fn origins(&self, object: &Object) -> Vec<Origin<'_>> {
        /// Each candidate can cost a compilation.
        const MOST: usize = 8;
        let (hash, same_name) = (object.hash(), self.with_its_name(object));
        let likeliest = same_name.iter().rev().find_map(|&number| {
            let compilation = &self.compilations[number];
            let (_, written) =
                self.results[number].get_or_init(|| compilation.result()).filter(|(own, _)| *own == hash)?;
            Some(Origin { compilation, written: Some(written).filter(|_| !compilation.is_doubtful) })
        });
        let others = self.with_its_source(object).iter().rev().chain(same_name.iter().rev());
        let others = others.map(|&number| Origin { compilation: &self.compilations[number], written: None });
        let mut seen = rustc_hash::FxHashSet::default();
        let is_new =
            |origin: &Origin<'_>| seen.insert((origin.compilation.folder.clone(), origin.compilation.words.clone()));
        likeliest.into_iter().chain(others).filter(is_new).take(MOST).collect()
    }

    fn with_its_name(&self, object: &Object) -> &[usize] {
        object.name.file_name().and_then(|name| self.by_output_name.get(name)).map_or(&[], Vec::as_slice)
    }

    fn with_its_source(&self, object: &Object) -> &[usize] {
        object.source_name().and_then(|name| self.by_source_name.get(name)).map_or(&[], Vec::as_slice)
    }
}

/// The word after the last `flag`.
pub fn value_of<'a>(words: &'a [OsString], flag: &str) -> Option<&'a OsStr> {
    Some(&words.windows(2).rfind(|pair| pair[0] == flag)?[1])
}

/// Whether the file is gone, or may have been written or replaced since `time`. Unlike its date, the time of its last
/// change cannot be set back.
pub fn changed_since(path: &Path, time: SystemTime) -> bool {
    let changed =
        |found: fs::Metadata| SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
    let is_newer = |found: std::io::Result<fs::Metadata>| found.map_or(true, |found| changed(found) >= time);
    // A link on the way may lead to another file now.
    is_newer(path.metadata()) || path.ancestors().any(|part| part.is_symlink() && is_newer(part.symlink_metadata()))
}

/// Copies `source` into the `folder` of a run, and returns the name of the copy.
pub fn keep_source(source: &Path, folder: &Path) -> Result<String> {
    // To read a pipe would take its text from the compiler.
    anyhow::ensure!(source.is_file(), "it is no plain file");
    let text = fs::read(source)?;
    let name = format!("{:032x}", xxh3_128(&text));
    fs::create_dir_all(folder.join(SOURCES))?;
    crate::output::write_all(&[(folder.join(SOURCES).join(&name), text)], &[]).map(|()| name)
}
