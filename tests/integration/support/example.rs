//! The example's binary with a short recording of it, for tests that need no compiler.

use std::fs;
use std::ops::Deref;

use hotblocks::samples::{Counts, Recording};

use super::capture::{Capture, What};
use super::{Folder, repository};

/// A folder with the binary `wordcount` and its recording `perf.data`.
pub struct Example {
    folder: Folder,
    capture: Capture,
}

impl Deref for Example {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Example {
    pub const SAMPLES: u64 = 16;

    pub fn new() -> Example {
        let (folder, read) = (Folder::new(), |name| fs::read(repository("testdata/example").join(name)).unwrap());
        let mut capture = Capture::read(&read("perf.data"));
        let map = capture.map_of("wordcount").clone();
        let mut samples = capture.take_samples();
        samples.retain(|item| matches!(item.what, What::Sample { ip, .. } if ip.wrapping_sub(map.start) < map.length));
        capture.items.extend(samples.into_iter().take(Example::SAMPLES as usize));
        folder.write("wordcount", read("wordcount"));
        folder.write("perf.data", capture.file());
        Example { folder, capture }
    }

    pub fn with_capture() -> (Example, Capture) {
        let example = Example::new();
        let capture = example.capture();
        (example, capture)
    }

    /// A copy of the recording, to rewrite.
    pub fn capture(&self) -> Capture {
        self.capture.clone()
    }

    /// The recording after `change`.
    pub fn changed(&self, change: impl FnOnce(&mut Capture)) -> Vec<u8> {
        let mut capture = self.capture();
        change(&mut capture);
        capture.file()
    }

    /// Saves a recording under a name of its own, and returns the name.
    pub fn save(&self, bytes: &[u8]) -> String {
        let name = (0..).map(|number| format!("{number}.data")).find(|name| !self.path(name).exists()).unwrap();
        self.write(&name, bytes);
        name
    }

    pub fn recording(&self, bytes: &[u8]) -> Recording {
        self.folder.recording("wordcount", &self.save(bytes))
    }

    pub fn counts(&self, name: &str) -> Counts {
        self.folder.recording("wordcount", name).findings.remove(0).counts
    }

    /// Checks that the recording called `name` gives the very counts and layout of the original.
    #[track_caller]
    pub fn assert_file_is_same(&self, name: &str) {
        assert!(self.counts(name) == self.counts("perf.data"), "{} has other counts", self.path(name).display());
        assert_eq!(self.layout(&format!("wordcount {name}")), self.layout("wordcount"));
    }

    #[track_caller]
    pub fn assert_same(&self, bytes: &[u8]) {
        self.assert_file_is_same(&self.save(bytes));
    }
}
