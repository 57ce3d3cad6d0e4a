//! The lines that say what the profiles held, and what the layout of each binary gains.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, HumanCount};

use crate::job::{BinaryStats, Hazard, Outcome, ProfileMatch};
use crate::profile::BranchDrop;
use crate::report::counted;
use crate::samples::{self, Dropped, EntryDrop, SampleDrop};

/// The summary without its files and flags, for a command that rebuilds by itself.
pub struct Forecast<'a>(pub &'a Outcome);

impl Display for Forecast<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut binaries = self.0.files.iter().flat_map(|files| &files.binaries);
        describe_samples(&self.0.samples, &self.0.cut_short, binaries.clone(), out)?;
        binaries.try_for_each(|binary| describe(binary, out))
    }
}

pub fn describe_samples<'a>(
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
        BranchDrop::ImpossibleRun => "after an impossible run",
    }));
    if !dropped.is_empty() {
        writeln!(out, "entries:  dropped {}", dropped.join(", "))?;
    }
    Ok(())
}

pub fn describe(binary: &BinaryStats, out: &mut Formatter) -> fmt::Result {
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
    if binary.limits.skipped_functions > 0 {
        writeln!(out, "skipped:  {}", counted(binary.limits.skipped_functions as u64, "hot function"))?;
    }
    for (&hazard, &count) in &binary.limits.limited_functions {
        writeln!(out, "limited:  {} {}", counted(count as u64, "hot function"), limit(hazard))?;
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
            "note:     these samples have no branches, so edges are estimated; branch stacks (hotblocks record, or perf record -b) would do better"
        )?;
    }
    if binary.limits.unnamed_functions > 0 {
        writeln!(
            out,
            "note:     the block order stays in {} that the cluster file cannot name; where names are shared, build with -funique-internal-linkage-names or -gmlt",
            counted(binary.limits.unnamed_functions as u64, "hot function")
        )?;
    }
    Ok(())
}

/// What became of the functions with `hazard`, and why.
fn limit(hazard: Hazard) -> &'static str {
    match hazard {
        Hazard::Renamed => "left alone, as the linker may have changed the name",
        Hazard::SeveralEntries => "left alone, for several entry points",
        Hazard::NamedSection => "left alone, for a named section",
        Hazard::CfiCheck => "kept first, for control-flow integrity",
        Hazard::AssemblyAcrossBlocks => "only moved, for inline assembly that spans blocks",
        Hazard::AsmGoto => "neither split nor cloned, for asm goto",
        Hazard::AssemblyLabel => "neither split nor cloned, for a label in inline assembly",
        Hazard::LocalLabel => "not cloned, for what may be a label in inline assembly",
        Hazard::LabelArithmetic => "neither split nor cloned, for arithmetic on label addresses",
        Hazard::JumpTable => "not split, for a jump table on aarch64",
        Hazard::ColdPartUnwinding => "not split, as unwinding through cold parts on aarch64 needs LLVM 21",
        Hazard::LatePrologue => "only moved, for shrink-wrapping with synchronous unwind tables",
        Hazard::BranchProtection => "not split, for BTI",
        Hazard::UntypedParts => "not split, to keep the names in backtraces; see --name-parts",
        Hazard::UnexportedParts => "not split, to keep the names that dladdr finds; see --allow-unnamed-parts",
    }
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
