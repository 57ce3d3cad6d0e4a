//! The reasons to ask less of a function, and what each of them still allows.

use serde::Serialize;

/// Something about a function with which a full layout would fail to build, be ignored, or change what the program does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    /// The linker may have changed its name, so neither file could be sure to name it.
    Renamed,
    /// It has function symbols inside it, as a jump table of control-flow integrity has. The toolchain places those.
    SeveralEntries,
    /// It is in a section with a name of its own, whose bounds and order the program may rely on. Even the cluster file
    /// alone would move it there. Or it shares a name with such a function, which the symbol order would move too.
    NamedSection,
    /// It is `__cfi_check`, which must lie below every function whose calls it checks.
    CfiCheck,
    /// Inline assembly ties its blocks to each other: by labels in several of them, by a jump into the middle of
    /// another, or by a branch that has no long form.
    AssemblyAcrossBlocks,
    /// It has the target of an `asm goto`, which the compiler does not copy, nor split off on aarch64.
    AsmGoto,
    /// A symbol or a table refers to a label in it. A copy would define the label again, or add to the table.
    AssemblyLabel,
    /// It has a label that only an instruction shows, and that a copy might define again.
    LocalLabel,
    /// It adds offsets to the address of a label. The assembler cannot subtract labels in different sections.
    LabelArithmetic,
    /// On aarch64 it has a jump table. The compiler does not split off its targets, but puts them behind the entry.
    JumpTable,
    /// On aarch64, its compiler gives a cold part no unwind rules.
    ColdPartUnwinding,
    /// On aarch64, its frame begins after the entry block, and its unwind rules hold only for the blocks that follow.
    LatePrologue,
    /// On aarch64 with BTI, a jump between parts may become an indirect one, and its target has no `bti`.
    BranchProtection,
    /// A backtrace could not name its parts, whose symbols have no type.
    UntypedParts,
    /// `dladdr` could not name its parts, whose symbols are not exported.
    UnexportedParts,
}

/// What may be asked of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowed {
    pub moving: bool,
    pub reordering: bool,
    pub splitting: bool,
    pub cloning: bool,
}

impl Allowed {
    pub const ALL: Allowed = Allowed { moving: true, reordering: true, splitting: true, cloning: true };
    pub const NOTHING: Allowed = Allowed { moving: false, reordering: false, splitting: false, cloning: false };

    /// What both allow.
    pub fn and(self, other: Allowed) -> Allowed {
        Allowed {
            moving: self.moving && other.moving,
            reordering: self.reordering && other.reordering,
            splitting: self.splitting && other.splitting,
            cloning: self.cloning && other.cloning,
        }
    }
}

impl Hazard {
    pub(super) fn allows(self) -> Allowed {
        use Hazard::*;
        match self {
            Renamed | SeveralEntries | NamedSection => Allowed::NOTHING,
            CfiCheck | AssemblyAcrossBlocks | LatePrologue => Allowed { moving: true, ..Allowed::NOTHING },
            AsmGoto | AssemblyLabel | LabelArithmetic => Allowed { splitting: false, cloning: false, ..Allowed::ALL },
            LocalLabel => Allowed { cloning: false, ..Allowed::ALL },
            JumpTable | ColdPartUnwinding | BranchProtection | UntypedParts | UnexportedParts => {
                Allowed { splitting: false, ..Allowed::ALL }
            }
        }
    }
}
