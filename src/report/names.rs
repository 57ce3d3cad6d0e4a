//! The names of functions, for people.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::address::LinkAddress;
use crate::binary::{Binary, FunctionIndex, demangle};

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
