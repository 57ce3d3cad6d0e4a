//! Hands the compiler flags that suit its version, which nobody knows until the build calls it.
//!
//! A wrong guess is no option: CMake, for one, remembers a compiler that failed as one with no `-O` flag. So the compiler
//! proper reads its flags from two files. The first is a named pipe, which holds it up until we have seen in the driver's
//! log who it is, and have filled the second. Both builds so have one command line, which ThinLTO's names depend on
//! where it is recorded.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::libc::O_NONBLOCK;
use nix::sys::stat::Mode;

use super::log::Log;
use crate::emit::Linker;
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles};

/// How often to look for a compiler that waits.
const PERIOD: Duration = Duration::from_millis(10);

/// The files in a folder through which the compiler gets its flags.
pub struct Gate<'a> {
    folder: &'a Path,
    layout: Option<&'a LayoutFiles>,
}

impl<'a> Gate<'a> {
    pub fn new(folder: &'a Path, layout: Option<&'a LayoutFiles>) -> Result<Gate<'a>> {
        let gate = Gate { folder, layout };
        nix::unistd::mkfifo(&gate.path("pipe"), Mode::from_bits_truncate(0o644)).with_context(|| {
            format!("cannot make a named pipe in {}; set TMPDIR to another folder", folder.display())
        })?;
        std::os::unix::fs::symlink("pipe", gate.path("gate"))?;
        Ok(gate)
    }

    /// The driver's arguments that send the compiler through the gate.
    pub fn arguments(&self) -> Vec<String> {
        ["gate", "flags"]
            .iter()
            .flat_map(|name| ["-Xclang".into(), format!("@{}", self.path(name).display())])
            .collect()
    }

    /// Tends the gate during `build`.
    pub fn tend(&self, build: impl FnOnce() -> Result<()>) -> Result<()> {
        let (running, ended) = mpsc::channel::<()>();
        let keep = move || {
            let mut opened = None;
            // This goes on, for a compiler that found the pipe just before the gate was opened.
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                // It succeeds only if a reader waits, who goes on when we close it.
                if let Ok(_writer) = File::options().write(true).custom_flags(O_NONBLOCK).open(self.path("pipe")) {
                    opened.get_or_insert_with(|| self.open());
                }
            }
            opened.unwrap_or(Ok(()))
        };
        std::thread::scope(|scope| {
            let keeper = scope.spawn(keep);
            let built = build();
            drop(running);
            keeper.join().expect("the keeper does not panic").and(built)
        })
    }

    fn open(&self) -> Result<()> {
        let llvm = Log::read(self.folder).compilers().next().map_or(FIRST_WITH_MAP_FLAG, |(_, version)| version);
        // The flags for GNU ld suit every linker.
        let mut flags = flags::for_clang(llvm, Linker::Bfd, self.layout);
        if self.layout.is_some() && llvm >= FIRST_WITH_MAP_FLAG {
            flags.extend(flags::for_clang(llvm, Linker::Bfd, None));
        }
        flags.retain(|flag| !flag.ends_with("-no-unused-arguments"));
        let line = |flag: &String| format!("\"{}\"\n", flag.replace('\\', r"\\").replace('"', "\\\""));
        fs::write(self.path("flags"), String::from_iter(flags.iter().map(line)))?;
        fs::write(self.path("empty"), "")?;
        Ok(fs::rename(self.path("empty"), self.path("gate"))?)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

/// Whether a compiler with these arguments goes through a gate.
pub fn is_in(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word.as_bytes().starts_with(b"@") && word.as_bytes().ends_with(b"/gate"))
}
