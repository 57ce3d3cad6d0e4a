//! Tests of `hotblocks record`, which trace real programs and so need an x86-64 processor.
#![cfg(target_arch = "x86_64")]

mod contents;
mod failures;
#[allow(dead_code, reason = "the other test binary uses the rest")]
#[path = "../integration/support/folder.rs"]
mod folder;
mod hardware;
mod instructions;
mod paths;
mod signals;
mod stepper;
mod support;
mod unchanged;
