//! Decides how much of a layout each hot function can take.
//!
//! A layout may ask four things of a function: to move it, to reorder its blocks, to split it into parts, and to clone
//! its paths. The compiler and the linker do as they are told even where that breaks the build or the program. So the
//! binary is searched for each [`Hazard`], and a function gets only what all of its hazards allow.
//!
//! Which blocks the compiler itself cannot copy is decided in `profile::control_flow`, and which must not be in the cold
//! part in `layout::function`.

mod aarch64;
mod hazard;
mod labels;
mod linking;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use anyhow::Result;
pub use hazard::Hazard;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use self::hazard::Allowed;
use self::labels::Code;
use super::Job;
use crate::binary::{Architecture, Binary, BlockId, Compiler, FunctionIndex, Reference, stable_name};
use crate::emit::Heading;
use crate::layout::Rules;
use crate::profile::Graph;
use crate::threads::InBatches;

/// How many of a binary's hot functions get less than a full layout, and why.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Limits {
    /// Those that keep their block order, because the cluster file cannot name them alone.
    pub unnamed_functions: usize,
    /// Those that [`Job::skip`] leaves alone.
    pub skipped_functions: usize,
    /// The others that have a hazard, each under the first of its own.
    pub limited_functions: BTreeMap<Hazard, usize>,
}

/// The rules of one binary's hot functions, in their order.
#[derive(Default)]
pub struct Decision {
    pub rules: Vec<Rules>,
    /// For each function, the blocks that must not be copied, sorted.
    single_blocks: Vec<Vec<BlockId>>,
    pub limits: Limits,
}

/// What the search of one function has found.
struct Findings {
    hazards: Vec<Hazard>,
    single_blocks: Vec<BlockId>,
}

impl Decision {
    /// Marks the blocks that must not be copied in the `graphs` of the same functions.
    pub fn restrict(&self, graphs: &mut [Graph]) {
        for (graph, single) in graphs.iter_mut().zip(&self.single_blocks).filter(|(_, single)| !single.is_empty()) {
            graph.nodes.iter_mut().for_each(|node| node.cloning.can_copy &= single.binary_search(&node.id).is_err());
        }
    }
}

/// Searches the hot functions of one binary.
struct Inspector<'a> {
    binary: &'a Binary,
    linking: linking::Facts<'a>,
    aarch64: Option<aarch64::Facts>,
    /// The data that points into hot code. It is `None` for the kernel, whose assembly is written to be split, and
    /// whose tables would point into nearly every block.
    references: Option<Vec<Reference>>,
}

impl Job {
    /// Decides for the `hot` functions of `binary`, which is one of `build`. Each has its entry in `headings`.
    pub(super) fn decide(
        &self,
        binary: &Binary,
        build: &[&Binary],
        compiler: Compiler,
        hot: &[FunctionIndex],
        headings: &[Vec<Heading>],
    ) -> Result<Decision> {
        let inspector = Inspector::new(binary, linking::Facts::new(binary, build, self.after_link)?, compiler, hot);
        let findings: Vec<Findings> = hot.in_batches().map(|&function| inspector.inspect(function)).collect();
        let mut decision = Decision::default();
        for ((&function, headings), Findings { hazards, single_blocks }) in hot.iter().zip(headings).zip(findings) {
            let mut allowed = allowed_by_names(binary, function, headings);
            if self.skips(binary, function) {
                decision.limits.skipped_functions += 1;
                allowed = Allowed::NOTHING;
            } else if let Some(&first) = hazards.iter().min() {
                *decision.limits.limited_functions.entry(first).or_default() += 1;
            } else if headings.is_empty() {
                decision.limits.unnamed_functions += 1;
            }
            let allowed = hazards.iter().fold(allowed, |allowed, hazard| allowed.and(hazard.allows()));
            decision.rules.push(self.rules(binary, compiler, function, allowed));
            decision.single_blocks.push(single_blocks);
        }
        Ok(decision)
    }

    fn skips(&self, binary: &Binary, function: FunctionIndex) -> bool {
        self.skip.iter().any(|pattern| binary.names(function).any(|name| pattern.matches(name)))
    }

    /// What the toolchain can do of all that is `allowed`.
    fn rules(&self, binary: &Binary, compiler: Compiler, function: FunctionIndex, allowed: Allowed) -> Rules {
        let keys = binary.names(function).map(|name| FxBuildHasher.hash_one(stable_name(name)));
        Rules {
            may_move: allowed.moving,
            // Given block hashes, clang makes a layout of its own, which always has a cold part.
            may_reorder: allowed.reordering && (allowed.splitting || !self.block_hashes),
            may_split: allowed.splitting,
            // On aarch64 a conditional branch cannot reach another part, so the compiler makes its other way a taken
            // one. The kernel's objtool follows a function only into its cold part, and gives the others no unwind data.
            may_cut: allowed.splitting && binary.architecture() == Architecture::X86_64 && !binary.is_kernel_code(),
            // The kernel is full of `asm goto`.
            may_clone: allowed.cloning && compiler.can_clone() && !binary.is_kernel_code(),
            key: keys.min().unwrap_or(0),
        }
    }
}

/// What can be asked under the function's `headings` in the cluster file.
fn allowed_by_names(binary: &Binary, function: FunctionIndex, headings: &[Heading]) -> Allowed {
    let name_count: usize = headings.iter().map(|heading| heading.names.len()).sum();
    if name_count == 0 {
        return Allowed { moving: true, ..Allowed::NOTHING };
    }
    // Several names may be those of folded twins, in which a path's blocks have other ids, as they may in another
    // definition. The compiler warns of each such path.
    Allowed { cloning: name_count == 1 && !binary.has_other_definitions(function), ..Allowed::ALL }
}

impl<'a> Inspector<'a> {
    fn new(
        binary: &'a Binary,
        linking: linking::Facts<'a>,
        compiler: Compiler,
        hot: &[FunctionIndex],
    ) -> Inspector<'a> {
        let is_aarch64 = binary.architecture() == Architecture::Aarch64;
        Inspector {
            binary,
            linking,
            aarch64: is_aarch64.then(|| aarch64::Facts::new(binary, compiler, hot)),
            references: (!binary.is_kernel_code()).then(|| binary.references(hot)),
        }
    }

    fn inspect(&self, function: FunctionIndex) -> Findings {
        let body = self.binary.body(function);
        let code = Code::decode(self.binary, &body);
        let mut hazards = self.linking.hazards(function, &body);
        let mut single_blocks = Vec::new();
        if let Some(references) = &self.references {
            single_blocks = labels::referenced_blocks(&body, &code, references);
            single_blocks.sort_unstable();
            hazards.extend(labels::hazards(self.binary, &body, &code, references));
        }
        if let Some(aarch64) = &self.aarch64 {
            hazards.extend(aarch64.hazards(&body, &code));
        }
        Findings { hazards, single_blocks }
    }
}
