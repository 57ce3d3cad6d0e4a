//! The objects that a link loaded, by the linker's own trace, and how to have it load others in their places.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::archive;
use crate::optimize::clang::object::Object;

/// Twice, for GNU ld to name the members of archives.
pub const TRACE_FLAGS: [&str; 2] = ["-t", "-t"];

/// The options whose value, in the next word, can look like the name of an input.
const NAME_NO_INPUT: [&str; 8] =
    ["-o", "--exclude-libs", "-exclude-libs", "--warn-backrefs-exclude", "--just-symbols", "-R", "-soname", "-h"];

/// A file that the linker read, or a member of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Absolute.
    file: OsString,
    member: Option<OsString>,
}

impl Input {
    pub fn file(&self) -> &Path {
        self.file.as_ref()
    }
}

/// Cuts what a linker in `folder` printed into its trace and the rest.
pub fn read_trace(printed: &[u8], folder: &Path) -> (Vec<Input>, Vec<u8>) {
    let (mut inputs, mut rest) = (Vec::new(), Vec::new());
    for line in printed.split_inclusive(|&byte| byte == b'\n') {
        match read_line(line.strip_suffix(b"\n").unwrap_or(line), folder) {
            Some(input) => inputs.push(input),
            None => rest.extend(line),
        }
    }
    (inputs, rest)
}

/// A line is `FILE`, or `ARCHIVE(MEMBER)`, or from GNU ld `(ARCHIVE)MEMBER`. A name may hold brackets too.
fn read_line(line: &[u8], folder: &Path) -> Option<Input> {
    let cuts = |bracket| memchr::memchr_iter(bracket, line);
    let after =
        cuts(b'(').filter(|_| line.ends_with(b")")).map(|at| (&line[..at], Some(&line[at + 1..line.len() - 1])));
    let before = cuts(b')').filter(|_| line.starts_with(b"(")).map(|at| (&line[1..at], Some(&line[at + 1..])));
    std::iter::once((line, None)).chain(after).chain(before).find_map(|(file, member)| {
        let file = folder.join(OsStr::from_bytes(file));
        file.is_file().then(|| Input { file: file.into(), member: member.map(|name| OsStr::from_bytes(name).into()) })
    })
}

/// The objects among `inputs` that are still there, in their order. Where members share a name, all of them count.
pub fn loaded(inputs: &[Input]) -> Vec<Object> {
    let mut archives: FxHashMap<&OsStr, FxHashMap<OsString, Vec<Object>>> = FxHashMap::default();
    let mut objects = Vec::new();
    for Input { file, member } in inputs {
        let Some(member) = member else {
            objects.extend(Object::open(file.as_ref()));
            continue;
        };
        let by_name = archives.entry(file).or_insert_with(|| members_by_name(file.as_ref()));
        objects.extend(Path::new(member).file_name().and_then(|name| by_name.remove(name)).unwrap_or_default());
    }
    objects.retain(|object| object.is_bitcode() || object.elf().is_some());
    objects
}

/// Linkers differ in the folder that they give a member of a thin archive.
fn members_by_name(path: &Path) -> FxHashMap<OsString, Vec<Object>> {
    let mut by_name: FxHashMap<OsString, Vec<Object>> = FxHashMap::default();
    for member in Object::open(path).as_ref().and_then(archive::members).unwrap_or_default() {
        by_name.entry(member.name.file_name().unwrap_or_default().into()).or_default().push(member);
    }
    by_name
}

/// New objects, by the hashes of those whose places they take.
pub type Replacements = FxHashMap<u128, Object>;

