//! Keeps the names of split functions in crash reports.
//!
//! LLVM gives each part that it splits off a function (`f.cold`, `f.__part.N`, `f.eh`) a local symbol with no type.
//! Two kinds of symbolizer cannot name code in such a part:
//!
//! | Symbolizer | Reads | Cure |
//! |---|---|---|
//! | Rust's backtraces, libbacktrace, libunwind | The typed symbols of `.symtab` | [`type_parts`], after the link |
//! | `dladdr`, `backtrace_symbols` | The exported symbols | [`export_parts`], before the link |
//!
//! Where the cure will not be applied, the function must stay in one part. So a job takes an [`AfterLink`] from its
//! caller, makes one [`NamesAtRisk`] for each binary, and neither splits nor cuts a function for which
//! [`NamesAtRisk::must_stay_whole`] holds. Such a function can still have its blocks reordered and cloned, and be moved.
//!
//! A caller that controls the build passes [`AfterLink::TypeAndExportParts`] for a binary that has no LTO and for which
//! [`needs_exported_parts`] holds, and [`AfterLink::TypeParts`] for any other.

mod at_risk;
mod dynamic_symbols;
mod export;
mod typing;

pub use at_risk::{AfterLink, NamesAtRisk};
pub use dynamic_symbols::needs_exported_parts;
pub use export::export_parts;
use object::read::elf::{ElfFile64, SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex, elf};
pub use typing::type_parts;

use crate::emit::{PartKind, split_symbol};

type Elf<'a> = ElfFile64<'a, LittleEndian>;
type Symbol = elf::Sym64<LittleEndian>;

/// If the symbol is that of a part, as LLVM wrote it: its function's name, and the suffix that follows that.
fn untyped_part<'a>(elf: &Elf<'a>, index: SymbolIndex, symbol: &Symbol) -> Option<(&'a [u8], &'a [u8])> {
    // A label in inline assembly may have any name, but it has no size.
    if symbol.st_type() != elf::STT_NOTYPE || !symbol.is_local() || symbol.st_size(LittleEndian) == 0 {
        return None;
    }
    let table = elf.elf_symbol_table();
    let section = elf.elf_section_table().section(table.symbol_section(LittleEndian, symbol, index).ok()??).ok()?;
    let name = table.symbol_name(LittleEndian, symbol).ok()?;
    let (function, kind) = split_symbol(name);
    let is_code = section.sh_flags(LittleEndian).contains(elf::SHF_EXECINSTR);
    (is_code && kind != PartKind::Entry).then(|| name.split_at(function.len()))
}
