//! From the measures that are too low to their causes.

use rustc_hash::FxHashSet;

use super::cause::{Cause, shown};
use super::functions::{Finding, State};
use super::landing_pads::LandingPads;
use super::order::Placement;
use super::report::{BinaryReport, Share};
use super::subject::Subject;
use super::{Check, difference};
use crate::binary::{Driver, stable_name};
use crate::emit::{ClusterFile, Dialect, ListedFunction};

/// What was found in one binary.
pub struct Evidence<'a> {
    pub subject: &'a Subject<'a>,
    pub clusters: &'a ClusterFile,
    /// The symbols of the order.
    pub ordered: &'a FxHashSet<&'a [u8]>,
    /// One for each function of `clusters`.
    pub findings: &'a [Option<Finding>],
    pub placement: &'a Placement<'a>,
}

impl Evidence<'_> {
    /// Why the binary is not as the files ask, if too much of it is not.
    pub fn causes(&self, check: &Check, measured: &BinaryReport) -> Vec<Cause> {
        let mut causes = Vec::new();
        if measured.functions.is_below(check.least_share) || measured.blocks.is_below(check.least_share) {
            causes.extend(self.of_functions());
        } else if measured.clones.is_below(check.least_share) {
            causes.extend(self.of_clones());
        }
        if measured.symbols.is_below(check.least_share) {
            causes.extend(self.of_order());
        }
        if !causes.is_empty() {
            causes.extend(self.of_dates(check));
        }
        causes
    }

    fn found(&self) -> impl Iterator<Item = (&ListedFunction, &Finding)> {
        let all = self.clusters.functions.iter().zip(self.findings);
        all.filter_map(|(listed, finding)| Some((listed, finding.as_ref()?)))
    }

    fn of_functions(&self) -> Option<Cause> {
        let failed = Vec::from_iter(self.found().filter(|(_, finding)| finding.state > State::Untold));
        // The best state says the most: one unknown id shows another build, and one split function shows a layout.
        let &(listed, finding) = failed.iter().min_by_key(|(_, finding)| finding.state)?;
        let (binary, compiler) = (self.subject.shown_path(), self.subject.linked.compiler);
        let difference = difference::describe(self.subject, listed, finding, self.ordered);
        let applied = self.found().filter(|(_, finding)| finding.state == State::Applied).count();
        // A link may discard the symbols of parts, which the map then still shows.
        let is_any_split = self.subject.has_parts() || failed.iter().any(|(_, it)| it.state == State::OtherLayout);
        let is_any_cloned = self.found().any(|(_, finding)| finding.clones > Some(0));
        // A layout need not split anything, and the compiler's own order may happen to be the listed one.
        let shows_layout = is_any_split || is_any_cloned || applied > failed.len();

        if !shows_layout && compiler.driver == Driver::Gcc {
            return Some(Cause::Gcc { binary });
        }
        if !shows_layout && compiler.driver == Driver::Clang && self.clusters.dialect > Dialect::of(compiler.llvm) {
            return Some(Cause::Dialect { binary, llvm: compiler.llvm });
        }
        if finding.state == State::UnknownBlocks {
            return Some(Cause::UnknownBlocks { binary, difference });
        }
        if applied > 0 && failed.iter().all(|(_, finding)| finding.lacks_unit) {
            return Some(Cause::NoDebugInfo { binary, example: shown(&listed.names[0]) });
        }
        if shows_layout {
            return Some(Cause::OtherLayout { binary, difference });
        }
        // Rustc's own ThinLTO leaves such symbols too, and takes the compiler's flag.
        Some(match self.subject.linked.symbol_from_lto().filter(|_| compiler.driver == Driver::Clang) {
            Some(symbol) => Cause::NothingSplitUnderLto { binary, difference, evidence: shown(symbol) },
            None => Cause::NothingSplit { binary, difference },
        })
    }

    fn of_clones(&self) -> Option<Cause> {
        let wanted = |listed: &ListedFunction| listed.clusters.iter().flatten().filter(|block| block.copy > 0).count();
        let (listed, _) =
            self.found().find(|(listed, found)| found.clones.is_some_and(|made| made < wanted(listed)))?;
        Some(Cause::NoClones { binary: self.subject.shown_path(), example: shown(&listed.names[0]) })
    }

    fn of_order(&self) -> Option<Cause> {
        let binary = self.subject.shown_path();
        if self.subject.linked.linker == Some("mold") {
            return Some(Cause::Mold { binary });
        }
        let (late, early) = self.placement.first_inversion?;
        Some(Cause::OutOfOrder { binary, late: shown(late), early: shown(early) })
    }

    fn of_dates(&self, check: &Check) -> Option<Cause> {
        let files = check.clusters.iter().chain(&check.order);
        let written = files.filter_map(|path| path.metadata().ok()?.modified().ok()).max()?;
        let (binary, linked) = (self.subject.shown_path(), self.subject.linked);
        (linked.modified()? < written).then_some(match linked.compiler.driver {
            Driver::Rustc | Driver::Mixed => Cause::RustNotRebuilt { binary },
            Driver::Clang | Driver::Gcc => Cause::NotRebuilt { binary },
        })
    }
}

/// One cause for each function with a landing pad that cannot be reached.
pub fn of_landing_pads(subject: &Subject, pads: &LandingPads) -> Vec<Cause> {
    let causes = pads.lost.iter().map(|pad| {
        let function = match &pad.function {
            Some(name) => format!("`{}`", shown(name)),
            None => format!("the function with a part at {:#x}", pad.address.0),
        };
        Cause::LostLandingPad { binary: subject.shown_path(), function }
    });
    causes.collect()
}

/// Why the `absent` names are in no binary, if there are too many.
pub fn of_names(check: &Check, subjects: &[Subject], known: Share, absent: &[&[u8]]) -> Option<Cause> {
    let is_excused = check.ignore_absent && known.held > 0;
    if is_excused || !known.is_below(check.least_share) {
        return None;
    }
    let stable: FxHashSet<_> = subjects.iter().flat_map(Subject::names).map(stable_name).collect();
    let is_renamed = |name: &&&[u8]| *stable_name(name) != ***name && stable.contains(&stable_name(name));
    let renamed = Vec::from_iter(absent.iter().filter(is_renamed));
    Some(match renamed.first() {
        Some(name) if 2 * renamed.len() >= absent.len() => Cause::OtherHashes { example: shown(name) },
        _ => Cause::UnknownNames { example: shown(absent.first()?) },
    })
}
