//! Replaces output files atomically, so that a failure leaves the earlier ones untouched. `-` is standard output.

use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// The next contents of a file. Dropping it without [`Draft::commit`] changes nothing.
pub struct Draft {
    path: PathBuf,
    temporary: NamedTempFile,
    /// A device or a pipe, such as `/dev/stdout`, is written to instead of being replaced.
    is_stream: bool,
}

impl Draft {
    /// Starts an empty draft of `path`. A symbolic link is followed, and an existing file keeps its permissions.
    pub fn new(path: &Path) -> Result<Draft> {
        Draft::start(path, false)
    }

    /// Starts a draft that only its owner can read, whoever can read the file now.
    pub fn private(path: &Path) -> Result<Draft> {
        Draft::start(path, true)
    }

    fn start(path: &Path, is_private: bool) -> Result<Draft> {
        let existing = fs::metadata(path).ok().filter(|_| !is_standard_output(path));
        ensure!(!existing.as_ref().is_some_and(|found| found.is_dir()), "{} is a folder; name a file", path.display());
        if existing.as_ref().is_some_and(|found| !found.is_file()) || is_descriptor(path) {
            return Ok(Draft { path: path.into(), temporary: NamedTempFile::new()?, is_stream: true });
        }
        let target = resolve(path);
        let temporary = tempfile::Builder::new()
            .prefix(".hotblocks")
            .permissions(Permissions::from_mode(if is_private { 0o600 } else { 0o666 }))
            .tempfile_in(target.parent().unwrap_or(Path::new(".")))
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(|| format!("cannot write {}; choose a writable folder that exists", path.display()))?;
        if let Some(found) = existing.filter(|_| !is_private) {
            temporary.as_file().set_permissions(found.permissions())?;
        }
        Ok(Draft { path: target, temporary, is_stream: false })
    }

    /// The file to write the contents into.
    pub fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    /// Puts the draft in the file's place.
    pub fn commit(mut self) -> Result<()> {
        let outcome = if self.is_stream {
            self.temporary.rewind()?;
            append(&mut self.temporary, &self.path)
        } else {
            self.temporary.persist(&self.path).map(drop).map_err(io::Error::from)
        };
        outcome.with_context(|| format!("cannot write {}", name(&self.path)))
    }
}

fn append(from: &mut impl Read, stream: &Path) -> io::Result<()> {
    if is_standard_output(stream) {
        return print(from);
    }
    io::copy(from, &mut File::options().append(true).open(stream)?).map(drop)
}

/// Writes to standard output. A reader that stops early, such as `head`, is no failure.
pub fn print(from: &mut impl Read) -> io::Result<()> {
    match io::copy(from, &mut io::stdout()).and_then(|_| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Writes several files, and replaces none until all are written. No output may be an input, or another output.
pub fn write_all(files: &[(PathBuf, Vec<u8>)], inputs: &[PathBuf]) -> Result<()> {
    draft_all(files, inputs)?.into_iter().try_for_each(Draft::commit)
}

/// The same for files that cannot be made again: even a loss of power leaves the old contents or the new.
pub fn write_all_durably(files: &[(PathBuf, Vec<u8>)], inputs: &[PathBuf]) -> Result<()> {
    draft_all(files, inputs)?.into_iter().try_for_each(|mut draft| {
        draft.file().sync_all().with_context(|| format!("cannot write {}", draft.path.display()))?;
        draft.commit()
    })
}

fn draft_all(files: &[(PathBuf, Vec<u8>)], inputs: &[PathBuf]) -> Result<Vec<Draft>> {
    let inputs: Vec<PathBuf> = inputs.iter().map(|input| resolve(input)).collect();
    ensure!(
        files.iter().filter(|(path, _)| path == "-").count() <= 1,
        "`-` is named twice, but standard output can take only one file; give the others names"
    );
    let (mut taken, mut drafts) = (Vec::new(), Vec::new());
    for (path, contents) in files {
        let mut draft = Draft::new(path)?;
        if !draft.is_stream {
            ensure!(
                !inputs.contains(&draft.path),
                "{} is an input; choose another name for the output",
                path.display()
            );
            ensure!(
                !taken.contains(&draft.path),
                "{} is named twice; give each output a file of its own",
                path.display()
            );
            taken.push(draft.path.clone());
        }
        draft.file().write_all(contents).with_context(|| format!("cannot write {}", path.display()))?;
        drafts.push(draft);
    }
    // A stream can still fail, as a rename hardly can.
    drafts.sort_by_key(|draft| !draft.is_stream);
    Ok(drafts)
}

/// Whether two paths lead to one file, which need not exist yet.
pub fn is_same(one: &Path, other: &Path) -> bool {
    resolve(one) == resolve(other)
}

/// Whether an output goes to standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == "/dev/stdout"
}

/// How messages name an output.
pub fn name(path: &Path) -> String {
    if is_standard_output(path) { "standard output".into() } else { path.display().to_string() }
}

/// Refuses to send a file that is not text to the screen.
pub fn check_not_terminal(path: &Path) -> Result<()> {
    ensure!(
        !(is_standard_output(path) && io::stdout().is_terminal()),
        "standard output is a terminal, and this output is not text; redirect it, or name a file"
    );
    Ok(())
}

/// Reads the name of a folder to write into.
pub fn folder(path: PathBuf) -> Result<PathBuf> {
    ensure!(!is_standard_output(&path), "several files go there, which standard output cannot take; name a folder");
    Ok(path)
}

/// Whether the path stands for a file that the caller has open, and may be appending to.
fn is_descriptor(path: &Path) -> bool {
    is_standard_output(path) || ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}

/// The one spelling of a path whose file may not exist yet.
fn resolve(path: &Path) -> PathBuf {
    /// The kernel's own limit, which ends a circle of links.
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let links = std::iter::successors(std::path::absolute(path).ok(), follow);
    let absolute = links.take(MAX_LINKS).last().unwrap_or_else(|| path.into());
    let in_real_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    in_real_folder().unwrap_or(absolute)
}
