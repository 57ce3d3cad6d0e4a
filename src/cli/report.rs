//! `hotblocks report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::{job, show};
use crate::output;
use crate::report::{self, Explainer};

/// Writes a page that explains the profile and the layout, and works offline
#[derive(clap::Args)]
pub struct Arguments {
    /// The page to write, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "report.html", help_heading = "Output")]
    output: PathBuf,
    #[command(flatten)]
    sites: show::Sites,
    #[command(flatten)]
    job: job::Arguments,
    /// Print no message and no progress
    #[arg(long, short, help_heading = "Output")]
    quiet: bool,
}

pub fn run(Arguments { output, sites, job, quiet }: Arguments) -> Result<ExitCode> {
    let (outcome, subjects) = job.study(quiet)?;
    let page = report::page(&Explainer::all(&outcome, &subjects, sites.targets.get()), &outcome)?;
    output::write_all(&[(output.clone(), page.into())], &job.inputs())?;
    if !quiet {
        super::say(&format!("wrote {}\n", output::name(&output)));
    }
    Ok(ExitCode::SUCCESS)
}
