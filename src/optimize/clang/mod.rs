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
mod compilation;
mod diagnosis;
mod gate;
mod gcc;
mod history;
mod libtool;
mod link;
mod log;
mod object;
mod tree;
mod watch;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::alias::Alias;
use self::compilation::Catalog;
use self::history::History;
use self::link::{LINKS, Link, PARTIAL_LINKS, Plan};
use self::watch::Watch;
use super::backup::Backup;
use super::{Build, Built, Event, Product, Runner, Stage, Task, distinct, shortened};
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

/// A project that clang builds.
pub struct Clang {
    project: Project,
    history: History,
    had_binaries: bool,
    /// Nothing until the first build.
    session: Option<Session>,
}

/// What the builds of one run share.
struct Session {
    /// The folder with the stand-ins and the records, by the name that the compiler knows.
    folder: PathBuf,
    _alias: Option<Alias>,
    started: SystemTime,
    /// Whether objects in the tree may be from a build that nobody watched, with no list to find them by.
    is_unknown_tree: bool,
    /// Those of the baseline.
    build_ids: Vec<String>,
    /// Whether any binary was there before the run.
    had_binaries: bool,
    /// Whether a rebuild may still be repeated, after it has shown which link makes a binary.
    may_relink: bool,
    has_noted_linker: bool,
    has_linked_layout: bool,
}

impl Clang {
    /// Reads what earlier runs saw in this tree.
    pub fn new(project: Project) -> Clang {
        let had_binaries = project.binaries.iter().any(|path| path.exists());
        Clang { project, had_binaries, history: History::read(), session: None }
    }

    /// Makes the first build compile every object that has not been watched. Returns those that are taken out of the
    /// tree for that.
    fn start<'a>(&mut self, runner: &'a Runner) -> Result<Backup<'a>> {
        // The clock of files runs a little behind the system's.
        let started = tempfile::tempfile_in(runner.scratch())?.metadata()?.modified()?;
        let real = runner.scratch().join("clang");
        fs::create_dir(&real)?;
        let warn = |error: &anyhow::Error| {
            runner.note(format!("{error:#}, so a build that records its command lines will differ from run to run"))
        };
        let alias = Alias::new(&real, &self.project.binaries).inspect_err(warn).ok();
        let folder = alias.as_ref().map_or(real, Alias::path);
        std::os::unix::fs::symlink(&self.project.hotblocks, folder.join(link::NAME))?;
        gcc::install(&self.project.hotblocks, &folder)?;
        if let Some(clean) = &self.project.clean {
            runner.tell(Event::Step("clean", &clean.text(&[])));
            runner.run("the clean command", clean.command(&[]))?;
        }
        let known = self.history.resume(&folder)?;
        let listed = tree::listed_products(&self.folders(), &self.project.binaries);
        // Under LTO there is no object to know, but the link is known.
        let was_linked = self.history.link_outputs(&self.project.binaries).next().is_some();
        let is_ours = !known.unchanged.is_empty() || (was_linked && known.changed.is_empty());
        let is_unknown_tree = self.project.clean.is_none() && listed.is_none() && !is_ours;
        let mut unwatched = listed.unwrap_or_default();
        unwatched.extend(known.changed.into_iter().filter(|_| !is_unknown_tree));
        unwatched.retain(|path| path.canonicalize().is_ok_and(|path| !known.unchanged.contains(&path)));
        unwatched.retain(|path| object::is_compiled_code(path));

        self.session = Some(Session {
            folder,
            _alias: alias,
            started,
            is_unknown_tree,
            build_ids: Vec::new(),
            had_binaries: self.had_binaries,
            may_relink: true,
            has_noted_linker: false,
            has_linked_layout: false,
        });
        let objects = Backup::new(&unwatched, &[], &runner.scratch)?;
        objects.take_out().map(|()| objects)
    }

    /// Runs the build's command once.
    fn run_command(&self, session: &Session, stage: Stage, runner: &Runner) -> Result<()> {
        let folder = &session.folder;
        let named = self.named_files().into_iter().chain(self.history.link_outputs(&self.project.binaries));
        let plan = Plan {
            layout: if let Stage::Layout(files) = stage { Some(files.clone()) } else { None },
            named: named.map(|path| Ok(std::path::absolute(path)?.into())).collect::<Result<_>>()?,
            build_ids: session.build_ids.clone(),
            is_unknown_tree: session.is_unknown_tree,
            is_clang_mentioned: gcc::is_clang_mentioned(&self.project.build, &self.folders()),
            own_override: std::env::var_os(OVERRIDE).unwrap_or_default(),
        };
        plan.write(folder)?;
        let _ = fs::remove_dir_all(folder.join(LINKS));
        let mut watch = Watch::new(folder, session.started)?;
        let added = [watch.arguments(), vec![format!("--ld-path={}", folder.join(link::NAME).display())]].concat();
        let mut command = self.command(&added, folder);
        gcc::intercept(&mut command, &self.project.build, folder);
        // sccache cannot be turned off, but this sets each build's objects apart.
        command.env("SCCACHE_C_CUSTOM_CACHE_BUSTER", format!("{:?}", SystemTime::now()));
        runner.watch("the build", command, &mut || watch.look())
    }

    /// The build's command, in which each call of clang has these arguments `added`, and is logged in `folder`.
    fn command(&self, added: &[String], folder: &Path) -> Command {
        // `#` keeps clang quiet about its edits, and `+` appends an argument. `s/` leaves the compiler's true folder in
        // its log, as that for coverage.
        const TRUE_FOLDER: &str = "s/^-ffile-compilation-dir=/-fdebug-compilation-dir=/";
        let own = std::env::var(OVERRIDE).unwrap_or_default();
        let (own, added) = (own.trim_start_matches('#'), added.join(" +"));
        let mut command = self.project.build.command(&[]);
        let edits = format!("#{own} {TRUE_FOLDER} +--start-no-unused-arguments +{added} +--end-no-unused-arguments");
        command.env(OVERRIDE, edits).env(LOG_JOBS, "1").env(format!("{LOG_JOBS}_FILE"), folder.join(log::NAME));
        // ccache does not see our flags. It must neither hand back its objects, nor keep ours for later builds.
        command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
        command
    }

    /// The binaries as they are named, and the real programs behind libtool's scripts.
    fn named_files(&self) -> Vec<PathBuf> {
        let binaries = &self.project.binaries;
        binaries.iter().cloned().chain(binaries.iter().filter_map(|path| libtool::real_program(path))).collect()
    }

    /// Builds, and finds the link that made each binary.
    fn build_and_trace(&mut self, session: &mut Session, stage: Stage, runner: &Runner) -> Result<Built> {
        let built = self.run_command(session, stage, runner);
        let catalog = Catalog::read(&session.folder)?;
        self.history.update(&catalog, &session.folder)?;
        let links = Link::read_all(&session.folder.join(LINKS))?;
        session.has_linked_layout |=
            matches!(stage, Stage::Layout(_)) && links.iter().any(|link| link.is_named || link.has_layout);
        let complaints = Vec::from_iter(links.iter().flat_map(|link| link.complaints.clone()));
        if !complaints.is_empty() && runner.check().is_ok() {
            return Ok(Built::Complaints(complaints));
        }
        built?;

        let (mut products, mut needs_relink) = (Vec::new(), false);
        for named in &self.project.binaries {
            let path = libtool::real_program(named).unwrap_or_else(|| named.clone());
            let link = diagnosis::link_of(&path, &links, gate::has_been_used(&session.folder))?;
            products.push(session.product(path, link, &catalog, stage)?);
            let outputs = libtool::with_its_target(link.output.as_ref(), session.started);
            self.history.set_link_outputs(named, outputs);
            let is_new = link.build_id.as_ref().is_some_and(|id| !session.build_ids.contains(id));
            if !link.has_layout && session.may_relink && is_new {
                session.build_ids.extend(link.build_id.clone());
                needs_relink |= matches!(stage, Stage::Layout(_));
            }
            link.note
                .iter()
                .filter(|_| !std::mem::replace(&mut session.has_noted_linker, true))
                .for_each(|note| runner.note(note));
        }
        if needs_relink {
            // A binary is a copy of what the linker wrote, as only this build could show.
            session.may_relink = false;
            self.link_outputs().iter().try_for_each(fs::remove_file)?;
            return self.build_and_trace(session, stage, runner);
        }
        Ok(Built::Products(products))
    }
}

