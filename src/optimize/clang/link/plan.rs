//! What a run tells its stand-ins.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::optimize::clang::{read_record, write_record};
use crate::output;
use crate::toolchain::flags::LayoutFiles;

const FILE: &str = "plan";

/// It lies in the same folder as they do.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// What the links of the named binaries get.
    pub layout: Option<LayoutFiles>,
    /// The absolute paths that those links write, as far as they are known.
    pub named: Vec<OsString>,
    /// Their build ids in the baseline, for a link whose output has a new name each time.
    pub build_ids: Vec<String>,
    /// Whether a link before any compilation shows that the tree is built already.
    pub is_unknown_tree: bool,
    /// Whether the project's files speak of clang.
    pub is_clang_mentioned: bool,
    /// The user's own value of the variable that we took.
    pub own_override: OsString,
}

impl Plan {
    pub fn write(&self, folder: &Path) -> Result<()> {
        write_record(&folder.join(FILE), self)
    }

    pub fn read(folder: &Path) -> Result<Plan> {
        read_record(&folder.join(FILE)).context("only `hotblocks optimize` can use hotblocks as a linker or a compiler")
    }

    pub fn is_named(&self, output: &Path) -> bool {
        self.named.iter().any(|named| output::is_same(named.as_ref(), output))
    }

    /// Whether the build may go on to make a named binary of `output`, as of `app.debug` or `libz.so.1.2`.
    pub fn may_become_named(&self, output: &Path) -> bool {
        let stem = |path: PathBuf| path.file_prefix().unwrap_or_default().display().to_string();
        let own = stem(output.into());
        own == "a"
            || self
                .named
                .iter()
                .map(|named| stem(named.into()))
                .any(|named| own.contains(&named) || named.contains(&own))
    }
}
