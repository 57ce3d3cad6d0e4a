//! Stands in for the linker during a build, and runs the project's own linker with the flags that suit it.
//!
//! Linker flags given to clang would make every call a link, even `clang -v` or the making of a precompiled header.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::log::jobs;
use super::{LOG_JOBS, OVERRIDE};
use crate::binary::{Image, versions_after};
use crate::emit::Linker;
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles};

/// The name by which clang calls the stand-in. CMake knows a link by it.
pub const NAME: &str = "ld";
const PLAN: &str = "plan.json";
const NOTE: &str = "note";
const STRIP_FLAGS: [&str; 5] = ["-s", "--strip-all", "-strip-all", "-x", "--discard-all"];

/// What the stand-in is to do. It lies in the same folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    layout: Option<LayoutFiles>,
    /// Outputs with names like these are copied, in case the build strips them.
    stems: Vec<String>,
    /// The user's own value of the variable that we took.
    own_override: String,
}

/// The link that clang would have run.
struct Link {
    program: PathBuf,
    arguments: Vec<OsString>,
    linker: Linker,
    /// The version of the LLVM that generates code in it, if any can.
    llvm: Option<u32>,
}

impl Plan {
    pub fn new(layout: Option<&LayoutFiles>, binaries: &[PathBuf]) -> Plan {
        let (stems, own_override) = (binaries.iter().map(|path| stem(path)).collect(), std::env::var(OVERRIDE));
        Plan { layout: layout.cloned(), stems, own_override: own_override.unwrap_or_default() }
    }

    /// Makes the stand-in in `folder`, and returns its path.
    pub fn install(&self, folder: &Path, hotblocks: &Path) -> Result<PathBuf> {
        fs::write(folder.join(PLAN), serde_json::to_vec(self)?)?;
        let stand_in = folder.join(NAME);
        std::os::unix::fs::symlink(hotblocks, &stand_in)?;
        Ok(stand_in)
    }

    /// Asks the clang that called us what it would run for the same command line, were we not there.
    fn intended_link(&self, folder: &Path) -> Result<Link> {
        let process = PathBuf::from(format!("/proc/{}", parent_id()));
        let (clang, line) = (process.join("exe").read_link()?, fs::read(process.join("cmdline"))?);
        let words: Vec<_> =
            line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        let ask = |question: &str| {
            let mut command = Command::new(&clang);
            command.arg0(words[0]).arg(question).args(&words[1..]).env(OVERRIDE, &self.own_override);
            command.env_remove(LOG_JOBS).stdin(Stdio::null()).output()
        };
        let answer = ask("-###")?.stderr;
        let mut arguments = jobs(&answer).next_back().with_context(|| String::from_utf8_lossy(&answer).into_owned())?;
        let mut program = PathBuf::from(arguments.remove(0));
        let has = |flag: &str| arguments.iter().any(|argument| argument == flag);

        let (mut linker, mut banner) = identify(&program)?;
        let obstacle = match linker {
            Linker::Mold => Some("mold takes no order"),
            Linker::Gold if has("--gc-sections") => Some("gold cannot link an address map with --gc-sections"),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            program = OsStr::from_bytes(ask("-print-prog-name=ld.lld")?.stdout.trim_ascii_end()).into();
            (linker, banner) =
                identify(&program).with_context(|| format!("{obstacle}, so lld is needed; install it"))?;
            fs::write(folder.join(NOTE), format!("{obstacle}, so both builds are linked by lld"))?;
        }
        let llvm = match linker {
            Linker::Lld => versions_after(&banner, "LLD ").next(),
            _ => versions_after(&String::from_utf8_lossy(&answer), "clang version ").next().filter(|_| has("-plugin")),
        };
        Ok(Link { program, arguments, linker, llvm })
    }

