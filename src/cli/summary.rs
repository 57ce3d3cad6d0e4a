//! What `layout` tells its user, as lines and as JSON.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use crate::binary::{Compiler, Driver};
use crate::build::flags::{self, Flags, LayoutFiles, quoted};
use crate::emit::Linker;
use crate::job::{BinaryStats, Files, Outcome, ProfileMatch, path_as_text};
use crate::profile::BranchDrop;
use crate::report::counted;
use crate::samples::{self, Dropped, EntryDrop, SampleDrop};

#[derive(Serialize)]
pub struct Summary {
    pub samples: samples::Stats,
    #[serde(serialize_with = "names")]
    pub cut_short: Vec<PathBuf>,
    pub outputs: Vec<Pair>,
}

/// The summary without its files and flags, for a command that rebuilds by itself.
pub struct Forecast<'a>(pub &'a Outcome);

/// One pair of files.
#[derive(Serialize)]
pub struct Pair {
    #[serde(serialize_with = "path_as_text")]
    pub clusters: PathBuf,
    #[serde(serialize_with = "path_as_text")]
    pub order: PathBuf,
    /// The equivalent of the symbol order, for a linker that needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    linker_order: Option<String>,
    compiler: Compiler,
    pack_functions: bool,
    flags: Flags,
    /// For the C and C++ code of a binary that has Rust code too.
    #[serde(skip_serializing_if = "Option::is_none")]
    clang_flags: Option<Flags>,
    binaries: Vec<BinaryStats>,
}

impl Pair {
    pub fn new(files: &Files, clusters: PathBuf, order: PathBuf, linker: Linker) -> Result<Pair> {
        let layout = LayoutFiles {
            clusters: absolute(&clusters)?,
            order: absolute(&order)?,
            pack_functions: files.pack_functions,
        };
        let flags = |driver| flags::for_build(Compiler { driver, ..files.compiler }, linker, Some(&layout));
        Ok(Pair {
            linker_order: linker.orders_sections().then(|| linker.order_path(&order).display().to_string()),
            clusters,
            order,
            compiler: files.compiler,
            pack_functions: files.pack_functions,
            flags: flags(files.compiler.driver),
            clang_flags: (files.compiler.driver == Driver::Mixed).then(|| flags(Driver::Clang)),
            binaries: files.binaries.clone(),
        })
    }
}

fn names<S: serde::Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| samples::name(path)))
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        describe_samples(&self.samples, &self.cut_short, self.outputs.iter().flat_map(|pair| &pair.binaries), out)?;
        self.outputs.iter().try_for_each(|pair| pair.fmt(out))
    }
}

impl Display for Pair {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.binaries.iter().try_for_each(|binary| describe(binary, out))?;
        let (clusters, order) = (self.clusters.display(), self.order.display());
        match &self.linker_order {
            None => writeln!(out, "wrote:    {clusters} and {order}")?,
            Some(third) => writeln!(out, "wrote:    {clusters}, {order} and {third}")?,
        }
        let is_rust = matches!(self.compiler.driver, Driver::Rustc | Driver::Mixed);
        if is_rust {
            let all = [&self.flags.compile[..], &self.flags.link].concat();
            // Cargo cuts RUSTFLAGS at every space, quoted or not.
            let has_space = all.iter().any(|flag| flag.contains(char::is_whitespace));
            let place = if has_space { "the rustflags list of .cargo/config.toml" } else { "RUSTFLAGS" };
            writeln!(out, "rebuild:  with these in {place}: {}", quoted(&all))?;
        }
        let for_clang = if is_rust { self.clang_flags.as_ref() } else { Some(&self.flags) };
        let Some(Flags { compile, link, link_with_lto }) = for_clang else { return Ok(()) };
        writeln!(out, "compile:  {}", quoted(compile))?;
        writeln!(out, "link:     {}", quoted(link))?;
        writeln!(out, "with LTO: also link with {}", quoted(link_with_lto))
    }
}

impl Display for Forecast<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut binaries = self.0.files.iter().flat_map(|files| &files.binaries);
        describe_samples(&self.0.samples, &self.0.cut_short, binaries.clone(), out)?;
        binaries.try_for_each(|binary| describe(binary, out))
    }
}

