//! `hotblocks inspect`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::progress::Bar;
use crate::job::read_saved;
use crate::profile::Saved;
use crate::samples::{Format, Inventory, Recording, Source, printable};

/// Says what a recording or a saved profile holds
#[derive(clap::Args)]
pub struct Arguments {
    /// A recording in any format, a saved profile, or - for standard input
    #[arg(value_name = "PROFILE", default_value = "perf.data")]
    recording: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print all of a saved profile, as text that diffs well
    #[arg(long, conflicts_with = "json")]
    text: bool,
}

pub fn run(Arguments { recording, json, text }: Arguments) -> Result<ExitCode> {
    let source = Source::open(&recording)?;
    if source.format == Format::Saved || text {
        let saved = read_saved(&source)?;
        super::print(&if text { saved.to_string() } else { describe_saved(&saved, json)? })?;
        return Ok(ExitCode::SUCCESS);
    }
    let bar = Bar::new(false);
    let inventory = Recording::read_from(&source, &[], &|done, total| bar.update(&recording, done, total))?.inventory;
    drop(bar);
    super::print(&if json { serde_json::to_string_pretty(&inventory)? + "\n" } else { describe(&inventory)? })?;
    Ok(ExitCode::SUCCESS)
}

fn describe_saved(saved: &Saved, is_json: bool) -> Result<String> {
    let (format, samples, build, functions) = (Format::Saved, saved.samples.used, &saved.build, saved.hot_functions());
    Ok(if is_json {
        format!(
            "{:#}\n",
            serde_json::json!({"format": format, "samples": samples, "build": build, "functions": functions})
        )
    } else {
        format!(
            "format          {format}\nsamples         {samples}\nbuild           {build}\nfunctions       {functions}\n"
        )
    })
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
