//! The folder of layout files that a run leaves, and that a later build can apply alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::binary::Compiler;
use crate::emit::{ClusterFile, Linker, OrderFile};
use crate::job::Files;
use crate::output;
use crate::toolchain::flags::LayoutFiles;

const CLUSTERS: &str = "layout.clusters";
const ORDER: &str = "layout.order";
const SETTINGS: &str = "layout.json";

/// All that a rebuild needs.
pub struct Kept {
    clusters: Vec<u8>,
    order: Vec<u8>,
    settings: Settings,
    /// Saved profiles by their file names, for later builds of other sources.
    profiles: BTreeMap<PathBuf, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    compiler: Compiler,
    pack_functions: bool,
}

impl Kept {
    pub fn new(files: &Files) -> Kept {
        let settings = Settings { compiler: files.compiler, pack_functions: false };
        Kept { clusters: files.clusters.clone(), order: files.order.clone(), settings, profiles: BTreeMap::new() }
    }

    pub fn add_profile(&mut self, binary: &Path, profile: Vec<u8>) {
        let name = Path::new(binary.file_name().unwrap_or_default());
        self.profiles.entry(name.with_added_extension("profile")).or_insert(profile);
    }

    pub fn read(folder: &Path) -> Result<Kept> {
        let read = |name| {
            let path = folder.join(name);
            fs::read(&path).with_context(|| {
                format!("cannot read {}; make it with --train, or name its folder with --layout-dir", path.display())
            })
        };
        let (clusters, order) = (trimmed(&read(CLUSTERS)?), trimmed(&read(ORDER)?));
        let settings = serde_json::from_slice(&read(SETTINGS)?)
            .with_context(|| format!("{} is damaged; make it again with --train", folder.join(SETTINGS).display()))?;
        // The compiler would tell of a damaged file with a stack dump.
        ClusterFile::read(&folder.join(CLUSTERS))?;
        let path = folder.join(ORDER);
        ensure!(!OrderFile::read(&path)?.symbols.is_empty(), "{} is empty; make it again with --train", path.display());
        Ok(Kept { clusters, order, settings, profiles: BTreeMap::new() })
    }

    /// Fails, before any work is done, if [`Kept::write`] is bound to.
    pub fn check_folder(folder: &Path) -> Result<()> {
        let absolute = std::path::absolute(folder)?;
        let nearest = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
        ensure!(
            tempfile::tempfile_in(nearest).is_ok(),
            "cannot write in {}; choose another --layout-dir",
            folder.display()
        );
        Ok(())
    }

    pub fn compiler(&self) -> Compiler {
        self.settings.compiler
    }

    /// Where the files in `folder` are, or would be.
    pub fn paths(folder: &Path) -> [PathBuf; 2] {
        [folder.join(CLUSTERS), folder.join(ORDER)]
    }

    /// Writes the files for every linker, and returns their paths.
    pub fn write(&self, folder: &Path) -> Result<LayoutFiles> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let [clusters, order] = Kept::paths(folder);
        let symbols = OrderFile::parse(&self.order)?;
        let mut files = vec![
            (clusters.clone(), self.clusters.clone()),
            (order.clone(), self.order.clone()),
            (folder.join(SETTINGS), (serde_json::to_string_pretty(&self.settings)? + "\n").into()),
        ];
        for linker in [Linker::Bfd, Linker::Gold] {
            files.extend(linker.translate(&symbols).map(|text| (linker.order_path(&order), text)));
        }
        files.extend(self.profiles.iter().map(|(name, profile)| (folder.join(name), profile.clone())));
        output::write_all(&files, &[])?;
        Ok(LayoutFiles { clusters, order, pack_functions: self.settings.pack_functions })
    }
}

/// The compiler stops at some of the spaces that an editor or a checkout can leave.
fn trimmed(text: &[u8]) -> Vec<u8> {
    text.split_inclusive(|&byte| byte == b'\n')
        .flat_map(|line| line.trim_ascii().iter().chain(b"\n"))
        .copied()
        .collect()
}
