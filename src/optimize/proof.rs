//! Runs the user's commands on the result: it must pass the check, and print what the baseline prints.

use anyhow::{Context, Result, bail};
use thiserror::Error;

use super::backup::Backup;
use super::timing::{self, Comparison, Side};
use super::{Event, Optimizer, Product, Runner, Task, shortened};

/// Marks the errors that show the result to be wrong, after which the baseline stays.
#[derive(Debug, Error)]
#[error("{0}")]
pub struct Rejected(String);

/// Runs `task` on the `result`, which is in its place. `option` gave the task.
pub fn check(task: &Task, option: &str, products: &[Product], result: &Backup, runner: &Runner) -> Result<()> {
    runner.tell(Event::Step("check", &task.text(products)));
    let cure = if option == "--train" { ". If that command cannot run twice, give --check another" } else { "" };
    let step = format!("the {option} command, with the layout,");
    runner.run(&step, task.command(products)).context(Rejected(format!("the result is rejected{cure}")))?;
    ensure_unchanged(result, option)
}

/// Times `test` with the baseline and with the result in turns, and compares what they print. The result is in its
/// place before and after.
pub fn compare(
    settings: &Optimizer,
    test: &Task,
    products: &[Product],
    baseline: &mut Backup,
    result: &mut Backup,
    runner: &Runner,
) -> Result<Comparison> {
    runner.tell(Event::Step("test", &test.text(products)));
    let mut outputs = [Vec::new(), Vec::new()];
    let comparison = timing::compare(settings.rounds, settings.clock, |side| {
        match side {
            Side::Baseline => result.take_out().and_then(|()| baseline.restore(None))?,
            Side::Result => baseline.take_out().and_then(|()| result.restore(None))?,
        }
        let time = |step| runner.time(step, test.command(products), settings.clock);
        let timed = match side {
            Side::Baseline => time("the test command, with the baseline,")?,
            Side::Result => {
                time("the test command, with the layout,").context(Rejected("the result is rejected".into()))?
            }
        };
        ensure_unchanged(if side == Side::Baseline { baseline } else { result }, "--test")?;
        outputs[side as usize].push(timed.output);
        Ok(timed.time)
    })?;
    baseline.take_out().and_then(|()| result.restore(None))?;
    if let Some(stream) = differing_stream(&outputs[0], &outputs[1]).filter(|_| !settings.ignores_output) {
        bail!(Rejected(format!(
            "the result is rejected: the test command prints one thing on {stream} in every run of the baseline, and \
             another with the layout. If that may differ, add --ignore-output"
        )));
    }
    Ok(comparison)
}

/// The output that never varies with the baseline, and is not always the same with the result.
fn differing_stream(baseline: &[[u64; 2]], result: &[[u64; 2]]) -> Option<&'static str> {
    let always_first = |runs: &[[u64; 2]], stream: usize| runs.iter().all(|run| run[stream] == baseline[0][stream]);
    let differs = |&stream: &usize| always_first(baseline, stream) && !always_first(result, stream);
    (0..2).find(differs).map(|stream| ["standard output", "standard error"][stream])
}

fn ensure_unchanged(build: &Backup, option: &str) -> Result<()> {
    match build.changed().map(shortened) {
        Some(path) => bail!(
            "the {option} command removed {} or wrote it anew; make it run that without building it",
            path.display()
        ),
        None => Ok(()),
    }
}
