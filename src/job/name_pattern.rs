//! Shell-style patterns for the names of functions.

use std::str::FromStr;

use crate::binary::{demangle, demangle_without_parameters};

/// A glob that must match the whole of a symbol, or of its demangled name with or without the parameters.
///
/// ```
/// use hotblocks::job::NamePattern;
///
/// for text in ["_ZN2ui4draw*", "ui::draw", "ui::draw(char**)", "u[a-z]::dr?w"] {
///     assert!(text.parse::<NamePattern>()?.matches(b"_ZN2ui4drawEPPc"));
/// }
/// assert!(!"draw".parse::<NamePattern>()?.matches(b"_ZN2ui4drawEPPc"));
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct NamePattern(glob::Pattern);

impl FromStr for NamePattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<NamePattern> {
        // `**` stands for folders in a path. In a name such as `main(int, char**)` it is no more than `*`.
        let mut characters: Vec<char> = text.chars().collect();
        characters.dedup_by(|next, previous| (*previous, *next) == ('*', '*'));
        let pattern = glob::Pattern::new(&String::from_iter(characters));
        pattern.map(NamePattern).map_err(|error| anyhow::anyhow!("{}; write a literal [ as [[]", error.msg))
    }
}

impl NamePattern {
    /// Whether it matches the function with this `symbol`.
    pub fn matches(&self, symbol: &[u8]) -> bool {
        self.0.matches(&String::from_utf8_lossy(symbol))
            || self.0.matches(&demangle(symbol))
            || self.0.matches(&demangle_without_parameters(symbol))
    }
}
