//! The builds before and after a layout: their flags, and the loop that runs them.
//!
//! An [`Optimizer`] takes any [`Build`] through build, train, lay out, rebuild, verify and time.

pub mod cargo;
pub mod clang;
mod kept;
mod optimizer;
mod runner;
mod signals;
mod source;
mod stash;
mod task;
pub mod timing;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use optimizer::{Optimizer, Verdict};
pub use runner::{Failed, Runner};
pub use signals::Interrupted;
pub use source::{Source, recorder};
pub use task::Task;

use crate::binary::Compiler;
use crate::job::Outcome;
use crate::toolchain::flags::LayoutFiles;
use crate::verify::Report;

/// A project's way of making its binaries.
pub trait Build {
    /// Where the binaries will be, as far as that is known before the first build. What is there now is put back if
    /// the loop fails.
    fn expected(&self) -> Vec<PathBuf>;

    /// Builds for `stage`, compiling everything anew, and returns the binaries. Commands go through `runner`.
    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Vec<Product>>;

    /// The recordings that there are of this very baseline, which then take the place of the training.
    fn recorded(&mut self, _baseline: &[Product], _runner: &Runner) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// How the user gets one more binary laid out.
    fn how_to_add(&self) -> &'static str;

    /// The last build is not the one that stays, so a later plain build must not reuse its objects.
    fn abandon(&mut self) {}
}

/// Which of the two builds to make. [`flags::for_build`] has the flags of each.
#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    /// The baseline, with an address map.
    Profile,
    /// The build that applies these files, which are written for this compiler. Their paths are absolute, hold no
    /// white space, and are new in each run.
    Layout(&'a LayoutFiles, Compiler),
}

/// A binary that a build made.
#[derive(Clone, Debug)]
pub struct Product {
    /// Where the training and test commands find it, and where the result stays.
    pub path: PathBuf,
    /// If it is stripped, a copy from before that, with the same build id.
    pub unstripped: Option<PathBuf>,
}

impl Product {
    /// The file with its symbols.
    pub fn readable(&self) -> &Path {
        self.unstripped.as_deref().unwrap_or(&self.path)
    }
}

/// What the loop tells as it goes.
pub enum Event<'a> {
    /// A step begins: its name, and what it does.
    Step(&'a str, &'a str),
    /// Something that the user may not expect.
    Note(&'a str),
    /// The layout is made.
    LaidOut(&'a Outcome),
    /// The rebuilt binaries are checked.
    Verified(&'a Report),
    /// The test command is timed.
    Timed(&'a timing::Comparison),
}

/// One name for each file. A pattern such as `libz.so*` names one several times.
fn distinct(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let mut seen = rustc_hash::FxHashSet::default();
    let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
    paths.filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))).collect()
}
