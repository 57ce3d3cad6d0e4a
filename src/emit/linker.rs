//! The equivalents of a symbol order for GNU ld and gold, which place sections by their names.

use std::path::{Path, PathBuf};

use super::read::{OrderFile, PartKind, split_symbol};

/// What the compiler may put between `.text.` and a function's name, from its profile or its attributes.
const PREFIXES: [&str; 4] = ["hot.", "", "startup.", "unlikely."];

/// The linker of a rebuild.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Linker {
    /// LLVM's, which takes the symbol order
    #[default]
    Lld,
    /// GNU ld, which takes a linker script
    #[value(alias = "ld")]
    Bfd,
    /// GNU gold, which takes a section order
    Gold,
    /// mold, which takes no order, and only keeps hot code apart from cold
    Mold,
}

impl Linker {
    /// Its name after `-fuse-ld=`.
    pub fn name(self) -> &'static str {
        match self {
            Linker::Lld => "lld",
            Linker::Bfd => "bfd",
            Linker::Gold => "gold",
            Linker::Mold => "mold",
        }
    }

    /// Whether it needs a file of its own, and a name of its own for each section.
    pub fn orders_sections(self) -> bool {
        matches!(self, Linker::Bfd | Linker::Gold)
    }

    /// Where its equivalent of the symbol order `order` is kept.
    pub fn order_path(self, order: &Path) -> PathBuf {
        if self.orders_sections() { order.with_added_extension(self.name()) } else { order.into() }
    }

    /// The text of its equivalent of `order`, if it needs one.
    pub fn translate(self, order: &OrderFile) -> Option<Vec<u8>> {
        let sections = order.symbols.iter().map(|symbol| sections(symbol));
        let text: String = match self {
            Linker::Lld | Linker::Mold => return None,
            Linker::Gold => sections.flatten().map(|name| name + "\n").collect(),
            Linker::Bfd => {
                let lines: String = sections.map(|names| format!("    *({})\n", names.join(" "))).collect();
                format!("SECTIONS {{\n  .text.ordered : {{\n{lines}  }}\n}} INSERT BEFORE .text;\n")
            }
        };
        Some(text.into())
    }
}

/// The names that the section of `symbol` may have.
fn sections(symbol: &[u8]) -> Vec<String> {
    let (function, kind) = split_symbol(symbol);
    let function = pattern(function);
    match kind {
        PartKind::Entry => PREFIXES.iter().map(|prefix| format!(".text.{prefix}{function}")).collect(),
        // A function in the cluster file is hot, unless it is not optimised at all.
        PartKind::Cluster(number) => {
            PREFIXES[..2].iter().map(|prefix| format!(".text.{prefix}{function}.{function}.__part.{number}")).collect()
        }
        PartKind::Cold => vec![format!(".text.split.{function}")],
        PartKind::LandingPads => vec![format!(".text.eh.{function}")],
    }
}

/// Neither linker can quote a name, so a wildcard stands for each character that it might take as syntax.
fn pattern(name: &[u8]) -> String {
    let mut pattern = String::new();
    for &byte in name {
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'.' | b'$' => pattern.push(byte.into()),
            0..0x80 => pattern.push('?'),
            // How many bytes `?` takes depends on the linker's locale.
            _ if !pattern.ends_with('*') => pattern.push('*'),
            _ => {}
        }
    }
    pattern
}
