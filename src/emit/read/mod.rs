//! From the text of a cluster file or a symbol order, ours or another tool's, back to plain data.

mod clusters;
mod order;
mod text;

use std::path::Path;

use anyhow::{Context, Result, bail};
pub use clusters::{ClusterFile, ListedFunction};
pub use order::{OrderFile, PartKind, split_symbol};

/// Some editors put it at the start of a file.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

fn read_file<T>(path: &Path, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    let text = std::fs::read(path).context("cannot read it; check the path");
    text.and_then(|text| parse(&text)).with_context(|| path.display().to_string())
}

/// Calls `visit` with each line that is neither blank nor a comment, trimmed. An error gets the line's number.
fn for_each_line<'a>(text: &'a [u8], mut visit: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
    crate::text::check(text)?;
    if memchr::memchr(0, text).is_some() {
        bail!("it is not text; name a file that `hotblocks layout` wrote");
    }
    for (index, line) in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).enumerate() {
        if !line.is_empty() && !line.starts_with(b"#") {
            visit(line).with_context(|| format!("line {}", index + 1))?;
        }
    }
    Ok(())
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.first().filter(|first| first.is_ascii_digit())?;
    str::from_utf8(digits).ok()?.parse().ok()
}
