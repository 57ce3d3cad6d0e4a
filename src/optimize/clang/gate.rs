//! Holds each compilation until we have seen its command.
//!
//! The flag for an address map depends on the compiler's version, which nobody knows until the build calls it. A wrong
//! guess is no option: CMake, for one, remembers a compiler that failed as one with no `-O` flag. So the compiler proper
//! reads its arguments from two files. The first is a pipe of ours, which holds it up until we close it. By then we have
//! read the driver's log, and have filled the second file, or ended the build.
//!
//! The pipe has no name of its own, and is reached through `/proc`. If we are killed, it closes, and nothing waits.

use std::fs;
use std::io::{self, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::fcntl::OFlag;

const GATE: &str = "gate";
const FLAGS: &str = "flags";

/// The two files, in a folder.
pub struct Gate {
    folder: PathBuf,
    /// Its number stays, whichever pipe it is an end of.
    reader: OwnedFd,
    writer: PipeWriter,
}

impl Gate {
    pub fn new(folder: &Path) -> Result<Gate> {
        let (reader, writer) = io::pipe()?;
        let _ = fs::remove_file(folder.join(GATE));
        std::os::unix::fs::symlink(
            format!("/proc/{}/fd/{}", std::process::id(), reader.as_raw_fd()),
            folder.join(GATE),
        )?;
        Ok(Gate { folder: folder.into(), reader: reader.into(), writer })
    }

    /// The driver's arguments that send the compiler through the gate.
    pub fn arguments(&self) -> Vec<String> {
        let files = [GATE, FLAGS].map(|name| format!("@{}", self.folder.join(name).display()));
        files.into_iter().flat_map(|file| ["-Xclang".into(), file]).collect()
    }

    /// Sets the flags that every compilation gets.
    pub fn set_flags(&self, flags: &[String]) -> Result<()> {
        crate::output::write_all(&[(self.folder.join(FLAGS), flags.join("\n").into())], &[])
    }

    /// Sends later compilers to a new pipe. Those that have come so far go on when the result is dropped.
    pub fn close_behind(&mut self) -> Result<PipeWriter> {
        let (reader, writer) = io::pipe()?;
        nix::unistd::dup3(&reader, &mut self.reader, OFlag::O_CLOEXEC)?;
        Ok(std::mem::replace(&mut self.writer, writer))
    }
}

impl Drop for Gate {
    /// A process that outlives the build must not read some other file of ours.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(GATE)).and_then(|()| fs::write(self.folder.join(GATE), ""));
    }
}

/// Whether any compiler has come to a gate in `folder`.
pub fn has_been_used(folder: &Path) -> bool {
    folder.join(FLAGS).exists()
}

/// Where the gate's two files are among a compiler's `arguments`, if it goes through one.
pub fn position(arguments: &[std::ffi::OsString]) -> Option<usize> {
    let is = |argument: &std::ffi::OsString, name: &str| {
        argument.as_encoded_bytes().starts_with(b"@") && Path::new(argument).ends_with(name)
    };
    arguments.windows(2).position(|pair| is(&pair[0], GATE) && is(&pair[1], FLAGS))
}
