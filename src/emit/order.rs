//! The symbol order, for lld's `--symbol-ordering-file=FILE`.

use rustc_hash::FxHashSet;

use super::Output;

/// The function by which cross-DSO control-flow integrity checks a binary's call targets. The run-time library finds it
/// by counting pages down from the target.
pub const CFI_CHECK: &[u8] = b"__cfi_check";

/// The text of the symbol order for all `outputs`.
pub fn order_file(outputs: &[Output]) -> Vec<u8> {
    let (mut text, mut written) = (Vec::new(), FxHashSet::default());
    if outputs.iter().any(|output| output.binary.symbols().any(|(_, name)| name == CFI_CHECK)) {
        text.extend([CFI_CHECK, b"\n"].concat());
        written.insert((CFI_CHECK, Some(0)));
    }
    for Output { binary, layout, .. } in outputs {
        for part in &layout.order {
            let names = binary.own_names(layout.functions[part.function].function);
            // Of several functions with one name, the first listed places them all.
            for name in names.filter(|&name| is_one_line(name) && written.insert((name, part.cluster))) {
                text.extend(name);
                match part.cluster {
                    Some(0) => {}
                    Some(cluster) => {
                        text.extend([b".__part.", itoa::Buffer::new().format(cluster).as_bytes()].concat())
                    }
                    None => text.extend(b".cold"),
                }
                text.push(b'\n');
            }
        }
    }
    text
}

/// lld trims each line, and skips those that start with `#`.
fn is_one_line(name: &[u8]) -> bool {
    name.first().is_some_and(|&first| first != b'#') && name.trim_ascii() == name && !name.contains(&b'\n')
}
