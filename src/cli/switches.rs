//! The switches that say how a layout is made, for every command that makes one.

use crate::job::{Job, NamePattern};
use crate::layout::{self, Effort};
use crate::part_names::AfterLink;

#[derive(clap::Args, Clone, Default)]
#[group(skip)]
pub struct Switches {
    /// How much time to spend
    #[arg(long, value_enum, default_value_t, help_heading = "Layout")]
    pub effort: Effort,
    /// Leave alone the functions whose mangled or demangled name matches this glob. May repeat
    #[arg(long, value_name = "PATTERN", help_heading = "Layout")]
    pub skip: Vec<NamePattern>,
    /// Use the counts as sampled, without making them consistent. Nothing is cloned then
    #[arg(long, help_heading = "Layout")]
    pub no_repair: bool,
    /// Clone no paths
    #[arg(long, help_heading = "Layout")]
    pub no_cloning: bool,
    /// Keep the hot code of each function together, instead of cutting it into parts
    #[arg(long, help_heading = "Layout")]
    pub no_pieces: bool,
    /// Keep the cold blocks of each function at its end, instead of in a cold part
    #[arg(long, help_heading = "Layout")]
    pub no_splitting: bool,
    /// Keep the compiler's order of the hot blocks
    #[arg(long, help_heading = "Layout")]
    pub no_block_order: bool,
    /// Order functions by heat alone, not by which run together
    #[arg(long, help_heading = "Layout")]
    pub no_function_order: bool,
    /// Split functions even where a crash report could not name their parts
    #[arg(long, help_heading = "Layout")]
    pub allow_unnamed_parts: bool,
    /// Write for this major version of LLVM, not for the one that built the binary
    #[arg(long, value_name = "N", help_heading = "Layout", value_parser = clap::value_parser!(u32).range(12..))]
    pub llvm_version: Option<u32>,
}

impl Switches {
    /// A job with these settings, and no inputs yet.
    pub fn job(&self) -> Job {
        Job {
            skip: self.skip.clone(),
            after_link: if self.allow_unnamed_parts { AfterLink::NamesNotNeeded } else { AfterLink::Nothing },
            llvm_version: self.llvm_version,
            no_repair: self.no_repair,
            layout: layout::Options {
                effort: self.effort,
                reorder_blocks: !self.no_block_order,
                split_functions: !self.no_splitting,
                reorder_functions: !self.no_function_order,
                clone_paths: !self.no_cloning,
                place_pieces: !self.no_pieces,
            },
            ..Job::default()
        }
    }
}
