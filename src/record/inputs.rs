//! Keeps a recording from replacing a file that the recorded program needs.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Options, Target};
use crate::output;

/// Fails if the output is the program, its standard input, a file among its arguments, or any other binary.
pub fn check_output(target: &Target, options: &Options) -> Result<()> {
    let path = &options.output;
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
    let Some(existing) = identity(path).filter(|_| !output::is_standard_output(path)) else { return Ok(()) };
    let is_input = inputs(target).iter().chain(&options.binary).any(|input| identity(input) == Some(existing));
    // A shell's command line can hide which programs it runs.
    let mut magic = [0; 4];
    let is_binary =
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == object::elf::ELFMAG;
    ensure!(
        !is_input && !is_binary,
        "{} is a program or one of the recorded program's inputs; give --output another name",
        path.display()
    );
    Ok(())
}

fn inputs(target: &Target) -> Vec<PathBuf> {
    let command = match target {
        Target::Command(command) => command,
        Target::Process { pid, .. } => {
            let open_files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            return open_files.map(|entry| entry.path()).collect();
        }
    };
    let folder = command.get_current_dir().unwrap_or(Path::new("."));
    let search_path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&search_path).map(|entry| entry.join(command.get_program()));
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    // Such as `--input=FILE`.
    let values = command.get_args().filter_map(|word| Some(word.to_str()?.split_once('=')?.1.as_ref()));
    programs.chain(words.chain(values).map(|word| folder.join(word))).chain(["/dev/stdin".into()]).collect()
}
