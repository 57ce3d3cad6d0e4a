//! Reads the members of a static library, and writes a copy of it in which some are replaced.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use object::read::archive::{ArchiveFile, ArchiveMember};
use rustc_hash::FxHashMap;

use crate::optimize::clang::object::Object;
use crate::optimize::folder_of;

const HEADER_SIZE: usize = 60;

/// The members of `archive`, or nothing if it is none.
pub fn members(archive: &Object) -> Option<Vec<Object>> {
    let file = ArchiveFile::parse(archive.bytes()).ok()?;
    file.members().map(|member| read_member(archive, &member.ok()?)).collect()
}

fn read_member(archive: &Object, member: &ArchiveMember) -> Option<Object> {
    let name = Path::new(OsStr::from_bytes(member.name()));
    if member.is_thin() {
        let mut object = Object::open(&folder_of(&archive.file).join(name))?;
        (object.file, object.name) = (archive.file.clone(), name.into());
        return Some(object);
    }
    let (start, size) = member.file_range();
    archive.member(name, start as usize..start.checked_add(size)? as usize)
}

/// An archive in GNU's format, with `members` in the places of those of `archive`. It has the same index, so that the
/// linker picks the same ones in the same order.
pub fn rewrite(archive: &Object, members: &[Object]) -> Result<Vec<u8>> {
    let file = ArchiveFile::parse(archive.bytes())?;
    // Even a thin archive has a header for each member.
    let place = |member: ArchiveMember| member.header().map(|header| std::ptr::from_ref(header).addr());
    let numbers: FxHashMap<_, usize> = file.members().flatten().map(place).zip(0..).collect();
    let mut index: Vec<(&[u8], usize)> = Vec::new();
    for symbol in file.symbols()?.into_iter().flatten() {
        let symbol = symbol?;
        index.push((
            symbol.name(),
            *numbers.get(&place(file.member(symbol.offset())?)).context("its index is damaged")?,
        ));
    }

    let (mut names, mut name_fields) = (Vec::new(), Vec::new());
    for member in members {
        name_fields.push(format!("/{}", names.len()));
        names.extend([member.name.file_name().unwrap_or_default().as_bytes(), b"/\n"].concat());
    }
    let index_size = 8 + index.iter().map(|(name, _)| 8 + name.len() + 1).sum::<usize>();
    let mut offsets = vec![object::archive::MAGIC.len() + stored_size(index_size) + stored_size(names.len())];
    members.iter().for_each(|member| offsets.push(offsets[offsets.len() - 1] + stored_size(member.bytes().len())));
    let numbers = std::iter::once(index.len()).chain(index.iter().map(|&(_, member)| offsets[member]));
    let mut table = Vec::from_iter(numbers.flat_map(|number| (number as u64).to_be_bytes()));
    table.extend(index.iter().flat_map(|(name, _)| name.iter().chain(&[0])));

    let mut bytes = object::archive::MAGIC.to_vec();
    append(&mut bytes, "/SYM64/", &table);
    append(&mut bytes, "//", &names);
    name_fields.iter().zip(members).for_each(|(name, member)| append(&mut bytes, name, member.bytes()));
    Ok(bytes)
}

fn stored_size(size: usize) -> usize {
    HEADER_SIZE + size.next_multiple_of(2)
}

fn append(bytes: &mut Vec<u8>, name: &str, contents: &[u8]) {
    let (date, owner, group, mode) = (0, 0, 0, 644);
    bytes.extend(format!("{name:16}{date:<12}{owner:<6}{group:<6}{mode:<8}{:<10}`\n", contents.len()).as_bytes());
    bytes.extend(contents);
    bytes.extend((contents.len() % 2 == 1).then_some(b'\n'));
}
