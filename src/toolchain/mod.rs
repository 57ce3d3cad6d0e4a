//! What each compiler and linker is, and the flags of each build.

mod banner;
pub mod flags;

pub use banner::Banner;
