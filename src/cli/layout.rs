//! `hotblocks layout`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::job;
use super::summary::{Pair, Summary};
use crate::emit::{Linker, OrderFile};
use crate::job::Files;
use crate::output;

/// Writes the cluster file and the symbol order with which to rebuild a binary
#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The cluster file to write [default: NAME.clusters, after the binary]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub clusters: Option<PathBuf>,
    /// The symbol order to write [default: NAME.order]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub order: Option<PathBuf>,
    /// The linker of the rebuild. For bfd and gold, the order's equivalent is written too, as ORDER.bfd or ORDER.gold
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub linker: Linker,
    /// Add the counts and hashes with which clang 22 matches changed code by itself. Nothing is cloned or cut then
    #[arg(long, help_heading = "Output")]
    pub block_hashes: bool,

    #[command(flatten)]
    pub job: job::Arguments,

    /// Write the summary as JSON
    #[arg(long, value_name = "FILE", help_heading = "Messages")]
    pub stats: Option<PathBuf>,
    /// Print the time of each phase
    #[arg(long, help_heading = "Messages")]
    pub time: bool,
    /// Print no summary and no progress
    #[arg(long, short, help_heading = "Messages")]
    pub quiet: bool,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.job.block_hashes = arguments.block_hashes;
    ensure!(
        arguments.job.more_binaries.is_empty()
            || arguments.job.combine
            || (arguments.clusters.is_none() && arguments.order.is_none()),
        "--clusters and --order name one pair of files, but each binary gets its own; add --combine, or leave them out"
    );
    let mut outcome = arguments.job.run(arguments.quiet)?;

    let pairs = outcome.files.iter().map(|files| arguments.pair(files)).collect::<Result<Vec<Pair>>>()?;
    let mut contents = Vec::new();
    for (pair, files) in pairs.iter().zip(&mut outcome.files) {
        if arguments.linker.orders_sections() {
            let text = arguments.linker.translate(&OrderFile::parse(&files.order)?);
            contents.extend(text.map(|text| (arguments.linker.order_path(&pair.order), text)));
        }
        contents.push((pair.clusters.clone(), std::mem::take(&mut files.clusters)));
        contents.push((pair.order.clone(), std::mem::take(&mut files.order)));
    }
    let inputs = arguments.inputs(&pairs[0]);
    let summary = Summary { samples: outcome.samples, cut_short: outcome.cut_short, outputs: pairs };
    if let Some(path) = &arguments.stats {
        contents.push((path.clone(), (serde_json::to_string_pretty(&summary)? + "\n").into()));
    }
    outcome.phases.time("write", || output::write_all(&contents, &inputs))?;

    if !arguments.quiet {
        super::say(&summary.to_string());
        if arguments.job.block_hashes {
            super::say(
                "changed:  to have clang match other code, also compile with -mllvm -basic-block-section-match-infer\n",
            );
        }
    }
    for (name, time) in outcome.phases.0.iter().filter(|_| arguments.time) {
        super::say(&format!("{:8.1} ms  {name}\n", time.as_secs_f64() * 1e3));
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    /// The files that no output may replace. A previous file gives way to its own successor.
    fn inputs(&self, pair: &Pair) -> Vec<PathBuf> {
        let mut inputs = self.job.inputs();
        for (old, new) in [(&self.job.previous_clusters, &pair.clusters), (&self.job.previous_order, &pair.order)] {
            inputs.retain(|input| old.as_ref() != Some(input) || !output::is_same(input, new));
        }
        inputs
    }

    fn pair(&self, files: &Files) -> Result<Pair> {
        let name = Path::new(files.binaries[0].path.file_name().unwrap_or_default());
        let path =
            |given: &Option<PathBuf>, extension| given.clone().unwrap_or_else(|| name.with_added_extension(extension));
        Pair::new(files, path(&self.clusters, "clusters"), path(&self.order, "order"), self.linker)
    }
}
