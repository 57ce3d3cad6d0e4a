//! Where the loop's layout comes from: a training run, earlier recordings, or an earlier layout.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Event, Product, Runner, Task, distinct};
use crate::job::Job;
use crate::samples::{self, Format};

/// Where the layout comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A recording of this command.
    Training {
        /// The command.
        task: Task,
        /// As for `hotblocks record --density`.
        density: f64,
    },
    /// Recordings or saved profiles that are there already.
    Recordings {
        /// The files.
        paths: Vec<PathBuf>,
        /// The binaries that were recorded. By default those that the first build replaces, or else those that it makes.
        profiled: Vec<PathBuf>,
    },
    /// The files that an earlier run left in [`Optimizer::folder`](super::Optimizer::folder).
    Kept,
}

/// A file to lay out from.
pub struct Input {
    pub path: PathBuf,
    /// What the user knows it by.
    pub name: PathBuf,
}

impl Source {
    /// The inputs that are there already. Recordings are saved against their binaries now, before a build replaces the
    /// `existing` ones.
    pub(super) fn gather(&self, existing: &[PathBuf], runner: &Runner) -> Result<Vec<Input>> {
        let Source::Recordings { paths, profiled } = self else { return Ok(Vec::new()) };
        let as_given = |path: &PathBuf| Input { path: path.clone(), name: path.clone() };
        let (mut inputs, mut recordings) = (Vec::new(), Vec::new());
        for path in paths {
            let kind = path.metadata().with_context(|| format!("cannot open {}; check the path", path.display()))?;
            ensure!(kind.is_file() || kind.is_dir(), "{} can be read only once; copy it into a file", path.display());
            match samples::Source::open(path)?.format {
                Format::Saved => inputs.push(as_given(path)),
                _ => recordings.push(path.clone()),
            }
        }
        if recordings.is_empty() {
            return Ok(inputs);
        }

        let (given, mut failures) = (inputs.len(), Vec::new());
        for binary in distinct(if profiled.is_empty() { existing } else { profiled }) {
            match save(&binary, &recordings) {
                Ok(profile) => {
                    let path = runner.scratch().join(format!("{}.profile", inputs.len()));
                    fs::write(&path, profile)?;
                    inputs.push(Input { path, name: binary });
                }
                Err(error) if !profiled.is_empty() => failures.push(error),
                Err(_) => {}
            }
        }
        if inputs.len() == given {
            if let Some(error) = failures.pop() {
                return Err(error);
            }
            inputs.extend(recordings.iter().map(as_given));
        }
        failures.iter().for_each(|error| runner.note(format!("passing over {error:#}")));
        Ok(inputs)
    }

    /// Records the training, if there is one, with the program `hotblocks`. That is a process of its own, since the
    /// recorder takes over the signals and the children of the one it is in.
    pub(super) fn train(&self, hotblocks: &Path, products: &[Product], runner: &Runner) -> Result<Vec<PathBuf>> {
        let Source::Training { task, density } = self else { return Ok(Vec::new()) };
        runner.tell(Event::Step("train", &task.text(products)));
        let recording = runner.scratch().join("training.data");
        let only = if let [only] = products { Some(std::path::absolute(&only.path)?) } else { None };
        let command = recorder(hotblocks, *density, &recording, only.as_deref(), task.words(products));
        runner.run("the training command", command).map(|()| vec![recording])
    }

    /// What to do if the inputs give no layout.
    pub(super) fn cure(&self) -> &'static str {
        match self {
            Source::Training { .. } => {
                "the training gave no profile; make --train run that very binary, for a second or more"
            }
            _ => "the recording does not fit this build; give --profiled-binary the binary that was recorded",
        }
    }
}

/// The command by which the program `hotblocks` records `words` into `output`, perhaps for `only` one binary.
pub fn recorder(hotblocks: &Path, density: f64, output: &Path, only: Option<&Path>, words: Vec<OsString>) -> Command {
    let mut command = Command::new(hotblocks);
    command.arg0("hotblocks").args(["record", "--density", &density.to_string(), "--output"]).arg(output);
    command.args(only.into_iter().flat_map(|binary| [Path::new("--binary"), binary])).arg("--").args(words);
    command
}

/// The saved profile of `binary`.
pub fn save(binary: &Path, recordings: &[PathBuf]) -> Result<Vec<u8>> {
    let job = Job { binaries: vec![binary.into()], recordings: recordings.into(), ..Job::default() };
    Ok(job.save(&|_, _, _| {})?.profile.into_bytes())
}
