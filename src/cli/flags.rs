//! `hotblocks flags`.

use std::ffi::OsString;
use std::path::{PathBuf, absolute};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};

use crate::binary::{Compiler, Driver};
use crate::emit::Linker;
use crate::toolchain::Banner;
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles, OLDEST_LLVM, quoted};

/// Prints the flags of the build to profile, or with --clusters and --order, those of the rebuild
#[derive(clap::Args)]
pub struct Arguments {
    /// Print only the flags of this step, as one line
    #[arg(value_enum)]
    step: Option<Step>,
    /// The clang or rustc to ask for its version
    #[arg(long, value_name = "PROGRAM", env = "CC", default_value = "clang")]
    compiler: OsString,
    /// Run no compiler, and print the flags for this major version of clang
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(i64::from(OLDEST_LLVM)..))]
    llvm_version: Option<u32>,
    /// The linker
    #[arg(long, value_enum, default_value_t)]
    linker: Linker,
    /// The build's link-time optimisation
    #[arg(long, value_enum, default_value_t)]
    lto: Lto,
    /// The cluster file to apply
    #[arg(long, value_name = "FILE", requires = "order")]
    clusters: Option<PathBuf>,
    /// The symbol order to apply
    #[arg(long, value_name = "FILE", requires = "clusters")]
    order: Option<PathBuf>,
    /// Leave out the padding between functions. This breaks a program that keeps flags in function pointers
    #[arg(long, requires = "clusters")]
    pack_functions: bool,
    /// Print JSON lists, which need no shell to read them
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Step {
    Compile,
    Link,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Lto {
    #[default]
    #[value(alias = "off")]
    None,
    Thin,
    #[value(alias = "fat")]
    Full,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { step, compiler, llvm_version, linker, lto, clusters, order, pack_functions, json } = arguments;
    let compiler = llvm_version.map_or_else(|| ask(&compiler), |llvm| Ok(Compiler { driver: Driver::Clang, llvm }))?;
    let layout = match clusters.zip(order) {
        Some((clusters, order)) => {
            Some(LayoutFiles { clusters: absolute(clusters)?, order: absolute(order)?, pack_functions })
        }
        None => None,
    };
    for path in layout.iter().flat_map(|layout| [&layout.clusters, &layout.order]) {
        ensure!(path.to_str().is_some(), "{} is not UTF-8; choose another path", path.display());
        ensure!(
            json || compiler.driver != Driver::Rustc || !path.to_string_lossy().contains(char::is_whitespace),
            "{} has white space, at which Cargo cuts RUSTFLAGS; move the file, or put the list that --json prints into \
             `rustflags` in Cargo's config",
            path.display()
        );
    }
    let flags::Flags { compile, mut link, link_with_lto } = flags::for_build(compiler, linker, layout.as_ref());
    if lto != Lto::None && !link_with_lto.is_empty() {
        // These flags are for this linker alone.
        link.extend(layout.is_none().then(|| format!("-fuse-ld={}", linker.name())));
        link.extend(link_with_lto);
    }
    let text = match (step, json) {
        (Some(Step::Compile), false) => quoted(&compile),
        (Some(Step::Link), false) => quoted(&link),
        (None, false) => format!("compile:  {}\nlink:     {}", quoted(&compile), quoted(&link)),
        (Some(Step::Compile), true) => serde_json::to_string(&compile)?,
        (Some(Step::Link), true) => serde_json::to_string(&link)?,
        (None, true) => serde_json::json!({ "compile": compile, "link": link }).to_string(),
    };
    super::print(&(text + "\n")).map(|()| ExitCode::SUCCESS)
}

/// Like `CC`, `compiler` may be several words, as in `ccache clang`.
fn ask(compiler: &OsString) -> Result<Compiler> {
    let name = compiler.display().to_string();
    let words = shlex::split(&name).filter(|words| !words.is_empty() && !PathBuf::from(compiler).exists());
    let words = words.map_or(vec![compiler.clone()], |words| words.into_iter().map(OsString::from).collect());
    let banner = Banner::of(Command::new(&words[0]).args(&words[1..]));
    let banner = banner.with_context(|| format!("cannot run {name}; name the compiler with --compiler"))?;
    match banner.clang() {
        Some(llvm @ OLDEST_LLVM..) => Ok(Compiler { driver: Driver::Clang, llvm }),
        Some(llvm) => bail!("{name} is clang {llvm}, which is too old; use clang {OLDEST_LLVM} or later"),
        None if banner.0.starts_with("rustc ") => Ok(Compiler { driver: Driver::Rustc, llvm: FIRST_WITH_MAP_FLAG }),
        None if banner.0.contains("Free Software Foundation") && banner.0.contains("copying conditions") => {
            bail!(
                "{name} is GCC, which cannot take a layout; use clang {OLDEST_LLVM} or later, and name it with --compiler"
            )
        }
        None => bail!("{name} is neither clang nor rustc; name one of them with --compiler"),
    }
}
