//! Runs the project's build command with our stand-ins, and finds the link that made each binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use super::alias::Alias;
use super::compilation::Catalog;
use super::history::History;
use super::link::{self, LINKS, Link, PARTIAL_LINKS, Plan};
use super::watch::Watch;
use super::{LOG_JOBS, OVERRIDE, Project, diagnosis, gate, gcc, libtool, log};
use crate::optimize::{Built, Event, Product, Runner, Stage, shortened};

/// The name of a session's folder, in the scratch folder.
pub const FOLDER: &str = "clang";

/// What is known of the objects that were in the tree before the run.
#[derive(Clone, Copy, PartialEq)]
pub enum Tree {
    /// Each was watched, or has been taken out.
    Known,
    /// There may be some from a build that nobody watched.
    Unknown { had_binaries: bool },
}

/// What the builds of one run share.
pub struct Session {
    /// The folder with the stand-ins and the records, by the name that the compiler knows.
    folder: PathBuf,
    _alias: Option<Alias>,
    started: SystemTime,
    tree: Tree,
    /// Those of the binaries without a layout. Nothing, until a build has shown which links make them.
    build_ids: Option<Vec<String>>,
    /// When it ended.
    last_build: Option<Instant>,
    pub has_linked_layout: bool,
}

impl Session {
    pub fn new(project: &Project, history: &History, tree: Tree, runner: &Runner) -> Result<Session> {
        let real = runner.scratch().join(FOLDER);
        fs::create_dir(&real)?;
        // The clock of files runs a little behind the system's.
        let started = real.metadata()?.modified()?;
        let warn = |error: &anyhow::Error| {
            runner.note(format!("{error:#}, so a build that records its command lines will differ from run to run"))
        };
        let alias = Alias::new(&real, &project.binaries).inspect_err(warn).ok();
        let folder = alias.as_ref().map_or(real, Alias::path);
        std::os::unix::fs::symlink(&project.hotblocks, folder.join(link::NAME))?;
        gcc::install(&project.hotblocks, &folder)?;
        history.resume(&folder)?;
        Ok(Session {
            folder,
            _alias: alias,
            started,
            tree,
            build_ids: None,
            last_build: None,
            has_linked_layout: false,
        })
    }

    /// Builds for `stage`, which the user knows as `step`, and adds what it sees to `history`.
    pub fn build(
        &mut self,
        step: &str,
        stage: Stage,
        project: &Project,
        history: &mut History,
        runner: &Runner,
    ) -> Result<Built> {
        runner.tell(Event::Step(step, &project.build.text(&[])));
        self.wait_for_a_new_date(project);
        let ran = self.run_command(stage, project, history, runner);
        self.last_build = Some(Instant::now());
        let catalog = Catalog::read(&self.folder)?;
        history.update(&catalog, &self.folder)?;
        let links = Link::read_all(&self.folder.join(LINKS))?;
        let has_layout = matches!(stage, Stage::Layout(_));
        self.has_linked_layout |= has_layout && links.iter().any(|link| link.is_named || link.has_layout);
        let complaints = Vec::from_iter(links.iter().flat_map(|link| link.complaints.clone()));
        if !complaints.is_empty() && runner.check().is_ok() {
            return Ok(Built::Complaints(complaints));
        }
        ran?;

        let (mut products, mut own_links) = (Vec::new(), Vec::new());
        for named in &project.binaries {
            let path = libtool::real_program(named).unwrap_or_else(|| named.clone());
            let link = diagnosis::link_of(&path, &links, gate::has_been_used(&self.folder))?;
            products.push(self.product(path, link, &catalog, stage)?);
            history.set_link_outputs(named, libtool::with_its_target(link.output.as_ref(), self.started));
            own_links.push(link);
        }
        if self.build_ids.is_none() {
            own_links.iter().find_map(|link| link.note.as_ref()).into_iter().for_each(|note| runner.note(note));
            let plain = Vec::from_iter(own_links.iter().filter(|link| !link.has_layout));
            self.build_ids = Some(plain.iter().filter_map(|link| link.build_id.clone()).collect());
            if has_layout && !plain.is_empty() {
                // A binary is a copy of what the linker wrote, and with no baseline, only this build could show that.
                project.link_outputs(history).iter().try_for_each(|path| fs::remove_file(path.canonicalize()?))?;
                return self.build(step, stage, project, history, runner);
            }
        }
        Ok(Built::Products(products))
    }

