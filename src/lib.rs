//! A post-link layout optimizer.

pub mod address;
pub mod binary;
pub mod cli;
pub mod output;
pub mod perf;
pub mod samples;
