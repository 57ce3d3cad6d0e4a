//! `optimize`: from a project's sources to binaries with a layout, which have been run and found right.
//!
//! An [`Optimizer`] takes any [`Build`] through a list of stages: build, train, lay out, rebuild, verify, check and time.

mod backup;
pub mod cargo;
pub mod clang;
mod coverage;
mod kept;
mod lock;
mod optimizer;
mod paths;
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
pub use optimizer::Optimizer;
pub use retry::{Complaint, Trouble};
pub use runner::{Failed, Runner};
use rustc_hash::FxHashMap;
pub use signals::Interrupted;
pub use source::{Source, recorder};
pub use stages::Verdict;
pub use task::Task;

use self::paths::{distinct, folder_of, is_of_the_system, shortened};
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

    /// Whether the run that had this `scratch` folder, and was killed, made the file that is at `binary`.
    fn was_made_by_run(&self, _binary: &Path, _scratch: &Path) -> bool {
        false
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

/// The files of `products` that have their symbols.
fn readable(products: &[Product]) -> Vec<PathBuf> {
    distinct(products.iter().map(Product::readable))
}

/// The user knows nothing of an unstripped copy.
fn name_for_user(path: &mut PathBuf, products: &[Product]) {
    if let Some(product) = products.iter().find(|product| product.readable() == path) {
        path.clone_from(&product.path);
    }
}
