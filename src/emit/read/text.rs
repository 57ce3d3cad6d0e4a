//! From the plain data of a cluster file or a symbol order, back to its text.

use super::{ClusterFile, OrderFile};
use crate::emit::Dialect;
use crate::emit::clusters::write_function;

impl ClusterFile {
    /// The text that gives this file when it is read.
    pub fn text(&self) -> Vec<u8> {
        let mut text = if self.dialect == Dialect::V1 { b"v1\n".to_vec() } else { Vec::new() };
        for function in &self.functions {
            let names = Vec::from_iter(function.names.iter().map(Vec::as_slice));
            write_function(
                &mut text,
                self.dialect,
                function.unit.as_deref(),
                &names,
                &function.paths,
                &function.clusters,
            );
        }
        text
    }
}

impl OrderFile {
    /// The text that gives this file when it is read.
    pub fn text(&self) -> Vec<u8> {
        self.symbols.iter().flat_map(|symbol| symbol.iter().chain(b"\n")).copied().collect()
    }
}
