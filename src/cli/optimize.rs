//! `hotblocks optimize`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::steps;
use crate::optimize::Task;
use crate::optimize::clang::{Clang, Project};

/// Builds a C or C++ project, trains it, and rebuilds it with a layout
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["train", "recordings", "apply"]))]
pub struct Arguments {
    /// A program or shared library that the build makes. May repeat
    #[arg(long = "binary", value_name = "PATH", required = true)]
    binaries: Vec<PathBuf>,
    /// The shell command that builds it with clang, such as 'make -j8'
    #[arg(long, value_name = "COMMAND")]
    build: OsString,
    /// The shell command that removes what an earlier build made, such as 'make clean'. A built tree needs it, unless
    /// Ninja, CMake or Meson builds it, or hotblocks did
    #[arg(long, value_name = "COMMAND")]
    clean: Option<OsString>,
    /// A build folder, besides the current one and those around the binaries. May repeat
    #[arg(long = "build-dir", value_name = "DIR")]
    folders: Vec<PathBuf>,

    #[command(flatten)]
    steps: steps::Arguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { binaries, build, clean, folders, steps } = arguments;
    for folder in &folders {
        ensure!(!folder.is_file(), "{} is a file; give --build-dir a folder", folder.display());
    }
    let optimizer = steps.optimizer("hotblocks-layout".into(), Vec::new())?;
    let (build, clean, hotblocks) = (Task::Shell(build), clean.map(Task::Shell), optimizer.hotblocks.clone());
    steps.run(&optimizer, &mut Clang::new(Project { build, clean, binaries, folders, hotblocks }))
}
