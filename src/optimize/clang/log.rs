//! The log in which clang's driver lists each job that it runs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;

use super::gate;
use crate::toolchain::Banner;

/// Its name, in the folder of a build.
pub const NAME: &str = "jobs";

/// What a build has had clang do so far.
pub struct Log(Option<Vec<u8>>);

impl Log {
    pub fn read(folder: &Path) -> Log {
        Log(fs::read(folder.join(NAME)).ok())
    }

    pub fn has_run_clang(&self) -> bool {
        self.0.is_some()
    }

    /// Each compiler with its major version, in the order of their first jobs.
    pub fn compilers(&self) -> impl Iterator<Item = (OsString, u32)> {
        let mut seen = BTreeSet::new();
        let programs = self.compilations().map(|mut job| job.swap_remove(0));
        programs.filter(move |program| seen.insert(program.clone())).filter_map(|program| {
            let version = Banner::of(&mut Command::new(&program)).ok()?.clang()?;
            Some((program, version))
        })
    }

    /// The source and the target of the first code that was made for a target where clang has no such flags as ours.
    pub fn foreign_code(&self) -> Option<(String, String)> {
        self.compilations().find_map(|job| {
            let value = |flag: &str| Some(job.windows(2).find(|pair| pair[0] == flag)?[1].display().to_string());
            let makes_code = job.iter().any(|word| word == "-emit-obj" || word == "-S") && value("-o")? != "/dev/null";
            let triple = value("-triple").filter(|triple| makes_code && !takes_our_flags(triple))?;
            Some((value("-main-file-name")?, triple))
        })
    }

    /// Those that got our flags. A command can opt out of them, and is still logged.
    fn compilations(&self) -> impl Iterator<Item = Vec<OsString>> {
        let compiles = |job: &Vec<OsString>| job.get(1).is_some_and(|mode| mode == "-cc1");
        jobs(self.0.as_deref().unwrap_or_default()).filter(compiles).filter(|job| gate::is_in(job))
    }
}

/// They are for ELF files, on x86 and aarch64.
fn takes_our_flags(triple: &str) -> bool {
    let processor = triple.split('-').next().unwrap_or_default();
    matches!(processor, "x86_64" | "amd64" | "i386" | "i486" | "i586" | "i686" | "aarch64" | "arm64")
        && !["-windows", "-apple", "-uefi"].iter().any(|system| triple.contains(system))
}

/// The commands in what clang's driver prints of its jobs, each as its words.
pub fn jobs(log: &[u8]) -> impl DoubleEndedIterator<Item = Vec<OsString>> {
    let commands = log.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
    commands.filter_map(shlex::bytes::split).map(|words| words.into_iter().map(OsString::from_vec).collect())
}
