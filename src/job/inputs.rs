//! Opens the binaries and weighs what was sampled of them, or gives the reason why that cannot be done.

use anyhow::{Result, anyhow, ensure};

use super::Job;
use crate::binary::{Binary, Compiler, Driver, NoMap};
use crate::layout::{self, Effort};
use crate::profile::{self, BranchDrop, Profile, Sampled};
use crate::samples::Samples;
use crate::toolchain::flags;

impl Job {
    pub(super) fn open_binaries(&self) -> Result<Vec<Binary>> {
        ensure!(!self.binaries.is_empty() && !self.recordings.is_empty(), "name a binary and a recording");
        ensure!(
            !self.block_hashes || self.llvm_version.is_none_or(|llvm| llvm >= 22),
            "block hashes are a fatal error before LLVM 22; leave them out, or write for a later version"
        );
        let mut binaries: Vec<Binary> = Vec::new();
        for path in &self.binaries {
            let binary = Binary::open(path, &self.debug_files).map_err(with_cure)?;
            ensure!(
                !self.block_hashes || binary.functions().any(|function| !binary.block_hashes(function).is_empty()),
                "{}: its address map has no block hashes; build it with clang 22 or later and -mllvm -emit-bb-hash",
                path.display()
            );
            // A pattern such as `libz.so*` names one file several times.
            if !binaries.iter().any(|known| known.is_same(&binary)) {
                binaries.push(binary);
            }
        }
        if let Some(stray) = self
            .debug_files
            .iter()
            .find(|&file| !binaries.iter().any(|binary| binary.debug_path.as_ref() == Some(file)))
        {
            return Err(anyhow!(
                "{}: it is not the debug file of {}; name the one from the same link",
                stray.display(),
                self.binaries[0].display()
            ));
        }
        Ok(binaries)
    }

    pub(super) fn profile(
        &self,
        binaries: &[Binary],
        sampled: Vec<Sampled>,
        samples: &Samples,
    ) -> Result<Vec<Profile>> {
        let repair = !self.no_repair && self.layout.effort > Effort::Low;
        let options = profile::Options { repair, keep_unseen: layout::is_sparse(samples.stats().independent) };
        let may_be_idle = self.combine && sampled.iter().any(|sampled| !sampled.functions.is_empty());
        let weigh = |(binary, sampled): (&Binary, Sampled)| {
            if !may_be_idle {
                check_sampled(binary, &sampled, samples)?;
            }
            Ok(Profile::weigh(binary, sampled, &options))
        };
        binaries.iter().zip(sampled).map(weigh).collect()
    }
}

/// Explains why nothing was sampled of a binary, if so.
pub(super) fn check_sampled(binary: &Binary, sampled: &Sampled, samples: &Samples) -> Result<()> {
    if !sampled.functions.is_empty() {
        return Ok(());
    }
    ensure!(
        sampled.dropped.get(BranchDrop::NoMap) == 0,
        "{}: all its samples are in code with no address map; compile that code with {} too",
        binary.path.display(),
        flags::for_profiling(binary.compiler).compile.join(" ")
    );
    Err(samples.nothing_of(binary))
}

/// Adds to the error of a binary with no map the flag that its compiler needs.
fn with_cure(error: anyhow::Error) -> anyhow::Error {
    let Some(&NoMap(compiler)) = error.downcast_ref() else { return error };
    let flags = flags::for_profiling(if compiler.driver == Driver::Gcc {
        Compiler { driver: Driver::Clang, llvm: 19 }
    } else {
        compiler
    });
    let who = if compiler.driver == Driver::Gcc {
        "GCC cannot write one, so build it with clang and"
    } else {
        "build it with"
    };
    let lto = flags.link_with_lto.first().map_or(String::new(), |flag| format!(" (under LTO, link with {flag})"));
    anyhow!("{error:#}; {who} {}{lto}, and do not strip it", flags.compile.join(" "))
}
