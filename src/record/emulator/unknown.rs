//! Instructions that are not emulated: whatever they write becomes unknown.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, RflagsBits};

use super::cpu::X87_CONTROL;
use super::form::handler;
use super::op::{Address, Handler, Kind, Op, place};
use super::step::{Outcome, Step};

// Where the list of written registers keeps each bank, and the size of the memory written.
const GENERAL: u32 = 0;
const VECTORS: u32 = 16;
const MASKS: u32 = 48;
const STORED_BYTES: u32 = 56;

/// Returns `None` for an instruction whose effects cannot all be listed, which therefore ends a burst.
pub(super) fn handler(instruction: &Instruction, op: &mut Op) -> Option<Handler> {
    if has_hidden_effects(instruction) {
        return None;
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    op.immediate = 0;
    for register in info.used_registers().iter().filter(|used| writes(used.access())).map(|used| used.register()) {
        op.immediate |= match place(register) {
            Some((Kind::Vector, number)) => 1 << VECTORS << number,
            Some((Kind::Mask, number)) => 1 << MASKS << number,
            Some((_, number)) => 1 << GENERAL << number,
            None if register.is_st() || register.is_mm() => 0,
            None => return None,
        };
    }
    for memory in info.used_memory().iter().filter(|used| writes(used.access())) {
        let size = u8::try_from(memory.memory_size().size()).ok().filter(|&size| size > 0)?;
        if instruction.op0_kind() != OpKind::Memory || instruction.is_stack_instruction() {
            return None;
        }
        op.address = Address::of(instruction)?;
        op.immediate |= u64::from(size) << STORED_BYTES;
    }
    Some(handler!(|step| forget(step)))
}

fn has_hidden_effects(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    instruction.flow_control() != FlowControl::Next
        || instruction.is_privileged()
        || instruction.is_save_restore_instruction()
        || instruction.rflags_modified() & RflagsBits::DF != 0
        || matches!(instruction.mnemonic(), Ldmxcsr | Vldmxcsr | Wrfsbase | Wrgsbase | Wrpkru | Clzero)
        // Some processors that lack these ignore their prefix, and run them as `rdpkru` and `wrpkru`.
        || matches!(instruction.mnemonic(), Clui | Stui)
        // With a bit number in a register, these reach beyond their memory operand.
        || matches!(instruction.mnemonic(), Bts | Btr | Btc)
}

fn writes(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn forget(step: &mut Step) -> Outcome {
    let written = step.op.immediate;
    step.unknown = true;
    step.machine.last_unemulated = Some(step.op.mnemonic);
    step.set_flags(0);
    if written >> STORED_BYTES != 0 {
        step.store(step.address(), &[0; 256][..(written >> STORED_BYTES) as usize])?;
    }
    let cpu = &mut step.machine.cpu;
    cpu.general[X87_CONTROL].unknown |= {
        use Mnemonic::*;
        matches!(step.op.mnemonic, Fldcw | Fldenv | Fnstenv | Fninit | Fnsave | Frstor)
    };
    for bit in (0..STORED_BYTES).filter(|bit| written >> bit & 1 != 0) {
        match bit {
            GENERAL..VECTORS => cpu.general[(bit - GENERAL) as u8].unknown = true,
            VECTORS..MASKS => cpu.vectors[(bit - VECTORS) as u8].unknown = true,
            _ => cpu.masks[(bit - MASKS) as u8].unknown = true,
        }
    }
    Ok(())
}
