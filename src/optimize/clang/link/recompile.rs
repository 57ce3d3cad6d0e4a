//! Compiles one object again, by its own command and with its own clusters.
//!
//! The new object must be the same code in another layout. A source or a header may have changed since, or the build may
//! have edited the object. Two cheap checks rule that out: no file that the compiler read is newer than the object, and
//! the two objects have the same symbols, data and instructions. Where either fails, the command gets a second chance:
//! it must make the very bytes of the old object when it is run without the layout.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use crate::emit::{ClusterFile, Linker};
use crate::optimize::Trouble;
use crate::optimize::clang::compare;
use crate::optimize::clang::compilation::{Compilation, Origin, SOURCES, changed_since, value_of};
use crate::optimize::clang::object::Object;
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles};

/// The flags that write other files than the object, with a value in the next word.
const SIDE_OUTPUTS: [&str; 10] = [
    "-dependency-file",
    "-MT",
    "-dependency-dot",
    "-header-include-file",
    "-diagnostic-log-file",
    "-serialize-diagnostic-file",
    "-opt-record-file",
    "-stack-usage-file",
    "-split-dwarf-output",
    "-o",
];
/// The same, as the starts of single words.
const JOINED_SIDE_OUTPUTS: [&str; 5] = ["-ftime-trace", "-stats-file=", "-MP", "-MV", "-R"];
const DEPENDENCIES: &str = "dependencies";

/// The new object, or why there is none.
pub type Recompiled = Result<Object, Trouble>;

/// Compiles `object` with the `clusters`, by the first of `origins` that made it. `folder` is that of the run.
pub fn recompile(object: &Object, origins: &[Origin], clusters: &ClusterFile, folder: &Path) -> Result<Recompiled> {
    let listed =
        FxHashSet::from_iter(clusters.functions.iter().flat_map(|function| &function.names).map(Vec::as_slice));
    let clusters = &clusters.text();
    let name = format!("{:032x}-{:016x}", object.hash(), xxhash_rust::xxh3::xxh3_64(clusters));
    // Another link, or another attempt at this one, may have needed the same.
    let finished = folder.join("objects").join(name);
    if let Some(done) = Object::open(&finished) {
        return Ok(Ok(done));
    }
    fs::create_dir_all(folder.join("objects"))?;
    let work = tempfile::tempdir_in(folder)?;
    let layout = LayoutFiles { clusters: work.path().join("clusters"), order: PathBuf::new(), pack_functions: false };
    fs::write(&layout.clusters, clusters)?;

    let mut reason =
        "this build did not compile it from a file in one call of clang, as it does not with -save-temps".to_owned();
    for (number, origin) in origins.iter().enumerate() {
        let replay = Replay {
            compilation: origin.compilation,
            run_folder: folder,
            work: work.path(),
            name: &finished,
            listed: &listed,
        };
        match replay.attempt(object, origin.written, &layout)? {
            Ok(new) => {
                fs::rename(&new.file, &finished)?;
                return Ok(Ok(new));
            }
            Err(Trouble::CannotRecompile(own)) if number == 0 => reason = own,
            Err(Trouble::CannotRecompile(_)) => {}
            Err(diagnostics) => return Ok(Err(diagnostics)),
        }
    }
    Ok(Err(Trouble::CannotRecompile(reason)))
}

/// Runs a compilation again, with its outputs in a folder of ours.
struct Replay<'a> {
    compilation: &'a Compilation,
    run_folder: &'a Path,
    work: &'a Path,
    /// Its last part is unique to the object and its clusters.
    name: &'a Path,
    /// The names of the functions that have clusters.
    listed: &'a FxHashSet<&'a [u8]>,
}

