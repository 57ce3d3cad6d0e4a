//! Which functions of a binary would lose their names in a crash report, if they were in several parts.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::dynamic_symbols::DynamicSymbols;
use crate::binary::{Binary, Driver, FunctionIndex};

/// What the caller will do about the symbols of parts when it rebuilds the binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AfterLink {
    /// Nothing, as when the files go to a build that we do not control.
    #[default]
    Nothing,
    /// It calls [`type_parts`](super::type_parts) on the result, or runs `hotblocks name-parts`.
    TypeParts,
    /// It also calls [`export_parts`](super::export_parts) on each object that has a layout, wherever
    /// [`needs_exported_parts`](super::needs_exported_parts) holds.
    TypeAndExportParts,
    /// The user has said that crash reports need not name the parts.
    NamesNotNeeded,
}

/// The functions of one binary that must stay whole to keep their names. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct NamesAtRisk {
    /// The binary's symbolizer needs typed symbols, and the parts will not get them.
    lacks_types: bool,
    /// The functions that `dladdr` names, and whose parts will not be exported.
    exported: FxHashSet<FunctionIndex>,
}

impl NamesAtRisk {
    /// Looks at the symbols of `binary`. It decodes no code and no debug info.
    pub fn new(binary: &Binary, after_link: AfterLink) -> Result<NamesAtRisk> {
        // The kernel's own table of symbols holds the parts, whatever their type.
        if after_link == AfterLink::NamesNotNeeded || binary.is_kernel_code() {
            return Ok(NamesAtRisk::default());
        }
        let dynamic = DynamicSymbols::read(&binary.path)?;
        let lacks_types = after_link == AfterLink::Nothing && needs_typed_symbols(binary, &dynamic);
        let exports_parts = after_link == AfterLink::TypeAndExportParts && dynamic.can_export_parts();
        let mut exported = FxHashSet::default();
        if dynamic.may_be_named_by_dladdr() && !exports_parts {
            exported.extend(dynamic.exported.iter().filter_map(|&entry| binary.function_starting_at(entry)));
        }
        Ok(NamesAtRisk { lacks_types, exported })
    }

    /// Whether the function must be neither split nor cut, or a crash report would lose its name.
    pub fn must_stay_whole(&self, function: FunctionIndex) -> bool {
        self.lacks_types || self.exported.contains(&function)
    }

    /// Whether fewer functions would stay whole if the caller typed the parts.
    pub fn would_gain_from_types(&self) -> bool {
        self.lacks_types
    }
}

/// Whether the binary has a symbolizer that passes over untyped symbols. That names its C functions too.
///
/// Debug info is no excuse. It is often stripped before a release, and with line tables only, it does not name a
/// function into which nothing was inlined.
fn needs_typed_symbols(binary: &Binary, dynamic: &DynamicSymbols) -> bool {
    let defined = binary.symbols().map(|(_, name)| name);
    let mut names = dynamic.imported.iter().map(Vec::as_slice).chain(defined);
    matches!(binary.compiler.driver, Driver::Rustc | Driver::Mixed) || names.any(is_symbolizer_of_typed_symbols)
}

fn is_symbolizer_of_typed_symbols(name: &[u8]) -> bool {
    // libstdc++'s copy, behind `std::stacktrace`, has a prefix.
    let is_libbacktrace = matches!(name, b"backtrace_syminfo" | b"__glibcxx_backtrace_syminfo");
    // Such as `_ULx86_64_get_proc_name`.
    let is_libunwind = name.starts_with(b"_U") && name.ends_with(b"_get_proc_name");
    is_libbacktrace || is_libunwind
}
