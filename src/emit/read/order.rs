//! Reads a symbol order, and tells the parts of a function by their symbols.

use std::path::Path;

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

use super::{BYTE_ORDER_MARK, for_each_line, number, read_file};

/// What a symbol order asks of the linker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OrderFile {
    /// The symbols in their order, each where it is first listed.
    pub symbols: Vec<Vec<u8>>,
}

impl OrderFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<OrderFile> {
        read_file(path, OrderFile::parse)
    }

    /// Reads a file's text.
    pub fn parse(text: &[u8]) -> Result<OrderFile> {
        let (mut symbols, mut seen) = (Vec::new(), FxHashSet::default());
        for_each_line(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text), |line| {
            let is_cluster = line.starts_with(b"!!") || matches!(line, [b'c', b' ', b'0'..=b'9', ..]);
            ensure!(!is_cluster, "it is a line of a cluster file; name the symbol order here");
            ensure!(
                !line.starts_with(b".text.") && !line.starts_with(b"SECTIONS {"),
                "it orders sections, for GNU ld or gold; name the symbol order that was written beside it"
            );
            if seen.insert(line) {
                symbols.push(line.into());
            }
            Ok(())
        })?;
        Ok(OrderFile { symbols })
    }
}

/// Which part of its function a symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartKind {
    /// `f`: the part with the entry block, or the whole function.
    Entry,
    /// `f.__part.N`: the cluster at this position.
    Cluster(u32),
    /// `f.cold`: the blocks in no cluster.
    Cold,
    /// `f.eh`: the landing pads, where the clusters would have spread them out.
    LandingPads,
}

/// The function that `symbol` is a part of, and which part.
pub fn split_symbol(symbol: &[u8]) -> (&[u8], PartKind) {
    let Some(dot) = memchr::memrchr(b'.', symbol) else { return (symbol, PartKind::Entry) };
    let (stem, ending) = (&symbol[..dot], &symbol[dot + 1..]);
    match (ending, stem.strip_suffix(b".__part"), number(ending)) {
        (b"cold", ..) => (stem, PartKind::Cold),
        (b"eh", ..) => (stem, PartKind::LandingPads),
        (_, Some(function), Some(cluster)) => (function, PartKind::Cluster(cluster)),
        _ => (symbol, PartKind::Entry),
    }
}