fn describe_samples<'a>(
    samples: &samples::Stats,
    cut_short: &[PathBuf],
    binaries: impl Iterator<Item = &'a BinaryStats>,
    out: &mut Formatter,
) -> fmt::Result {
    cut_short.iter().try_for_each(|recording| out.write_str(&self::cut_short(recording)))?;
    let dropped = reasons(&samples.dropped, |reason| match reason {
        SampleDrop::OtherCode => "in other code",
        SampleDrop::NoBranch => "with no branch",
        SampleDrop::PartialStack => "with call stacks",
        SampleDrop::Lost => "lost by the kernel",
    });
    let total = HumanCount(samples.dropped.0.values().sum());
    let why = if dropped.is_empty() { String::new() } else { format!(" ({})", dropped.join(", ")) };
    writeln!(out, "samples:  {} used, {total} dropped{why}", HumanCount(samples.used))?;

    let mut by_binary = Dropped::default();
    binaries.for_each(|binary| by_binary.merge(&binary.branches.dropped));
    let mut dropped = reasons(&samples.dropped_entries, |reason| match reason {
        EntryDrop::OtherCode => "in other code",
        EntryDrop::Zeroed => "zeroed",
        EntryDrop::WrongPath => "on a wrong path",
        EntryDrop::Interrupt => "from interrupts or the kernel",
    });
    dropped.extend(reasons(&by_binary, |reason| match reason {
        BranchDrop::NoMap => "in code with no address map",
        BranchDrop::Doubled => "doubled",
        BranchDrop::Interrupted => "interrupted",
        BranchDrop::Misfit => "that do not fit the code",
        BranchDrop::ImpossibleRun => "impossible runs",
    }));
    if !dropped.is_empty() {
        writeln!(out, "entries:  dropped {}", dropped.join(", "))?;
    }
    Ok(())
}

fn describe(binary: &BinaryStats, out: &mut Formatter) -> fmt::Result {
    binary.matches.iter().filter(|one| one.is_stale).try_for_each(|one| out.write_str(&matched(one)))?;
    let layout = &binary.layout;
    if layout.hot_functions == 0 {
        return writeln!(out, "hot:      nothing of {}", binary.path.display());
    }
    let (functions, bytes) = (counted(layout.hot_functions as u64, "function"), HumanBytes(layout.hot_bytes));
    writeln!(
        out,
        "hot:      {functions} and {bytes} of {}; {} split off as cold",
        binary.path.display(),
        HumanBytes(layout.cold_bytes)
    )?;
    let clones =
        format!(", with {} of {}", counted(layout.cloned_paths as u64, "cloned path"), HumanBytes(layout.cloned_bytes));
    let (saved, clones) = (100.0 * layout.taken_branches_saved, if layout.cloned_paths > 0 { &clones[..] } else { "" });
    writeln!(
        out,
        "forecast: {:.1}% {} taken branches in the whole process{clones}",
        saved.abs(),
        if saved < -0.05 { "more" } else { "fewer" }
    )?;
    if binary.has_previous {
        writeln!(out, "kept:     the previous shape of {}", counted(layout.kept_functions as u64, "hot function"))?;
    }
    if layout.fits_cache {
        writeln!(
            out,
            "note:     its hot code fits the instruction cache already, so expect little change in its time"
        )?;
    }
    if binary.branches.plain_samples > 0 {
        writeln!(
            out,
            "note:     these samples have no branches, so edges are estimated; branch stacks (perf record -b) would do better"
        )?;
    }
    if binary.unnamed_functions > 0 {
        writeln!(
            out,
            "note:     the block order stays in {} that the cluster file cannot name; where names are shared, build with -funique-internal-linkage-names or -gmlt",
            counted(binary.unnamed_functions as u64, "hot function")
        )?;
    }
    Ok(())
}

fn reasons<R: Copy>(dropped: &Dropped<R>, words: impl Fn(R) -> &'static str) -> Vec<String> {
    dropped.0.iter().map(|(&reason, &count)| format!("{} {}", HumanCount(count), words(reason))).collect()
}

/// The line for a recording that ends early.
pub fn cut_short(recording: &Path) -> String {
    format!(
        "note:     {} is cut short, as when perf is killed; what is whole of it was used\n",
        samples::name(recording)
    )
}

/// The line for a saved profile of another build.
pub fn matched(ProfileMatch { profile, matched, .. }: &ProfileMatch) -> String {
    let [exact, loose, unmatched] = [matched.exact, matched.loose, matched.unmatched].map(|share| 100.0 * share);
    format!(
        "matched:  {exact:.1}% of {} exactly, {loose:.1}% loosely, {unmatched:.1}% not at all\n",
        samples::name(profile)
    )
}
