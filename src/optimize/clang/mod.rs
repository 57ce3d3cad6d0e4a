//! Builds a C or C++ project by its own command, with no build file edited, and relinks it with a layout.
//!
//! A configured tree names its compiler by an absolute path, and has its flags written down. So we get in through
//! `CCC_OVERRIDE_OPTIONS`, which clang's driver applies to its own command line. It does two things:
//!
//! - Each compilation gets an address map, which changes no code, and is written down ([`watch`]).
//! - Each link goes through a [stand-in](link) for the linker.
//!
//! The layout never reaches the build's own objects. For the rebuild, the named binaries are taken out of the tree, so
//! that the build links them again. The stand-in then compiles their hot objects into the scratch folder, each by its
//! own command and with its own functions' clusters, and links those instead.

mod alias;
mod compare;
mod compilation;
mod diagnosis;
mod gate;
mod gcc;
mod history;
mod libtool;
mod link;
mod log;
mod object;
mod session;
mod tree;
mod watch;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::history::History;
use self::session::{Session, Tree};
use super::backup::Backup;
use super::{Build, Built, Event, Runner, Stage, Task, distinct};
use crate::output;

const OVERRIDE: &str = "CCC_OVERRIDE_OPTIONS";
/// Makes clang log each job that it runs.
const LOG_JOBS: &str = "CC_PRINT_OPTIONS";

/// How a project is built.
#[derive(Clone, Debug)]
pub struct Project {
    /// The command that makes the binaries.
    pub build: Task,
    /// The command that removes what an earlier build made.
    pub clean: Option<Task>,
    /// The programs and shared libraries to lay out.
    pub binaries: Vec<PathBuf>,
    /// Build folders, besides the current one and those around the binaries.
    pub folders: Vec<PathBuf>,
    /// As in [`Optimizer`](super::Optimizer::hotblocks).
    pub hotblocks: PathBuf,
}

impl Project {
    /// The current folder, the user's, and the build trees around the binaries.
    fn all_folders(&self) -> Vec<PathBuf> {
        let around = self.binaries.iter().filter_map(|binary| tree::top_of(binary));
        distinct([PathBuf::from(".")].into_iter().chain(self.folders.clone()).chain(around))
    }

    /// The binaries as they are named, and the real programs behind libtool's scripts.
    fn named_files(&self) -> Vec<PathBuf> {
        let real_programs = self.binaries.iter().filter_map(|path| libtool::real_program(path));
        self.binaries.iter().cloned().chain(real_programs).collect()
    }

    /// The binaries that are there now, and what the build wrote on its way to them, by `history`.
    fn link_outputs(&self, history: &History) -> Vec<PathBuf> {
        let folders = Vec::from_iter(self.all_folders().iter().filter_map(|folder| folder.canonicalize().ok()));
        let is_in_tree =
            |path: &Path| path.canonicalize().is_ok_and(|path| folders.iter().any(|top| path.starts_with(top)));
        // An installed binary may be in use, and is replaced when the one in the tree is.
        let mut outputs = self.named_files();
        outputs.retain(|path| is_in_tree(path) && (object::is_elf(path) || libtool::real_program(path).is_some()));
        outputs.extend(
            history.link_outputs(&self.binaries).filter(|path| object::is_elf(path) || libtool::is_its_own(path)),
        );
        distinct(outputs)
    }

    /// Runs the clean command, and returns whether there is one.
    fn clean(&self, runner: &Runner) -> Result<bool> {
        let Some(clean) = &self.clean else { return Ok(false) };
        runner.tell(Event::Step("clean", &clean.text(&[])));
        runner.run("the clean command", clean.command(&[])).map(|()| true)
    }
}

/// A project that clang builds.
pub struct Clang {
    project: Project,
    history: History,
    /// Whether any binary was there before the run.
    had_binaries: bool,
    /// Nothing until the first build.
    session: Option<Session>,
}

impl Clang {
    /// Reads what earlier runs saw in this tree.
    pub fn new(project: Project) -> Clang {
        let had_binaries = project.binaries.iter().any(|path| path.exists());
        Clang { project, had_binaries, history: History::read(), session: None }
    }

    /// Has the build compile every object that was not watched, by taking those out of the tree.
    fn build_first(&mut self, stage: Stage, runner: &Runner) -> Result<Built> {
        let Clang { project, history, .. } = self;
        let is_cleaned = project.clean(runner)?;
        let unwatched = history.unwatched_objects(project);
        let tree = match unwatched {
            None if !is_cleaned => Tree::Unknown { had_binaries: self.had_binaries },
            _ => Tree::Known,
        };
        let session = self.session.insert(Session::new(project, history, tree, runner)?);
        let mut taken_out = Backup::new(&unwatched.unwrap_or_default(), &[], &runner.scratch)?;
        let step = if matches!(stage, Stage::Profile) { "build" } else { "rebuild" };
        let built = taken_out.take_out().and_then(|()| session.build(step, stage, project, history, runner));
        if let Err(error) = history.save() {
            runner.note(format!("{error:#}, so the next run in this tree will need --clean"));
        }
        let were_missed = taken_out.restore_missing()?;
        built.map_err(|error| diagnosis::of_failure(error, were_missed))
    }
}

impl Build for Clang {
    fn folders(&self) -> Vec<PathBuf> {
        self.project.all_folders()
    }

    fn expected(&self) -> Vec<PathBuf> {
        self.project.named_files()
    }

    fn link_outputs(&self) -> Vec<PathBuf> {
        self.project.link_outputs(&self.history)
    }

    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Built> {
        let Clang { project, history, session: Some(session), .. } = self else {
            return self.build_first(stage, runner);
        };
        let step = if matches!(stage, Stage::Profile) { "undo" } else { "rebuild" };
        let mut built = session.build(step, stage, project, history, runner);
        // A binary behind a stamp file is not linked again until that is gone too.
        let is_missed = built.is_err() && runner.check().is_ok() && !session.has_tried_each_link(project, history);
        if is_missed && project.clean(runner)? {
            built = session.build(step, stage, project, history, runner);
        }
        // The first build has told of a history that cannot be saved.
        let _ = history.save();
        built.map_err(|error| diagnosis::of_failure(error, is_missed && project.clean.is_none()))
    }

    fn was_made_by_run(&self, binary: &Path, scratch: &Path) -> bool {
        link::is_recorded_in(&scratch.join(session::FOLDER), binary)
    }

    fn may_have_copied_layout(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.has_linked_layout)
    }

    fn folders_with_hard_links(&self) -> Vec<PathBuf> {
        self.folders()
    }

    fn how_to_add(&self) -> &'static str {
        "give it a --binary too"
    }
}

/// If the process's `arguments` show that a build has called this program in place of a linker or a compiler, does that
/// job.
pub fn stand_in(arguments: &[OsString]) -> Option<Result<ExitStatus>> {
    let (own_path, arguments) = arguments.split_first().map(|(first, rest)| (Path::new(first), rest))?;
    let (folder, name) = (super::folder_of(own_path), own_path.file_name()?.to_str()?);
    match name {
        link::NAME => Some(link::run(folder, arguments)),
        _ => gcc::NAMES.contains(&name).then(|| gcc::run(super::folder_of(folder), name, arguments)),
    }
}

/// Writes a record for another process of this run. A reader sees all of it or none.
fn write_record(path: &Path, record: &impl Serialize) -> Result<()> {
    output::write_all(&[(path.into(), postcard::to_stdvec(record)?)], &[])
}

fn read_record<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(postcard::from_bytes(&fs::read(path)?)?)
}
