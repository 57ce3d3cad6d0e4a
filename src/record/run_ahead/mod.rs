//! Run-ahead sampling: branch stacks without branch hardware.
//!
//! Every so often a thread is stopped, and the [emulator](super::emulator) works out the branches that it is about
//! to take. That path is a *burst*. The thread then goes on, unchanged, and the burst is cut into branch stacks.

mod attach;
mod burst;
mod calls;
mod memory;
mod pacing;
mod polling;
mod procfs;
mod ptrace;
mod registers;
mod sampler;
mod spaces;
mod store;
mod thread;
mod tracer;
mod trigger;
mod write;

use std::fs::File;
use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::relay::Relay;
use super::subject::supervise;
use super::{Options, Source, Target};
pub use memory::ProcessMemory;
pub use ptrace::Tracee;

pub(super) fn record(
    mut target: Target,
    options: &Options,
    relay: &Relay,
    file: &mut File,
) -> Result<(Source, Option<ExitStatus>)> {
    if let Target::Command(command) = &mut target {
        trigger::prepare(command);
    }
    let (sampler, status) = supervise(target, relay, |subject| tracer::trace(subject, options))?;
    let statistics = sampler.finish(file).with_context(|| format!("cannot write {}", options.output.display()))?;
    Ok((Source::RunAhead(statistics), status))
}
