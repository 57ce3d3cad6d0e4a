//! All the names of a file: the symbolic links that lead to it, and its hard links.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Identity;
use crate::optimize::{distinct, folder_of};

/// Absolute paths.
#[derive(Serialize, Deserialize)]
pub struct Names {
    /// Where the symbolic links end.
    pub real: PathBuf,
    /// Each with its text.
    pub symbolic_links: Vec<(PathBuf, PathBuf)>,
    hard_links: Vec<PathBuf>,
}

impl Names {
    /// The names of the file at `path`, with its hard links in `trees`. There must be no circle of links.
    pub fn of(path: &Path, trees: &[PathBuf]) -> Result<Names> {
        let (mut real, mut symbolic_links) = (in_real_folder(path)?, Vec::new());
        while let Ok(text) = real.read_link() {
            let next = in_real_folder(&folder_of(&real).join(&text))?;
            symbolic_links.push((std::mem::replace(&mut real, next), text));
        }
        // A program loads a library by a name that `path` need not pass through.
        if real.file_name().is_some_and(|name| name.to_string_lossy().contains(".so")) {
            let beside = fs::read_dir(folder_of(&real)).into_iter().flatten().flatten().map(|entry| entry.path());
            let links = beside.filter_map(|link| link.read_link().ok().map(|text| (link, text)));
            symbolic_links.extend(links.filter(|(link, _)| link.canonicalize().is_ok_and(|end| end == real)));
        }
        Ok(Names { hard_links: hard_links(&real, trees), real, symbolic_links })
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.real).chain(self.symbolic_links.iter().map(|(link, _)| link))
    }

    /// Makes each link lead to the file at the real path again.
    pub fn restore_links(&self) -> Result<()> {
        for (link, text) in &self.symbolic_links {
            if link.read_link().ok().as_ref() != Some(text) {
                replace(link, |draft| symlink(text, draft))?;
            }
        }
        for link in &self.hard_links {
            if Identity::of(link) != Identity::of(&self.real) {
                replace(link, |draft| fs::hard_link(&self.real, draft))?;
            }
        }
        Ok(())
    }
}

fn in_real_folder(path: &Path) -> io::Result<PathBuf> {
    match folder_of(path).canonicalize() {
        Ok(folder) => Ok(folder.join(path.file_name().unwrap_or_default())),
        Err(_) => std::path::absolute(path),
    }
}

fn hard_links(real: &Path, trees: &[PathBuf]) -> Vec<PathBuf> {
    if !real.metadata().is_ok_and(|file| file.nlink() > 1) {
        return Vec::new();
    }
    let identity = Identity::of(real);
    let trees = trees.iter().filter_map(|tree| tree.canonicalize().ok());
    let entries = trees.flat_map(|tree| WalkDir::new(tree).same_file_system(true)).flatten();
    let same = entries.filter(|entry| entry.file_type().is_file() && entry.path() != real);
    distinct(same.map(walkdir::DirEntry::into_path).filter(|path| Identity::of(path) == identity))
}

/// Puts the link that `make` makes at `path`, in one step.
fn replace(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    let folder = folder_of(path);
    let draft = fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().make_in(folder, make));
    draft.and_then(|draft| Ok(draft.persist(path)?)).with_context(|| format!("cannot write {}", path.display()))
}
