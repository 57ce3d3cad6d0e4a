//! `cargo hotblocks`: the whole loop for a Rust project, and its steps one by one.

mod optimize;
mod single_steps;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use super::events;

/// Makes a Rust program faster by laying out its code from a profile
#[derive(Parser)]
#[command(name = "cargo-hotblocks", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Optimize(Box<optimize::Arguments>),
    /// Builds with an address map, and prints the paths of the binaries
    Build(single_steps::Project),
    Run(single_steps::Run),
    Layout(single_steps::Layout),
    /// Prints the compiler, the linker and the flags that Cargo would use
    Info(single_steps::Project),
    /// Removes the recordings of `run`
    Clean(single_steps::Project),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    // The loop calls its own program by this name, to record.
    if arguments.first().is_some_and(|program| program == "hotblocks") {
        return super::main();
    }
    // Cargo puts the name of its subcommand first.
    if arguments.get(1).is_some_and(|first| first == "hotblocks") {
        arguments.splice(..2, ["cargo hotblocks".into()]);
    }
    super::end(run(Arguments::parse_from(arguments).command).or_else(events::fail))
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Optimize(arguments) => optimize::run(*arguments),
        Command::Build(project) => single_steps::build(project),
        Command::Run(arguments) => single_steps::run(arguments),
        Command::Layout(arguments) => single_steps::layout(arguments),
        Command::Info(project) => single_steps::info(project),
        Command::Clean(project) => single_steps::clean(project),
    }
}
