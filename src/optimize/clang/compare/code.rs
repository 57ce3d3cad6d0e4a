//! The code of an object, in a form that a layout does not change.
//!
//! A layout moves and copies blocks, and rewrites the jumps between them. It leaves every other instruction as it is, but
//! for its distance to what it refers to. So a function that is laid out is taken as the set of those instructions, and
//! any other as the list of all of its own.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use object::{Architecture, Object as _, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::emit::{PartKind, split_symbol};
use crate::optimize::clang::object::{Elf, Symbol};

/// A function with all its parts.
#[derive(Default, PartialEq)]
pub struct Function<'a> {
    /// The name of its section, without what `-ffunction-sections` and a layout add.
    section: Vec<&'a [u8]>,
    /// A hash for each.
    instructions: Vec<u64>,
    /// The symbols of other objects that it refers to.
    imports: BTreeSet<&'a [u8]>,
}

/// The functions of `elf`, by their names.
pub fn functions<'a>(elf: &Elf<'a>, is_laid_out: &dyn Fn(&[u8]) -> bool) -> BTreeMap<&'a [u8], Function<'a>> {
    let (mut functions, mut imports) = (BTreeMap::<_, Function>::new(), FxHashMap::default());
    // Of several names, the first is mostly the one that the parts and the section have. If not, that is a difference.
    let mut seen = FxHashSet::default();
    for symbol in
        elf.symbols().filter(|symbol| symbol.size() > 0 && seen.insert((symbol.section_index(), symbol.address())))
    {
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        let Some(section) = section.filter(|section| section.kind() == SectionKind::Text) else { continue };
        let (name, part) = split_symbol(symbol.name_bytes().unwrap_or_default());
        let function = functions.entry(name).or_default();
        if part == PartKind::Entry {
            function.section = plain_section_name(section.name_bytes().unwrap_or_default(), name);
        }
        let code = section.data_range(symbol.address(), symbol.size()).ok().flatten().unwrap_or_default();
        let hashes = if elf.architecture() == Architecture::X86_64 { of_x86_64 } else { of_aarch64 };
        function.instructions.extend(hashes(code, is_laid_out(name)));

        let imports = imports.entry(section.index()).or_insert_with(|| {
            let import = |(offset, relocation): (u64, object::Relocation)| {
                let RelocationTarget::Symbol(index) = relocation.target() else { return None };
                Some((offset, elf.symbol_by_index(index).ok().filter(Symbol::is_undefined)?.name_bytes().ok()?))
            };
            BTreeMap::from_iter(section.relocations().filter_map(import))
        });
        function
            .imports
            .extend(imports.range(symbol.address()..symbol.address() + symbol.size()).map(|(_, name)| *name));
    }
    for (_, function) in functions.iter_mut().filter(|(name, _)| is_laid_out(name)) {
        function.instructions.sort_unstable();
        function.instructions.dedup();
    }
    functions
}

/// The words of `section` that do not come from `-ffunction-sections` or from a layout.
fn plain_section_name<'a>(section: &'a [u8], function: &[u8]) -> Vec<&'a [u8]> {
    let words = section.strip_suffix(function).unwrap_or(section).split(|&byte| byte == b'.');
    let is_added = |word: &&[u8]| word.is_empty() || matches!(*word, b"hot" | b"unlikely");
    words.filter(|word| !is_added(word)).collect()
}

fn of_x86_64(code: &[u8], without_jumps: bool) -> Vec<u64> {
    let (mut decoder, mut hashes) = (Decoder::new(64, code, DecoderOptions::NONE), Vec::new());
    while decoder.can_decode() {
        let (start, instruction) = (decoder.position(), decoder.decode());
        match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Nop => {}
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch if without_jumps => {}
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch | FlowControl::Call => {
                hashes.push(instruction.mnemonic() as u64)
            }
            _ => {
                let mut bytes = code[start..decoder.position()].to_vec();
                if instruction.is_ip_rel_memory_operand() {
                    let field = decoder.get_constant_offsets(&instruction);
                    bytes[field.displacement_offset()..][..field.displacement_size()].fill(0);
                }
                hashes.push(xxh3_64(&bytes));
            }
        }
    }
    hashes
}

fn of_aarch64(code: &[u8], without_jumps: bool) -> Vec<u64> {
    const NOP: u32 = 0xd503_201f;
    /// For each kind of instruction with a distance: the bits that tell it, their value, the bits of the distance, and
    /// whether it is a jump.
    const RELATIVE: [(u32, u32, u32, bool); 6] = [
        (0xfc00_0000, 0x1400_0000, 0x03ff_ffff, true),  // b
        (0xfc00_0000, 0x9400_0000, 0x03ff_ffff, false), // bl
        (0xff00_0000, 0x5400_0000, 0x00ff_ffe0, true),  // b.cond
        (0x7e00_0000, 0x3400_0000, 0x00ff_ffe0, true),  // cbz, cbnz
        (0x7e00_0000, 0x3600_0000, 0x0007_ffe0, true),  // tbz, tbnz
        (0x9f00_0000, 0x1000_0000, 0x60ff_ffe0, false), // adr
    ];
    let words = code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).filter(|&word| word != NOP);
    let without_distance = |word: u32| match RELATIVE.iter().find(|(mask, value, ..)| word & mask == *value) {
        Some((.., true)) if without_jumps => None,
        Some((_, _, distance, _)) => Some(word & !distance),
        None => Some(word),
    };
    words.filter_map(without_distance).map(u64::from).collect()
}
