//! `cargo hotblocks build`, `run`, `layout`, `info` and `clean`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::cli::switches::Switches;
use crate::cli::{events, output_folder, print, steps};
use crate::optimize::cargo::{Cargo, Options};
use crate::optimize::{Event, Optimizer, Runner, Source, Task, recorder};
use crate::toolchain::flags::quoted;

#[derive(clap::Args)]
pub struct Project {
    /// Show Cargo's output, not only when it fails
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    options: Options,
}

/// Builds with an address map, and adds a recording of one run
#[derive(clap::Args)]
pub struct Run {
    /// The arguments of the binary
    #[arg(last = true)]
    arguments: Vec<OsString>,
    /// Record this shell command instead, which runs the binary
    #[arg(long, value_name = "COMMAND", conflicts_with = "arguments")]
    train: Option<OsString>,
    #[command(flatten)]
    sampling: steps::Sampling,
    #[command(flatten)]
    project: Project,
}

/// Writes the layout files from the recordings of `run`, for `optimize --apply`
#[derive(clap::Args)]
pub struct Layout {
    /// The folder in which the layout files are kept [default: hotblocks-layout]
    #[arg(long, value_name = "DIR", value_parser = output_folder())]
    layout_dir: Option<PathBuf>,
    #[command(flatten)]
    switches: Switches,
    #[command(flatten)]
    project: Project,
}

impl Project {
    fn open(self) -> Result<(Cargo, Runner<'static>)> {
        let runner = Runner::new(self.verbose, &events::tell)?;
        Ok((Cargo::new(self.options, &runner)?, runner))
    }
}

pub fn build(project: Project) -> Result<ExitCode> {
    let (mut cargo, runner) = project.open()?;
    let products = cargo.build_baseline(&runner)?;
    for product in &products {
        if let Some(copy) = cargo.keep_unstripped(product)? {
            let (path, copy) = (product.path.display(), copy.display());
            events::tell(Event::Note(&format!("{path} is stripped; keep {copy}, for `optimize --profiled-binary`")));
        }
    }
    print(&String::from_iter(products.iter().map(|product| format!("{}\n", product.path.display()))))?;
    Ok(ExitCode::SUCCESS)
}

/// Becomes the recorder, so that the program has the terminal and gives its exit status, as under `cargo run`.
pub fn run(Run { arguments, train, sampling, project }: Run) -> Result<ExitCode> {
    let (mut cargo, runner) = project.open()?;
    cargo.runs_first = train.is_none();
    train.iter().for_each(super::optimize::warn_of_cargo);
    let task = train.map_or(Task::Product(arguments), Task::Shell);
    let products = cargo.build_baseline(&runner)?;
    let output = cargo.recordings().next(&products)?;
    let mut recorder = recorder(&std::env::current_exe()?, sampling.density, &output, None, task.words(&products));
    events::tell(Event::Step("train", &task.text(&products)));
    drop(runner);
    nix::sys::prctl::set_child_subreaper(false)?;
    Err(recorder.exec()).context("cannot start the recorder")
}

pub fn layout(Layout { layout_dir, switches, project }: Layout) -> Result<ExitCode> {
    let (mut cargo, runner) = project.open()?;
    let folder = layout_dir.unwrap_or_else(|| cargo.layout_folder());
    let products = cargo.build_baseline(&runner)?;
    let paths = cargo.recordings().of(&products)?;
    ensure!(!paths.is_empty(), "this build has no recording; make one with `cargo hotblocks run` and the same options");
    let source = Source::Recordings { paths: paths.clone(), profiled: vec![] };
    Optimizer::new(source, folder.clone(), switches.job())?.keep_layout(&cargo, &products, &paths, &runner)?;
    events::tell(Event::Step("done", &format!("the layout is kept in {}, for `optimize --apply`", folder.display())));
    Ok(ExitCode::SUCCESS)
}

pub fn info(project: Project) -> Result<ExitCode> {
    let (cargo, _runner) = project.open()?;
    let setup = &cargo.setup;
    let lines = [
        ("rustc:", setup.rustc.display().to_string()),
        ("target:", setup.target.clone()),
        ("linker:", setup.linker.name().into()),
        ("flags:", if setup.rustflags.is_empty() { "none".into() } else { quoted(&setup.rustflags) }),
        ("stripped:", if setup.strips { "yes" } else { "no" }.into()),
        ("layout:", cargo.layout_folder().display().to_string()),
    ];
    print(&String::from_iter(lines.map(|(label, text)| format!("{label:10}{text}\n"))))?;
    Ok(ExitCode::SUCCESS)
}

pub fn clean(project: Project) -> Result<ExitCode> {
    project.open()?.0.recordings().remove().map(|()| ExitCode::SUCCESS)
}
