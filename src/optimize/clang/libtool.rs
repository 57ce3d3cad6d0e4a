//! Libtool links into a folder `.libs`, and gives Make a script or a note as the target.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::compilation::changed_since;
use super::object::starts_with;

/// The real program, where `path` is the script that libtool puts in its place.
pub fn real_program(path: &Path) -> Option<PathBuf> {
    let real = path.parent()?.join(".libs").join(path.file_name()?);
    (real.is_file() && starts_with(path, b"#!")).then_some(real)
}

/// Whether `path` may be a script or a note of libtool's.
pub fn is_its_own(path: &Path) -> bool {
    starts_with(path, b"#") && path.with_file_name(".libs").is_dir()
}

/// `output` of a link, and the file that Make goes by, if libtool has written one for it `since` then.
pub fn with_its_target(output: &Path, since: SystemTime) -> Vec<PathBuf> {
    let target = || {
        let top = output.parent().filter(|folder| folder.ends_with(".libs"))?.parent()?;
        let name = output.file_name()?.to_str()?;
        // A library can have a release in its name, as `libfoo-1.2.so` of `libfoo.la` has.
        let library = name.split_once(".so").map_or(name, |(stem, _)| stem);
        let stems = std::iter::once(library).chain(library.rmatch_indices('-').map(|(at, _)| &library[..at]));
        let mut candidates = std::iter::once(top.join(name)).chain(stems.map(|stem| top.join(format!("{stem}.la"))));
        candidates.find(|path| is_its_own(path) && changed_since(path, since))
    };
    std::iter::once(output.into()).chain(target()).collect()
}
