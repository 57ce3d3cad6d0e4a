//! Finds the file that holds what was stripped from a binary.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use super::elf::Image;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The first of `given`, or of the places where gdb looks, that belongs to the binary at `path`.
pub fn find(path: &Path, binary: &Image, given: &[PathBuf]) -> Result<Option<(PathBuf, Image)>> {
    for candidate in given {
        let image = Image::open(candidate).with_context(|| format!("debug file {}", candidate.display()))?;
        if belongs(binary, &image) {
            return Ok(Some((candidate.clone(), image)));
        }
    }
    let opened =
        usual_places(path, binary).into_iter().filter_map(|place| Some((place.clone(), Image::open(&place).ok()?)));
    // A link with the binary's own name leads first to the binary.
    let has_symbols = |image: &Image| image.elf().is_ok_and(|elf| elf.symbol_table().is_some());
    Ok(opened.into_iter().find(|(_, image)| belongs(binary, image) && has_symbols(image)))
}

fn usual_places(path: &Path, binary: &Image) -> Vec<PathBuf> {
    let mut places = Vec::new();
    if let Some((name, _)) = binary.elf().ok().and_then(|elf| elf.gnu_debuglink().ok()?)
        && let Some(folder) = path.canonicalize().ok().as_deref().and_then(Path::parent)
    {
        let mirror = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        places.extend([folder, &folder.join(".debug"), &mirror].map(|folder| folder.join(OsStr::from_bytes(name))));
    }
    if let Some((first, rest)) = binary.build_id.as_ref().and_then(|id| id.0.split_first()) {
        places.push(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{}.debug", hex::encode(rest)).into());
    }
    places
}

fn belongs(binary: &Image, candidate: &Image) -> bool {
    let text = |image: &Image| image.elf().ok()?.section_by_name(".text").map(|text| (text.address(), text.size()));
    binary.build_id == candidate.build_id && text(binary) == text(candidate)
}
