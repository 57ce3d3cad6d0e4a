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
        match self {
            Linker::Lld | Linker::Mold => None,
            Linker::Gold => Some(sections.flatten().flat_map(|name| [name, b"\n".into()]).flatten().collect()),
            Linker::Bfd => {
                let mut text = b"SECTIONS {\n  .text.ordered : {\n".to_vec();
                for names in sections {
                    let names: Vec<_> = names.into_iter().map(quoted).collect();
                    text.extend([b"    *(", &names.join(&b' ')[..], b")\n"].concat());
                }
                text.extend(b"  }\n} INSERT BEFORE .text;\n");
                Some(text)
            }
        }
    }
}

/// The names that the section of `symbol` may have.
fn sections(symbol: &[u8]) -> Vec<Vec<u8>> {
    let (function, kind) = split_symbol(symbol);
    let function = pattern(function);
    let section = |prefix: &str, suffix: &[u8]| [b".text.", prefix.as_bytes(), &function, suffix].concat();
    match kind {
        PartKind::Entry => PREFIXES.iter().map(|prefix| section(prefix, b"")).collect(),
        // A function in the cluster file is hot, unless it is not optimised at all.
        PartKind::Cluster(number) => {
            let part = [b".", &function[..], format!(".__part.{number}").as_bytes()].concat();
            PREFIXES[..2].iter().map(|prefix| section(prefix, &part)).collect()
        }
        PartKind::Cold => vec![section("split.", b"")],
        PartKind::LandingPads => vec![section("eh.", b"")],
    }
}

/// Both linkers take a section's name for a glob, even in quotes.
fn pattern(name: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            b'*' | b'?' | b'[' => pattern.extend([b'[', byte, b']']),
            // There is no escape for these that both know.
            b'"' | b'\\' | ..b' ' => pattern.push(b'?'),
            _ => pattern.push(byte),
        }
    }
    pattern
}

/// `name` as one word of a linker script.
fn quoted(name: Vec<u8>) -> Vec<u8> {
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(byte));
    if is_plain { name } else { [b"\"", &name[..], b"\""].concat() }
}