impl Session {
    /// The binary at `path`, which `link` made.
    fn product(&self, path: PathBuf, link: &Link, catalog: &Catalog, stage: Stage) -> Result<Product> {
        let census = link.census(catalog, &Link::read_all(&self.folder.join(PARTIAL_LINKS))?);
        let was_built = self.is_unknown_tree && self.had_binaries && census.is_mostly_prebuilt();
        ensure!(!was_built, diagnosis::built_already(&shortened(&path)));
        let product = link.product(path, &census, &self.folder);
        diagnosis::check(&product, matches!(stage, Stage::Profile)).map(|()| product)
    }
}

impl Build for Clang {
    fn folders(&self) -> Vec<PathBuf> {
        let around = self.project.binaries.iter().filter_map(|binary| tree::top_of(binary));
        distinct([PathBuf::from(".")].into_iter().chain(self.project.folders.clone()).chain(around))
    }

    fn expected(&self) -> Vec<PathBuf> {
        self.named_files()
    }

    fn link_outputs(&self) -> Vec<PathBuf> {
        let folders = Vec::from_iter(self.folders().iter().filter_map(|folder| folder.canonicalize().ok()));
        let is_in_tree =
            |path: &Path| path.canonicalize().is_ok_and(|path| folders.iter().any(|top| path.starts_with(top)));
        // An installed binary may be in use, and is replaced when the one in the tree is.
        let mut outputs = self.named_files();
        outputs.retain(|path| is_in_tree(path) && (object::is_elf(path) || libtool::real_program(path).is_some()));
        outputs.extend(self.history.link_outputs(&self.project.binaries).filter(|path| path.is_file()));
        distinct(outputs)
    }

    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Built> {
        let is_first = self.session.is_none();
        let mut taken_out = is_first.then(|| self.start(runner)).transpose()?;
        let step = match stage {
            Stage::Profile if is_first => "build",
            Stage::Profile => "undo",
            Stage::Layout(_) => "rebuild",
        };
        runner.tell(Event::Step(step, &self.project.build.text(&[])));
        let mut session = self.session.take().context("no build has begun")?;
        let built = self.build_and_trace(&mut session, stage, runner);
        self.session = Some(session);
        if let Err(error) = self.history.save().or_else(|error| if is_first { Err(error) } else { Ok(()) }) {
            runner.note(format!("{error:#}, so the next run in this tree will need --clean"));
        }
        let was_missed = taken_out.as_mut().map(Backup::restore_missing).transpose()?;
        built.map_err(|error| diagnosis::of_failure(error, was_missed == Some(true)))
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
