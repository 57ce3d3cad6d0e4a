//! The hazards of labels: those of inline assembly, and those whose address the program takes.
//!
//! The compiler's own code branches only at the end of a block, and only to the start of one. It stores addresses
//! inside a function only for an indirect jump. Anything else is a sign of such a label.

use super::Hazard;
use crate::address::LinkAddress;
use crate::binary::{
    Architecture, Binary, Block, BlockId, BlockIndex, Body, Flow, Instruction, Loading, Reference, Traits,
};

/// A direct branch.
struct Branch {
    block: BlockIndex,
    instruction: Instruction,
    target: LinkAddress,
    has_short_reach: bool,
    /// Whether anything but branches and padding follows it in its block.
    is_inside_block: bool,
}

/// An instruction that computes an address in its own function.
struct AddressUse {
    block: BlockIndex,
    target: LinkAddress,
}

/// What one pass over a function's instructions finds.
#[derive(Default)]
pub struct Code {
    branches: Vec<Branch>,
    address_uses: Vec<AddressUse>,
    /// Whether it has a `switch` with a table, or a computed goto.
    pub has_indirect_jump: bool,
}

impl Code {
    pub fn decode(binary: &Binary, body: &Body) -> Code {
        let mut code = Code::default();
        let has_fixed_addresses = binary.loading == Loading::Fixed;
        // The branches from this one on have had no other instruction behind them yet.
        let mut first_open = 0;
        body.operands().for_each(|(block, (instruction, operands))| {
            match instruction.flow {
                Flow::Jump(target) | Flow::Conditional(target) => {
                    let has_short_reach = operands.has_short_reach;
                    code.branches.push(Branch { block, instruction, target, has_short_reach, is_inside_block: false });
                    return;
                }
                Flow::IndirectJump => code.has_indirect_jump |= !body.is_tail_call(block, &instruction),
                _ if operands.is_padding => return,
                _ => {}
            }
            for branch in &mut code.branches[first_open..] {
                branch.is_inside_block = branch.block == block;
            }
            first_open = code.branches.len();
            let callee = if let Flow::Call(callee) = instruction.flow { callee } else { None };
            let address = callee.or(operands.relative).or(operands.absolute.filter(|_| has_fixed_addresses));
            if let Some(target) = address.filter(|&target| body.holds(target)) {
                code.address_uses.push(AddressUse { block, target });
            }
        });
        code
    }
}

/// The hazards of one function. `references` are those into all hot code, by target.
pub fn hazards(binary: &Binary, body: &Body, code: &Code, references: &[Reference]) -> Vec<Hazard> {
    let references = own_references(body, references);
    let mut hazards = Vec::from_iter(of_named_labels(binary, body, &references));
    hazards.extend(code.branches.iter().filter_map(|branch| of_branch(body, branch)));
    hazards.extend(code.address_uses.iter().filter_map(|one| of_address_use(body, code, &references, one)));
    hazards
}

/// The blocks that data points into, though no indirect jump goes there. A copy would repeat the label or the pointer.
/// Such a pointer may be a mere number, so it costs the function nothing else.
pub fn referenced_blocks(body: &Body, code: &Code, references: &[Reference]) -> Vec<BlockId> {
    let targets = own_references(body, references).into_iter().map(|reference| reference.target);
    let labels = targets.filter(|&target| !code.has_indirect_jump || body.target(target).is_none());
    let holders = labels.flat_map(|label| {
        let before = &body.blocks[..body.blocks.partition_point(|block| block.address <= label)];
        before.iter().rev().take_while(move |block| spans(block, label))
    });
    holders.map(|block| block.id).collect()
}

/// The references into the function, other than pointers to the function itself.
fn own_references(body: &Body, all: &[Reference]) -> Vec<Reference> {
    let entry = body.block(body.entry).address;
    let into_parts = body.parts().iter().flat_map(|part| {
        let rest = &all[all.partition_point(|reference| reference.target < part.start)..];
        rest.iter().take_while(|reference| reference.target < part.end())
    });
    into_parts.copied().filter(|reference| reference.target != entry).collect()
}

/// The labels that have a symbol, or an entry in a table. Two of them may be the ends of a range.
fn of_named_labels(binary: &Binary, body: &Body, references: &[Reference]) -> Option<Hazard> {
    let symbols = body.parts().iter().flat_map(|part| binary.labels_inside(part.start..part.end())).copied();
    let entries = references.iter().filter(|it| it.is_in_table).map(|reference| reference.target);
    let mut blocks = symbols.chain(entries).map(|label| body.source(label));
    let first = blocks.next()?;
    Some(if blocks.all(|block| block == first) { Hazard::AssemblyLabel } else { Hazard::AssemblyAcrossBlocks })
}

fn of_branch(body: &Body, branch: &Branch) -> Option<Hazard> {
    let block = body.block(branch.block);
    if block.has(Traits::TAIL_CALL) && branch.instruction.end() == block.end() {
        return None;
    }
    let is_local = spans(block, branch.target);
    if body.target(branch.target).is_none() {
        let enters_other_block = !is_local && body.holds(branch.target);
        return Some(if enters_other_block { Hazard::AssemblyAcrossBlocks } else { Hazard::LocalLabel });
    }
    if is_local {
        return (branch.is_inside_block || branch.has_short_reach).then_some(Hazard::LocalLabel);
    }
    if branch.has_short_reach {
        return Some(Hazard::AssemblyAcrossBlocks);
    }
    // The compiler takes any `asm goto` to fall through, even one that always jumps.
    let is_unknown_jump = matches!(branch.instruction.flow, Flow::Jump(_)) && block.has(Traits::FALLS_THROUGH);
    (branch.is_inside_block || is_unknown_jump).then_some(Hazard::AsmGoto)
}

fn of_address_use(body: &Body, code: &Code, references: &[Reference], one: &AddressUse) -> Option<Hazard> {
    // This is how aarch64 finds the base of a jump table, which has a rule of its own.
    if body.architecture == Architecture::Aarch64 && code.has_indirect_jump {
        return None;
    }
    match body.target(one.target) {
        Some(block) if block == body.entry => None,
        // The labels of a table of offsets are in no table of pointers.
        Some(_) if code.has_indirect_jump => {
            let is_stored = references.binary_search_by_key(&one.target, |reference| reference.target).is_ok();
            (!is_stored).then_some(Hazard::LabelArithmetic)
        }
        _ if spans(body.block(one.block), one.target) => Some(Hazard::LocalLabel),
        Some(_) => Some(Hazard::AsmGoto),
        None => Some(Hazard::AssemblyAcrossBlocks),
    }
}

/// Whether a label at `address` may be in `block`, at whose very end it has the next block's address.
fn spans(block: &Block, address: LinkAddress) -> bool {
    (block.address..=block.end()).contains(&address)
}
