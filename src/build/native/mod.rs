//! Builds a C or C++ project by its own command, with no build file edited.
//!
//! A configured tree names its compiler by an absolute path, and has its flags written down. So the flags go through
//! `CCC_OVERRIDE_OPTIONS`, which clang's driver applies to its own command line. Those of the linker depend on which one
//! a link uses, so they are added by a [stand-in](link).

mod diagnosis;
pub mod link;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use self::link::Plan;
use self::tree::Tree;
use super::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles, OLDEST_LLVM};
use super::{Build, Event, Failed, Interrupted, Product, Runner, Stage, Task};
use crate::emit::Linker;

const OVERRIDE: &str = "CCC_OVERRIDE_OPTIONS";
/// Makes clang log each job that it runs.
const LOG_JOBS: &str = "CC_PRINT_OPTIONS";
/// The name of that log.
const JOBS: &str = "jobs";

/// A project that clang builds.
pub struct Native {
    task: Task,
    binaries: Vec<PathBuf>,
    llvm: Option<u32>,
    hotblocks: PathBuf,
    tree: Tree,
}

impl Native {
    /// `task` makes `binaries`, from objects in the current folder, in the binaries' build trees or in `folders`.
    /// `llvm` is clang's version, if known. `hotblocks` is as in [`Optimizer`](super::Optimizer::hotblocks).
    pub fn new(
        task: Task,
        binaries: Vec<PathBuf>,
        folders: Vec<PathBuf>,
        llvm: Option<u32>,
        hotblocks: PathBuf,
    ) -> Self {
        Native { task, binaries, llvm, hotblocks, tree: Tree::new(folders) }
    }

    /// Runs the build with the flags for clang `llvm`. Its links leave their traces in `folder`.
    fn attempt(&mut self, llvm: u32, layout: Option<&LayoutFiles>, folder: &Path, runner: &Runner) -> Result<()> {
        // These flags suit every linker.
        let mut added = flags::for_clang(llvm, Linker::Bfd, layout);
        if layout.is_some() && llvm >= FIRST_WITH_MAP_FLAG {
            added.extend(flags::for_clang(llvm, Linker::Bfd, None));
        }
        let stand_in = Plan::new(layout, &self.binaries).install(folder, &self.hotblocks)?;
        added.push(format!("--ld-path={}", stand_in.display()));
        added.retain(|flag| !flag.ends_with("-no-unused-arguments"));

        // `#` keeps clang quiet about its edits, and `+` appends an argument.
        let own = std::env::var(OVERRIDE).unwrap_or_default();
        let (own, added) = (own.trim_start_matches('#'), added.join(" +"));
        let mut command = self.task.command(&[]);
        command.env(OVERRIDE, format!("#{own} +--start-no-unused-arguments +{added} +--end-no-unused-arguments"));
        command.env(LOG_JOBS, "1").env(format!("{LOG_JOBS}_FILE"), folder.join(JOBS));
        bypass_caches(&mut command, folder);
        runner.run("the build", command)
    }
}

impl Build for Native {
    fn expected(&self) -> Vec<PathBuf> {
        let mut paths = self.binaries.clone();
        paths.extend(self.binaries.iter().filter_map(|path| behind_libtool(path)));
        paths
    }

    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Vec<Product>> {
        let (name, layout, llvm) = match stage {
            Stage::Profile => ("build", None, self.llvm),
            Stage::Layout(files, compiler) => ("rebuild", Some(files), Some(compiler.llvm)),
        };
        runner.tell(Event::Step(name, &self.task.text(&[])));
        let folder = runner.scratch().join(name);
        fs::create_dir(&folder)?;
        let has_run_clang = || folder.join(JOBS).exists();

        let aged = self.tree.age(&self.expected());
        let mut outcome = self.attempt(llvm.unwrap_or(FIRST_WITH_MAP_FLAG), layout, &folder, runner);
        // Only the build knows its compiler. An older clang refuses the newer flag before it does any work.
        let is_refusal = |error: &anyhow::Error| error.is::<Failed>() && !error.is::<Interrupted>() && !has_run_clang();
        if llvm.is_none() && outcome.as_ref().is_err_and(is_refusal) {
            outcome = self.attempt(OLDEST_LLVM, layout, &folder, runner);
        }
        drop(aged);
        outcome.map_err(diagnosis::of_failure)?;

        link::notes(&folder).iter().filter(|_| layout.is_none()).for_each(|note| runner.tell(Event::Note(note)));
        let product = |path: &PathBuf| {
            let path = behind_libtool(path).unwrap_or_else(|| path.clone());
            let product = Product { unstripped: link::unstripped(&path, &folder), path };
            diagnosis::check(&product, stage, has_run_clang()).map(|()| product)
        };
        self.binaries.iter().map(product).collect()
    }

    fn abandon(&mut self) {
        self.tree.age_what_was_built(&self.expected());
    }
}

/// No compiler cache sees our flags. It must neither hand back its objects, nor keep ours for later builds.
fn bypass_caches(command: &mut Command, unique: &Path) {
    command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE").env("SCCACHE_C_CUSTOM_CACHE_BUSTER", unique);
}

/// The real program, where `path` is the script that libtool puts in its place.
fn behind_libtool(path: &Path) -> Option<PathBuf> {
    let real = path.parent()?.join(".libs").join(path.file_name()?);
    (real.is_file() && tree::starts_with(path, &[b"#!"])).then_some(real)
}
