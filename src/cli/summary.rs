//! The summary of `layout`, with its files and the flags of the rebuild, as lines and as JSON.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf, absolute};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::findings::{describe, describe_samples};
use crate::binary::{Compiler, Driver};
use crate::emit::Linker;
use crate::job::{BinaryStats, Files, path_as_text};
use crate::toolchain::flags::{self, Flags, LayoutFiles, quoted};
use crate::{output, samples};

#[derive(Serialize)]
pub struct Summary {
    pub samples: samples::Stats,
    #[serde(serialize_with = "names")]
    pub cut_short: Vec<PathBuf>,
    pub outputs: Vec<Pair>,
}

/// One pair of files.
#[derive(Serialize)]
pub struct Pair {
    #[serde(serialize_with = "path_as_text")]
    pub clusters: PathBuf,
    #[serde(serialize_with = "path_as_text")]
    pub order: PathBuf,
    /// The equivalent of the symbol order, for a linker that needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    linker_order: Option<String>,
    compiler: Compiler,
    flags: Flags,
    /// For the C and C++ code of a binary that has Rust code too.
    #[serde(skip_serializing_if = "Option::is_none")]
    clang_flags: Option<Flags>,
    binaries: Vec<BinaryStats>,
}

impl Pair {
    pub fn new(files: &Files, clusters: PathBuf, order: PathBuf, linker: Linker) -> Result<Pair> {
        ensure!(
            !(linker.orders_sections() && output::is_standard_output(&order)),
            "--linker {} writes a second file beside the symbol order; give --order a file",
            linker.name()
        );
        // Where standard output leads is not known, so the flags leave its place open.
        let place = |path: &Path, blank: &str| match output::is_standard_output(path) {
            true => Ok(blank.into()),
            false => absolute(path),
        };
        let layout = LayoutFiles {
            clusters: place(&clusters, "CLUSTERS")?,
            order: place(&order, "ORDER")?,
            pack_functions: false,
        };
        let flags = |driver| flags::for_build(Compiler { driver, ..files.compiler }, linker, Some(&layout));
        Ok(Pair {
            linker_order: linker.orders_sections().then(|| linker.order_path(&order).display().to_string()),
            clusters,
            order,
            compiler: files.compiler,
            flags: flags(files.compiler.driver),
            clang_flags: (files.compiler.driver == Driver::Mixed).then(|| flags(Driver::Clang)),
            binaries: files.binaries.clone(),
        })
    }
}

fn names<S: serde::Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| samples::name(path)))
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        describe_samples(&self.samples, &self.cut_short, self.outputs.iter().flat_map(|pair| &pair.binaries), out)?;
        self.outputs.iter().try_for_each(|pair| pair.fmt(out))
    }
}

impl Display for Pair {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.binaries.iter().try_for_each(|binary| describe(binary, out))?;
        let (clusters, order) = (output::name(&self.clusters), output::name(&self.order));
        match &self.linker_order {
            None => writeln!(out, "wrote:    {clusters} and {order}")?,
            Some(third) => writeln!(out, "wrote:    {clusters}, {order} and {third}")?,
        }
        let is_rust = matches!(self.compiler.driver, Driver::Rustc | Driver::Mixed);
        if is_rust {
            let all = [&self.flags.compile[..], &self.flags.link].concat();
            // Cargo cuts RUSTFLAGS at every space, quoted or not.
            let has_space = all.iter().any(|flag| flag.contains(char::is_whitespace));
            let place = if has_space { "the rustflags list of .cargo/config.toml" } else { "RUSTFLAGS" };
            writeln!(out, "rebuild:  with these in {place}: {}", quoted(&all))?;
        }
        let for_clang = if is_rust { self.clang_flags.as_ref() } else { Some(&self.flags) };
        let Some(Flags { compile, link, link_with_lto }) = for_clang else { return Ok(()) };
        writeln!(out, "compile:  {}", quoted(compile))?;
        writeln!(out, "link:     {}", quoted(link))?;
        writeln!(out, "with LTO: also link with {}", quoted(link_with_lto))
    }
}
