//! The commands: arguments in, library calls, messages out.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Lays out a binary's basic blocks and functions from branch samples.
#[derive(Parser)]
#[command(name = "hotblocks", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match Arguments::try_parse().map(run).unwrap_or_else(|error| error.exit()) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("hotblocks: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    match arguments.command {}
}
