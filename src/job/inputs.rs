//! The first passes: from paths to a profile of each binary, or to the reason why there is none.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::Job;
use crate::binary::{Binary, Compiler, Driver, NoMap};
use crate::build::flags;
use crate::layout::{self, Effort};
use crate::profile::{self, Profile};
use crate::samples::{self, Recording, Samples, Target};

/// The share of a recording's branches that must fit the code, when no build id shows that it is of this build.
const LEAST_FIT_BY_NAME: f64 = 0.9;
/// The same when build ids agree. It is lower because a kernel patches its own code.
const LEAST_FIT_BY_ID: f64 = 0.5;

impl Job {
    pub(super) fn open_binaries(&self) -> Result<Vec<Binary>> {
        ensure!(!self.binaries.is_empty() && !self.recordings.is_empty(), "name a binary and a recording");
        let mut binaries: Vec<Binary> = Vec::new();
        for path in &self.binaries {
            let binary = Binary::open(path, &self.debug_files).map_err(with_cure)?;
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

    /// Also returns whether build ids showed that every sample is of these very builds.
    pub(super) fn read_recordings(
        &self,
        binaries: &[Binary],
        progress: &(dyn Fn(&Path, u64, u64) + Sync),
    ) -> Result<(Samples, bool)> {
        let mut targets: Vec<_> =
            binaries.iter().map(|binary| Target { ignore_build_id: self.ignore_build_id, ..binary.into() }).collect();
        targets[0].recorded_as = self.recorded_as.as_deref();
        let (mut samples, mut is_verified) = (Samples::new(binaries.len()), true);
        for path in &self.recordings {
            let recording = Recording::read(path, &targets, &|done, total| progress(path, done, total))?;
            for (binary, finding) in binaries
                .iter()
                .zip(&recording.findings)
                .filter(|(_, finding)| !finding.is_verified && !finding.counts.is_empty())
            {
                is_verified = false;
                // In the sum, one recording of another build would hide among the good ones.
                if self.recordings.len() > 1 {
                    let alone =
                        Profile::new(binary, &finding.counts, &profile::Options { repair: false, keep_unseen: false });
                    check_fit(binary, &alone, path, LEAST_FIT_BY_NAME)?;
                }
            }
            samples.add(path, recording, binaries)?;
        }
        Ok((samples, is_verified))
    }

    pub(super) fn profile(
        &self,
        binaries: &[Binary],
        samples: &mut Samples,
        is_verified: bool,
    ) -> Result<Vec<Profile>> {
        let repair = !self.no_repair && self.layout.effort > Effort::Low;
        let options = profile::Options { repair, keep_unseen: layout::is_sparse(samples.stats().independent) };
        let all_counts = std::mem::take(&mut samples.counts);
        let profiles: Vec<_> =
            binaries.iter().zip(all_counts).map(|(binary, counts)| Profile::new(binary, &counts, &options)).collect();
        let may_be_idle = self.combine && profiles.iter().any(|profile| !profile.graphs.is_empty());
        for (binary, profile) in binaries.iter().zip(&profiles) {
            check_fit(
                binary,
                profile,
                &self.recordings[0],
                if is_verified { LEAST_FIT_BY_ID } else { LEAST_FIT_BY_NAME },
            )?;
            if profile.graphs.is_empty() && !may_be_idle {
                let flag = flags::for_profiling(binary.compiler).compile.join(" ");
                let is_unmapped = profile.stats.dropped.get(profile::BranchDrop::NoMap) > 0;
                ensure!(
                    !is_unmapped,
                    "{}: all its samples are in code with no address map; compile that code with {flag} too",
                    binary.path.display()
                );
                return Err(samples.nothing_of(binary));
            }
        }
        Ok(profiles)
    }
}

fn check_fit(binary: &Binary, profile: &Profile, recording: &Path, least: f64) -> Result<()> {
    ensure!(
        profile.stats.fit() >= least,
        "{}: only {:.0}% of its samples in {} fit the code, so it is of another build; record this binary, or name the one that was recorded",
        samples::name(recording),
        (100.0 * profile.stats.fit()).floor(),
        binary.path.display()
    );
    Ok(())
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
