//! The builds of a Rust project, on stable Cargo.

mod messages;
mod options;
mod probe;
mod recordings;
mod rustflags;
mod strip;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
pub use options::Options;
pub use probe::Setup;
pub use recordings::Recordings;

use self::messages::{Artifact, Messages, Workspace};
use super::runner::Printed;
use super::{Build, Built, Complaint, Event, Failed, Product, Runner, Stage, Trouble, retry, shortened};
use crate::toolchain::flags;
use crate::{output, part_names};

/// What parts the flags in `CARGO_ENCODED_RUSTFLAGS`.
const SEPARATOR: &str = "\x1f";

/// A workspace, and what to build of it.
pub struct Cargo {
    /// How Cargo builds it.
    pub setup: Setup,
    /// Whether the first binary is going to be run, so that it must be clear which one that is.
    pub runs_first: bool,
    /// Whether the recordings of the single steps may take the place of running the first binary.
    pub uses_recordings: bool,
    options: Options,
    workspace: Workspace,
}

impl Cargo {
    /// Asks Cargo about the workspace and its settings. Nothing of the workspace is built.
    pub fn new(options: Options, runner: &Runner) -> Result<Cargo> {
        let mut command = options.command("metadata");
        command.args(["--no-deps", "--format-version=1"]).args(options.place());
        let mut workspace: Workspace = serde_json::from_slice(&runner.output("cargo metadata", command)?.stdout)
            .context("cannot read the output of cargo metadata; update Rust")?;
        if let Some(folder) = &options.target_dir {
            workspace.target_directory = std::path::absolute(folder)?;
        }
        let setup = Setup::probe(&options, &workspace.workspace_root.join("Cargo.toml"), runner)?;
        if let Some(linker) = setup.replaced_linker {
            runner.tell(Event::Note(&format!("{linker} cannot take a layout, so lld links instead")));
        }
        Ok(Cargo { setup, runs_first: false, uses_recordings: false, options, workspace })
    }

    /// Builds with an address map.
    pub fn build_baseline(&mut self, runner: &Runner) -> Result<Vec<Product>> {
        self.build(Stage::Profile, runner)?.products()
    }

    /// Where its layout files are kept by default: beside its sources, to be committed with them.
    pub fn layout_folder(&self) -> PathBuf {
        shortened(&self.workspace.workspace_root.join("hotblocks-layout"))
    }

    /// The recordings that are kept in its target folder.
    pub fn recordings(&self) -> Recordings {
        Recordings(shortened(&self.workspace.target_directory.join("hotblocks/recordings")))
    }

    /// If `product` is stripped, keeps the copy with its symbols in the target folder, and returns where.
    pub fn keep_unstripped(&self, product: &Product) -> Result<Option<PathBuf>> {
        let Some(copy) = &product.unstripped else { return Ok(None) };
        let folder = self.workspace.target_directory.join("hotblocks/unstripped").join(&self.setup.subfolder);
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let path = shortened(&folder.join(copy.file_name().unwrap_or_default()));
        output::write_all(&[(path.clone(), std::fs::read(copy)?)], &[])?;
        Ok(Some(path))
    }

    /// The binaries that were asked for, with the one that `cargo run` would choose first.
    fn binaries(&self, artifacts: &[Artifact]) -> Result<Vec<PathBuf>> {
        let package = |artifact: &Artifact| self.workspace.packages.iter().find(|own| own.id == artifact.package_id);
        let is_default = |artifact: &Artifact| {
            package(artifact).is_some_and(|package| package.default_run.as_ref() == Some(&artifact.target.name))
        };
        let programs =
            artifacts.iter().filter_map(|artifact| Some((!is_default(artifact), artifact.executable.as_ref()?)));
        let mut programs = Vec::from_iter(programs);
        programs.sort();
        let is_clear = matches!(programs[..], [_] | [(false, _), (true, _), ..]);
        let mut paths = Vec::from_iter(programs.iter().map(|(_, path)| shortened(path)));
        if self.runs_first && !is_clear && !paths.is_empty() {
            let names = Vec::from_iter(paths.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy())));
            bail!("there are several binaries ({}); choose one with --bin, or give --train", names.join(", "));
        }
        if paths.is_empty() || self.options.lib {
            let libraries =
                artifacts.iter().filter(|artifact| artifact.target.is("cdylib") && package(artifact).is_some());
            let files = libraries.flat_map(|artifact| &artifact.filenames);
            paths.extend(files.filter(|file| file.extension() == Some("so".as_ref())).map(|file| shortened(file)));
        }
        ensure!(
            !paths.is_empty(),
            "Cargo built no binary and no cdylib; choose one with --package, --bin or --features"
        );
        ensure!(
            !self.runs_first || !programs.is_empty(),
            "a library cannot be run; give --train a command that loads it"
        );
        Ok(paths)
    }
}

