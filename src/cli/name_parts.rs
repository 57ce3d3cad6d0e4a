//! `hotblocks name-parts`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::part_names::type_parts;

/// Marks the parts of split functions as functions, so that backtraces name them
#[derive(clap::Args)]
pub struct Arguments {
    /// The binary that was rebuilt with a layout. It is changed in place
    #[arg(value_name = "BINARY", required = true)]
    binaries: Vec<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    arguments.binaries.iter().try_for_each(|binary| type_parts(binary))?;
    Ok(ExitCode::SUCCESS)
}
