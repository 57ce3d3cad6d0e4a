//! Builds a C or C++ project by its own command, with no build file edited.
//!
//! A configured tree names its compiler by an absolute path, and has its flags written down. So the flags go through
//! `CCC_OVERRIDE_OPTIONS`, which clang's driver applies to its own command line. They depend on the compiler's version and on
//! the linker, which only the build knows. So that variable sends the compiler through a gate, and names a
//! [stand-in](link) for the linker.

mod diagnosis;
mod gate;
pub mod link;
mod tree;

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use self::gate::Gate;
use self::link::Plan;
use self::tree::Tree;
use super::{Build, Event, Product, Runner, Stage, Task};

const OVERRIDE: &str = "CCC_OVERRIDE_OPTIONS";
/// Makes clang log each job that it runs.
const LOG_JOBS: &str = "CC_PRINT_OPTIONS";
/// The name of that log.
const JOBS: &str = "jobs";

/// A project that clang builds.
pub struct Native {
    task: Task,
    binaries: Vec<PathBuf>,
    hotblocks: PathBuf,
    tree: Tree,
}

impl Native {
    /// `task` makes `binaries`, from objects in the current folder, in the binaries' build trees or in `folders`.
    /// `hotblocks` is as in [`Optimizer`](super::Optimizer::hotblocks).
    pub fn new(task: Task, binaries: Vec<PathBuf>, folders: Vec<PathBuf>, hotblocks: PathBuf) -> Native {
        Native { task, binaries, hotblocks, tree: Tree::new(folders) }
    }

    /// The build's command, in which each call of clang has these arguments `added`, and is logged in `folder`.
    fn command(&self, added: &[String], folder: &Path) -> Command {
        // `#` keeps clang quiet about its edits, and `+` appends an argument.
        let own = std::env::var(OVERRIDE).unwrap_or_default();
        let (own, added) = (own.trim_start_matches('#'), added.join(" +"));
        let mut command = self.task.command(&[]);
        command.env(OVERRIDE, format!("#{own} +--start-no-unused-arguments +{added} +--end-no-unused-arguments"));
        command.env(LOG_JOBS, "1").env(format!("{LOG_JOBS}_FILE"), folder.join(JOBS));
        // ccache does not see our flags. It must neither hand back its objects, nor keep ours for later builds.
        command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
        command
    }
}

impl Build for Native {
    fn expected(&self) -> Vec<PathBuf> {
        let mut paths = self.binaries.clone();
        paths.extend(self.binaries.iter().filter_map(|path| behind_libtool(path)));
        paths
    }

    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Vec<Product>> {
        let (name, layout) = match stage {
            Stage::Profile => ("build", None),
            Stage::Layout(files, _) => ("rebuild", Some(files)),
        };
        runner.tell(Event::Step(name, &self.task.text(&[])));
        let folder = runner.scratch().join("clang");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        let gate = Gate::new(&folder, layout)?;
        let stand_in = Plan::new(layout, &self.binaries).install(&folder, &self.hotblocks)?;
        let mut command =
            self.command(&[gate.arguments(), vec![format!("--ld-path={}", stand_in.display())]].concat(), &folder);
        // sccache cannot be turned off, but this sets each build's objects apart.
        command.env("SCCACHE_C_CUSTOM_CACHE_BUSTER", folder.join(name));

        let aged = self.tree.age(&self.expected());
        gate.tend(|| runner.run("the build", command)).map_err(diagnosis::of_failure)?;
        drop(aged);

        link::notes(&folder).iter().filter(|_| layout.is_none()).for_each(|note| runner.tell(Event::Note(note)));
        let product = |path: &PathBuf| {
            let path = behind_libtool(path).unwrap_or_else(|| path.clone());
            let product = Product { unstripped: link::unstripped(&path, &folder), path };
            diagnosis::check(&product, stage, folder.join(JOBS).exists()).map(|()| product)
        };
        self.binaries.iter().map(product).collect()
    }

    fn abandon(&mut self) {
        self.tree.age_what_was_built(&self.expected());
    }
}

/// The commands in what clang's driver prints of its jobs, each as its words.
fn jobs(log: &[u8]) -> impl DoubleEndedIterator<Item = Vec<OsString>> {
    let commands = log.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
    commands.filter_map(shlex::bytes::split).map(|words| words.into_iter().map(OsString::from_vec).collect())
}

/// The real program, where `path` is the script that libtool puts in its place.
fn behind_libtool(path: &Path) -> Option<PathBuf> {
    let real = path.parent()?.join(".libs").join(path.file_name()?);
    (real.is_file() && tree::starts_with(path, &[b"#!"])).then_some(real)
}
