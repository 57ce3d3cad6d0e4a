//! From layouts to the text that the compiler and the linker take, and back.

mod clusters;
mod dialect;
mod hashes;
mod linker;
mod names;
mod order;
mod read;

pub use clusters::cluster_file;
pub use dialect::Dialect;
pub use linker::Linker;
pub use names::{Heading, headings, without_dot};
pub use order::{CFI_CHECK, order_file};
pub use read::{ClusterFile, ListedFunction, OrderFile, PartKind, split_symbol};

use crate::binary::Binary;
use crate::layout::Layout;
use crate::profile::Graph;

/// One binary's share of a pair of files.
#[derive(Clone, Copy)]
pub struct Output<'a> {
    /// The binary.
    pub binary: &'a Binary,
    /// Its layout.
    pub layout: &'a Layout,
    /// For each function of the layout, what [`headings`] gave.
    pub headings: &'a [Vec<Heading<'a>>],
    /// The graph of each function, if the compiler is to match blocks by itself.
    pub graphs: Option<&'a [Graph]>,
}
