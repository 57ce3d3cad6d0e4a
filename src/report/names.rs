//! The names of functions, for people.

use std::borrow::Cow;
use std::sync::OnceLock;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::address::LinkAddress;
use crate::binary::{Binary, FunctionIndex, stable_name};

/// A symbol as its source would spell it, without what the compiler adds to keep it unique.
///
/// ```
/// use hotblocks::report::demangle;
///
/// assert_eq!(demangle(b"_ZL4initi.__uniq.271828.llvm.314159"), "init(int)");
/// assert_eq!(demangle(b"_ZN3app4main17h0123456789abcdefE"), "app::main");
/// assert_eq!(demangle(b"f"), "f");
/// ```
pub fn demangle(symbol: &[u8]) -> String {
    let name = stable_name(symbol);
    // Without the prefix, a short name such as `f` would be read as a type.
    let cpp = || Symbol::new(&*name).ok()?.demangle_with_options(&DemangleOptions::new().no_return_type()).ok();
    name.starts_with(b"_Z").then(cpp).flatten().unwrap_or_else(|| String::from_utf8_lossy(&name).into())
}

/// Demangles each function of a binary once, when it is first asked for.
pub struct Names<'a> {
    binary: &'a Binary,
    known: Vec<OnceLock<Box<str>>>,
}

impl<'a> Names<'a> {
    pub fn new(binary: &'a Binary) -> Names<'a> {
        Names { binary, known: vec![OnceLock::new(); binary.functions().len()] }
    }

    pub fn of(&self, function: FunctionIndex) -> &str {
        self.known[function.0 as usize].get_or_init(|| match self.binary.names(function).next() {
            Some(symbol) => demangle(symbol).into(),
            None => format!("{:#x}", self.binary.entry(function).0).into(),
        })
    }

    /// The name of the function that starts at `entry`, which need not have an address map.
    pub fn at(&self, entry: LinkAddress) -> Option<Cow<'_, str>> {
        match self.binary.function_at(entry).filter(|&function| self.binary.entry(function) == entry) {
            Some(function) => Some(self.of(function).into()),
            None => self.binary.names_at(entry).next().map(|symbol| demangle(symbol).into()),
        }
    }
}
