//! What the tests share.

pub mod capture;
mod example;
mod folder;
pub mod perf_data;
mod program;
pub mod sums;
mod toolchain;

pub use example::Example;
pub use folder::{Folder, assert_has, repository};
pub use program::Program;
pub use toolchain::Toolchain;
