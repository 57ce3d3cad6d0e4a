//! The cluster file, for `-fbasic-block-sections=list=FILE`.

use rustc_hash::FxHashSet;

use super::Output;
use super::dialect::Dialect;
use super::names::Heading;
use crate::layout::FunctionLayout;

/// The text of the cluster file for all `outputs`.
pub fn cluster_file(outputs: &[Output], dialect: Dialect) -> Vec<u8> {
    let mut functions: Vec<_> =
        outputs.iter().flat_map(|output| output.layout.functions.iter().zip(output.headings)).collect();
    if outputs.len() > 1 {
        // A function that several binaries hold is compiled once, so the binary that runs it most decides.
        functions.sort_by_key(|(function, _)| std::cmp::Reverse(function.weight));
    }
    let mut text = if dialect == Dialect::V1 { b"v1\n".to_vec() } else { Vec::new() };
    let mut written = FxHashSet::default();
    for (function, headings) in functions.into_iter().filter(|(function, _)| !function.clusters.is_empty()) {
        for Heading { unit, names } in headings {
            // Naming a function twice is a fatal error.
            let names: Vec<&[u8]> = names.iter().copied().filter(|&name| written.insert((unit, name))).collect();
            if !names.is_empty() {
                write_function(&mut text, dialect, unit.as_deref(), &names, function);
            }
        }
    }
    text
}

fn write_function(
    text: &mut Vec<u8>,
    dialect: Dialect,
    unit: Option<&[u8]>,
    names: &[&[u8]],
    function: &FunctionLayout,
) {
    let (heading, separator, cluster_mark) =
        if dialect == Dialect::V1 { ("f ", b' ', "c ") } else { ("!", b'/', "!!") };
    if let Some(unit) = unit {
        text.extend([b"m ", unit, b"\n"].concat());
    }
    text.extend([heading.as_bytes(), &names.join(&separator), b"\n"].concat());
    for cluster in &function.clusters {
        text.extend(cluster_mark.as_bytes());
        for (position, block) in cluster.iter().enumerate() {
            text.extend(itoa::Buffer::new().format(block.0).as_bytes());
            text.push(if position + 1 < cluster.len() { b' ' } else { b'\n' });
        }
    }
}
