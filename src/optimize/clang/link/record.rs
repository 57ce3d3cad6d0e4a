//! What the stand-in writes down of each link, and what a run learns from that.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, Input};
use crate::optimize::clang::compilation::Catalog;
use crate::optimize::clang::object::Object;
use crate::optimize::clang::{read_record, write_record};
use crate::optimize::{Complaint, Product, is_of_the_system};

/// The folder with the records of the last run of the build's command.
pub const LINKS: &str = "links";
/// The folder with those of links that made objects, from all builds.
pub const PARTIAL_LINKS: &str = "partial-links";

/// A link that has been made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub program: OsString,
    /// The build's own, with no response file.
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    /// Absolute.
    pub output: OsString,
    pub inputs: Vec<Input>,
    pub ended: SystemTime,
    pub build_id: Option<String>,
    /// That of a partial link's output.
    pub hash: Option<u128>,
    pub is_named: bool,
    pub has_layout: bool,
    /// Whether the linker compiled any of its code.
    pub has_lto: bool,
    pub complaints: Vec<Complaint>,
    /// What the user should know of the linker.
    pub note: Option<String>,
}

impl Link {
    /// Writes it into `folder`, over any earlier link with the same result.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let key = [self.output.as_encoded_bytes(), self.build_id.as_deref().unwrap_or_default().as_bytes()].concat();
        write_record(&folder.join(format!("{:016x}.link", xxhash_rust::xxh3::xxh3_64(&key))), self)
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Link>> {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths = Vec::from_iter(paths.filter(|path| path.extension() == Some("link".as_ref())));
        paths.sort();
        paths.iter().map(|path| read_record(path)).collect()
    }

    /// The binary at `path`, which comes from this link. `folder` is that of the run.
    pub fn product(&self, path: PathBuf, census: &Census, folder: &Path) -> Product {
        let size = |path: &Path| path.metadata().ok().map(|found| found.len());
        let copy = self.build_id.as_ref().map(|id| super::copy_with_symbols(folder, id));
        let names = |object: &Object| {
            Vec::from_iter(object.functions().iter().map(|it| (it.name.to_vec(), object.file.clone())))
        };
        let mut prebuilt = rustc_hash::FxHashMap::from_iter(census.prebuilt.iter().flat_map(names));
        // An inline function is in many objects.
        for function in census.watched.iter().flat_map(Object::functions) {
            prebuilt.remove(function.name);
        }
        Product {
            unstripped: copy.filter(|copy| size(copy) > size(&path)),
            path,
            prebuilt,
            can_export_parts: !self.has_lto,
        }
    }

    /// Sorts the project's objects of machine code by whether they can be compiled again.
    pub fn census(&self, catalog: &Catalog, partial_links: &[Link]) -> Census {
        let mut objects = inputs::loaded(&self.inputs);
        objects.retain(|object| !object.is_bitcode() && (object.has_address_map() || !is_of_the_system(&object.file)));
        let linked = rustc_hash::FxHashSet::from_iter(partial_links.iter().filter_map(|link| link.hash));
        let is_watched = |object: &Object| {
            let is_linked = || !linked.is_empty() && linked.contains(&object.hash());
            object.has_address_map() && (catalog.may_know(object) || is_linked())
        };
        let (watched, prebuilt) = objects.into_iter().partition(is_watched);
        Census { watched, prebuilt }
    }
}

/// The project's objects in a link.
pub struct Census {
    watched: Vec<Object>,
    prebuilt: Vec<Object>,
}

impl Census {
    /// Whether most of the code that clang made is from a build that nobody watched.
    pub fn is_mostly_prebuilt(&self) -> bool {
        let size = |objects: &[Object]| -> u64 {
            let by_clang = objects.iter().filter(|object| object.is_made_by("clang version"));
            by_clang.flat_map(Object::functions).map(|function| function.size).sum()
        };
        size(&self.prebuilt) > size(&self.watched)
    }
}
