//! `hotblocks optimize`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::steps;
use crate::optimize::Task;
use crate::optimize::clang::Native;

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
    /// A folder with objects to compile again, besides the current one and the binary's build tree. May repeat
    #[arg(long = "build-dir", value_name = "DIR")]
    folders: Vec<PathBuf>,

    #[command(flatten)]
    steps: steps::Arguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { binaries, build, folders, steps } = arguments;
    for folder in &folders {
        ensure!(!folder.is_file(), "{} is a file; give --build-dir a folder", folder.display());
    }
    let optimizer = steps.optimizer("hotblocks-layout".into(), Vec::new())?;
    let mut build = Native::new(Task::Shell(build), binaries, folders, optimizer.hotblocks.clone());
    steps.run(&optimizer, &mut build)
}
