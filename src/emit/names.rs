//! How the cluster file can name each function, and it alone.
//!
//! A name in the file applies to every function of that name in the build. Where several have one name, it is bound to
//! a compile unit; where that cannot be done, the name is left out, and those functions keep the compiler's order.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::dialect::Dialect;
use crate::binary::{Binary, FunctionIndex};

/// A heading in the cluster file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Heading<'a> {
    /// The compile unit that it is bound to.
    pub unit: Option<Vec<u8>>,
    /// Aliases, of which any may be the compiler's name for the function.
    pub names: Vec<&'a [u8]>,
}

/// The headings of each of the `wanted` functions of each binary, when all these binaries are built with one file.
pub fn headings<'a>(binaries: &[(&'a Binary, Vec<FunctionIndex>)], dialect: Dialect) -> Vec<Vec<Vec<Heading<'a>>>> {
    let mut bearers: FxHashMap<&[u8], Vec<(usize, FunctionIndex)>> = FxHashMap::default();
    for (binary, wanted) in binaries {
        bearers.extend(wanted.iter().flat_map(|&function| binary.names(function)).map(|name| (name, Vec::new())));
    }
    for (index, (binary, _)) in binaries.iter().enumerate() {
        for (address, name) in binary.symbols() {
            if let Some(bearers) = bearers.get_mut(name) {
                bearers.extend(binary.function_at(address).map(|function| (index, function)));
            }
        }
    }
    let units: Vec<_> = binaries.iter().map(|(binary, _)| LazyCell::new(|| binary.units())).collect();
    let unit = |(binary, function): (usize, FunctionIndex)| {
        units[binary].name(binaries[binary].0.entry(function)).map(without_dot)
    };
    let shape = |(binary, function): (usize, FunctionIndex)| -> Vec<_> {
        binaries[binary].0.body(function).blocks.iter().map(|block| (block.id, block.size, block.traits)).collect()
    };

    let headings_of = |own: (usize, FunctionIndex)| {
        let binary = binaries[own.0].0;
        let mut names: Vec<&[u8]> =
            binary.own_names(own.1).filter(|name| dialect.can_name(name) && !binary.is_ambiguous(own.1)).collect();
        names.sort_unstable();
        names.dedup();
        // Two binaries may hold the very same function, from a header or a static library. Of a static
        // function, only its unit can show that.
        let is_copy = |other: (usize, FunctionIndex)| {
            let is_known = || unit(own).is_some() || !binary.is_static(own.1);
            other.0 != own.0 && unit(other) == unit(own) && is_known() && shape(other) == shape(own)
        };
        let is_rival = |other: &(usize, FunctionIndex)| *other != own && !is_copy(*other);
        let (shared, unique): (Vec<&[u8]>, Vec<&[u8]>) =
            names.into_iter().partition(|name| bearers[name].iter().any(is_rival));
        let own_unit = if shared.is_empty() { None } else { unit(own).filter(|unit| dialect.can_bind(unit)) };
        let is_alone_in_unit =
            |name: &&[u8]| bearers[name].iter().all(|other| unit(*other) != own_unit || !is_rival(other));
        let bound = shared.into_iter().filter(|name| own_unit.is_some() && is_alone_in_unit(name)).collect();
        let headings = [Heading { unit: None, names: unique }, Heading { unit: own_unit.map(Vec::from), names: bound }];
        headings.into_iter().filter(|heading| !heading.names.is_empty()).collect()
    };
    let all = binaries.iter().enumerate();
    all.map(|(index, (_, wanted))| wanted.iter().map(|&function| headings_of((index, function))).collect()).collect()
}

/// The compiler compares unit names without their leading `./`.
pub fn without_dot(mut unit: &[u8]) -> &[u8] {
    while let Some(rest) = unit.strip_prefix(b"./") {
        unit = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    unit
}
