//! `hotblocks save`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};

use super::progress::Bar;
use super::{findings, inputs, named_after};
use crate::job::Saving;
use crate::output;
use crate::report::counted;

/// Turns recordings into a small profile that outlives its build
#[derive(clap::Args)]
pub struct Arguments {
    /// The profile to write, or - for standard output [default: NAME.profile, after the binary]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print no summary and no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    inputs: inputs::Arguments,
}

pub fn run(Arguments { output, quiet, inputs }: Arguments) -> Result<ExitCode> {
    inputs.start_threads()?;
    let (job, bar) = (inputs.job(), Bar::new(quiet));
    let saving = job.save(&|recording, done, total| bar.update(recording, done, total))?;
    drop(bar);
    // A saved profile may give way to a sum that holds it. A recording may not, since it holds more.
    let recordings = job.recordings.into_iter().filter(|input| saving.matches.iter().all(|one| one.profile != *input));
    let kept: Vec<_> = recordings.chain(job.binaries).chain(job.debug_files).collect();
    write(saving, output.unwrap_or_else(|| named_after(&inputs.binary, "profile")), &kept, quiet)
}

/// Writes a profile, though not over one of the files to be `kept`, and says what it holds.
pub fn write(
    Saving { profile, matches, cut_short }: Saving,
    path: PathBuf,
    kept: &[PathBuf],
    is_quiet: bool,
) -> Result<ExitCode> {
    output::check_not_terminal(&path)?;
    let mut text: String = cut_short.iter().map(|recording| findings::cut_short(recording)).collect();
    text.extend(matches.iter().filter(|one| one.is_stale).map(findings::matched));
    let (samples, functions) = (HumanCount(profile.samples.used), counted(profile.hot_functions() as u64, "function"));
    let bytes = profile.into_bytes();
    text += &format!(
        "wrote:    {}: {samples} samples of {functions}, in {}\n",
        output::name(&path),
        HumanBytes(bytes.len() as u64)
    );
    output::write_all_durably(&[(path, bytes)], kept)?;
    if !is_quiet {
        super::say(&text);
    }
    Ok(ExitCode::SUCCESS)
}
