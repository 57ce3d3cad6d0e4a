//! The hazards that only aarch64 has.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Hazard;
use super::labels::Code;
use crate::address::LinkAddress;
use crate::binary::{Binary, Body, Compiler, FunctionIndex};

/// LLVM 19 gives no cold part its unwind rules. LLVM 20 does, but not under `-Oz` or with synchronous unwind tables.
const FIRST_TO_UNWIND_COLD_PARTS: u32 = 21;

/// What holds for a whole binary.
pub struct Facts {
    can_unwind_cold_parts: bool,
    has_branch_protection: bool,
    /// The entries of the hot functions whose unwind tables are synchronous.
    synchronous: FxHashSet<LinkAddress>,
}

impl Facts {
    pub fn new(binary: &Binary, compiler: Compiler, hot: &[FunctionIndex]) -> Facts {
        // A kernel turns BTI on by itself, and drops the note that marks it.
        let starts_with_bti = |&function: &FunctionIndex| binary.body(function).starts_with_bti();
        Facts {
            can_unwind_cold_parts: compiler.llvm >= FIRST_TO_UNWIND_COLD_PARTS,
            has_branch_protection: binary.is_marked_for_bti()
                || (binary.is_kernel_code() && hot.par_iter().any(starts_with_bti)),
            synchronous: binary.with_synchronous_unwind_tables(hot),
        }
    }

    pub fn hazards(&self, body: &Body, code: &Code) -> Vec<Hazard> {
        let is_synchronous = self.synchronous.contains(&body.block(body.entry).address);
        let tests = [
            (code.has_indirect_jump, Hazard::JumpTable),
            (!self.can_unwind_cold_parts, Hazard::ColdPartUnwinding),
            (self.has_branch_protection, Hazard::BranchProtection),
            (is_synchronous && is_shrink_wrapped(body), Hazard::LatePrologue),
        ];
        tests.into_iter().filter_map(|(holds, hazard)| holds.then_some(hazard)).collect()
    }
}

/// Whether its prologue is not in its entry block.
fn is_shrink_wrapped(body: &Body) -> bool {
    let prologue = body.instructions().find(|(_, instruction)| instruction.opens_frame);
    prologue.is_some_and(|(block, _)| block != body.entry)
}
