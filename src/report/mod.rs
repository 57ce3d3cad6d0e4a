//! Explains a profile and its layout to people.
//!
//! An [`Explainer`] gives the facts as plain data. They print themselves for a terminal and serialize as JSON, and
//! [`page`] makes a web page of them.
//!
//! ```
//! use hotblocks::report::Explainer;
//!
//! let job = hotblocks::Job::new("testdata/example/wordcount", "testdata/example/perf.data");
//! let (outcome, subjects) = job.study(&|_, _, _| {})?;
//! let explainers = Explainer::all(&outcome, &subjects, 4);
//! let hottest = explainers[0].row(0);
//! assert!(hottest.share > 0.1 && hottest.hot_bytes > 0);
//! # anyhow::Ok(())
//! ```

mod branch;
mod code;
mod dot;
mod footprint;
mod listing;
mod names;
mod page;
mod placement;
mod row;
mod search;
mod sites;
mod targets;
mod text;
mod verdict;
mod words;

use std::borrow::Cow;

pub use branch::{Bias, Branch, Direction};
pub use footprint::{Cover, Footprint, Line};
pub use listing::{Block, Listing};
pub use page::page;
use rayon::prelude::*;
pub use row::Row;
pub use search::find;
use serde::Serialize;
pub use sites::Site;
pub use targets::{Kind, Spread, Target, Weighted};
pub use verdict::{Finding, Verdict};
pub(crate) use words::counted;

use self::code::Code;
use self::names::Names;
use crate::address::LinkAddress;
use crate::job::{BinaryStats, Outcome, Subject};
use crate::layout::{FunctionLayout, own_share};
use crate::profile::Graph;
use crate::samples;

/// Explains one binary. Its sampled functions go by their *rank*: the hottest has 0.
pub struct Explainer<'a> {
    subject: &'a Subject,
    stats: &'a BinaryStats,
    samples: &'a samples::Stats,
    /// The share of the taken branches that are in the job's binaries.
    mapped_share: f64,
    kept_targets: usize,
    has_mispredictions: bool,
    names: Names<'a>,
    /// For each rank, the function's position in the profile; and the reverse.
    ranked: Vec<usize>,
    ranks: Vec<usize>,
    /// That of all functions.
    execution: f64,
}

/// A binary's verdict and its hottest functions.
#[derive(Clone, Debug, Serialize)]
pub struct Overview<'a> {
    /// What `layout` says of it.
    #[serde(flatten)]
    pub stats: &'a BinaryStats,
    /// Whether its layout is worth the rebuild.
    pub verdict: Verdict,
    /// What the counts of sites are, where they are not simply as sampled.
    pub caveat: Option<&'static str>,
    /// From the hottest.
    pub functions: Vec<Row<'a>>,
}

impl<'a> Explainer<'a> {
    /// One for each binary of a job that has samples. An indirect call or jump shows `kept_targets` targets.
    pub fn all(outcome: &'a Outcome, subjects: &'a [Subject], kept_targets: usize) -> Vec<Explainer<'a>> {
        let stats = outcome.files.iter().flat_map(|files| &files.binaries);
        let sampled = subjects.iter().zip(stats).filter(|(subject, _)| !subject.profile.graphs.is_empty());
        let mapped_share =
            sampled.clone().map(|(subject, _)| own_share(&subject.profile.stats, &outcome.samples)).sum();
        let explain = |(subject, stats): (&'a Subject, _)| {
            let executions: Vec<f64> = subject.profile.graphs.par_iter().map(row::execution).collect();
            let mut ranked: Vec<usize> = (0..executions.len()).collect();
            ranked.sort_by(|&left, &right| executions[right].total_cmp(&executions[left]));
            let mut ranks = vec![0; ranked.len()];
            ranked.iter().enumerate().for_each(|(rank, &position)| ranks[position] = rank);
            Explainer {
                subject,
                stats,
                samples: &outcome.samples,
                mapped_share,
                kept_targets,
                has_mispredictions: subject.profile.sampled.has_mispredictions(),
                names: Names::new(&subject.binary),
                ranked,
                ranks,
                execution: executions.iter().sum(),
            }
        };
        sampled.map(explain).collect()
    }

    /// The binary's path, as given.
    pub fn path(&self) -> Cow<'a, str> {
        self.subject.binary.path.to_string_lossy()
    }

    /// What the counts of sites are, where they are not simply as sampled.
    fn caveat(&self) -> Option<&'static str> {
        if self.subject.profile.stats.plain_samples > 0 {
            return Some("plain samples show no branches, so no sites are listed");
        }
        let is_stale = self.stats.matches.iter().any(|one| one.is_stale);
        is_stale.then_some("the profile is of another build, so the counts in changed code are estimates")
    }

    /// How many functions were sampled.
    pub fn function_count(&self) -> usize {
        self.ranked.len()
    }

    /// The verdict, and the `top` hottest functions.
    pub fn overview(&self, top: usize) -> Overview<'_> {
        let verdict = Verdict::new(self.subject, self.stats, self.samples, self.mapped_share);
        Overview { stats: self.stats, verdict, caveat: self.caveat(), functions: self.rows(top) }
    }

    /// The room that the code that ran takes now, and will take after the rebuild.
    pub fn footprints(&self) -> [Footprint; 2] {
        self.footprints_of(&self.codes())
    }

    fn footprints_of(&self, codes: &[Code]) -> [Footprint; 2] {
        placement::before_and_after(self.subject, codes).map(|blocks| Footprint::new(&blocks))
    }

    fn rows(&self, top: usize) -> Vec<Row<'_>> {
        (0..self.function_count().min(top)).into_par_iter().map(|rank| self.row(rank)).collect()
    }

    /// In the profile's order.
    fn codes(&self) -> Vec<Code<'a>> {
        self.subject.profile.graphs.par_iter().map(|graph| Code::new(self.subject, graph)).collect()
    }

    fn graph(&self, rank: usize) -> &'a Graph {
        &self.subject.profile.graphs[self.ranked[rank]]
    }

    fn layout(&self, rank: usize) -> &'a FunctionLayout {
        &self.subject.layout.functions[self.ranked[rank]]
    }

    fn rank_at(&self, entry: LinkAddress) -> Option<usize> {
        let Subject { binary, profile, .. } = self.subject;
        Some(self.ranks[profile.graphs.binary_search_by_key(&entry, |graph| binary.entry(graph.function)).ok()?])
    }
}