    fn added_arguments(&self, link: &Link) -> Vec<String> {
        let (layout, mut added) = (self.layout.as_ref(), Vec::new());
        if let Some(llvm) = link.llvm {
            added.extend(flags::for_lto(llvm, link.linker, layout));
            if layout.is_some() && llvm >= FIRST_WITH_MAP_FLAG {
                added.extend(flags::for_lto(llvm, link.linker, None));
            }
        }
        if !link.arguments.iter().any(|argument| argument == "-r" || argument == "--relocatable") {
            let style = link.arguments.iter().rfind(|argument| argument.as_bytes().starts_with(b"--build-id"));
            if style.is_none_or(|style| style == "--build-id=none") {
                added.extend(flags::for_linker(link.linker, None));
            }
            added.extend(layout.into_iter().flat_map(|layout| flags::for_linker(link.linker, Some(layout))));
        }
        added
    }
}

/// Does the link that clang asks of the stand-in at `own_path`.
pub fn run(own_path: &Path, arguments: &[OsString]) -> Result<ExitStatus> {
    let folder = own_path.parent().unwrap_or(own_path);
    let plan = fs::read(folder.join(PLAN)).context("only `hotblocks optimize` can use hotblocks as a linker")?;
    let plan: Plan = serde_json::from_slice(&plan)?;
    let link = plan.intended_link(folder).context("cannot tell which linker this build uses")?;
    // GNU ld must read our script before one of the project's. Of other options, the last counts.
    let (scripts, added): (Vec<_>, Vec<_>) =
        plan.added_arguments(&link).into_iter().partition(|argument| argument.starts_with("--script="));
    let command = |arguments: &[OsString]| {
        let mut command = Command::new(&link.program);
        command.args(&scripts).args(arguments).args(&added);
        command
    };

    let output = link.arguments.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| Path::new(&pair[1]));
    let is_alike =
        |output: &&Path| plan.stems.iter().any(|own| stem(output).contains(own) || own.contains(&stem(output)));
    let Some(output) = output.filter(is_alike) else { return Ok(command(arguments).status()?) };
    let mut with_symbols = arguments.to_vec();
    with_symbols.retain(|argument| !STRIP_FLAGS.iter().any(|flag| argument == flag));
    let status = command(&with_symbols).status()?;
    let Some(id) = build_id(output).filter(|_| status.success()) else { return Ok(status) };
    fs::copy(output, folder.join(&id)).context("cannot keep a copy of the binary; make room, or set TMPDIR")?;
    if with_symbols.len() == arguments.len() {
        return Ok(status);
    }
    Ok(command(arguments).arg(format!("--build-id=0x{id}")).status()?)
}

/// The copy in `folder` of the binary at `path`, if the build has stripped that.
pub(super) fn unstripped(path: &Path, folder: &Path) -> Option<PathBuf> {
    let copy = folder.join(build_id(path)?);
    (copy.metadata().ok()?.len() > path.metadata().ok()?.len()).then_some(copy)
}

/// What the links in `folder` have to tell the user.
pub(super) fn notes(folder: &Path) -> Option<String> {
    fs::read_to_string(folder.join(NOTE)).ok()
}

/// Which linker `program` is, and what it says of its version.
fn identify(program: &Path) -> Result<(Linker, String)> {
    let output = Command::new(program).arg("--version").output();
    let banner = String::from_utf8_lossy(&output.with_context(|| format!("cannot run {}", program.display()))?.stdout)
        .into_owned();
    // The first two call themselves compatible with GNU's.
    let known = [("mold ", Linker::Mold), ("LLD ", Linker::Lld), ("GNU gold", Linker::Gold), ("GNU ld", Linker::Bfd)];
    let linker = known.iter().find(|(word, _)| banner.contains(word));
    ensure!(linker.is_some(), "{} is not a linker that takes an order; link with -fuse-ld=lld", program.display());
    Ok((linker.map_or(Linker::Lld, |&(_, linker)| linker), banner))
}

fn build_id(path: &Path) -> Option<String> {
    Some(hex::encode(&Image::open(path).ok()?.build_id?.0))
}

/// `libz` for `libz.so.1`.
fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().display().to_string()
}