impl Replay<'_> {
    /// `written` is when this compilation wrote `object`, if it is known that it did.
    fn attempt(&self, object: &Object, written: Option<SystemTime>, layout: &LayoutFiles) -> Result<Recompiled> {
        let with_layout = written.map(|_| self.run(Some(layout))).transpose()?;
        if let (Some(Ok(new)), Some(written)) = (&with_layout, written)
            && self.read_only_files_older_than(written)?
            && compare::is_same_object(object, new, &|name| self.listed.contains(name))
        {
            return Ok(Ok(new.clone()));
        }
        let source = crate::optimize::shortened(&self.compilation.source());
        let reason = match self.run(None)? {
            Ok(again) if again.bytes() == object.bytes() => {
                return with_layout.map_or_else(|| self.run(Some(layout)), Ok);
            }
            Ok(_) => {
                "gives another object now: either it or a header has changed, which --clean cures, or the build edits the object"
            }
            Err(_) => "no longer compiles: the build may have removed a header or a folder",
        };
        Ok(Err(Trouble::CannotRecompile(format!("{} {reason}", source.display()))))
    }

    fn run(&self, layout: Option<&LayoutFiles>) -> Result<Recompiled> {
        let Compilation { words, folder, llvm, .. } = self.compilation;
        let output = self.work.join(if layout.is_some() { "laid-out.o" } else { "again.o" });
        let mut command = Command::new(&words[0]);
        command.current_dir(folder).env("PWD", folder).stdin(Stdio::null());
        command.args(without_side_outputs(&words[1..])).arg("-o").arg(&output);
        // With the user's own warnings off, any that is left is about the layout.
        command.args(["-w", "-MT", "object", "-sys-header-deps", "-dependency-file"]).arg(self.work.join(DEPENDENCIES));
        if layout.is_none() || *llvm >= FIRST_WITH_MAP_FLAG {
            command.args(flags::for_clang(*llvm, Linker::Bfd, None));
        }
        // The flags for GNU ld suit every linker.
        command.args(layout.into_iter().flat_map(|layout| flags::for_clang(*llvm, Linker::Bfd, Some(layout))));
        command.args(self.split_dwarf_arguments(layout.is_some()));
        if let (Some(copy), Some(source)) = (self.source_copy(), words.last()) {
            command.arg("-remap-file").arg([source, copy.as_os_str()].join(OsStr::new(";")));
        }

        let Ok(printed) = command.output() else {
            return Ok(Err(Trouble::CannotRecompile("its compiler or its folder is gone".into())));
        };
        let diagnostics = String::from_utf8_lossy(&printed.stderr).into_owned();
        let has_warned = layout.is_some() && crate::optimize::retry::layout_warnings(&printed.stderr).is_some();
        Ok(match printed.status.success() && !has_warned {
            true => Ok(Object::open(&output).context("the compiler wrote no object")?),
            false => Err(Trouble::Diagnostics(diagnostics)),
        })
    }

    /// With `-gsplit-dwarf`, the new code has debug info of its own, which must stay beside the old.
    fn split_dwarf_arguments(&self, has_layout: bool) -> Vec<OsString> {
        let value = |flag| value_of(&self.compilation.words, flag).map(Path::new);
        let (Some(known_as), Some(written_to)) = (value("-split-dwarf-file"), value("-split-dwarf-output")) else {
            return Vec::new();
        };
        if !has_layout {
            return vec!["-split-dwarf-output".into(), self.work.join("again.dwo").into()];
        }
        // An earlier result may still need its own, so the name tells one layout from another.
        let tag = xxhash_rust::xxh3::xxh3_64(self.name.file_name().unwrap_or_default().as_bytes()) as u32;
        let [known_as, written_to] =
            [known_as, written_to].map(|path| path.with_extension(format!("hotblocks-{tag:08x}.dwo")));
        vec!["-split-dwarf-file".into(), known_as.into(), "-split-dwarf-output".into(), written_to.into()]
    }

    /// The copy of a generated source, which is as the compiler read it.
    fn source_copy(&self) -> Option<PathBuf> {
        let copy = self.run_folder.join(SOURCES).join(self.compilation.source_copy.as_ref()?);
        copy.exists().then_some(copy)
    }

    fn read_only_files_older_than(&self, time: SystemTime) -> Result<bool> {
        let is_copied = |path: &Path| self.source_copy().is_some() && path == self.compilation.source();
        let mut paths =
            prerequisites(&fs::read(self.work.join(DEPENDENCIES))?).into_iter().map(|name| self.compilation.path(name));
        Ok(paths.all(|path| is_copied(&path) || !changed_since(&path, time)))
    }
}

fn without_side_outputs(mut arguments: &[OsString]) -> Vec<&OsString> {
    let mut kept = Vec::new();
    while let Some(argument) = arguments.split_off_first() {
        if SIDE_OUTPUTS.iter().any(|flag| argument == flag) {
            arguments.split_off_first();
        } else if !JOINED_SIDE_OUTPUTS.iter().any(|start| argument.as_bytes().starts_with(start.as_bytes())) {
            kept.push(argument);
        }
    }
    kept
}

/// The files after the colon of a Make rule, as clang writes one.
fn prerequisites(rule: &[u8]) -> Vec<OsString> {
    let (mut names, mut name) = (Vec::new(), Vec::new());
    let mut rest = rule;
    loop {
        rest = match rest {
            [b'\\', escaped @ (b' ' | b'#'), after @ ..] | [b'$', escaped @ b'$', after @ ..] => {
                name.push(*escaped);
                after
            }
            [b'\\', b'\n', after @ ..] | [b' ' | b'\n', after @ ..] => {
                names.push(std::mem::take(&mut name));
                after
            }
            [byte, after @ ..] => {
                name.push(*byte);
                after
            }
            [] => return names.into_iter().skip(1).filter(|name| !name.is_empty()).map(OsString::from_vec).collect(),
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_in_a_rule_are_unescaped() {
        assert_eq!(
            super::prerequisites(b"object: a\\ b.c \\\n  $$x/\\#1.h /usr/c.h\n"),
            ["a b.c", "$x/#1.h", "/usr/c.h"]
        );
    }
}