impl Build for Cargo {
    fn folders(&self) -> Vec<PathBuf> {
        vec![self.workspace.workspace_root.clone(), self.workspace.target_directory.clone()]
    }

    fn expected(&self) -> Vec<PathBuf> {
        let folder = self.workspace.target_directory.join(&self.setup.subfolder);
        let targets = self.workspace.packages.iter().flat_map(|package| &package.targets);
        let names = targets.flat_map(|target| {
            let is_example = self.options.example.contains(&target.name);
            let program = format!("{}{}", if is_example { "examples/" } else { "" }, target.name);
            [target.is("bin").then_some(program), target.is("cdylib").then(|| format!("lib{}.so", target.name))]
        });
        names.flatten().map(|name| shortened(&folder.join(name))).collect()
    }

    /// The flags differ from stage to stage and from run to run, so Cargo reuses no code that lacks them.
    fn build(&mut self, stage: Stage, runner: &Runner) -> Result<Built> {
        let (step, layout) = match stage {
            Stage::Profile => ("build", None),
            Stage::Layout(files) => ("rebuild", Some(files)),
        };
        let arguments = [self.options.manner(), self.options.place(), self.options.selection()].concat();
        let words = Vec::from_iter(arguments.iter().map(|word| word.display().to_string()));
        runner.tell(Event::Step(step, &format!("cargo build {}", flags::quoted(&words))));
        let mut command = self.options.command("build");
        command.args(arguments).arg(Messages::FORMAT);
        command.env("CARGO_ENCODED_RUSTFLAGS", rustflags::for_build(&self.setup, layout).join(SEPARATOR));
        let printed = runner.output(&format!("the {step}"), command);
        if let Some(diagnostics) = layout.and_then(|_| diagnostics_of_layout(&printed)) {
            runner.check()?;
            let (subject, trouble) = ("the build".into(), Trouble::Diagnostics(diagnostics));
            return Ok(Built::Complaints(vec![Complaint { subject, functions: None, trouble }]));
        }
        let paths = self.binaries(&Messages::parse(&printed?.stdout).artifacts)?;
        // The trial build cannot see a setting that is for one package only.
        if !self.setup.strips && paths.iter().any(|path| strip::is_stripped(path)) {
            self.setup.strips = true;
            return self.build(stage, runner);
        }
        if layout.is_some() {
            paths.iter().try_for_each(|path| part_names::type_parts(path))?;
        }
        let finish = |path| match self.setup.strips {
            true => strip::strip(path, &self.setup, runner),
            false => Ok(Product { path, ..Product::default() }),
        };
        paths.into_iter().map(finish).collect::<Result<_>>().map(Built::Products)
    }

    fn recorded(&mut self, baseline: &[Product], runner: &Runner) -> Result<Vec<PathBuf>> {
        if !self.uses_recordings {
            return Ok(Vec::new());
        }
        let paths = self.recordings().of(baseline)?;
        if paths.is_empty() {
            // This compiles nothing, but fails unless it is clear which binary to run.
            self.runs_first = true;
            self.build(Stage::Profile, runner)?;
        } else {
            runner.tell(Event::Step("train", "not again, as `cargo hotblocks run` has recorded this build"));
        }
        Ok(paths)
    }

    fn how_to_add(&self) -> &'static str {
        "build it too, with --package, --bin or --lib"
    }
}

/// The errors or warnings of a rebuild, if they come from the code generator, which alone sees the layout.
fn diagnostics_of_layout(printed: &Result<Printed>) -> Option<String> {
    const SIGNS: [&str; 6] = ["LLVM ERROR", "<inline asm>", "is already defined", "<unknown>:0", "SIGSEGV", "SIGABRT"];
    match printed {
        Ok(printed) => retry::layout_warnings(&printed.stderr),
        Err(error) => {
            let output = String::from_utf8_lossy(&error.downcast_ref::<Failed>()?.output);
            SIGNS.iter().any(|sign| output.contains(sign)).then(|| output.into_owned())
        }
    }
}
