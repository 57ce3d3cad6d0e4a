//! `hotblocks merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::inputs::share;
use crate::job::Merge;

/// Adds up saved profiles, of one build or of several
#[derive(clap::Args)]
pub struct Arguments {
    /// The profiles, oldest first. The sum is of the last one's build
    #[arg(value_name = "PROFILE", required = true)]
    profiles: Vec<PathBuf>,
    /// The profile to write, or - for standard output. It may be one of the inputs
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// What to multiply each profile by: one number for each, in their order
    #[arg(long = "weight", value_name = "W", num_args = 1.., value_delimiter = ',', value_parser = weight)]
    weights: Vec<f64>,
    /// What to divide the first profile by, so that a rolling profile forgets
    #[arg(long, value_name = "RATE")]
    decay: Option<f64>,
    /// Refuse a profile of another build unless this much of it matches, such as 90% [default: 40%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_match: Option<f64>,
    /// Print no summary
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(Arguments { profiles, output, weights, decay, min_match, quiet }: Arguments) -> Result<ExitCode> {
    super::save::write(Merge { profiles, weights, decay, min_match }.run()?, output, &[], quiet)
}

fn weight(text: &str) -> Result<f64> {
    text.trim().parse().ok().context("it is no number; put --weight after the profiles")
}
