//! The log in which clang's driver lists each job, just before it runs it.
//!
//! All drivers of a build append to one file. Each writes its entry through a buffer of the file's block size, so a
//! long entry comes in pieces, and those of two drivers can mix. Every piece but an entry's last fills the buffer, which
//! is enough to cut them apart again.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use memchr::memmem;

/// Its name, in the folder of a run.
pub const NAME: &str = "jobs";
const HEADING: &[u8] = b"[Logging clang options]";
/// An entry ends with the last word of its command.
const END: &[u8] = b"\"\n";

/// A command of the driver's.
#[derive(Debug, PartialEq)]
pub struct Job {
    pub words: Vec<OsString>,
    /// Whether its pieces may have been mixed up with another's.
    pub is_doubtful: bool,
}

/// Reads the log as it grows.
pub struct Log {
    file: File,
    pieces: Pieces,
}

impl Log {
    /// Starts an empty log in `folder`.
    pub fn new(folder: &Path) -> Result<Log> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(folder.join(NAME))?;
        Ok(Log { pieces: Pieces::new(file.metadata()?.blksize() as usize), file })
    }

    /// The jobs that have been logged since the last call.
    pub fn new_jobs(&mut self) -> Result<Vec<Job>> {
        self.file.read_to_end(&mut self.pieces.unread)?;
        Ok(self.pieces.join())
    }
}

struct Pieces {
    buffer_size: usize,
    unread: Vec<u8>,
    /// The entries whose last pieces are still to come, and whether each is doubtful.
    begun: VecDeque<(Vec<u8>, bool)>,
}

impl Pieces {
    fn new(buffer_size: usize) -> Pieces {
        Pieces { buffer_size, unread: Vec::new(), begun: VecDeque::new() }
    }

    fn join(&mut self) -> Vec<Job> {
        let (mut jobs, unread) = (Vec::new(), std::mem::take(&mut self.unread));
        let mut rest = &unread[..];
        while let Some(size) = self.size_of_piece(rest) {
            let piece = rest.split_off(..size).unwrap_or_default();
            let (mut entry, is_doubtful) =
                if piece.starts_with(HEADING) { Default::default() } else { self.take_begun() };
            entry.extend(piece);
            match entry.ends_with(END) {
                true => jobs.extend(commands(&entry).map(|words| Job { words, is_doubtful })),
                false => self.begun.push_back((entry, is_doubtful)),
            }
        }
        self.unread = rest.into();
        jobs
    }

    /// Nothing, if the first piece of `text` is not all there yet.
    fn size_of_piece(&self, text: &[u8]) -> Option<usize> {
        let window = &text[..text.len().min(self.buffer_size)];
        // The end itself can be cut in two.
        let ends_a_begun_entry = text.starts_with(b"\n") && self.begun.iter().any(|(entry, _)| entry.ends_with(b"\""));
        let end = if ends_a_begun_entry { Some(1) } else { memmem::find(window, END).map(|at| at + END.len()) };
        end.or((window.len() == self.buffer_size).then_some(window.len()))
    }

    /// The entry that a piece goes on with. Of several, the one that has waited longest is only the likeliest.
    fn take_begun(&mut self) -> (Vec<u8>, bool) {
        if self.begun.len() > 1 {
            self.begun.iter_mut().for_each(|(_, is_doubtful)| *is_doubtful = true);
        }
        self.begun.pop_front().unwrap_or_default()
    }
}

/// The commands in what clang's driver prints of its jobs, each as its words.
pub fn commands(text: &[u8]) -> impl DoubleEndedIterator<Item = Vec<OsString>> {
    let commands = text.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
    commands.filter_map(shlex::bytes::split).map(|words| words.into_iter().map(OsString::from_vec).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUFFER: usize = 64;

    /// However the pieces of some drivers mix, and wherever a read ends, a job is right unless it is marked.
    #[test]
    fn mixed_entries_come_apart() {
        let mut sure = 0;
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let words = |job: usize| Vec::from_iter((0..random.usize(1..20)).map(|word| format!("w{job}-{word}")));
            let truth = Vec::from_iter((0..3).map(words));
            let entries = truth.iter().map(|words| format!("[Logging clang options]\n \"{}\"\n", words.join("\" \"")));
            let entries = Vec::from_iter(entries);
            let mut drivers = Vec::from_iter(entries.iter().map(|entry| entry.as_bytes().chunks(BUFFER).peekable()));
            let mut log = Vec::new();
            while !drivers.is_empty() {
                let driver = if random.u8(..3) == 0 { random.usize(..drivers.len()) } else { 0 };
                log.extend(drivers[driver].next().unwrap());
                drivers.retain_mut(|driver| driver.peek().is_some());
            }
            let (mut pieces, mut jobs) = (Pieces::new(BUFFER), Vec::new());
            for read in log.chunks(random.usize(1..200)) {
                pieces.unread.extend(read);
                jobs.extend(pieces.join());
            }
            for job in jobs.iter().filter(|job| !job.is_doubtful) {
                assert!(truth.iter().any(|words| job.words.iter().eq(words.iter().map(|it| &it[..]))), "seed {seed}");
                sure += 1;
            }
        }
        assert!(sure > 4000, "{sure}");
    }
}
