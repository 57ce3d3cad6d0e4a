//! The last passes: from the profiles of one build's binaries to its pair of files.

use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::previous::PreviousFiles;
use super::{BinaryStats, Files, Job, Phases};
use crate::binary::{Architecture, Binary, Compiler, FunctionIndex, stable_name};
use crate::emit::{self, Dialect, Heading, Output};
use crate::layout::{Layout, Rules};
use crate::profile::Profile;

impl Job {
    /// Makes the one pair of files of a build.
    pub(super) fn lay_out(
        &self,
        build: &[(&Binary, Profile)],
        previous: Option<&PreviousFiles>,
        samples: u64,
        phases: &mut Phases,
    ) -> (Files, Vec<Layout>) {
        let oldest = build
            .iter()
            .map(|(binary, _)| binary.compiler)
            .min_by_key(|compiler| compiler.llvm)
            .expect("a build has a binary");
        let compiler = Compiler { llvm: self.llvm_version.unwrap_or(oldest.llvm), ..oldest };
        let dialect = Dialect::of(compiler.llvm);
        let wanted: Vec<_> = build
            .iter()
            .map(|(binary, profile)| (*binary, profile.graphs.iter().map(|graph| graph.function).collect()))
            .collect();
        let mut headings = phases.time("names", || emit::headings(&wanted, dialect));
        for ((binary, functions), headings) in wanted.iter().zip(&mut headings) {
            let skipped = functions.iter().zip(headings).filter(|&(&function, _)| self.skips(binary, function));
            skipped.for_each(|(_, headings)| headings.clear());
        }
        let lay_out = |((binary, profile), headings): (&(&Binary, Profile), &Vec<_>)| {
            let previous = previous.map(|files| files.find(binary, profile, headings)).unwrap_or_default();
            Layout::new(profile, &self.rules(binary, compiler, profile, headings), &previous, samples, &self.layout)
        };
        let layouts: Vec<Layout> = phases.time("layout", || build.iter().zip(&headings).map(lay_out).collect());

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
        let skipped = |binary, profile: &Profile| {
            profile.graphs.iter().filter(|graph| self.skips(binary, graph.function)).count()
        };
        let stats = outputs.iter().zip(build).map(|(output, (binary, profile))| BinaryStats {
            path: binary.path.clone(),
            build_id: binary.build_id().cloned(),
            matches: Vec::new(),
            has_previous: previous.is_some(),
            branches: profile.stats.clone(),
            layout: output.layout.stats.clone(),
            unnamed_functions: output.headings.iter().filter(|headings| headings.is_empty()).count()
                - skipped(binary, profile),
            skipped_functions: skipped(binary, profile),
        });
        (Files { clusters, order, compiler, binaries: stats.collect() }, layouts)
    }

    fn skips(&self, binary: &Binary, function: FunctionIndex) -> bool {
        self.skip.iter().any(|pattern| binary.names(function).any(|name| pattern.matches(name)))
    }

    fn rules(&self, binary: &Binary, compiler: Compiler, profile: &Profile, headings: &[Vec<Heading>]) -> Vec<Rules> {
        let rules = profile.graphs.par_iter().zip(headings).map(|(graph, headings)| Rules {
            // The kernel's `asm goto` cannot be seen in its code, and the compiler refuses to clone its targets. The names
            // of one function may be those of folded twins, in which the path's blocks have other ids, as they
            // may in another definition. The compiler warns of each such path.
            may_clone: compiler.can_clone()
                && !binary.is_kernel_code()
                && !binary.has_other_definitions(graph.function)
                && headings.iter().map(|heading| heading.names.len()).sum::<usize>() == 1,
            // On aarch64 a conditional branch cannot reach another part, so the compiler makes its other way a taken one.
            // The kernel's objtool follows a function only into its cold part, and leaves the others with no unwind data.
            may_cut: binary.architecture() == Architecture::X86_64 && !binary.is_kernel_code(),
            key: binary.names(graph.function).map(|name| FxBuildHasher.hash_one(stable_name(name))).min().unwrap_or(0),
            may_move: !self.skips(binary, graph.function),
            may_reorder: !headings.is_empty(),
            may_split: !headings.is_empty() && !binary.is_in_special_section(graph.function),
        });
        rules.collect()
    }
}
