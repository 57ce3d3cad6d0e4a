//! The layout of a run, and the folder in which it is kept, for a later build to apply alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Product;
use crate::binary::{Compiler, Linked};
use crate::emit::{ClusterFile, Dialect, Linker, ListedFunction, OrderFile, PartKind, split_symbol};
use crate::job::{Files, Subject};
use crate::output;
use crate::toolchain::flags::LayoutFiles;

const CLUSTERS: &str = "layout.clusters";
const ORDER: &str = "layout.order";
const SETTINGS: &str = "layout.json";

/// All that a rebuild needs.
pub struct Kept {
    pub clusters: ClusterFile,
    order: OrderFile,
    settings: Settings,
    /// How much each function ran. A layout that was read from its folder does not say, and all count the same.
    weights: FxHashMap<Vec<u8>, u64>,
    /// The weight of the functions that have been taken out.
    weight_left_alone: u64,
    /// The share of the recorded work that it reached before that, or 1 if that is not known.
    pub coverage: f64,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    compiler: Compiler,
}

/// Saved profiles by their file names, for later builds of other sources.
#[derive(Default)]
pub struct Profiles(BTreeMap<PathBuf, Vec<u8>>);

impl Kept {
    /// The layout in `files`, which were made from `subjects`.
    pub fn new(files: &Files, subjects: &[Subject], coverage: f64) -> Result<Kept> {
        let mut weights = FxHashMap::default();
        for Subject { binary, layout, .. } in subjects {
            for function in &layout.functions {
                weights.extend(binary.names(function.function).map(|name| (name.to_vec(), function.weight)));
            }
        }
        Ok(Kept {
            clusters: ClusterFile::parse(&files.clusters)?,
            order: OrderFile::parse(&files.order)?,
            settings: Settings { compiler: files.compiler },
            weights,
            weight_left_alone: 0,
            coverage,
        })
    }

    pub fn read(folder: &Path) -> Result<Kept> {
        let [clusters, order, settings] = [CLUSTERS, ORDER, SETTINGS].map(|name| folder.join(name));
        for path in [&clusters, &order, &settings] {
            fs::metadata(path).with_context(|| {
                format!("cannot read {}; make it with --train, or name its folder with --layout-dir", path.display())
            })?;
        }
        let symbols = OrderFile::read(&order)?;
        ensure!(!symbols.symbols.is_empty(), "{} is empty; make it again with --train", order.display());
        let names = symbols.symbols.iter().map(|symbol| split_symbol(symbol).0.to_vec());
        Ok(Kept {
            clusters: ClusterFile::read(&clusters)?,
            settings: serde_json::from_slice(&fs::read(&settings)?)
                .with_context(|| format!("{} is damaged; make it again with --train", settings.display()))?,
            weights: names.map(|name| (name, 1)).collect(),
            weight_left_alone: 0,
            coverage: 1.0,
            order: symbols,
        })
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

    pub fn is_empty(&self) -> bool {
        self.order.symbols.is_empty()
    }

    /// Fails if the compiler of `products` ignores this cluster file, which only an address map would show.
    pub fn check_dialect(&self, products: &[Product]) -> Result<()> {
        for product in products {
            let linked = Linked::open(product.readable(), &[])?;
            let (name, llvm) = (product.path.display(), linked.compiler.llvm);
            ensure!(
                linked.has_map() || self.clusters.dialect <= Dialect::of(llvm),
                "the layout is for LLVM {}, and {name} is built by LLVM {llvm}, which ignores it; make it again with --train",
                self.settings.compiler.llvm
            );
        }
        Ok(())
    }

    /// Where the files in `folder` are, or would be.
    pub fn paths(folder: &Path) -> [PathBuf; 2] {
        [folder.join(CLUSTERS), folder.join(ORDER)]
    }

    /// Writes the files for every linker, with `profiles`, and returns their paths.
    pub fn write(&self, folder: &Path, profiles: &Profiles) -> Result<LayoutFiles> {
        let [clusters, order] = Kept::paths(folder);
        let mut files = vec![
            (clusters.clone(), self.clusters.text()),
            (order.clone(), self.order.text()),
            (folder.join(SETTINGS), (serde_json::to_string_pretty(&self.settings)? + "\n").into()),
        ];
        for linker in [Linker::Bfd, Linker::Gold] {
            files.extend(linker.translate(&self.order).map(|text| (linker.order_path(&order), text)));
        }
        files.extend(profiles.0.iter().map(|(name, profile)| (folder.join(name), profile.clone())));
        write_into(folder, &files)?;
        Ok(LayoutFiles { clusters, order, pack_functions: false })
    }

    /// Takes the clones out of the functions called `names`, and returns how many had any.
    pub fn drop_clones(&mut self, names: &FxHashSet<Vec<u8>>) -> usize {
        let (mut count, mut new_parts) = (0, FxHashMap::default());
        for function in &mut self.clusters.functions {
            if !function.paths.is_empty() && function.names.iter().any(|name| names.contains(name)) {
                let numbers = without_clones(function);
                new_parts.extend(function.names.iter().map(|name| (name.clone(), numbers.clone())));
                count += 1;
            }
        }
        self.order.symbols.retain_mut(|symbol| {
            let (name, PartKind::Cluster(old)) = split_symbol(symbol) else { return true };
            let Some(numbers) = new_parts.get(name) else { return true };
            let new = numbers.get(old as usize).copied().flatten();
            new.map(|new| [name, format!(".__part.{new}").as_bytes()].concat()).map(|new| *symbol = new).is_some()
        });
        count
    }

    /// Leaves the blocks of these functions in the compiler's order, and returns how many had another.
    pub fn drop_block_orders(&mut self, names: &FxHashSet<Vec<u8>>) -> usize {
        let is_named = |function: &mut ListedFunction| function.names.iter().any(|name| names.contains(name));
        let dropped = Vec::from_iter(self.clusters.functions.extract_if(.., is_named));
        let aliases = FxHashSet::from_iter(dropped.iter().flat_map(|function| &function.names).map(Vec::as_slice));
        self.order.symbols.retain(|symbol| {
            let (name, part) = split_symbol(symbol);
            part == PartKind::Entry || !aliases.contains(name)
        });
        dropped.len()
    }

    /// Takes these functions out of the layout altogether.
    pub fn leave_alone(&mut self, names: &FxHashSet<Vec<u8>>) {
        self.drop_block_orders(names);
        self.order.symbols.retain(|symbol| !names.contains(split_symbol(symbol).0));
        self.weight_left_alone += names.iter().filter_map(|name| self.weights.remove(name)).sum::<u64>();
    }

    /// The share of the layout's weight that is still in it.
    pub fn share_left(&self) -> f64 {
        let left: u64 = self.weights.values().sum();
        left as f64 / (left + self.weight_left_alone).max(1) as f64
    }
}

impl Profiles {
    pub fn add(&mut self, binary: &Path, profile: Vec<u8>) {
        let name = Path::new(binary.file_name().unwrap_or_default());
        self.0.entry(name.with_added_extension("profile")).or_insert(profile);
    }

