//! An object that a link reads: a file of its own, or a member of an archive.

use std::collections::BTreeMap;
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
type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, LittleEndian>;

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

    /// Whether `other` differs in no more than a layout can change. It does if a later step of the build has edited this
    /// object, as objcopy and objtool do.
    pub fn is_same_but_for_layout(&self, other: &Object) -> bool {
        self.elf().zip(other.elf()).is_some_and(|(own, other)| {
            interface(&own) == interface(&other)
                && kinds_of_sections(&own) == kinds_of_sections(&other)
                && data(&own) == data(&other)
        })
    }
}

/// What the linker sees of an object: the name, binding, type and visibility of each symbol that is not local, and
/// whether it is defined.
fn interface<'a>(elf: &Elf<'a>) -> BTreeMap<&'a [u8], impl PartialEq> {
    let entry = |symbol: Symbol<'a, '_>| {
        let raw = symbol.elf_symbol();
        (symbol.name_bytes().unwrap_or_default(), (raw.st_info, raw.st_other, symbol.is_undefined()))
    };
    elf.symbols().filter(|symbol| !symbol.is_local()).map(entry).collect()
}

/// The first word of each section's name, since a layout only adds words to those.
fn kinds_of_sections<'a>(elf: &Elf<'a>) -> Vec<&'a [u8]> {
    // These come and go with the parts of functions.
    const OF_PARTS: [&[u8]; 6] =
        [b"debug_ranges", b"debug_rnglists", b"debug_loc", b"debug_loclists", b"symtab_shndx", b"llvm_bb_addr_map"];
    let names = elf.sections().filter(|section| section.size() > 0).filter_map(|section| section.name_bytes().ok());
    let mut kinds =
        Vec::from_iter(names.filter_map(|name| name.split(|&byte| byte == b'.').find(|word| !word.is_empty())));
    kinds.retain(|kind| !OF_PARTS.contains(kind));
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

/// The bytes of each variable, and all strings.
fn data<'a>(elf: &Elf<'a>) -> Vec<(&'a [u8], Vec<u8>)> {
    let variables = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data).filter_map(|symbol| {
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        Some((symbol.name_bytes().ok()?, section.data_range(symbol.address(), symbol.size()).ok()??))
    });
    let has_strings = |header: &elf::SectionHeader64<LittleEndian>| {
        header.sh_flags(LittleEndian).contains(elf::SHF_ALLOC | elf::SHF_STRINGS)
    };
    let sections = elf.sections().filter(|section| has_strings(section.elf_section_header()));
    let strings = sections.flat_map(|section| section.data().unwrap_or_default().split(|&byte| byte == 0));
    let all = variables.chain(strings.map(|string| (&b""[..], string)));
    let mut data = Vec::from_iter(all.map(|(name, bytes)| (name, without_times(bytes))));
    data.sort_unstable();
    data.dedup();
    data
}

/// `bytes` with each time of day blanked, since `__TIME__` differs in every compilation.
fn without_times(bytes: &[u8]) -> Vec<u8> {
    const FORM: &[u8] = b"00:00:00";
    let mut blanked = bytes.to_vec();
    for start in memchr::memchr_iter(b':', bytes).filter_map(|colon| colon.checked_sub(2)) {
        let Some(time) = blanked.get_mut(start..start + FORM.len()) else { break };
        if time.iter().zip(FORM).all(|(byte, form)| if *form == b':' { byte == form } else { byte.is_ascii_digit() }) {
            time.copy_from_slice(FORM);
        }
    }
    blanked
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