    /// Whether the last build came to the link of each binary.
    pub fn has_tried_each_link(&self, project: &Project, history: &History) -> bool {
        let links = Link::read_all(&self.folder.join(LINKS)).unwrap_or_default();
        project.binaries.iter().all(|binary| {
            let outputs = Vec::from_iter(history.link_outputs(std::slice::from_ref(binary)));
            binary.exists() || links.iter().any(|link| outputs.iter().any(|output| *output == link.output))
        })
    }

    /// CMake installs no file whose date is within a second of the installed one's.
    fn wait_for_a_new_date(&self, project: &Project) {
        const TOLERANCE: Duration = Duration::from_millis(1020);
        let has_cmake = project.all_folders().iter().any(|folder| folder.join("CMakeCache.txt").exists());
        if let Some(ended) = self.last_build.filter(|_| has_cmake) {
            std::thread::sleep(TOLERANCE.saturating_sub(ended.elapsed()));
        }
    }

    fn run_command(&self, stage: Stage, project: &Project, history: &History, runner: &Runner) -> Result<()> {
        let named = project.named_files().into_iter().chain(history.link_outputs(&project.binaries));
        let plan = Plan {
            layout: if let Stage::Layout(files) = stage { Some(files.clone()) } else { None },
            named: named.map(|path| Ok(std::path::absolute(path)?.into())).collect::<Result<_>>()?,
            build_ids: self.build_ids.clone().unwrap_or_default(),
            is_unknown_tree: self.tree != Tree::Known,
            is_clang_mentioned: gcc::is_clang_mentioned(&project.build, &project.all_folders()),
            own_override: std::env::var_os(OVERRIDE).unwrap_or_default(),
        };
        plan.write(&self.folder)?;
        let _ = fs::remove_dir_all(self.folder.join(LINKS));
        let mut watch = Watch::new(&self.folder, self.started)?;
        let mut command = project.build.command(&[]);
        let stand_in = format!("--ld-path={}", self.folder.join(link::NAME).display());
        intercept_clang(&mut command, &[watch.arguments(), vec![stand_in]].concat(), &self.folder);
        gcc::intercept(&mut command, &project.build, &self.folder);
        runner.watch("the build", command, &mut || watch.look())
    }

    /// The binary at `path`, which `link` made.
    fn product(&self, path: PathBuf, link: &Link, catalog: &Catalog, stage: Stage) -> Result<Product> {
        let census = link.census(catalog, &Link::read_all(&self.folder.join(PARTIAL_LINKS))?);
        let was_built = self.tree == (Tree::Unknown { had_binaries: true }) && census.is_mostly_prebuilt();
        ensure!(!was_built, diagnosis::built_already(&shortened(&path)));
        let product = link.product(path, &census, &self.folder);
        diagnosis::check(&product, matches!(stage, Stage::Profile)).map(|()| product)
    }
}

/// Gives each call of clang under `command` these arguments `added`, and has it logged in `folder`.
fn intercept_clang(command: &mut Command, added: &[String], folder: &Path) {
    // This changes only the folder for coverage, which then tells us where the compiler ran.
    const KEEP_TRUE_FOLDER: &str = "s/^-ffile-compilation-dir=/-fdebug-compilation-dir=/";
    let own = std::env::var(OVERRIDE).unwrap_or_default();
    // `#` keeps clang quiet about its edits, and `+` appends an argument.
    let (own, added) = (own.trim_start_matches('#'), added.join(" +"));
    let edits = format!("#{own} {KEEP_TRUE_FOLDER} +--start-no-unused-arguments +{added} +--end-no-unused-arguments");
    command.env(OVERRIDE, edits).env(LOG_JOBS, "1").env(format!("{LOG_JOBS}_FILE"), folder.join(log::NAME));
    // ccache does not see our flags. It must neither hand back its objects, nor keep ours for later builds.
    command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
    // sccache cannot be turned off, but this sets each build's objects apart.
    command.env("SCCACHE_C_CUSTOM_CACHE_BUSTER", format!("{:?}", SystemTime::now()));
}
