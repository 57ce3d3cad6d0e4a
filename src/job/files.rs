//! The last passes: from the profiles of one build's binaries to its pair of files.

use anyhow::Result;

use super::previous::PreviousFiles;
use super::rules::Decision;
use super::{BinaryStats, Files, Job, Phases};
use crate::binary::{Binary, Compiler, FunctionIndex};
use crate::emit::{self, Dialect, Heading, Output};
use crate::layout::Layout;
use crate::profile::Profile;

impl Job {
    /// Makes the one pair of files of a build.
    pub(super) fn lay_out(
        &self,
        build: &mut [(&Binary, Profile)],
        previous: Option<&PreviousFiles>,
        samples: u64,
        phases: &mut Phases,
    ) -> Result<(Files, Vec<Layout>)> {
        let oldest = build
            .iter()
            .map(|(binary, _)| binary.compiler)
            .min_by_key(|compiler| compiler.llvm)
            .expect("a build has a binary");
        let compiler = Compiler { llvm: self.llvm_version.unwrap_or(oldest.llvm), ..oldest };
        let dialect = Dialect::of(compiler.llvm);
        let hot: Vec<_> = build
            .iter()
            .map(|(binary, profile)| (*binary, profile.graphs.iter().map(|graph| graph.function).collect()))
            .collect();
        let mut headings = phases.time("names", || emit::headings(&hot, dialect));
        let decisions = phases.time("rules", || self.decide_all(&hot, compiler, &mut headings))?;
        for ((_, profile), decision) in build.iter_mut().zip(&decisions) {
            decision.restrict(&mut profile.graphs);
        }
        let build = &*build;
        let lay_out = |index: usize| {
            let (binary, profile) = &build[index];
            let previous = previous.map(|files| files.find(binary, profile, &headings[index])).unwrap_or_default();
            Layout::new(profile, &decisions[index].rules, &previous, samples, &self.layout)
        };
        let layouts: Vec<Layout> = phases.time("layout", || (0..build.len()).map(lay_out).collect());

        let outputs: Vec<_> = (build.iter().zip(&layouts).zip(&headings))
            .map(|(((binary, profile), layout), headings)| Output {
                binary,
                layout,
                headings,
                graphs: self.block_hashes.then_some(&profile.graphs),
            })
            .collect();
        let (clusters, order) = phases
            .time("text", || rayon::join(|| emit::cluster_file(&outputs, dialect), || emit::order_file(&outputs)));
        let stats =
            build.iter().zip(&layouts).zip(decisions).map(|(((binary, profile), layout), decision)| BinaryStats {
                path: binary.path.clone(),
                build_id: binary.build_id().cloned(),
                matches: Vec::new(),
                has_previous: previous.is_some(),
                branches: profile.stats.clone(),
                layout: layout.stats.clone(),
                limits: decision.limits,
            });
        Ok((Files { clusters, order, compiler, binaries: stats.collect() }, layouts))
    }

    /// Decides the rules of each binary. A function that may not be reordered loses its headings, and so stays out of
    /// the cluster file.
    fn decide_all(
        &self,
        hot: &[(&Binary, Vec<FunctionIndex>)],
        compiler: Compiler,
        headings: &mut [Vec<Vec<Heading>>],
    ) -> Result<Vec<Decision>> {
        let build: Vec<&Binary> = hot.iter().map(|&(binary, _)| binary).collect();
        let mut decisions = Vec::new();
        for ((binary, functions), headings) in hot.iter().zip(headings) {
            let decision = self.decide(binary, &build, compiler, functions, headings)?;
            for (headings, _) in headings.iter_mut().zip(&decision.rules).filter(|(_, rules)| !rules.may_reorder) {
                headings.clear();
            }
            decisions.push(decision);
        }
        Ok(decisions)
    }
}
