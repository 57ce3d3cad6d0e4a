//! Watches a build: looks at each compilation before it runs, and writes it down or ends the build.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::OVERRIDE;
use super::compilation::{self, Compilation, changed_since, value_of};
use super::diagnosis::CHOOSE_CLANG;
use super::gate::{self, Gate};
use super::log::{Job, Log};
use crate::emit::Linker;
use crate::toolchain::Banner;
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, OLDEST_LLVM};

/// An older one cannot split a function there.
const OLDEST_LLVM_ON_AARCH64: u32 = 19;
/// The file in which a stand-in says why the build must end.
const REFUSAL: &str = "refusal";

/// The watch over one run of the build's command.
pub struct Watch {
    folder: PathBuf,
    /// When the run began. A source that is newer may be generated, and gone again before the rebuild.
    started: SystemTime,
    gate: Gate,
    log: Log,
    records: File,
    versions: FxHashMap<OsString, u32>,
    /// The compiler that the gate's flags were chosen for.
    first: Option<(OsString, u32)>,
}

impl Watch {
    pub fn new(folder: &Path, started: SystemTime) -> Result<Watch> {
        Ok(Watch {
            folder: folder.into(),
            started,
            gate: Gate::new(folder)?,
            log: Log::new(folder)?,
            records: File::options().create(true).append(true).open(folder.join(compilation::RECORDS))?,
            versions: FxHashMap::default(),
            first: None,
        })
    }

    /// The arguments that each call of clang needs.
    pub fn arguments(&self) -> Vec<String> {
        self.gate.arguments()
    }

    /// Lets the compilations that wait go on, unless the build must end.
    pub fn look(&mut self) -> Result<()> {
        // Each compiler at this pipe was logged before it came there, so before the log is read.
        let waiting = self.gate.close_behind()?;
        let admitted = self.log.new_jobs().and_then(|jobs| jobs.into_iter().try_for_each(|job| self.admit(job)));
        let refusal = fs::read_to_string(self.folder.join(REFUSAL));
        let outcome = admitted.and_then(|()| refusal.map_or(Ok(()), |cause| Err(anyhow::Error::msg(cause))));
        if outcome.is_err() {
            // They must not run, and the pipe closes when this process ends.
            std::mem::forget(waiting);
        }
        outcome
    }

    fn admit(&mut self, Job { mut words, is_doubtful }: Job) -> Result<()> {
        // A command can opt out of our flags, and is still logged.
        let Some(place) = gate::position(&words) else { return Ok(()) };
        words.drain(place..place + 2);
        let llvm = self.version(&words[0]);
        if !is_doubtful {
            check_target(&words, llvm)?;
        }
        self.choose_flags(&words[0], llvm)?;
        let Some(mut compilation) = Compilation::new(words, llvm, is_doubtful) else { return Ok(()) };
        if changed_since(&compilation.source(), self.started) {
            compilation.source_copy = compilation::keep_source(&compilation.source(), &self.folder).ok();
        }
        Ok(self.records.write_all(&postcard::to_stdvec(&compilation)?)?)
    }

    fn version(&mut self, program: &OsString) -> u32 {
        let ask = || Banner::of(&mut Command::new(program)).ok()?.clang();
        *self.versions.entry(program.clone()).or_insert_with(|| ask().unwrap_or(FIRST_WITH_MAP_FLAG))
    }

    fn choose_flags(&mut self, program: &OsString, llvm: u32) -> Result<()> {
        let flags = |llvm| flags::for_clang(llvm, Linker::Lld, None);
        match &self.first {
            None => self.gate.set_flags(&flags(self.first.insert((program.clone(), llvm)).1)),
            Some((_, first)) if flags(*first) == flags(llvm) => Ok(()),
            Some((other, first)) => bail!(
                "the build runs clang {first} ({}) and clang {llvm} ({}), which need different flags. Use one of them \
                 throughout, or start the commands of the one that does not make the binary with `env -u {OVERRIDE}`",
                other.display(),
                program.display()
            ),
        }
    }
}

/// Has the watch in `folder` end the build, for this `cause`.
pub fn refuse(folder: &Path, cause: String) -> anyhow::Error {
    let _ = crate::output::write_all(&[(folder.join(REFUSAL), cause.clone().into())], &[]);
    anyhow::Error::msg(cause)
}

/// Fails if the compiler with these `words` makes code that it cannot give a map and a layout.
fn check_target(words: &[OsString], llvm: u32) -> Result<()> {
    let value = |flag| value_of(words, flag).unwrap_or_default().to_string_lossy();
    let (triple, program) = (value("-triple"), words[0].display());
    let processor = triple.split('-').next().unwrap_or_default();
    let is_aarch64 = matches!(processor, "aarch64" | "arm64");
    let oldest = if is_aarch64 { OLDEST_LLVM_ON_AARCH64 } else { OLDEST_LLVM };
    ensure!(llvm >= oldest, "{program} is clang {llvm}, which is too old; use clang {oldest} or later, {CHOOSE_CLANG}");

    let makes_code = words.iter().any(|word| word == "-emit-obj" || word == "-S") && value("-o") != "/dev/null";
    let is_elf = !["-windows", "-apple", "-uefi"].iter().any(|system| triple.contains(system));
    let is_x86 = matches!(processor, "x86_64" | "amd64" | "i386" | "i486" | "i586" | "i686");
    ensure!(
        !makes_code || (is_elf && (is_x86 || is_aarch64)),
        "the build compiles {} for {triple}, which has no address map. Make that code with a plain build first, or start \
         its command with `env -u {OVERRIDE}`",
        value("-main-file-name")
    );
    Ok(())
}
