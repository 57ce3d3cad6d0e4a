//! What a compiler says of its version.

use std::io;
use std::process::Command;

use crate::binary::versions_after;

/// The output of `--version`.
pub struct Banner(pub String);

impl Banner {
    /// Asks `compiler`.
    pub fn of(compiler: &mut Command) -> io::Result<Banner> {
        Ok(Banner(String::from_utf8_lossy(&compiler.arg("--version").output()?.stdout).into_owned()))
    }

    /// The major version, if it is clang.
    pub fn clang(&self) -> Option<u32> {
        versions_after(&self.0, "clang version ").next()
    }
}
