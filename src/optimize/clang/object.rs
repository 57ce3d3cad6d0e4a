//! An object that a link reads: a file of its own, or a member of an archive.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object as _, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind, elf};

use crate::binary::address_map::SECTION_TYPE;

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;
pub type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, LittleEndian>;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

#[derive(Clone)]
pub struct Object {
    /// The file that the link names: the object itself, or its archive.
    pub file: PathBuf,
    /// The object's path, or its name in the archive.
    pub name: PathBuf,
    mapped: Arc<Mmap>,
    range: Range<usize>,
}

/// A function that an object defines.
pub struct Definition<'a> {
    pub name: &'a [u8],
    pub size: u64,
    pub is_local: bool,
    pub is_weak: bool,
}

impl Object {
    /// The whole file at `path`, whatever it holds.
    pub fn open(path: &Path) -> Option<Object> {
        // SAFETY: like the linker, we assume that nobody rewrites the file meanwhile.
        let mapped = Arc::new(unsafe { Mmap::map(&path.is_file().then(|| File::open(path))?.ok()?) }.ok()?);
        Some(Object { file: path.into(), name: path.into(), range: 0..mapped.len(), mapped })
    }

    /// The member `name` of this archive, at this `range` of it.
    pub fn member(&self, name: &Path, range: Range<usize>) -> Option<Object> {
        (range.end <= self.mapped.len()).then(|| Object { name: name.into(), range, ..self.clone() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapped[self.range.clone()]
    }

    pub fn hash(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(self.bytes())
    }

    /// How a linker would name it.
    pub fn label(&self) -> String {
        let file = crate::optimize::shortened(&self.file);
        if self.file == self.name {
            file.display().to_string()
        } else {
            format!("{}({})", file.display(), self.name.display())
        }
    }

    /// Whether it is left to the linker to compile, under LTO.
    pub fn is_bitcode(&self) -> bool {
        self.bytes().starts_with(BITCODE_MAGIC)
    }

    /// Nothing, unless it is relocatable machine code.
    pub fn elf(&self) -> Option<Elf<'_>> {
        Elf::parse(self.bytes()).ok().filter(|elf| elf.kind() == ObjectKind::Relocatable)
    }

    pub fn has_address_map(&self) -> bool {
        let is_map = |header: &elf::SectionHeader64<LittleEndian>| header.sh_type(LittleEndian).0 == SECTION_TYPE;
        self.elf().is_some_and(|elf| elf.elf_section_table().iter().any(is_map))
    }

    /// Whether its compiler has left this `mark`.
    pub fn is_made_by(&self, mark: &str) -> bool {
        let comment = self.elf().and_then(|elf| elf.section_by_name(".comment")?.data().ok());
        comment.is_some_and(|comment| memmem::find(comment, mark.as_bytes()).is_some())
    }

    /// The name of its source file, without a folder.
    pub fn source_name(&self) -> Option<&OsStr> {
        let name = self.elf()?.symbols().find(|symbol| symbol.kind() == SymbolKind::File)?.name_bytes().ok()?;
        Path::new(OsStr::from_bytes(name)).file_name()
    }

    /// The functions that it defines. It may be a linked file too.
    pub fn functions(&self) -> Vec<Definition<'_>> {
        let Ok(elf) = Elf::parse(self.bytes()) else { return Vec::new() };
        let defined = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
        let definition = |symbol| {
            let symbol: Symbol = symbol;
            Some(Definition {
                name: symbol.name_bytes().ok()?,
                size: symbol.size(),
                is_local: symbol.is_local(),
                is_weak: symbol.is_weak(),
            })
        };
        defined.filter_map(definition).collect()
    }
}

/// Whether the file at `path` is an object that a C or C++ compiler made.
pub fn is_compiled_code(path: &Path) -> bool {
    let is_for_us =
        |elf: Elf| matches!(elf.architecture(), object::Architecture::X86_64 | object::Architecture::Aarch64);
    Object::open(path).is_some_and(|object| {
        object.elf().is_some_and(is_for_us) && (object.is_made_by("clang version") || object.is_made_by("GCC:"))
    })
}

pub fn is_elf(path: &Path) -> bool {
    starts_with(path, &elf::ELFMAG)
}

pub fn starts_with(path: &Path, start: &[u8]) -> bool {
    let mut head = vec![0; start.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == start
}
