//! `hotblocks layout`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::summary::{Pair, Summary};
use super::{job, named_after};
use crate::emit::{Linker, OrderFile};
use crate::job::{Files, Outcome};
use crate::output;

/// Writes the cluster file and the symbol order with which to rebuild a binary
#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The cluster file to write, or - for standard output [default: NAME.clusters, after the binary]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub clusters: Option<PathBuf>,
    /// The symbol order to write, or - for standard output [default: NAME.order]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub order: Option<PathBuf>,
    /// The linker of the rebuild. For bfd and gold, the order's equivalent is written too, as ORDER.bfd or ORDER.gold
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub linker: Linker,
    /// Add the counts and hashes with which clang 22 matches changed code by itself. It implies --no-cloning and --no-pieces
    #[arg(long, help_heading = "Output")]
    pub block_hashes: bool,

    #[command(flatten)]
    pub job: job::Arguments,

    /// Write the summary as JSON to this file, or - for standard output
    #[arg(long, value_name = "FILE", help_heading = "Messages")]
    pub stats: Option<PathBuf>,
    /// Print how long each phase of this command took
    #[arg(long, help_heading = "Messages")]
    pub time: bool,
    /// Print no summary and no progress
    #[arg(long, short, help_heading = "Messages")]
    pub quiet: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    ensure!(
        arguments.job.more_binaries.is_empty()
            || arguments.job.combine
            || (arguments.clusters.is_none() && arguments.order.is_none()),
        "--clusters and --order name one pair of files, but each binary gets its own; add --combine, or leave them out"
    );
    let mut outcome = arguments.lay_out()?;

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
        if arguments.job.name_parts {
            super::say("then:     run hotblocks name-parts on the rebuilt binary, before it is stripped\n");
        }
        if arguments.block_hashes {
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
    fn lay_out(&self) -> Result<Outcome> {
        let mut job = self.job.job();
        if self.block_hashes {
            (job.block_hashes, job.layout.clone_paths, job.layout.place_pieces) = (true, false, false);
        }
        let bar = self.job.start(self.quiet)?;
        job.run(&|recording, done, total| bar.update(recording, done, total))
    }

    /// The files that no output may replace. A previous file gives way to its own successor.
    fn inputs(&self, pair: &Pair) -> Vec<PathBuf> {
        let mut inputs = self.job.inputs();
        for (old, new) in [(&self.job.previous_clusters, &pair.clusters), (&self.job.previous_order, &pair.order)] {
            inputs.retain(|input| old.as_ref() != Some(input) || !output::is_same(input, new));
        }
        inputs
    }

    fn pair(&self, files: &Files) -> Result<Pair> {
        let binary = &files.binaries[0].path;
        let path = |given: &Option<PathBuf>, extension| given.clone().unwrap_or_else(|| named_after(binary, extension));
        Pair::new(files, path(&self.clusters, "clusters"), path(&self.order, "order"), self.linker)
    }
}
