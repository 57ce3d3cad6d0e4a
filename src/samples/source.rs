//! Opens an input, be it a file, a folder or a stream, and tells its format.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::formats::{self, SAMPLE_SIZE};
use super::inventory::Format;

const FOREIGN_FOLDER: &str = "it is a folder that perf did not write; name the recordings in it";

/// A recording or a saved profile, not yet read.
pub struct Source {
    /// How messages name it.
    pub name: String,
    /// What it is.
    pub format: Format,
    pub(super) main: File,
    /// The other files of a `perf record --threads` folder.
    pub(super) rest: Vec<File>,
}

impl Source {
    /// Opens the file or folder at `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Source> {
        let with_format = |(main, rest): (File, Vec<File>)| {
            let mut start = vec![0; main.metadata()?.len().min(SAMPLE_SIZE) as usize];
            main.read_exact_at(&mut start, 0)?;
            let format = formats::detect(&start)?;
            ensure!(rest.is_empty() || format == Format::PerfData, FOREIGN_FOLDER);
            Ok(Source { name: name(path), format, main, rest })
        };
        open(path).and_then(with_format).with_context(|| name(path))
    }

    /// All of its file.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.main.metadata()?.len() as usize];
        self.main.read_exact_at(&mut bytes, 0).with_context(|| self.name.clone())?;
        Ok(bytes)
    }
}

/// How messages name a recording.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// The main file, and the others of a `perf record --threads` folder.
fn open(path: &Path) -> Result<(File, Vec<File>)> {
    const CANNOT_OPEN: &str = "cannot open it; name a recording, such as that of `hotblocks record -- COMMAND`";
    if path == "-" || !path.is_dir() {
        let opened =
            if path == "-" { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let mut file = opened.context(CANNOT_OPEN)?;
        let is_whole_file = file.metadata()?.is_file() && file.stream_position()? == 0;
        return Ok((if is_whole_file { file } else { spool(file)? }, Vec::new()));
    }
    let main = File::open(path.join("data")).context(FOREIGN_FOLDER)?;
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let number = |path: &Path| path.file_name()?.to_str()?.strip_prefix("data.")?.parse::<u32>().ok();
    paths.retain(|path| number(path).is_some());
    paths.sort();
    Ok((main, paths.iter().map(File::open).collect::<io::Result<_>>().context(CANNOT_OPEN)?))
}

/// A stream is copied into a nameless file, because it may have to be read twice.
fn spool(mut stream: File) -> Result<File> {
    // What is no recording may be endless, so it is refused before it can fill the disk.
    let mut start = Vec::new();
    (&stream).take(SAMPLE_SIZE).read_to_end(&mut start)?;
    formats::detect(&start)?;
    let copy = tempfile::tempfile().and_then(|mut file| {
        file.write_all(&start)?;
        io::copy(&mut stream, &mut file).map(|_| file)
    });
    copy.context("cannot copy it to a temporary file; set TMPDIR to a folder with room for it")
}
