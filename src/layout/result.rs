//! A finished layout.

use serde::Serialize;

use super::Forecast;
use crate::binary::{BlockId, FunctionIndex};

/// A layout for one binary.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The functions that ran, by address.
    pub functions: Vec<FunctionLayout>,
    /// Their parts, in the order to link them in. A function that may not move has none here.
    pub order: Vec<Part>,
    /// What it holds.
    pub stats: Stats,
}

/// The new shape of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionLayout {
    /// The function.
    pub function: FunctionIndex,
    /// The paths to clone, in order. The first block of each is not copied.
    pub paths: Vec<Vec<BlockId>>,
    /// Its clusters of blocks, the entry's first.
    pub clusters: Vec<Vec<BlockName>>,
    /// Whether any block is in no cluster, and so goes to the cold part.
    pub has_cold_part: bool,
    /// How many blocks of it ran in all.
    pub weight: u64,
    /// How it will run.
    pub forecast: Forecast,
}

/// A block in a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockName {
    /// The compiler's name for the original.
    pub id: BlockId,
    /// 0 for the original, or which of its clones.
    pub copy: u32,
}

/// A contiguous piece of a function, which the linker places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The position of the function in the layout.
    pub function: usize,
    /// The position of the cluster in the function, or `None` for the cold part.
    pub cluster: Option<usize>,
}

/// What a layout holds, and what it should gain.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats {
    /// The functions that ran.
    pub hot_functions: usize,
    /// Those of them that stay as the compiler makes them, and are only moved.
    pub untouched_functions: usize,
    /// Those of them that keep the blocks, clones and clusters of the previous layout.
    pub kept_functions: usize,
    /// The contiguous parts that they are in, apart from their cold ones.
    pub hot_parts: usize,
    /// The bytes of their blocks that ran.
    pub hot_bytes: u64,
    /// The bytes that move out of them.
    pub cold_bytes: u64,
    /// The paths that are cloned.
    pub cloned_paths: usize,
    /// The bytes of their copies.
    pub cloned_bytes: u64,
    /// Whether the hot code fits the instruction cache already, so that little can be gained.
    pub fits_cache: bool,
    /// The share of the taken branches that the layout removes, on the profiled work. From a [`Job`](crate::Job) it is
    /// a share of the whole process's. [`Layout::new`] knows only the binary's own.
    pub taken_branches_saved: f64,
}

impl Stats {
    /// Adds the functions of `other`.
    pub(super) fn add(&mut self, other: &Stats) {
        self.hot_functions += other.hot_functions;
        self.untouched_functions += other.untouched_functions;
        self.kept_functions += other.kept_functions;
        self.hot_bytes += other.hot_bytes;
        self.cold_bytes += other.cold_bytes;
        self.cloned_paths += other.cloned_paths;
        self.cloned_bytes += other.cloned_bytes;
    }
}

/// As in the cluster file: `7`, or `7.1` for a clone.
impl std::fmt::Display for BlockName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.copy {
            0 => write!(out, "{}", self.id.0),
            copy => write!(out, "{}.{copy}", self.id.0),
        }
    }
}
