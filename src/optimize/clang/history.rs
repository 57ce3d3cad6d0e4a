//! What earlier runs saw in a tree, so that the next one need not compile it all again.
//!
//! The objects of a watched build are never changed, and have their address maps. So their commands are all that a
//! later run needs. They are kept in the user's cache folder, and count only for objects that still have the same bytes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::iter::Either;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::compilation::{Catalog, Compilation, RECORDS, SOURCES};
use super::link::{Link, PARTIAL_LINKS};
use super::object::is_compiled_code;
use super::{Project, read_record, tree, write_record};

/// Changes with the form of the records. A history of another form counts as none.
const FILE_EXTENSION: &str = "v1";

/// That of the current folder.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    compilations: Vec<Compilation>,
    partial_links: Vec<Link>,
    /// The texts of generated sources that the build has removed, by the names of their copies.
    sources: BTreeMap<String, Vec<u8>>,
    /// For each binary, the files that the build wrote when it linked that.
    link_outputs: BTreeMap<OsString, Vec<OsString>>,
}

impl History {
    pub fn read() -> History {
        file().and_then(|path| read_record(&path)).unwrap_or_default()
    }

    /// Gives the `folder` of a new run the records of the earlier ones.
    pub fn resume(&self, folder: &Path) -> Result<()> {
        let records = self.compilations.iter().map(postcard::to_stdvec).collect::<Result<Vec<_>, _>>()?;
        fs::write(folder.join(RECORDS), records.concat())?;
        fs::create_dir(folder.join(SOURCES))?;
        self.sources.iter().try_for_each(|(name, text)| fs::write(folder.join(SOURCES).join(name), text))?;
        self.partial_links.iter().try_for_each(|link| link.write(&folder.join(PARTIAL_LINKS)))?;
        Ok(())
    }

    /// The objects in the project's tree that some other build has compiled. Nothing, if neither this history nor a build
    /// system's list can tell.
    pub fn unwatched_objects(&self, project: &Project) -> Option<Vec<PathBuf>> {
        let compare = |compilation: &Compilation| {
            let ((hash, _), path) = (compilation.result?, compilation.output().canonicalize().ok()?);
            let is_same = xxh3_128(&fs::read(&path).ok()?) == hash;
            Some(if is_same { Either::Left(path) } else { Either::Right(path) })
        };
        let (unchanged, changed): (FxHashSet<PathBuf>, Vec<PathBuf>) =
            self.compilations.par_iter().filter_map(compare).partition_map(|side| side);
        // Under LTO there is no object to know, but the link is known.
        let was_linked = self.link_outputs(&project.binaries).next().is_some();
        let is_our_tree = !unchanged.is_empty() || (was_linked && changed.is_empty());
        let listed = tree::listed_products(&project.all_folders(), &project.binaries);
        let mut objects = [listed, is_our_tree.then_some(changed)]
            .into_iter()
            .flatten()
            .reduce(|one, other| [one, other].concat())?;
        objects
            .retain(|path| path.canonicalize().is_ok_and(|path| !unchanged.contains(&path)) && is_compiled_code(path));
        Some(objects)
    }

    /// The files that the build wrote when it last linked `binaries`.
    pub fn link_outputs(&self, binaries: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
        binaries.iter().filter_map(|binary| self.link_outputs.get(&key(binary))).flatten().map(PathBuf::from)
    }

    pub fn set_link_outputs(&mut self, binary: &Path, outputs: Vec<PathBuf>) {
        let outputs = Vec::from_iter(outputs.into_iter().map(PathBuf::into_os_string));
        self.link_outputs.insert(key(binary), outputs);
    }

    /// Takes in what is still of use of the run in `folder`.
    pub fn update(&mut self, catalog: &Catalog, folder: &Path) -> Result<()> {
        let mut seen = FxHashSet::default();
        // An object that is gone may live on in an archive, or under another name. A temporary one has a new name each time.
        let is_latest = |compilation: &&Compilation| {
            let output = compilation.output();
            let is_temporary = !output.exists()
                && output.starts_with(std::env::temp_dir())
                && !output.starts_with(&compilation.folder);
            seen.insert(if is_temporary { compilation.source() } else { output })
        };
        let mut latest = Vec::from_iter(catalog.compilations.iter().rev().filter(is_latest).cloned());
        latest.reverse();
        latest.par_iter_mut().for_each(|compilation| compilation.result = compilation.result());
        let removed = latest.iter().filter(|compilation| !compilation.source().exists());
        let text = |name: &String| Some((name.clone(), fs::read(folder.join(SOURCES).join(name)).ok()?));
        self.sources = removed.filter_map(|compilation| text(compilation.source_copy.as_ref()?)).collect();
        self.compilations = latest;
        self.partial_links = Link::read_all(&folder.join(PARTIAL_LINKS))?;
        Ok(())
    }

    /// Writes it where only this user can read it, and removes those of trees that are gone.
    pub fn save(&self) -> Result<()> {
        let path = file()?;
        let folder = crate::optimize::folder_of(&path);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
        write_record(&path, self)?;
        // A link beside each history leads to its tree.
        let _ = std::os::unix::fs::symlink(std::env::current_dir()?, path.with_extension("tree"));
        let links = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|link| link.is_symlink());
        for link in links.filter(|link| matches!(link.try_exists(), Ok(false))) {
            let _ = (fs::remove_file(link.with_extension(FILE_EXTENSION)), fs::remove_file(link));
        }
        Ok(())
    }
}

fn key(binary: &Path) -> OsString {
    std::path::absolute(binary).unwrap_or_else(|_| binary.into()).into()
}

fn file() -> Result<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    let tree = xxh3_64(std::env::current_dir()?.as_os_str().as_encoded_bytes());
    Ok(cache.join(format!("hotblocks/trees/{tree:016x}.{FILE_EXTENSION}")))
}
