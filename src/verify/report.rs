//! How much of a layout took effect, as figures and as lines.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use indicatif::HumanCount;

use super::cause::Cause;
use super::functions::{Finding, State};
use super::subject::Subject;
use crate::emit::ClusterFile;
use crate::samples::printable;

/// The result of a check.
#[derive(Clone, Debug)]
pub struct Report {
    /// One for each binary.
    pub binaries: Vec<BinaryReport>,
    /// The functions named in the files that any binary has.
    pub names: Share,
    /// Whether there was a layout to compare with, or only the landing pads were checked.
    pub has_files: bool,
    /// Why the check failed. Empty if it passed.
    pub causes: Vec<Cause>,
}

/// What took effect in one binary, of the functions that it has.
#[derive(Clone, Debug, Default)]
pub struct BinaryReport {
    /// The binary.
    pub path: PathBuf,
    /// Whether it has an address map. Without one, only splitting and the symbol order can be seen.
    pub has_map: bool,
    /// The functions that are as the cluster file asks.
    pub functions: Share,
    /// The functions that are left out of that share, since nothing in the binary tells.
    pub untold_functions: usize,
    /// The listed blocks that are in such functions, of those that the map has.
    pub blocks: Share,
    /// The clones that are in their places, of those that the map would show.
    pub clones: Share,
    /// The symbols that stand in their order.
    pub symbols: Share,
    /// Of the split functions with landing pads, those in which the unwinder can reach them all.
    pub landing_pads: Share,
    /// The entries of `.eh_frame` whose landing pads could not be checked.
    pub unreadable_frames: usize,
}

/// How many of something hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Those that hold.
    pub held: usize,
    /// All of them.
    pub total: usize,
}

impl Share {
    pub(super) fn count(&mut self, more: usize, holds: bool) {
        self.total += more;
        self.held += if holds { more } else { 0 };
    }

    pub(super) fn is_below(self, least: f64) -> bool {
        self.total > 0 && (self.held as f64 / self.total as f64) < least
    }
}

impl Report {
    /// Whether enough of the layout took effect, and it lost no landing pad.
    pub fn is_applied(&self) -> bool {
        self.causes.is_empty()
    }

    /// The causes as lines, for an error.
    pub fn failure(&self) -> String {
        let is_broken = self.causes.iter().any(|cause| matches!(cause, Cause::LostLandingPad { .. }));
        let verdict = if is_broken { "the layout broke exception handling" } else { "the layout was not applied" };
        let causes = self.causes.iter().map(|cause| format!("\ncause:    {cause}"));
        causes.fold(verdict.into(), |text, cause| text + &cause)
    }
}

impl BinaryReport {
    pub(super) fn new(subject: &Subject, file: &ClusterFile, findings: &[Option<Finding>], symbols: Share) -> Self {
        let has_map = subject.linked.has_map();
        let mut report = BinaryReport { path: subject.path.into(), has_map, symbols, ..Default::default() };
        for (listed, finding) in file.functions.iter().zip(findings) {
            let Some(Finding { state, clones, .. }) = *finding else { continue };
            match state {
                State::Untold => report.untold_functions += 1,
                _ => report.functions.count(1, state == State::Applied),
            }
            if let Some(clones) = clones {
                let blocks = listed.clusters.iter().flatten();
                let originals = blocks.clone().filter(|block| block.copy == 0).count();
                report.blocks.count(originals, state == State::Applied);
                report.clones.held += clones;
                report.clones.total += blocks.count() - originals;
            }
        }
        report
    }

    fn write_landing_pads(&self, out: &mut Formatter) -> fmt::Result {
        if self.landing_pads.total > 0 {
            writeln!(out, "pads:     {} split functions can reach their landing pads", self.landing_pads)?;
        }
        if self.unreadable_frames > 0 {
            let count = HumanCount(self.unreadable_frames as u64);
            writeln!(out, "note:     {count} entries of .eh_frame cannot be read, so their pads were not checked")?;
        }
        Ok(())
    }

    /// One symbol alone is in any order.
    pub(super) fn shows_nothing(&self) -> bool {
        self.functions.total == 0 && self.symbols.total <= 1
    }
}

impl Display for Share {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [held, total] = [self.held, self.total].map(|count| HumanCount(count as u64));
        // Rounded down, so that 100% means all.
        let percent = (100 * self.held).checked_div(self.total).unwrap_or(100);
        write!(out, "{held} of {total} ({percent}%)")
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if !self.has_files {
            return self.binaries.iter().try_for_each(|binary| {
                writeln!(out, "binary:   {}", printable(&binary.path.to_string_lossy()))?;
                if binary.landing_pads.total == 0 {
                    writeln!(out, "pads:     no split function has a landing pad")?;
                }
                binary.write_landing_pads(out)
            });
        }
        writeln!(out, "names:    {} functions found", self.names)?;
        self.binaries.iter().try_for_each(|binary| binary.fmt(out))
    }
}

impl Display for BinaryReport {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let method = if self.has_map { "its address map" } else { "its symbols, which show no block order or clones" };
        writeln!(out, "binary:   {}, judged by {method}", printable(&self.path.to_string_lossy()))?;
        let shaped = if self.has_map { "functions laid out" } else { "functions split" };
        for (label, share, what) in [
            ("applied:", self.functions, shaped),
            ("blocks:", self.blocks, "in their order"),
            ("clones:", self.clones, "made"),
            ("order:", self.symbols, "symbols in their order"),
        ] {
            if share.total > 0 {
                writeln!(out, "{label:9} {share} {what}")?;
            }
        }
        self.write_landing_pads(out)?;
        if self.shows_nothing() {
            writeln!(out, "note:     nothing in it can show this layout, so it was not checked")?;
        }
        if self.untold_functions > 0 {
            let count = HumanCount(self.untold_functions as u64);
            writeln!(out, "note:     {count} more stay whole, so only an address map could show their layout")?;
        }
        Ok(())
    }
}
