//! `hotblocks verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::verify::{Check, LEAST_SHARE};

/// Says how much of a layout took effect in a rebuilt binary, and fails if it was not applied or broke exceptions
#[derive(clap::Args)]
pub struct Arguments {
    /// The rebuilt binary, with its symbols. Name all that the files cover
    #[arg(value_name = "BINARY", required = true)]
    binaries: Vec<PathBuf>,
    /// The cluster file that it was built with [default, if neither file is named: NAME.clusters, after the binary]
    #[arg(long, value_name = "FILE")]
    clusters: Option<PathBuf>,
    /// The symbol order that it was linked with [default, if neither file is named: NAME.order]
    #[arg(long, value_name = "FILE")]
    order: Option<PathBuf>,
    /// Read no layout files, and only look for landing pads that exceptions cannot reach. The binary may be stripped
    #[arg(long, conflicts_with_all = ["clusters", "order", "ignore_absent", "at_least"])]
    landing_pads_only: bool,
    /// The debug file of a stripped binary. May repeat
    #[arg(long = "debug-file", value_name = "FILE")]
    debug_files: Vec<PathBuf>,
    /// Pass over the functions that are in none of the binaries, as when the files also cover others
    #[arg(long)]
    ignore_absent: bool,
    /// The share of each measure that must hold, such as 95% [default: 90%]
    #[arg(long, value_name = "SHARE", value_parser = super::inputs::share)]
    at_least: Option<f64>,
    /// Print nothing unless it fails
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { binaries, mut clusters, mut order, landing_pads_only, debug_files, ignore_absent, at_least, quiet } =
        arguments;
    if clusters.is_none() && order.is_none() && !landing_pads_only {
        [clusters, order] = ["clusters", "order"].map(|extension| Some(super::named_after(&binaries[0], extension)));
    }
    let least_share = at_least.unwrap_or(LEAST_SHARE);
    let report = Check { binaries, debug_files, clusters, order, ignore_absent, least_share }.run()?;
    if !quiet || !report.is_applied() {
        super::print(&report.to_string())?;
    }
    ensure!(report.is_applied(), report.failure());
    Ok(ExitCode::SUCCESS)
}
