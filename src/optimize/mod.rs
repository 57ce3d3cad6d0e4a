//! `optimize`: from a project's sources to binaries with a layout, which have been run and found right.
//!
//! An [`Optimizer`] takes any [`Build`] through a list of stages: build, train, lay out, rebuild, verify, check and time.

mod backup;
pub mod cargo;
pub mod clang;
mod coverage;
mod kept;
mod lock;
mod proof;
mod retry;
mod runner;
mod scratch;
mod signals;
mod source;
mod stages;
mod task;
pub mod timing;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use retry::{Complaint, Trouble};
pub use runner::{Failed, Runner};
use rustc_hash::{FxHashMap, FxHashSet};
pub use signals::Interrupted;
pub use source::{Source, recorder};
pub use stages::{Optimizer, Verdict};
pub use task::Task;

use crate::job::Outcome;
use crate::toolchain::flags::LayoutFiles;
use crate::verify::Report;

/// A project's way of making its binaries.
pub trait Build {
    /// The folders that the build writes in. Only one run at a time may have each.
    fn folders(&self) -> Vec<PathBuf>;

    /// Where the binaries will be, as far as that is known before the first build. What is there now is put back if
    /// the run fails.
    fn expected(&self) -> Vec<PathBuf>;

    /// The files that must be gone before the build will link the binaries again.
    fn link_outputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Builds for `stage`. Commands go through `runner`.
    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Built>;

    /// The recordings that there are of this very baseline, which then take the place of the training.
    fn recorded(&mut self, _baseline: &[Product], _runner: &Runner) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Whether steps of the user's have run on a binary with a layout, and may have copied it to other names.
    fn may_have_copied_layout(&self) -> bool {
        false
    }

    /// Where the user's hard links to the binaries may be.
    fn folders_with_hard_links(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// How the user gets one more binary laid out.
    fn how_to_add(&self) -> &'static str;
}

/// Which build to make.
#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    /// The baseline, with an address map.
    Profile,
    /// The build that applies these files. Their paths are absolute, hold no white space, and are new for each build.
    Layout(&'a LayoutFiles),
}

/// What came of a build.
#[derive(Debug)]
pub enum Built {
    /// The binaries, as the stage asks.
    Products(Vec<Product>),
    /// Some code could not take its layout, so the build must be made again with less.
    Complaints(Vec<Complaint>),
}

impl Built {
    /// The binaries of a build that has no layout to complain of.
    fn products(self) -> Result<Vec<Product>> {
        match self {
            Built::Products(products) => Ok(products),
            Built::Complaints(_) => anyhow::bail!("the build made no binary"),
        }
    }
}

/// A binary that a build made.
#[derive(Clone, Debug, Default)]
pub struct Product {
    /// Where the training and test commands find it, and where the result stays.
    pub path: PathBuf,
    /// If it is stripped, a copy from before that, with the same build id.
    pub unstripped: Option<PathBuf>,
    /// Its functions from the project's prebuilt objects, each with its object or archive. These get no layout.
    pub prebuilt: FxHashMap<Vec<u8>, PathBuf>,
    /// Whether the rebuild can export the parts of its functions. It cannot where the linker compiles them.
    pub can_export_parts: bool,
}

impl Product {
    /// The file with its symbols.
    pub fn readable(&self) -> &Path {
        self.unstripped.as_deref().unwrap_or(&self.path)
    }
}

/// What a run tells as it goes.
pub enum Event<'a> {
    /// A step begins: its name, and what it does.
    Step(&'a str, &'a str),
    /// Something that the user may not expect.
    Note(&'a str),
    /// The layout is made.
    LaidOut(&'a Outcome),
    /// The rebuilt binaries are verified.
    Verified(&'a Report),
    /// The test command is timed.
    Timed(&'a timing::Comparison),
}

/// One name for each file. A pattern such as `libz.so*` names one several times.
fn distinct(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let mut seen = FxHashSet::default();
    let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
    paths.filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))).collect()
}

/// `path` from the current folder, if it is in there.
fn shortened(path: &Path) -> PathBuf {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).into()
}

/// The folder that `path` is in.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether a library or an object belongs to the system or to the toolchain, so that the user cannot build it.
fn is_of_the_system(path: &Path) -> bool {
    const FOLDERS: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/aarch64-linux-gnu"];
    const RUNTIMES: [&str; 14] = [
        "libc.",
        "libc-",
        "libm.",
        "libm-",
        "libc_",
        "libpthread",
        "ld-linux",
        "ld-musl",
        "libgcc",
        "libstdc++",
        "libc++",
        "libunwind",
        "libclang_rt",
        "libstd-",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_start_file = name.contains("crt") && name.len() <= "crtbeginS.o".len() && name.ends_with(".o");
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    is_start_file
        || RUNTIMES.iter().any(|start| name.starts_with(start))
        || FOLDERS.iter().any(|folder| real.starts_with(folder))
}
