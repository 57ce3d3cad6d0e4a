//! The table of functions and the listing of one, for a terminal.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;

use super::words::{counted, percent, signed};
use super::{Block, Branch, Listing, Overview, Site, Target};
use crate::binary::SourceLine;
use crate::samples::printable;

/// Sites stand under their block, with their offsets in its column.
const SITE_INDENT: usize = 16;

impl Display for Overview<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let verdict = &self.verdict;
        writeln!(out, "{}: {}.", printable(&self.stats.path.to_string_lossy()), verdict.advice)?;
        for finding in [&verdict.gain, &verdict.size, &verdict.samples] {
            writeln!(out, "  {}. {}", finding.answer, printable(&finding.reason))?;
        }
        let line = |out: &mut Formatter, [share, hot, cold, taken, saved, name]: [&str; 6]| {
            writeln!(out, "{share:>9} {hot:>10} {cold:>11} {taken:>13} {saved:>13}  {name}")
        };
        writeln!(out)?;
        line(out, ["execution", "hot bytes", "cold bytes", "taken jumps", "saved", "function"])?;
        for row in &self.functions {
            let [hot, cold, taken] =
                [row.hot_bytes, row.cold_bytes, row.taken_jumps].map(|count| HumanCount(count).to_string());
            line(out, [&percent(row.share), &hot, &cold, &taken, &signed(row.saved), &printable(row.name)])?;
        }
        let rest = self.stats.layout.hot_functions - self.functions.len();
        if rest > 0 {
            let share = percent(1.0 - self.functions.iter().map(|row| row.share).sum::<f64>());
            writeln!(out, "{share:>9} in {}; --top lists them", counted(rest as u64, "more function"))?;
        }
        Ok(())
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let row = &self.row;
        let symbol = if row.symbol == row.name { String::new() } else { format!(" ({})", printable(&row.symbol)) };
        writeln!(out, "{}{symbol} at {:#x}", printable(row.name), row.address.0)?;
        let (hot, cold) = (HumanCount(row.hot_bytes), HumanCount(row.cold_bytes));
        writeln!(out, "  {} of the execution, in {hot} hot bytes; {cold} move to the cold part", percent(row.share))?;
        match row.is_untouched {
            true => writeln!(out, "  it keeps the compiler's order, and is only moved")?,
            false => {
                writeln!(
                    out,
                    "  the layout saves {} of {}",
                    signed(row.saved),
                    counted(row.taken_jumps, "taken jump")
                )?;
                for (part, blocks) in self.new_order.iter().enumerate() {
                    writeln!(out, "  part {part}: {}", blocks.join(" "))?;
                }
            }
        }
        self.caveat.iter().try_for_each(|caveat| writeln!(out, "  {caveat}"))?;
        writeln!(out, "\nblock     offset  bytes         count  moves to")?;
        self.blocks.iter().try_for_each(|block| block.fmt(out))
    }
}

impl Display for Block<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (offset, count) = (format!("+{:#x}", self.offset), HumanCount(self.count).to_string());
        let part = self.cluster.map_or("cold".into(), |cluster| format!("part {cluster}"));
        let pad = if self.is_landing_pad { ", a landing pad" } else { "" };
        writeln!(out, "{:<5} {offset:>10} {:>6} {count:>13}  {part}{pad}{}", self.id, self.size, place(self.source))?;
        self.sites.iter().try_for_each(|site| site.fmt(out))
    }
}

impl Display for Site<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{:>SITE_INDENT$}    {}", format!("+{:#x}", self.offset), self.branch.name())?;
        let count = HumanCount(self.count);
        match &self.branch {
            &Branch::Conditional { ref target, direction, taken, not_taken, probability, .. } => {
                let chance = self.branch.habit().map_or_else(|| percent(probability.unwrap_or(0.0)), String::from);
                let (direction, taken, not_taken) = (direction.name(), HumanCount(taken), HumanCount(not_taken));
                write!(out, ", {direction} to {target}: {taken} taken, {not_taken} not ({chance})")?
            }
            Branch::Jump { target } | Branch::Call { target } => write!(out, " to {target}: {count}")?,
            Branch::Return => write!(out, ": {count}")?,
            Branch::Switch(spread) | Branch::IndirectJump(spread) | Branch::IndirectCall(spread) => {
                write!(out, ", {}: {count}", spread.label())?
            }
        }
        if let Some(mispredicted) = self.mispredicted.filter(|_| self.count > 0) {
            write!(out, ", {} mispredicted", HumanCount(mispredicted))?;
        }
        writeln!(out, "{}", place(self.source))?;

        let Some(spread) = self.branch.spread() else { return Ok(()) };
        let mut line = |count: u64, name: &dyn Display| {
            let share = percent(count as f64 / self.count as f64);
            writeln!(out, "{:SITE_INDENT$} {share:>11} {:>8}  {name}", "", HumanCount(count).to_string())
        };
        spread.targets.iter().try_for_each(|one| line(one.count, &one.target))?;
        if spread.other_targets > 0 {
            line(spread.other, &format_args!("other ({})", counted(spread.other_targets as u64, "target")))?;
        }
        Ok(())
    }
}

impl Display for Target<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Target::Block { id, .. } => write!(out, "block {id}"),
            Target::Function { name, .. } => out.write_str(&printable(name)),
            Target::OtherCode => out.write_str(Target::OTHER_CODE),
        }
    }
}

fn place(source: Option<&SourceLine>) -> String {
    source.map_or(String::new(), |SourceLine { file, line }| format!("  {}:{line}", printable(file)))
}
