//! Finds the functions that a user means by a name.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::Explainer;
use crate::binary::FunctionIndex;
use crate::samples::printable;

/// How many candidates an error lists.
const LISTED: usize = 10;

/// The sampled functions called `name` in each binary, as their ranks.
///
/// The name is a symbol, a demangled name with its parameters or without, or a part of just one sampled function's name.
pub fn find(explainers: &[Explainer], name: &str) -> Result<Vec<Vec<usize>>> {
    let has_symbol = |explainer: &Explainer, function: FunctionIndex| {
        explainer.subject.binary.names(function).any(|symbol| symbol == name.as_bytes())
    };
    let has_name = |explainer: &Explainer, function| {
        let rest = explainer.names.of(function).strip_prefix(name);
        // What is nested in a function, such as a lambda, has `::` after that function's parameters.
        rest.is_some_and(|rest| rest.is_empty() || (!name.is_empty() && rest.starts_with('(') && !rest.contains(")::")))
    };
    let sampled = |test: &(dyn Fn(&Explainer, FunctionIndex) -> bool + Sync)| {
        let ranks = |explainer: &Explainer| {
            (0..explainer.function_count())
                .into_par_iter()
                .filter(|&rank| test(explainer, explainer.graph(rank).function))
                .collect()
        };
        Some(explainers.iter().map(ranks).collect::<Vec<Vec<usize>>>())
            .filter(|found| found.iter().any(|one| !one.is_empty()))
    };
    if let Some(found) = sampled(&has_symbol).or_else(|| sampled(&has_name)) {
        return Ok(found);
    }

    let shown = printable(name);
    for explainer in explainers {
        let binary = &explainer.subject.binary;
        let is_named = |function| has_symbol(explainer, function) || has_name(explainer, function);
        ensure!(
            !binary.functions().par_bridge().any(is_named),
            "{}: no sample is in {shown}, so the layout leaves it alone; record work that runs it",
            printable(&explainer.path())
        );
    }
    let Some(found) = sampled(&|explainer, function| explainer.names.of(function).contains(name)) else {
        bail!(
            "{}: no sampled function has {shown} in its name; leave out --function to list them",
            printable(&explainers[0].path())
        )
    };
    let count: usize = found.iter().map(Vec::len).sum();
    if count > 1 {
        let mut message = format!("{count} sampled functions have {shown} in their names; name one in full, such as");
        let all = explainers.iter().zip(&found).flat_map(|(one, ranks)| ranks.iter().map(move |&rank| one.row(rank)));
        all.take(LISTED).try_for_each(|row| write!(message, "\n  {}", printable(row.name)))?;
        bail!(message);
    }
    Ok(found)
}
