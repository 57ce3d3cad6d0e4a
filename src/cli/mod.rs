//! The commands: arguments in, library calls, messages out.

pub mod cargo;
mod events;
mod findings;
mod flags;
mod inputs;
mod inspect;
mod job;
mod layout;
mod manual;
mod merge;
mod name_parts;
mod optimize;
mod progress;
pub mod propeller;
mod record;
mod report;
mod save;
mod show;
mod steps;
mod summary;
mod switches;
mod verify;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Parser, Subcommand};

use crate::optimize::clang;
use crate::output;

/// Lays out a binary's basic blocks and functions from branch samples.
#[derive(Parser)]
#[command(name = "hotblocks", bin_name = "hotblocks", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Optimize(optimize::Arguments),
    Record(record::Arguments),
    Layout(layout::Arguments),
    Verify(verify::Arguments),
    NameParts(name_parts::Arguments),
    Flags(flags::Arguments),
    Save(save::Arguments),
    Merge(merge::Arguments),
    Show(show::Arguments),
    Report(report::Arguments),
    Inspect(inspect::Arguments),
    Completions(manual::Completions),
    Man(manual::Pages),
    /// Does `layout`, with the flags of AutoFDO's tool in its Propeller mode
    #[command(name = propeller::CREATE_LLVM_PROF, after_help = propeller::CREATE_LLVM_PROF_HELP)]
    CreateLlvmProf(propeller::Arguments),
    /// Does `layout`, with the flags of Propeller's tool
    #[command(name = propeller::GENERATE, after_help = propeller::GENERATE_HELP)]
    GeneratePropellerProfiles(propeller::Arguments),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(outcome) = clang::stand_in(&arguments) {
        return end(outcome.map(record::end_like));
    }
    // Through a link with another tool's name, the program is that tool.
    let name = arguments.first().and_then(|program| Path::new(program).file_name());
    if let Some(tool) =
        [propeller::CREATE_LLVM_PROF, propeller::GENERATE].into_iter().find(|&tool| name == Some(tool.as_ref()))
    {
        arguments.insert(1, tool.into());
    }
    end(run(Arguments::parse_from(arguments)))
}

fn end(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        say(&format!("hotblocks: {error:#}\n"));
        ExitCode::FAILURE
    })
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.command {
        Command::Optimize(arguments) => optimize::run(arguments),
        Command::Record(arguments) => record::run(arguments),
        Command::Layout(arguments) => layout::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::NameParts(arguments) => name_parts::run(arguments),
        Command::Flags(arguments) => flags::run(arguments),
        Command::Save(arguments) => save::run(arguments),
        Command::Merge(arguments) => merge::run(arguments),
        Command::Show(arguments) => show::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Inspect(arguments) => inspect::run(arguments),
        Command::Completions(arguments) => manual::completions(arguments),
        Command::Man(arguments) => manual::pages(arguments),
        Command::CreateLlvmProf(arguments) => layout::run(propeller::create_llvm_prof(arguments)?),
        Command::GeneratePropellerProfiles(arguments) => {
            layout::run(propeller::generate_propeller_profiles(arguments)?)
        }
    }
}

/// Writes to standard error. If that is closed, there is nobody to tell.
fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a command's result.
fn print(text: &str) -> Result<()> {
    output::print(&mut text.as_bytes()).context("cannot write standard output")
}

/// The default name of a file that belongs to `binary`, in the current folder.
fn named_after(binary: &Path, extension: &str) -> PathBuf {
    Path::new(binary.file_name().unwrap_or_default()).with_added_extension(extension)
}

fn output_folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(output::folder)
}
