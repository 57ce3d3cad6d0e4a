//! `hotblocks show`.

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::{findings, job};
use crate::report::{self, Explainer, Listing};
use crate::samples;

/// How many functions fit a screen.
const TOP: usize = 20;

/// Lists the hottest functions and what the layout saves in each, or the blocks and branches of one
#[derive(clap::Args)]
pub struct Arguments {
    /// List the blocks and branch sites of this function: its symbol, its demangled name, or some of that
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    function: Option<String>,
    /// How many functions to list [default: 20, or all in JSON]
    #[arg(long, value_name = "N", conflicts_with = "function", help_heading = "Output")]
    top: Option<usize>,
    /// Print JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print a graph for Graphviz: the function's blocks, or the calls among the hottest functions
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    dot: bool,
    #[command(flatten)]
    sites: Sites,
    #[command(flatten)]
    job: job::Arguments,
}

#[derive(clap::Args)]
pub struct Sites {
    /// How many targets of an indirect call or jump to keep. A site with more is megamorphic
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Output")]
    pub targets: NonZero<usize>,
}

#[derive(Serialize)]
struct Json<'a, T> {
    samples: &'a samples::Stats,
    binaries: Vec<T>,
}

#[derive(Serialize)]
struct Listed<'a> {
    path: String,
    functions: Vec<Listing<'a>>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (outcome, subjects) = arguments.job.study(false)?;
    let explainers = Explainer::all(&outcome, &subjects, arguments.sites.targets.get());
    outcome.cut_short.iter().for_each(|recording| super::say(&findings::cut_short(recording)));
    super::print(&match &arguments.function {
        Some(name) => arguments.list(&explainers, name, &outcome.samples)?,
        None => arguments.survey(&explainers, &outcome.samples)?,
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn survey(&self, explainers: &[Explainer], samples: &samples::Stats) -> Result<String> {
        let top = self.top.unwrap_or(if self.json { usize::MAX } else { TOP });
        let overviews = explainers.iter().map(|explainer| explainer.overview(top));
        Ok(match (self.json, self.dot) {
            (true, _) => json(samples, overviews.collect())?,
            (_, true) => explainers.iter().map(|explainer| explainer.call_graph(top)).collect(),
            _ => paragraphs(overviews),
        })
    }

    fn list(&self, explainers: &[Explainer], name: &str, samples: &samples::Stats) -> Result<String> {
        let found = explainers.iter().zip(report::find(explainers, name)?);
        let found: Vec<_> =
            found.map(|(explainer, ranks)| (explainer, explainer.source_lines(ranks.clone()), ranks)).collect();
        let listed = found.iter().map(|(explainer, lines, ranks)| Listed {
            path: explainer.path().into(),
            functions: ranks.iter().map(|&rank| explainer.listing(rank, lines)).collect(),
        });
        let listed: Vec<Listed> = listed.collect();
        if self.json {
            return json(samples, listed);
        }
        let all = explainers
            .iter()
            .zip(&listed)
            .flat_map(|(one, own)| own.functions.iter().map(move |listing| (one, listing)));
        Ok(match self.dot {
            true => all.map(|(explainer, listing)| explainer.block_graph(listing)).collect(),
            false => paragraphs(all.map(|(_, listing)| listing)),
        })
    }
}

fn json(samples: &samples::Stats, binaries: Vec<impl Serialize>) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Json { samples, binaries })? + "\n")
}

fn paragraphs(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join("\n")
}