    /// Writes them alone, after a failure, and returns their paths. The profiles of the layout in `folder` stay.
    pub fn write_unapplied(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let has_layout = folder.join(CLUSTERS).exists();
        let path =
            |name: &PathBuf| folder.join(if has_layout { name.with_extension("new.profile") } else { name.into() });
        let files = Vec::from_iter(self.0.iter().map(|(name, profile)| (path(name), profile.clone())));
        if !files.is_empty() {
            write_into(folder, &files)?;
        }
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }
}

fn write_into(folder: &Path, files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    output::write_all(files, &[])
}

/// Removes a function's clones, and returns the new number of each of its clusters that is left. A block that is listed
/// only as a clone takes that clone's place, since it would otherwise count as cold.
fn without_clones(function: &mut ListedFunction) -> Vec<Option<usize>> {
    let originals = function.clusters.iter().flatten().filter(|block| block.copy == 0);
    let mut listed = FxHashSet::from_iter(originals.map(|block| block.id));
    let mut numbers = Vec::new();
    function.paths.clear();
    for mut cluster in std::mem::take(&mut function.clusters) {
        cluster.retain_mut(|block| std::mem::take(&mut block.copy) == 0 || listed.insert(block.id));
        numbers.push((!cluster.is_empty()).then_some(function.clusters.len()));
        function.clusters.extend((!cluster.is_empty()).then_some(cluster));
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout() -> Kept {
        let clusters = b"v1\nf f\np 0 1 2\np 3 1\nc 0 1.1 2.1\nc 1.2\nc 3 1\nf g\nc 0 2\n";
        Kept {
            clusters: ClusterFile::parse(clusters).unwrap(),
            order: OrderFile::parse(b"f.__part.2\ng\nf\nf.__part.1\nf.cold\ng.cold\n").unwrap(),
            settings: Settings { compiler: Compiler::identify(b"", None) },
            weights: FxHashMap::from_iter([(b"f".to_vec(), 3), (b"g".to_vec(), 1)]),
            weight_left_alone: 0,
            coverage: 1.0,
        }
    }

    fn texts(layout: &Kept) -> [String; 2] {
        [layout.clusters.text(), layout.order.text()].map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn each_step_takes_more_from_one_function() {
        let (mut layout, names) = (layout(), FxHashSet::from_iter([b"f".to_vec()]));
        assert_eq!([layout.drop_clones(&names), layout.drop_clones(&names)], [1, 0]);
        assert_eq!(texts(&layout), ["v1\nf f\nc 0 2\nc 3 1\nf g\nc 0 2\n", "f.__part.1\ng\nf\nf.cold\ng.cold\n"]);
        assert_eq!(layout.drop_block_orders(&names), 1);
        assert_eq!(texts(&layout), ["v1\nf g\nc 0 2\n", "g\nf\ng.cold\n"]);
        layout.leave_alone(&names);
        assert_eq!((&texts(&layout)[1][..], layout.share_left()), ("g\ng.cold\n", 0.25));
    }
}
