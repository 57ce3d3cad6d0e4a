//! The two syntaxes of the cluster file.

/// A syntax of the cluster file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// `!function` and `!!blocks`. Every LLVM reads it.
    V0,
    /// `f function` and `c blocks`, with compile units and clones. LLVM 17 and older silently ignore the whole file.
    V1,
}

impl Dialect {
    /// The richest dialect that this major version of LLVM reads.
    pub fn of(llvm: u32) -> Dialect {
        if llvm >= 18 { Dialect::V1 } else { Dialect::V0 }
    }

    /// Whether `name` would be read back as that one name.
    pub(super) fn can_name(self, name: &[u8]) -> bool {
        is_word(name) && (self == Dialect::V1 || !(name.contains(&b'/') || name.starts_with(b"!")))
    }

    /// Whether a function can be bound to the compile unit `unit`.
    pub(super) fn can_bind(self, unit: &[u8]) -> bool {
        self == Dialect::V1 && is_word(unit)
    }
}

fn is_word(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|&byte| byte > b' ')
}
