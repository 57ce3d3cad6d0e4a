//! Finds each function of a cluster file in the binaries, and what became of it.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::blocks::{self, Mismatch};
use super::subject::Subject;
use crate::address::LinkAddress;
use crate::binary::BlockId;
use crate::emit::{ClusterFile, ListedFunction, PartKind};

/// What became of a function, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It is as the file asks.
    Applied,
    /// There is no map, and its symbols would be the same either way.
    Untold,
    /// The file lists blocks that it does not have.
    UnknownBlocks,
    /// It is split, but not as the file asks.
    OtherLayout,
    /// It is in one piece, and not as the file asks.
    Ignored,
}

#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub entry: LinkAddress,
    pub state: State,
    /// With a map: how many of its listed clones are in their places.
    pub clones: Option<usize>,
    /// The file binds it to a compile unit, and the binary has no debug info to say which one it is in.
    pub lacks_unit: bool,
}

/// For each subject, the finding on each function of the file that it holds. `ordered` are the symbols of the order.
pub fn find_all(subjects: &[Subject], file: &ClusterFile, ordered: &FxHashSet<&[u8]>) -> Vec<Vec<Option<Finding>>> {
    let find_in = |subject| file.functions.par_iter().map(|listed| find(subject, listed, ordered)).collect();
    let mut all: Vec<Vec<Option<Finding>>> = subjects.iter().map(find_in).collect();
    // A function of an unknown unit may be a mere namesake of the one that another binary has.
    for index in 0..file.functions.len() {
        if all.iter().any(|findings| findings[index].is_some_and(|found| found.state == State::Applied)) {
            for findings in &mut all {
                findings[index].take_if(|found| found.lacks_unit && found.state != State::Applied);
            }
        }
    }
    all
}

/// Of several functions that the heading may stand for, the one that fits it best.
fn find(subject: &Subject, listed: &ListedFunction, ordered: &FxHashSet<&[u8]>) -> Option<Finding> {
    let symbols = listed.names.iter().flat_map(|name| subject.named(name));
    let findings = symbols.filter_map(|symbol| {
        let is_in_unit = listed.unit.as_ref().map_or(Some(true), |unit| subject.is_in_unit(symbol.address, unit));
        if is_in_unit == Some(false) {
            return None;
        }
        let (state, clones) = match subject.linked.body(symbol.address).filter(|_| !listed.clusters.is_empty()) {
            Some(body) => match blocks::compare(&body, &listed.clusters) {
                Ok(clones) => (State::Applied, Some(clones)),
                Err(Mismatch::UnknownBlock(_)) => (State::UnknownBlocks, Some(0)),
                Err(Mismatch::Order { .. }) if body.parts().len() > 1 => (State::OtherLayout, Some(0)),
                Err(Mismatch::Order { .. }) => (State::Ignored, Some(0)),
            },
            None => (by_symbols(subject, listed, ordered), None),
        };
        Some(Finding { entry: symbol.address, state, clones, lacks_unit: is_in_unit.is_none() })
    });
    findings.min_by_key(|finding| finding.state)
}

/// Each cluster but the entry's gets a symbol. Only the order tells whether any block is left for a cold part.
pub fn wanted_parts(subject: &Subject, listed: &ListedFunction, ordered: &FxHashSet<&[u8]>) -> FxHashSet<PartKind> {
    let numbered = listed.clusters.iter().enumerate();
    let mut wanted = FxHashSet::from_iter(
        numbered
            .filter(|(_, cluster)| !cluster.iter().any(|block| block.id == BlockId(0) && block.copy == 0))
            .map(|(number, _)| PartKind::Cluster(number as u32)),
    );
    // The order names a symbol, and so all the functions that share it.
    if is_alone(subject, listed)
        && listed.names.iter().any(|name| ordered.contains(&[name, &b".cold"[..]].concat()[..]))
    {
        wanted.insert(PartKind::Cold);
    }
    wanted
}

/// Whether no other function has any of its names.
fn is_alone(subject: &Subject, listed: &ListedFunction) -> bool {
    listed.names.iter().all(|name| subject.named(name).count() <= 1)
}

fn by_symbols(subject: &Subject, listed: &ListedFunction, ordered: &FxHashSet<&[u8]>) -> State {
    let (parts, wanted) = (subject.parts_of(listed), wanted_parts(subject, listed, ordered));
    // A part that held only landing pads is gone once these are gathered.
    let has_all = wanted.is_subset(&parts) || parts.contains(&PartKind::LandingPads);
    let has_more = is_alone(subject, listed)
        && parts.iter().any(|part| matches!(part, PartKind::Cluster(_)) && !wanted.contains(part));
    match (parts.is_empty(), wanted.is_empty()) {
        (true, true) => State::Untold,
        (true, false) => State::Ignored,
        (false, _) if has_all && !has_more => State::Applied,
        (false, _) => State::OtherLayout,
    }
}
