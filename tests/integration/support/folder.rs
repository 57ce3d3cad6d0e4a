//! A test's own folder, and the commands that run in it.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hotblocks::binary::{Binary, FunctionIndex};
use hotblocks::profile::{Graph, Options, Profile};
use hotblocks::samples::Recording;

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder under `target/tmp`, named after the test. It is kept until that test runs again.
pub struct Folder(PathBuf);

/// What a command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Folder {
        thread_local!(static MADE: Cell<u32> = const { Cell::new(0) });
        let test = std::thread::current().name().unwrap().replace("::", "-");
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{}", MADE.replace(MADE.get() + 1)));
        if path.exists() {
            fs::remove_dir_all(&path).unwrap();
        }
        fs::create_dir_all(&path).unwrap();
        Folder(path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{}: {error}", self.path(name).display()))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a line of shell, in which `hotblocks` and `branchtrace` are this checkout's, and expects `status`.
    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> Printed {
        let own =
            [Path::new(env!("CARGO_BIN_EXE_hotblocks")).parent().unwrap().into(), repository("scripts/branchtrace")];
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&std::env::var("PATH").unwrap())));
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", line]).current_dir(&self.0).env("PATH", path.unwrap());
        let output = shell.env_remove("RUST_BACKTRACE").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(output.status.code(), Some(status), "`{line}` in {}:\n{stderr}", self.0.display());
        Printed { stdout, stderr }
    }

    /// Runs a line of shell that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> Printed {
        self.expect(0, line)
    }

    /// Runs a line of shell that must succeed with no warning, and returns its output.
    #[track_caller]
    pub fn run_cleanly(&self, line: &str) -> String {
        let printed = self.run(line);
        assert_eq!(printed.stderr, "", "`{line}` in {}", self.0.display());
        printed.stdout
    }

    /// The cluster file and the symbol order that `hotblocks layout` makes of `arguments`.
    #[track_caller]
    pub fn layout(&self, arguments: &str) -> [String; 2] {
        self.run_cleanly(&format!("hotblocks layout {arguments} -q --clusters out.clusters --order out.order"));
        ["out.clusters", "out.order"].map(|name| self.text(name))
    }

    /// Checks that `hotblocks layout` fails with all of `words` in its message, and leaves earlier outputs alone.
    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, words: &[&str]) {
        const OUTPUTS: [&str; 3] = ["old.clusters", "old.order", "old.json"];
        OUTPUTS.iter().for_each(|name| self.write(name, "earlier"));
        let count_files = || fs::read_dir(&self.0).unwrap().count();
        let (files, outputs) = (count_files(), "--clusters old.clusters --order old.order --stats old.json");
        assert_has(&self.expect(1, &format!("hotblocks layout {arguments} {outputs}")).stderr, words);
        assert_eq!(OUTPUTS.map(|name| self.text(name)), ["earlier"; 3]);
        assert_eq!(count_files(), files);
    }

    /// What `hotblocks inspect --json` says.
    #[track_caller]
    pub fn inspect(&self, recording: &str) -> serde_json::Value {
        serde_json::from_str(&self.run_cleanly(&format!("hotblocks inspect --json {recording}"))).unwrap()
    }

    pub fn binary(&self, name: &str) -> Binary {
        Binary::open(&self.path(name), &[]).unwrap()
    }

    pub fn recording(&self, binary: &str, recording: &str) -> Recording {
        Recording::read(&self.path(recording), &[(&self.binary(binary)).into()], &|_, _| {}).unwrap()
    }

    /// The profile as it was sampled, with no repair.
    pub fn profile(&self, binary: &str, recording: &str) -> Profile {
        let counts = &self.recording(binary, recording).findings[0].counts;
        Profile::new(&self.binary(binary), counts, &Options { repair: false, ..Options::default() })
    }

    pub fn function(&self, binary: &str, name: &str) -> FunctionIndex {
        let binary = self.binary(binary);
        binary.functions().find(|&function| binary.names(function).any(|own| own == name.as_bytes())).unwrap()
    }

    /// One function of [`Folder::profile`].
    pub fn graph(&self, binary: &str, recording: &str, name: &str) -> Graph {
        let function = self.function(binary, name);
        self.profile(binary, recording).graphs.into_iter().find(|graph| graph.function == function).unwrap()
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
