//! Hashes of the stable parts of names, by which calls are compared.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Symbol;
use crate::binary::stable_name;
use crate::profile::saved::Function;

pub struct Keys<F> {
    old: Vec<u64>,
    new: FxHashMap<F, u64>,
    /// The new functions under each key.
    pub namesakes: FxHashMap<u64, Vec<F>>,
}

impl<F: Copy + Ord + std::hash::Hash + Sync> Keys<F> {
    pub fn of(old: &[Function], symbols: &[Symbol<F>]) -> Self {
        let keys: Vec<u64> = symbols.par_iter().map(|symbol| name_key(symbol.name)).collect();
        let keyed = || keys.iter().zip(symbols).map(|(&key, symbol)| (key, symbol.function));
        Keys {
            old: old.par_iter().map(|function| name_key(&function.name)).collect(),
            new: keyed().rev().map(|(key, function)| (function, key)).collect(),
            namesakes: bearers(keyed()),
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = F> {
        self.new.keys().copied()
    }

    pub fn before(&self, function: usize) -> u64 {
        self.old[function]
    }

    pub fn now(&self, function: F) -> u64 {
        self.new.get(&function).copied().unwrap_or(0)
    }
}

/// A hash of the stable part of a name.
pub fn name_key(name: &[u8]) -> u64 {
    xxh3_64(&stable_name(name))
}

/// The functions under each key, once each.
pub fn bearers<F: Ord>(all: impl Iterator<Item = (u64, F)>) -> FxHashMap<u64, Vec<F>> {
    let mut bearers: FxHashMap<u64, Vec<F>> = FxHashMap::default();
    all.for_each(|(key, function)| bearers.entry(key).or_default().push(function));
    for functions in bearers.values_mut() {
        functions.sort_unstable();
        functions.dedup();
    }
    bearers
}
