//! The recordings that the single steps gather, in a folder for each build.

use std::fs;
use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;

use crate::binary::Binary;
use crate::optimize::Product;

const EXTENSION: &str = "data";

/// The folder of all recordings of a workspace.
pub struct Recordings(pub PathBuf);

impl Recordings {
    fn folder(&self, products: &[Product]) -> Result<PathBuf> {
        let id = |product: &Product| Ok(Binary::open(product.readable(), &[])?.build_id().map(|id| id.0.clone()));
        let ids: Vec<_> = products.iter().map(id).collect::<Result<_>>()?;
        Ok(self.0.join(format!("{:016x}", FxBuildHasher.hash_one(ids))))
    }

    /// A name for one more recording of `products`, which no run at the same time gets.
    pub fn next(&self, products: &[Product]) -> Result<PathBuf> {
        let folder = self.folder(products)?;
        fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let number = list(&folder)?.len() + 1;
        Ok(folder.join(format!("{number}-{}.{EXTENSION}", std::process::id())))
    }

    /// The recordings of this very build.
    pub fn of(&self, products: &[Product]) -> Result<Vec<PathBuf>> {
        list(&self.folder(products)?)
    }

    /// Whether any build may have been recorded.
    pub fn exist(&self) -> bool {
        self.0.exists()
    }

    /// Removes them all.
    pub fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_context(|| format!("cannot remove {}", self.0.display())),
        }
    }
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension() == Some(EXTENSION.as_ref()));
    paths.sort();
    Ok(paths)
}
