//! The messages of the loop, whatever builds the program.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;

use super::findings::Forecast;
use super::say;
use crate::optimize::{Event, Failed, Interrupted, Optimizer, Source, Verdict};

/// Prints an event of the loop.
pub fn tell(event: Event) {
    match event {
        Event::Step(name, what) => line(name, what),
        Event::Note(note) => line("note", note),
        Event::LaidOut(outcome) => say(&Forecast(outcome).to_string()),
        Event::Verified(report) => say(&report.to_string()),
        Event::Timed(comparison) => line("timing", &comparison.to_string()),
    }
}

/// Shows the output of the step that failed. After a signal, ends by that signal, as a calling shell expects.
pub fn fail(error: anyhow::Error) -> Result<ExitCode> {
    if let Some(Failed { output, was_shown: false, .. }) = error.downcast_ref() {
        let _ = io::stderr().write_all(output);
        say(if output.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" });
    }
    let Some(interrupted @ Interrupted(signal)) = error.downcast_ref() else { return Err(error) };
    say(&format!("hotblocks: {interrupted}\n"));
    Ok(super::record::end_like(ExitStatus::from_raw(*signal as i32)))
}

/// Says which build stays.
pub fn conclude(optimizer: &Optimizer, verdict: &Verdict) {
    let paths: Vec<_> = verdict.products.iter().map(|product| product.path.display().to_string()).collect();
    let (paths, folder) = (paths.join(", "), optimizer.folder.display());
    let what = match (verdict.is_laid_out, &optimizer.source) {
        (false, _) => format!("the baseline stays at {paths}, as the layout made it slower"),
        (true, Source::Kept) => format!("optimised {paths}, with the layout in {folder}"),
        (true, _) => format!("optimised {paths}; the layout is kept in {folder}, for --apply"),
    };
    line("done", &what);
}

fn line(label: &str, text: &str) {
    say(&format!("{:10}{text}\n", format!("{label}:")));
}
