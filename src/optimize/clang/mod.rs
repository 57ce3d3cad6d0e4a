//! Builds a C or C++ project by its own command, with no build file edited.
//!
//! A configured tree names its compiler by an absolute path, and has its flags written down. So the flags go through
//! `CCC_OVERRIDE_OPTIONS`, which clang's driver applies to its own command line. They depend on the compiler's version and on
//! the linker, which only the build knows. So that variable sends the compiler through a gate, and names a
//! [stand-in](link) for the linker.

mod alias;
mod diagnosis;
mod gate;
pub mod link;
mod log;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use self::alias::Alias;
use self::gate::Gate;
use self::link::Plan;
use self::log::Log;
use self::tree::Tree;
use super::{Build, Event, Product, Runner, Stage, Task};

const OVERRIDE: &str = "CCC_OVERRIDE_OPTIONS";
/// Makes clang log each job that it runs.
const LOG_JOBS: &str = "CC_PRINT_OPTIONS";

/// A project that clang builds.
pub struct Native {
    task: Task,
    binaries: Vec<PathBuf>,
    hotblocks: PathBuf,
    tree: Tree,
    /// The stable name of the folder of a build, or why there is none. It is made for the first build.
    alias: Option<Result<Alias>>,
}

impl Native {
    /// `task` makes `binaries`, from objects in the current folder, in the binaries' build trees or in `folders`.
    /// `hotblocks` is as in [`Optimizer`](super::Optimizer::hotblocks).
    pub fn new(task: Task, binaries: Vec<PathBuf>, folders: Vec<PathBuf>, hotblocks: PathBuf) -> Native {
        Native { task, binaries, hotblocks, tree: Tree::new(folders), alias: None }
    }

    /// The build's command, in which each call of clang has these arguments `added`, and is logged in `folder`.
    fn command(&self, added: &[String], folder: &Path) -> Command {
        // `#` keeps clang quiet about its edits, and `+` appends an argument.
        let own = std::env::var(OVERRIDE).unwrap_or_default();
        let (own, added) = (own.trim_start_matches('#'), added.join(" +"));
        let mut command = self.task.command(&[]);
        command.env(OVERRIDE, format!("#{own} +--start-no-unused-arguments +{added} +--end-no-unused-arguments"));
        command.env(LOG_JOBS, "1").env(format!("{LOG_JOBS}_FILE"), folder.join(log::NAME));
        // ccache does not see our flags. It must neither hand back its objects, nor keep ours for later builds.
        command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
        command
    }

    /// The name by which the compiler knows `folder`.
    fn name_for_compiler(&mut self, folder: &Path, runner: &Runner) -> PathBuf {
        let warn = |error: &anyhow::Error| {
            let effect = "so a build that records its command lines will differ from that of another run";
            runner.tell(Event::Note(&format!("{error:#}, {effect}")));
        };
        let alias = self.alias.get_or_insert_with(|| Alias::new(folder, &self.binaries).inspect_err(warn));
        alias.as_ref().map_or(folder.into(), Alias::path)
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
        let alias = self.name_for_compiler(&folder, runner);
        let gate = Gate::new(&alias, layout)?;
        let stand_in = Plan::new(layout, &self.binaries).install(&alias, &self.hotblocks)?;
        let added = [gate.arguments(), vec![format!("--ld-path={}", stand_in.display())]].concat();

        let aged = self.tree.age(&self.expected());
        let run = || {
            let mut command = self.command(&added, &folder);
            // sccache cannot be turned off, but this sets each build's objects apart.
            command.env("SCCACHE_C_CUSTOM_CACHE_BUSTER", folder.join(name));
            runner.run("the build", command)
        };
        let built = gate.tend(|| {
            let (built, may_be_stale) = (run(), aged.restore());
            built.and_then(|()| if may_be_stale { run() } else { Ok(()) })
        });
        let log = Log::read(&folder);
        diagnosis::of_build(built, &log)?;

        link::notes(&folder).iter().filter(|_| layout.is_none()).for_each(|note| runner.tell(Event::Note(note)));
        let product = |path: &PathBuf| {
            let path = behind_libtool(path).unwrap_or_else(|| path.clone());
            let product = Product { unstripped: link::unstripped(&path, &folder), path };
            diagnosis::check(&product, stage, &log).map(|()| product)
        };
        self.binaries.iter().map(product).collect()
    }

    fn how_to_add(&self) -> &'static str {
        "give it a --binary too"
    }

    fn abandon(&mut self) {
        self.tree.age_what_was_built(&self.expected());
    }
}

/// The real program, where `path` is the script that libtool puts in its place.
fn behind_libtool(path: &Path) -> Option<PathBuf> {
    let real = path.parent()?.join(".libs").join(path.file_name()?);
    (real.is_file() && tree::starts_with(path, &[b"#!"])).then_some(real)
}
