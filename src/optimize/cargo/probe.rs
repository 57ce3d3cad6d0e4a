//! Finds out how Cargo would build, by having it build an empty program under the same settings.
//!
//! Flags come from one of four places, of which two are merged from any number of files, and a profile from as many.
//! Stable Cargo prints none of that. But it tells a build script the flags, and the program shows the rest.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use toml::Table;

use super::Options;
use super::messages::Messages;
use crate::binary::{Compiler, Linked};
use crate::emit::Linker;
use crate::optimize::Runner;

const PACKAGE: &str = "[package]\nname = 'hotblocks-probe'\nversion = '0.0.0'\nedition = '2021'\n[workspace]\n";
/// The user's flags may deny any lint.
const PROGRAM: &str = "//! A probe.\nfn main() {}\n";
/// The brackets keep Cargo from trimming a value.
const BUILD_SCRIPT: &str = r#"//! A probe.
fn main() {
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC", "HOST", "TARGET"] {
        println!("cargo:rustc-env=PROBED_{}=[{}]", name, std::env::var(name).unwrap_or_default());
    }
}
"#;

/// How Cargo builds under the user's settings.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The user's flags for rustc.
    pub rustflags: Vec<String>,
    /// The compiler's command.
    pub rustc: PathBuf,
    /// The toolchain's shared libraries.
    pub libraries: PathBuf,
    /// The toolchain's own lld and objcopy. Distributions leave them out of their Rust.
    pub tools: PathBuf,
    /// The triple that it builds for.
    pub target: String,
    /// The compiler, as its binaries name it.
    pub compiler: Compiler,
    /// The linker of both builds.
    pub linker: Linker,
    /// The user's linker, if it cannot take a layout, and lld stands in for it.
    pub replaced_linker: Option<&'static str>,
    /// Whether binaries are stripped of their symbols.
    pub strips: bool,
    /// Where in the target folder binaries are put.
    pub subfolder: PathBuf,
}

impl Setup {
    /// `manifest` is the workspace's, which holds the profiles.
    pub(super) fn probe(options: &Options, manifest: &Path, runner: &Runner) -> Result<Setup> {
        let mut profiles: Table =
            fs::read_to_string(manifest)?.parse().with_context(|| manifest.display().to_string())?;
        let features = profiles.remove("cargo-features").map(|list| format!("cargo-features = {list}\n"));
        profiles.retain(|key, _| key == "profile");
        let folder = runner.scratch().join("probe");
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), format!("{}{PACKAGE}{profiles}", features.unwrap_or_default()))?;
        fs::write(folder.join("src/main.rs"), PROGRAM)?;
        fs::write(folder.join("build.rs"), BUILD_SCRIPT)?;

        // It runs in the current folder, since that is where Cargo looks for its config.
        let (mut command, target) = (options.command("build"), folder.join("target"));
        command.args(options.manner()).args([Messages::FORMAT, "--quiet"]);
        command.arg("--manifest-path").arg(folder.join("Cargo.toml")).arg("--target-dir").arg(&target);
        let built = Messages::parse(&runner.output("a trial build of an empty program", command)?.stdout);
        let programs = Vec::from_iter(built.artifacts.iter().filter_map(|artifact| artifact.executable.as_ref()));
        let [program] = programs[..] else { bail!("Cargo builds for several targets; choose one with --target") };
        let told = |name: &str| {
            let value = built.variables.get(&format!("PROBED_{name}"));
            value.and_then(|value| value.strip_prefix('[')?.strip_suffix(']')).unwrap_or_default()
        };
        let Ok(linked) = Linked::open(program, &[]) else {
            bail!("no layout can be made for {}; choose a Linux --target on x86-64 or aarch64", told("TARGET"))
        };
        let mut rustc = Command::new(told("RUSTC"));
        rustc.arg("--print=sysroot");
        let libraries =
            Path::new(OsStr::from_bytes(runner.output("rustc", rustc)?.stdout.trim_ascii_end())).join("lib");
        Ok(Setup {
            rustflags: told("CARGO_ENCODED_RUSTFLAGS").split_terminator(super::SEPARATOR).map(String::from).collect(),
            rustc: told("RUSTC").into(),
            tools: libraries.join("rustlib").join(told("HOST")).join("bin"),
            libraries,
            target: told("TARGET").into(),
            compiler: linked.compiler,
            linker: if linked.linker.is_some() { Linker::Lld } else { Linker::Bfd },
            // mold and Wild take no order, and gold cannot link a map when it drops unused code.
            replaced_linker: linked.linker.filter(|&name| name != "LLD"),
            strips: super::strip::is_stripped(program),
            subfolder: program.parent().unwrap_or(program).strip_prefix(&target)?.into(),
        })
    }
}
