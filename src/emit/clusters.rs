//! The cluster file, for `-fbasic-block-sections=list=FILE`.

use rustc_hash::FxHashSet;

use super::dialect::Dialect;
use super::names::Heading;
use super::{Output, hashes};
use crate::binary::BlockId;
use crate::layout::BlockName;

/// The text of the cluster file for all `outputs`.
pub fn cluster_file(outputs: &[Output], dialect: Dialect) -> Vec<u8> {
    let functions = outputs.iter().flat_map(|output| {
        output.layout.functions.iter().enumerate().map(move |(index, function)| (function, output, index))
    });
    let mut functions: Vec<_> = functions.collect();
    if outputs.len() > 1 {
        // A function that several binaries hold is compiled once, so the binary that runs it most decides.
        functions.sort_by_key(|(function, ..)| std::cmp::Reverse(function.weight));
    }
    let mut text = if dialect == Dialect::V1 { b"v1\n".to_vec() } else { Vec::new() };
    let mut written = FxHashSet::default();
    for (function, output, index) in functions {
        for Heading { unit, names } in &output.headings[index] {
            // Naming a function twice is a fatal error.
            let names: Vec<&[u8]> = names.iter().copied().filter(|&name| written.insert((unit, name))).collect();
            if !names.is_empty() {
                write_function(&mut text, dialect, unit.as_deref(), &names, &function.paths, &function.clusters);
                text.extend(
                    output.graphs.iter().flat_map(|graphs| hashes::lines(output.binary, &graphs[index]).into_bytes()),
                );
            }
        }
    }
    text
}

pub(super) fn write_function(
    text: &mut Vec<u8>,
    dialect: Dialect,
    unit: Option<&[u8]>,
    names: &[&[u8]],
    paths: &[Vec<BlockId>],
    clusters: &[Vec<BlockName>],
) {
    let (heading, separator, cluster_mark) =
        if dialect == Dialect::V1 { ("f ", b' ', "c ") } else { ("!", b'/', "!!") };
    if let Some(unit) = unit {
        text.extend([b"m ", unit, b"\n"].concat());
    }
    text.extend([heading.as_bytes(), &names.join(&separator), b"\n"].concat());
    for path in paths {
        write_blocks(text, "p ", path.iter().map(|&id| BlockName { id, copy: 0 }));
    }
    for cluster in clusters {
        write_blocks(text, cluster_mark, cluster.iter().copied());
    }
}

fn write_blocks(text: &mut Vec<u8>, mark: &str, blocks: impl Iterator<Item = BlockName>) {
    let mut digits = itoa::Buffer::new();
    for (position, BlockName { id, copy }) in blocks.enumerate() {
        text.extend(if position == 0 { mark } else { " " }.as_bytes());
        text.extend(digits.format(id.0).as_bytes());
        if copy > 0 {
            text.push(b'.');
            text.extend(digits.format(copy).as_bytes());
        }
    }
    text.push(b'\n');
}
