//! The builds before and after a layout.

pub mod flags;
