//! Takes a program of `tests/programs` through the whole loop: build, record, lay out, relink and run.
//!
//! Comments in the program say how:
//!
//! ```text
//! //# also: FILE...               more sources
//! //# flags: FLAG...              for both builds
//! //# unseen arguments: WORD...   a second run, down paths that were not recorded
//! //# least gain: SHARE           of the taken branches of the whole process; by default, no loss
//! //# hot: SYMBOL...              must be in the symbol order
//! ```

use std::fs;
use std::ops::Deref;

use super::{Folder, Toolchain, repository};

/// A program and its folder. The profiled build is `app` there, and the relinked one `relinked`.
pub struct Program {
    folder: Folder,
    source: String,
    toolchain: Toolchain,
    flags: String,
}

/// What a traced run printed and did.
pub struct Trace {
    pub output: String,
    pub taken_branches: u64,
}

impl Deref for Program {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Program {
    /// A program of `tests/programs`, for clang 22 on x86-64.
    pub fn new(source: &str) -> Program {
        let read = |name| fs::read_to_string(repository("tests/programs").join(name)).unwrap();
        let program = Program::from_text(source, &read(source.to_owned()));
        program.directive("also").split_whitespace().for_each(|name| program.write(name, read(name.to_owned())));
        program
    }

    /// A program that the test has made up.
    pub fn from_text(source: &str, text: &str) -> Program {
        let folder = Folder::new();
        folder.write(source, text);
        Program { folder, source: source.into(), toolchain: Toolchain::x86_64(22), flags: String::new() }
    }

    pub fn toolchain(self, toolchain: Toolchain) -> Program {
        Program { toolchain, ..self }
    }

    /// Adds flags to both builds.
    pub fn flags(self, flags: &str) -> Program {
        Program { flags: format!("{} {flags}", self.flags), ..self }
    }

    fn directive(&self, name: &str) -> String {
        let prefix = format!("//# {name}:");
        self.text(&self.source)
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(&prefix))
            .unwrap_or("")
            .trim()
            .into()
    }

    fn is_rust(&self) -> bool {
        self.source.ends_with(".rs")
    }

    fn has_lto(&self) -> bool {
        self.flags.contains("-flto")
    }

    /// The flags that ask for an address map.
    pub fn map_flags(&self) -> &'static str {
        if self.is_rust() { "-Cllvm-args=-basic-block-address-map" } else { self.toolchain.map_flags(self.has_lto()) }
    }

    /// Builds `output` with `more` flags. A warning fails the test.
    #[track_caller]
    pub fn compile(&self, output: &str, more: &str) {
        let compiler = match self.is_rust() {
            true => "rustc -O --edition=2024 --crate-name=app".into(),
            false => self.toolchain.compiler(&self.source),
        };
        let (also, flags) = (self.directive("also"), self.directive("flags"));
        self.run_cleanly(&format!("{compiler} {} {also} {flags} {} {more} -o {output}", self.source, self.flags));
    }

    /// Builds `app`, with an address map.
    #[track_caller]
    pub fn build(&self) {
        self.compile("app", self.map_flags());
    }

    /// Runs `command` under the tracer, with the tracer's `options`.
    #[track_caller]
    pub fn trace(&self, options: &str, command: &str) -> Trace {
        let output = self.run_cleanly(&format!("branchtrace --stats trace.json {options} ./{command}"));
        Trace { output, taken_branches: self.json("trace.json")["taken_branches"].as_u64().unwrap() }
    }

    /// Builds `app`, and records it into `perf.data`, with its exact counts in `exact.txt`.
    #[track_caller]
    pub fn record(&self) -> Trace {
        self.build();
        self.trace("--perf-data perf.data --period 211 --counts exact.txt", "app")
    }

    /// Runs `hotblocks layout` with `arguments`, and builds `relinked` with the flags that it gives, and `more`.
    #[track_caller]
    pub fn relink(&self, arguments: &str, more: &str) {
        self.run_cleanly(&format!("hotblocks layout {arguments} --quiet --stats stats.json"));
        let flags = &self.json("stats.json")["outputs"][0]["flags"];
        let kinds = if self.has_lto() { ["link", "link_with_lto"] } else { ["compile", "link"] };
        let flags = kinds.iter().flat_map(|kind| flags[kind].as_array().unwrap());
        let flags: String = flags.map(|flag| format!("'{}' ", flag.as_str().unwrap())).collect();
        self.compile("relinked", &(flags + more));
    }

    /// Checks that `relinked` behaves as `app` did in `before`. Returns the share of taken branches that it saves.
    #[track_caller]
    pub fn gain(&self, before: &Trace) -> f64 {
        let after = self.trace("", "relinked");
        assert_eq!(after.output, before.output);
        let unseen = self.directive("unseen arguments");
        if !unseen.is_empty() {
            let [old, new] = ["app", "relinked"].map(|binary| self.trace("", &format!("{binary} {unseen}")).output);
            assert_eq!(new, old);
            assert_ne!(new, before.output, "the unseen arguments change nothing");
        }
        1.0 - after.taken_branches as f64 / before.taken_branches as f64
    }

    /// Takes the program through the whole loop, and checks all that its comments expect.
    #[track_caller]
    pub fn check(self) -> Program {
        /// The loader's work varies a little with the binary's name and its relocations.
        const NO_LOSS: f64 = -0.005;
        let before = self.record();
        self.relink("app", "");
        let (gain, least) = (self.gain(&before), self.directive("least gain").parse().unwrap_or(NO_LOSS));
        assert!(gain >= least, "it saves {gain:.3} of the taken branches, and should save {least}");
        let order = self.text("app.order");
        for symbol in self.directive("hot").split_whitespace() {
            assert!(order.lines().any(|line| line == symbol), "{symbol} is not in:\n{order}");
        }
        self
    }
}
