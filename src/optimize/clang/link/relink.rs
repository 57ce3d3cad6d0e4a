//! Gives each object of a link its share of a layout, and changes the link to read the new objects.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inputs::{self, Replacements};
use super::recompile::{Recompiled, recompile};
use super::{Link, PARTIAL_LINKS, linker};
use crate::emit::{ClusterFile, OrderFile, split_symbol};
use crate::optimize::clang::compare;
use crate::optimize::clang::compilation::{Catalog, changed_since};
use crate::optimize::clang::object::Object;
use crate::optimize::{Complaint, Trouble};
use crate::part_names;
use crate::toolchain::flags::LayoutFiles;

/// Function names.
type Names<'a> = FxHashSet<&'a [u8]>;

/// A layout, and all that is known of how the objects were made.
pub struct Relinker<'a> {
    /// That of the run.
    folder: &'a Path,
    clusters: ClusterFile,
    order: OrderFile,
    catalog: Catalog,
    /// The functions of the cluster file that have each name.
    listed: FxHashMap<Vec<u8>, Vec<usize>>,
    /// By the hashes of their outputs.
    partial_links: FxHashMap<u128, Link>,
    /// Whether `dladdr` must find the parts of functions.
    exports_parts: bool,
}

/// The arguments of a link with its new objects, or what stands in the way.
pub type Relinked = Result<Vec<OsString>, Vec<Complaint>>;

