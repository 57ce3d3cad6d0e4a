//! Asks less of the code that could not take its layout.
//!
//! The binary does not show everything that the compiler will refuse, such as a fixed label in a cloned block. So after
//! an error or a warning, the build is made again: first without clones, then without block orders, and at last with the
//! object as it was. If the compiler names functions, only these lose anything.

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use crate::report::counted;
use crate::samples::printable;

/// Some code that could not take its layout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Complaint {
    /// What the user knows the code by: a source file, an object or a binary.
    pub subject: String,
    /// Its functions that are in the layout, or nothing if any may be in it.
    pub functions: Option<Vec<Vec<u8>>>,
    /// What went wrong.
    pub trouble: Trouble,
}

/// What went wrong with some code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Trouble {
    /// The compiler gave these errors or warnings, which it does not give without the layout.
    Diagnostics(String),
    /// It cannot be compiled again, for this reason.
    CannotRecompile(String),
}

/// The warnings in a build's `output` that are about a layout. LLVM gives one for each path that it does not clone.
pub fn layout_warnings(output: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(output);
    let is_ours = |line: &&str| line.contains("warning: ") && line.contains("block ") && line.contains(" in function ");
    let lines = Vec::from_iter(text.lines().filter(is_ours));
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Takes from `layout` the least that may end `complaint`, and returns what to tell the user.
pub fn ask_less(layout: &mut Kept, complaint: &Complaint) -> Result<String> {
    let subject = printable(&complaint.subject);
    let all: FxHashSet<Vec<u8>> = match &complaint.functions {
        Some(functions) => functions.iter().cloned().collect(),
        None => layout.clusters.functions.iter().flat_map(|function| function.names.clone()).collect(),
    };
    let diagnostics = match &complaint.trouble {
        Trouble::Diagnostics(text) => text,
        Trouble::CannotRecompile(reason) => {
            layout.leave_alone(&all);
            return Ok(format!("{subject} stays as it is, since {reason}"));
        }
    };
    let cause = printable(first_diagnostic(diagnostics));
    let named: FxHashSet<Vec<u8>> = functions_named_in(diagnostics).filter(|name| all.contains(name)).collect();
    for suspects in [&named, &all] {
        let (count, loss) = match layout.drop_clones(suspects) {
            0 => (layout.drop_block_orders(suspects), "a block order"),
            count => (count, "clones"),
        };
        if count > 0 {
            let functions = counted(count as u64, "function");
            return Ok(format!("trying {subject} again, without {loss} in {functions}, after `{cause}`"));
        }
    }
    if complaint.functions.is_none() {
        bail!("{subject} cannot be built even with no more than a function order:\n{}", diagnostics.trim_end());
    }
    layout.leave_alone(&all);
    Ok(format!("{subject} stays as it is, after `{cause}`"))
}

fn first_diagnostic(text: &str) -> &str {
    let line_with = |word| text.lines().find(|line| line.contains(word));
    line_with("error").or(line_with("ERROR")).or(line_with("warning")).unwrap_or("a crash of the compiler").trim()
}

/// LLVM says `in function NAME` in a warning, and `on function '@NAME'` after a crash.
fn functions_named_in(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let names = text.split("n function ").skip(1).filter_map(|rest| rest.split_whitespace().next());
    names.map(|name| name.trim_matches(['\'', '"', '@', '`', ':']).into())
}
