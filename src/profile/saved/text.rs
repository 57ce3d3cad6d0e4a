//! The text form of a saved profile, for reading and for diffs. It has a line for each block that ran and each site.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use super::{Function, Saved};
use crate::binary::BlockIndex;
use crate::profile::sampled::{Branch, SiteKind, Target};
use crate::samples::SAVED_TEXT_START;

impl Display for Saved {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{SAVED_TEXT_START}\nbuild {}", self.build)?;
        writeln!(out, "samples {} independent {}", self.samples.used, self.samples.independent)?;
        self.functions.iter().filter(|function| function.has_code()).try_for_each(|one| self.write_function(out, one))
    }
}

impl Saved {
    fn write_function(&self, out: &mut Formatter, function: &Function) -> fmt::Result {
        let Function { shape, tally, .. } = function;
        writeln!(out, "\nfunction {} blocks {}", Name(function), shape.blocks.len())?;
        let mut settled = tally.clone();
        settled.settle(&shape.traits());
        for (index, (block, count)) in
            (0..).map(BlockIndex).zip(shape.blocks.iter().zip(settled.weights(shape.blocks.len())))
        {
            if count == 0 {
                continue;
            }
            let (id, print, seen) = (block.id.0, block.fingerprint, settled.seen(index).copied().unwrap_or_default());
            write!(
                out,
                "  block {id} size {} code {:04x}:{:08x} count {count}",
                block.size, print.exact, print.features
            )?;
            optional(out, "entered", seen.entries)?;
            optional(out, "fell", seen.fallthroughs)?;
            writeln!(out)?;
            for site in tally.branches_in(index).chunk_by(|left, right| left.offset == right.offset) {
                self.write_site(out, function, site)?;
            }
        }
        let id = |block: BlockIndex| shape.blocks[block.get()].id.0;
        for run in &tally.runs {
            write!(out, "  run {}{}..{}", if run.is_resumed { "in " } else { "" }, id(run.first), id(run.last))?;
            run.next.iter().try_for_each(|&next| write!(out, " to {}", id(next)))?;
            writeln!(out, " count {}", run.count)?;
        }
        Ok(())
    }

    fn write_site(&self, out: &mut Formatter, function: &Function, site: &[Branch<u32>]) -> fmt::Result {
        let kind = match site[0].kind {
            SiteKind::Conditional => "conditional",
            SiteKind::Jump => "jump",
            SiteKind::IndirectJump => "indirect-jump",
            SiteKind::Call => "call",
            SiteKind::IndirectCall => "indirect-call",
            SiteKind::Return => "return",
        };
        let mut branches = site.to_vec();
        branches.sort_by_key(|branch| Reverse(branch.count));
        for branch in branches {
            write!(out, "    +{:#x} {kind} ", branch.offset)?;
            match branch.target {
                Target::Block(block) => write!(out, "block {}", function.shape.blocks[block.get()].id.0)?,
                Target::Inner => write!(out, "inner")?,
                Target::Entry(callee) => write!(out, "function {}", Name(&self.functions[callee as usize]))?,
                Target::Inside(caller, block) => {
                    let caller = &self.functions[caller as usize];
                    write!(out, "function {} block {}", Name(caller), caller.shape.blocks[block.get()].id.0)?
                }
                Target::Outside => write!(out, "outside")?,
            }
            write!(out, " count {}", branch.count)?;
            optional(out, "mispredicted", branch.mispredicted)?;
            writeln!(out)?;
        }
        Ok(())
    }
}

fn optional(out: &mut Formatter, label: &str, count: u64) -> fmt::Result {
    if count > 0 { write!(out, " {label} {count}") } else { Ok(()) }
}

/// In quotes, so that no name can pass for another field or drive a terminal.
struct Name<'a>(&'a Function);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "\"{}\"", self.0.name.escape_ascii())?;
        optional(out, "twin", self.0.twin.into())
    }
}
