//! A post-link layout optimizer: from a binary's basic-block address map and its branch samples, to the cluster file
//! and the symbol order with which clang and lld rebuild it faster.
//!
//! [`Job`] does all of that:
//!
//! ```
//! let job = hotblocks::Job::new("testdata/example/wordcount", "testdata/example/perf.data");
//! let outcome = job.run(&|_recording, _done, _total| {})?;
//! assert!(outcome.files[0].clusters.starts_with(b"v1\n"));
//! assert!(outcome.files[0].binaries[0].layout.taken_branches_saved > 0.1);
//! # anyhow::Ok(())
//! ```
//!
//! Its stages can be used by themselves. Each borrows the earlier ones, and returns its result with its statistics:
//!
//! ```text
//! perf.data ──► samples ──► profile ──► layout ──► emit
//!                  ▲           ▲
//!       binary ────┴───────────┘
//! ```
//!
//! ```
//! use hotblocks::{binary::Binary, profile::Profile, samples::Recording};
//!
//! let binary = Binary::open("testdata/example/wordcount".as_ref(), &[])?;
//! let recording = Recording::read("testdata/example/perf.data".as_ref(), &[(&binary).into()], &|_, _| {})?;
//! let profile = Profile::new(&binary, &recording.findings[0].counts, &Default::default());
//! assert!(profile.graphs.iter().any(|graph| binary.names(graph.function).any(|name| name == b"main")));
//! # anyhow::Ok(())
//! ```
//!
//! Work runs on rayon's current thread pool, and its result does not depend on the number of threads.

pub mod address;
pub mod binary;
pub mod cli;
pub mod emit;
pub mod job;
pub mod layout;
pub mod optimize;
pub mod output;
pub mod part_names;
pub mod perf;
pub mod profile;
pub mod record;
pub mod report;
pub mod samples;
mod sorted;
mod text;
mod threads;
pub mod toolchain;
pub mod verify;

pub use job::Job;
