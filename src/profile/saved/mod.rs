//! The saved profile: what was sampled, by name and with no address, so that it outlives its build.

mod codec;
mod columns;
mod file;
mod merge;
mod resolve;
mod text;

use anyhow::{Result, ensure};
pub use file::{FormatError, VERSION};
pub use merge::Scale;
use rayon::prelude::*;

use super::sampled::{Sampled, Tally, Target};
use super::shape::Shape;
use super::stale::{Build, bearers, name_key};
use super::stats::BranchDrop;
use crate::address::{BuildId, LinkAddress};
use crate::binary::Binary;
use crate::samples::{self, Dropped};

/// The cause and the cure of a sum that could overflow.
pub(crate) const TOO_MUCH: &str = "the counts add up to over 2^54; scale them down with `hotblocks merge --weight`";

/// A profile that can be written, merged with others, and resolved against any build of its program.
///
/// ```
/// use hotblocks::{Job, binary::Binary, profile::Saved};
///
/// let job = Job::new("testdata/example/wordcount", "testdata/example/perf.data");
/// let bytes = job.save(&|_, _, _| {})?.profile.into_bytes();
/// let binary = Binary::open(&job.binaries[0], &[])?;
/// let (sampled, matched) = Saved::from_bytes(&bytes)?.resolve(&binary);
/// assert!(matched.exact == 1.0 && !sampled.functions.is_empty());
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    /// The build that it is of, by [`Binary::identity`].
    pub build: BuildId,
    /// What was used of its recordings.
    pub samples: samples::Stats,
    dropped: Dropped<BranchDrop>,
    /// By name, and then by twin. They refer to each other by their positions here.
    functions: Vec<Function>,
}

/// A function that ran or, with no blocks, one that is only named as a target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Function {
    pub name: Vec<u8>,
    /// How many functions of that name come before it in the binary.
    pub twin: u32,
    /// Whether its build has other functions with its stable name, which may not be in the profile.
    pub has_namesakes: bool,
    /// Whether its code is that of an earlier build, kept by a merge since it did not run in this one.
    pub is_adopted: bool,
    pub shape: Shape<u32>,
    pub tally: Tally<u32>,
}

impl Function {
    pub fn has_code(&self) -> bool {
        !self.shape.blocks.is_empty()
    }

    /// Whether it ran, and was sampled by its branches.
    pub fn has_branches(&self) -> bool {
        self.has_code() && self.tally.blocks.iter().all(|seen| seen.points == 0)
    }

    /// The functions that it refers to, with repeats.
    fn targets(&self) -> impl Iterator<Item = u32> {
        let sites = self.shape.sites.iter().map(|site| site.target);
        sites.chain(self.tally.branches.iter().map(|branch| branch.target)).filter_map(Target::function)
    }
}

impl Saved {
    /// Names what was `sampled` of `binary`, and fingerprints its code.
    pub fn new(binary: &Binary, sampled: Sampled, samples: samples::Stats) -> Result<Saved> {
        let mut symbols = Build::symbols(binary);
        let namesakes = bearers(symbols.iter().map(|symbol| (name_key(symbol.name), symbol.function)));
        // Of a function's aliases, the first stands for it.
        symbols.sort_by_key(|symbol| symbol.function);
        symbols.dedup_by_key(|symbol| symbol.function);
        let position = |entry: LinkAddress| Some(symbols.binary_search_by_key(&entry, |one| one.function).ok()? as u32);
        let ran: Vec<_> = (sampled.functions.into_par_iter())
            .map(|(function, tally)| {
                let shape = Shape::decode(binary, function).rename(position);
                (position(binary.entry(function)), shape, tally.retarget(|target| target.rename(position)))
            })
            .collect();
        let named = symbols.iter().map(|one| Function { name: one.name.into(), twin: one.twin, ..Function::default() });
        let mut functions: Vec<Function> = named.collect();
        for (position, shape, tally) in ran {
            let function = &mut functions[position.expect("each function has a symbol") as usize];
            (function.shape, function.tally) = (shape, tally);
        }
        let mut saved = Saved { build: binary.identity(), samples, dropped: sampled.dropped, functions };
        saved.tidy();
        saved.functions.iter_mut().for_each(|one| one.has_namesakes = namesakes[&name_key(&one.name)].len() > 1);
        ensure!(saved.is_within_limit(), TOO_MUCH);
        Ok(saved)
    }

    /// How many functions ran.
    pub fn hot_functions(&self) -> usize {
        self.functions.iter().filter(|function| function.has_code()).count()
    }

    /// Sorts the functions, and drops the code of those that did not run and the names that nothing refers to.
    fn tidy(&mut self) {
        let mut is_kept = vec![false; self.functions.len()];
        for (index, function) in self.functions.iter_mut().enumerate() {
            if function.tally.is_empty() {
                (function.shape, function.tally, function.is_adopted) = Default::default();
            }
            is_kept[index] |= function.has_code();
            function.targets().for_each(|target| is_kept[target as usize] = true);
        }
        let has_code: Vec<bool> = self.functions.iter().map(Function::has_code).collect();
        let mut kept: Vec<_> = self.functions.drain(..).enumerate().filter(|&(index, _)| is_kept[index]).collect();
        kept.sort_by(|(_, left), (_, right)| (&left.name, left.twin).cmp(&(&right.name, right.twin)));
        let mut positions = vec![None; is_kept.len()];
        (0..).zip(&kept).for_each(|(position, &(index, _))| positions[index] = Some(position));
        let rename = |function: u32| positions[function as usize];
        let retarget = |target| match target {
            Target::Inside(function, _) if !has_code[function as usize] => Target::Outside,
            _ => target.rename(rename),
        };
        let renamed = kept.into_par_iter().map(|(_, function)| Function {
            shape: function.shape.rename(rename),
            tally: function.tally.retarget(retarget),
            ..function
        });
        self.functions = renamed.collect();
    }
}
