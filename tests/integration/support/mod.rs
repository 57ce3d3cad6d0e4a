//! What the tests share.

mod browser;
pub mod capture;
mod example;
mod folder;
mod guide;
mod maze;
pub mod perf_data;
mod program;
pub mod sums;
mod toolchain;

pub use browser::Browser;
pub use example::Example;
pub use folder::{Folder, Printed, assert_has, repository};
pub use guide::guide;
pub use maze::maze;
pub use program::Program;
pub use toolchain::Toolchain;
