//! Finds today's functions in the files of an earlier layout.

use std::borrow::Cow;
use std::cell::OnceCell;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Job;
use crate::binary::{Binary, stable_name};
use crate::emit::{ClusterFile, Heading, ListedFunction, OrderFile, PartKind, split_symbol};
use crate::layout::Previous;
use crate::profile::{Graph, Profile};

/// The files of an earlier layout. One that was not given reads as empty.
pub(super) struct PreviousFiles {
    functions: Vec<ListedFunction>,
    symbols: Vec<Vec<u8>>,
}

impl Job {
    pub(super) fn read_previous(&self) -> Result<Option<PreviousFiles>> {
        let (clusters, order) = rayon::join(
            || self.previous_clusters.as_deref().map(ClusterFile::read).transpose(),
            || self.previous_order.as_deref().map(OrderFile::read).transpose(),
        );
        let (functions, symbols) = (clusters?.map(|file| file.functions), order?.map(|file| file.symbols));
        let (functions, symbols) = (functions.unwrap_or_default(), symbols.unwrap_or_default());
        Ok((!functions.is_empty() || !symbols.is_empty()).then_some(PreviousFiles { functions, symbols }))
    }
}

/// What the files say under one name.
#[derive(Default)]
struct Mentions<'a> {
    /// Several, if each is bound to its compile unit.
    functions: Vec<&'a ListedFunction>,
    places: FxHashMap<PartKind, u32>,
}

impl PreviousFiles {
    /// What they say of each function of `profile`. A name that is gone is found by its stable part, if no other
    /// name in the files has that.
    pub(super) fn find(&self, binary: &Binary, profile: &Profile, headings: &[Vec<Heading>]) -> Vec<Previous<'_>> {
        let (by_name, by_stable_name) = (self.by_name(), OnceCell::new());
        let renamed = |name: &[u8]| {
            let names = by_stable_name.get_or_init(|| sole_bearers(by_name.keys().copied()));
            by_name.get((*names.get(&*stable_name(name))?)?)
        };
        let find = |(graph, headings): (&Graph, &Vec<Heading>)| {
            let names = || binary.names(graph.function);
            let mut found: Vec<&Mentions> = names().filter_map(|name| by_name.get(name)).collect();
            if found.is_empty() {
                found.extend(names().filter_map(renamed));
            }
            let mut functions = found.iter().flat_map(|mentions| &mentions.functions);
            let listed = functions.find(|listed| {
                listed.unit.is_none() || headings.iter().any(|own| own.unit.is_none() || own.unit == listed.unit)
            });
            let (paths, clusters) = listed.map_or_else(Default::default, |&one| (&one.paths[..], &one.clusters[..]));
            let parts = std::iter::once(PartKind::Entry).chain((1..clusters.len() as u32).map(PartKind::Cluster));
            let place = |part| found.iter().filter_map(|mentions| mentions.places.get(&part).copied()).min();
            Previous { paths, clusters, places: parts.map(place).collect() }
        };
        profile.graphs.iter().zip(headings).map(find).collect()
    }

    fn by_name(&self) -> FxHashMap<&[u8], Mentions<'_>> {
        let mut by_name: FxHashMap<&[u8], Mentions> = FxHashMap::default();
        for function in &self.functions {
            function.names.iter().for_each(|name| by_name.entry(name).or_default().functions.push(function));
        }
        for (place, (name, part)) in (0..).zip(self.symbols.iter().map(|symbol| split_symbol(symbol))) {
            by_name.entry(name).or_default().places.insert(part, place);
        }
        by_name
    }
}

/// For each stable name, the one of `names` that has it, or `None` if several do.
fn sole_bearers<'a>(names: impl Iterator<Item = &'a [u8]>) -> FxHashMap<Cow<'a, [u8]>, Option<&'a [u8]>> {
    let mut bearers = FxHashMap::default();
    for name in names {
        bearers.entry(stable_name(name)).and_modify(|bearer| *bearer = None).or_insert(Some(name));
    }
    bearers
}
