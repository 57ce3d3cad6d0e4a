//! What the tests share.

mod folder;
mod program;
mod toolchain;

pub use folder::{Folder, repository};
pub use program::Program;
pub use toolchain::Toolchain;