/// The `arguments` of a link in `folder` that read `inputs`, changed so that it reads the `replacements`. The path of
/// a copy ends in that of its original, as linker scripts go by these. Also returns the hashes of the objects that were found.
pub fn substitute(
    arguments: &[OsString],
    folder: &Path,
    inputs: &[Input],
    replacements: &Replacements,
    scratch: &Path,
) -> Result<(Vec<OsString>, FxHashSet<u128>)> {
    let was_read = FxHashSet::from_iter(inputs.iter().filter_map(|input| Path::new(&input.file).canonicalize().ok()));
    let (mut changed, mut found, mut copies) = (Vec::new(), FxHashSet::default(), FxHashMap::default());
    let mut rest = arguments;
    while !rest.is_empty() {
        let (count, candidates) = files_named(rest, arguments, folder);
        let words = rest.split_off(..count).unwrap_or_default();
        let file = candidates
            .iter()
            .filter_map(|path| Some((path, path.canonicalize().ok()?)))
            .find(|(_, real)| was_read.contains(real));
        let copy = match file {
            Some((path, real)) if !copies.contains_key(&real) => {
                let copy = copy_with(path, replacements, &mut found, scratch)?;
                copies.entry(real).or_insert(copy).clone()
            }
            Some((_, real)) => copies[&real].clone(),
            None => None,
        };
        changed.extend(copy.map_or(words.into(), |copy| vec![copy.into_os_string()]));
    }
    Ok((changed, found))
}

/// How many words the first argument of `rest` has, and the files that it may stand for, in the linker's order.
fn files_named(rest: &[OsString], all: &[OsString], folder: &Path) -> (usize, Vec<PathBuf>) {
    if let Some((count, library)) = option_value(rest, "-l", "--library") {
        let names = match library.as_bytes().strip_prefix(b":") {
            Some(name) => vec![OsStr::from_bytes(name).to_owned()],
            None => Vec::from([".so", ".a"].map(|end| ["lib".as_ref(), library, end.as_ref()].join(OsStr::new("")))),
        };
        let searched = (0..all.len()).filter_map(|start| option_value(&all[start..], "-L", "--library-path"));
        return (
            count,
            searched.flat_map(|(_, place)| names.iter().map(move |name| folder.join(place).join(name))).collect(),
        );
    }
    match rest {
        [flag, _, ..] if NAME_NO_INPUT.iter().any(|own| flag == own) => (2, Vec::new()),
        _ if rest[0].as_bytes().starts_with(b"-") => (1, Vec::new()),
        _ => (1, vec![folder.join(&rest[0])]),
    }
}

/// If `words` start with this option: how many words it has, and its value.
fn option_value<'a>(words: &'a [OsString], short: &str, long: &str) -> Option<(usize, &'a OsStr)> {
    if words[0] == short || words[0] == long {
        return Some((2, words.get(1)?));
    }
    let word = words[0].as_bytes();
    let after_long = word.strip_prefix(long.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
    Some((1, OsStr::from_bytes(after_long.or(word.strip_prefix(short.as_bytes()))?)))
}

/// A copy in `scratch` of the object or archive at `path`, with the replacements, if any is for it.
fn copy_with(
    path: &Path,
    replacements: &Replacements,
    found: &mut FxHashSet<u128>,
    scratch: &Path,
) -> Result<Option<PathBuf>> {
    let Some(file) = Object::open(path) else { return Ok(None) };
    let members = archive::members(&file);
    let mut objects = members.clone().unwrap_or_else(|| vec![file.clone()]);
    let mut is_changed = false;
    // The others are prebuilt, and not worth a hash.
    for object in objects.iter_mut().filter(|object| object.has_address_map()) {
        let hash = object.hash();
        let Some(new) = replacements.get(&hash) else { continue };
        let name = std::mem::replace(object, new.clone()).name;
        (object.name, is_changed) = (name, true);
        found.insert(hash);
    }
    if !is_changed {
        return Ok(None);
    }
    let bytes = match members {
        Some(_) => archive::rewrite(&file, &objects).with_context(|| format!("cannot copy {}", path.display()))?,
        None => objects[0].bytes().into(),
    };
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let copy = tempfile::tempdir_in(scratch)?.keep().join(PathBuf::from_iter(path.components().filter(is_name)));
    fs::create_dir_all(crate::optimize::folder_of(&copy))?;
    fs::write(&copy, bytes).with_context(|| format!("cannot write {}; make room, or set TMPDIR", copy.display()))?;
    Ok(Some(copy))
}
