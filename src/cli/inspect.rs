//! `hotblocks inspect`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::progress::Bar;
use crate::samples::{Inventory, Recording, printable};

/// Says what a recording holds
#[derive(clap::Args)]
pub struct Arguments {
    /// A recording in any format, or - for standard input
    #[arg(default_value = "perf.data")]
    recording: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { recording, json }: Arguments) -> Result<ExitCode> {
    let bar = Bar::new(false);
    let inventory = Recording::read(&recording, &[], &|done, total| bar.update(&recording, done, total))?.inventory;
    drop(bar);
    super::print(&if json { serde_json::to_string_pretty(&inventory)? + "\n" } else { describe(&inventory)? })?;
    Ok(ExitCode::SUCCESS)
}

fn describe(inventory: &Inventory) -> Result<String> {
    let mut text = String::new();
    writeln!(text, "format          {}{}", inventory.format, if inventory.cut_short { ", cut short" } else { "" })?;
    writeln!(text, "samples         {}", inventory.samples)?;
    writeln!(text, "branch_entries  {}", inventory.branch_entries)?;
    if inventory.lost_samples > 0 {
        writeln!(text, "lost_samples    {}", inventory.lost_samples)?;
    }
    for event in &inventory.events {
        let stacks = if event.branch_stacks { ", with branch stacks" } else { "" };
        writeln!(text, "event           {}: {} samples{stacks}", printable(&event.name), event.samples)?;
    }
    for file in &inventory.binaries {
        writeln!(text, "binary         {file}")?;
    }
    Ok(text)
}