impl<'a> Relinker<'a> {
    pub fn new(layout: &LayoutFiles, exports_parts: bool, folder: &'a Path) -> Result<Relinker<'a>> {
        let (clusters, mut listed) = (ClusterFile::read(&layout.clusters)?, FxHashMap::<_, Vec<_>>::default());
        for (number, function) in clusters.functions.iter().enumerate() {
            function.names.iter().for_each(|name| listed.entry(name.clone()).or_default().push(number));
        }
        let partial_links = Link::read_all(&folder.join(PARTIAL_LINKS))?.into_iter();
        Ok(Relinker {
            folder,
            clusters,
            listed,
            order: OrderFile::read(&layout.order)?,
            catalog: Catalog::read(folder)?,
            partial_links: partial_links.filter_map(|link| Some((link.hash?, link))).collect(),
            exports_parts,
        })
    }

    /// Applies the layout to the objects of `link`, which made `output` of them. New files go into `scratch`.
    pub fn apply(&self, link: &Link, output: &Object, scratch: &Path) -> Result<Relinked> {
        let ordered = self.order.symbols.iter().map(|symbol| split_symbol(symbol).0);
        let listed = self.clusters.functions.iter().flat_map(|function| &function.names).map(Vec::as_slice);
        self.replace_inputs(link, output, &ordered.chain(listed).collect(), scratch)
    }

    fn replace_inputs(&self, link: &Link, output: &Object, wanted: &Names, scratch: &Path) -> Result<Relinked> {
        let objects = inputs::loaded(&link.inputs);
        let mut shares = share_out(&objects, output, wanted);
        // The largest take longest, so they start first.
        shares.sort_by_key(|(object, _)| std::cmp::Reverse(object.bytes().len()));
        let remake = |share: &(&Object, Names)| Ok((share.0.hash(), self.remake(share.0, &share.1, scratch)?));
        let mut outcomes: FxHashMap<_, _> = shares.iter().par_bridge().map(remake).collect::<Result<_>>()?;

        let (mut replacements, mut complaints) = (Replacements::default(), Vec::new());
        for (hash, outcome) in shares.iter().filter_map(|(object, _)| outcomes.remove_entry(&object.hash())) {
            match outcome {
                Ok(new) => _ = replacements.insert(hash, new),
                Err(own) => complaints.extend(own),
            }
        }
        let (arguments, found) =
            inputs::substitute(&link.arguments, link.folder.as_ref(), &link.inputs, &replacements, scratch)?;
        for (object, names) in &shares {
            if replacements.contains_key(&object.hash()) && !found.contains(&object.hash()) {
                let reason = "the link does not name it, but reads it through a linker script or a default folder; name it on the command line";
                complaints.push(complaint(object, names, Trouble::CannotRecompile(reason.into())));
            }
        }
        Ok(if complaints.is_empty() { Ok(arguments) } else { Err(complaints) })
    }

    /// `object` with the layout of the functions `names`.
    fn remake(&self, object: &Object, names: &Names, scratch: &Path) -> Result<Result<Object, Vec<Complaint>>> {
        match self.partial_links.get(&object.hash()) {
            Some(link) => self.link_again(link, object, names, scratch),
            None => Ok(self
                .compile_again(object, names, scratch)?
                .map_err(|trouble| vec![complaint(object, names, trouble)])),
        }
    }

    fn compile_again(&self, object: &Object, names: &Names, scratch: &Path) -> Result<Recompiled> {
        let own = BTreeSet::from_iter(names.iter().filter_map(|&name| self.listed.get(name)).flatten());
        let functions = own.into_iter().map(|&number| self.clusters.functions[number].clone()).collect();
        let clusters = ClusterFile { dialect: self.clusters.dialect, functions };
        let origins = if object.has_address_map() { self.catalog.origins(object) } else { Vec::new() };
        let has_clones = clusters.functions.iter().any(|function| !function.paths.is_empty());
        match recompile(object, &origins, &clusters, self.folder)? {
            Ok(new) if has_clones && let Some(table) = compare::grown_table(object, &new) => {
                Ok(Err(Trouble::Diagnostics(format!("warning: a clone adds to the section {table}"))))
            }
            Ok(new) if self.exports_parts => {
                let file = tempfile::NamedTempFile::new_in(scratch)?;
                fs::write(&file, part_names::export_parts(new.bytes())?)?;
                Ok(Ok(Object::open(file.path()).unwrap_or(new)))
            }
            outcome => Ok(outcome),
        }
    }

    /// Repeats the partial link that made `object`.
    fn link_again(
        &self,
        link: &Link,
        object: &Object,
        names: &Names,
        scratch: &Path,
    ) -> Result<Result<Object, Vec<Complaint>>> {
        if link.inputs.iter().any(|input| changed_since(input.file(), link.ended)) {
            let reason = "the objects that it was linked from have changed or are gone";
            return Ok(Err(vec![complaint(object, names, Trouble::CannotRecompile(reason.into()))]));
        }
        let mut arguments = match self.replace_inputs(link, object, names, scratch)? {
            Ok(arguments) => super::without_dependency_file(&arguments),
            Err(complaints) => return Ok(Err(complaints)),
        };
        let output = tempfile::tempdir_in(scratch)?.keep().join("partial.o");
        arguments.extend(["-o".into(), output.clone().into()]);
        let printed =
            linker::command(link.program.as_ref(), &arguments, scratch)?.current_dir(&link.folder).output()?;
        let new = Object::open(&output).filter(|_| printed.status.success());
        ensure!(new.is_some(), "cannot link {} again: {}", object.label(), String::from_utf8_lossy(&printed.stderr));
        Ok(new.ok_or_else(Vec::new))
    }
}

/// The objects whose code the link kept for the `wanted` functions, each with the names of those.
///
/// A name alone does not tell: the linker drops unused static functions, and all but one copy of an inline or weak one.
/// So a definition counts only if the `output` has a function of its name and size. Of global ones, the first does.
fn share_out<'a>(objects: &'a [Object], output: &Object, wanted: &Names) -> Vec<(&'a Object, Names<'a>)> {
    let kept = FxHashSet::from_iter(output.functions().into_iter().map(|function| (function.name, function.size)));
    let definitions = |object: &'a Object| {
        let mut functions = object.functions();
        functions.retain(|function| wanted.contains(function.name) && kept.contains(&(function.name, function.size)));
        functions
    };
    let all: Vec<_> = objects.par_iter().map(definitions).collect();
    let strong = Names::from_iter(all.iter().flatten().filter(|it| !it.is_local && !it.is_weak).map(|it| it.name));
    let (mut taken, mut shares) = (Names::default(), Vec::new());
    for (object, mut functions) in objects.iter().zip(all) {
        functions.retain(|it| it.is_local || (!(it.is_weak && strong.contains(it.name)) && taken.insert(it.name)));
        // A static function of a prebuilt object may share a name with a hot one, but is in no layout.
        if !functions.is_empty() && (object.has_address_map() || functions.iter().any(|it| !it.is_local)) {
            shares.push((object, functions.iter().map(|function| function.name).collect()));
        }
    }
    shares
}

fn complaint(object: &Object, names: &Names, trouble: Trouble) -> Complaint {
    // An object may be a temporary file, whose name says nothing.
    let source = object.source_name().filter(|_| object.has_address_map()).map(|name| name.display().to_string());
    Complaint {
        subject: source.unwrap_or_else(|| object.label()),
        functions: Some(names.iter().map(|name| name.to_vec()).collect()),
        trouble,
    }
}
