//! Where the linker put things, in a binary that need not have an address map.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use memchr::memmem;
use object::read::elf::Sym;
use object::{LittleEndian, Object, ObjectSymbol, elf};

use super::elf::{Image, is_code};
use super::functions::Functions;
use super::symbols::is_typed_part;
use super::{Architecture, Body, Compiler, LoadedSections, Units, comment, debug_file, live_functions};
use crate::address::LinkAddress;

/// A binary's symbols, and its blocks if it has a map.
pub struct Linked {
    /// What built it.
    pub compiler: Compiler,
    /// The linker that left its mark: `LLD`, `mold`, `Wild` or `gold`. GNU ld leaves none.
    pub linker: Option<&'static str>,
    image: Image,
    debug: Option<Image>,
    functions: Functions,
}

/// A symbol in a section of code.
#[derive(Clone, Copy, Debug)]
pub struct CodeSymbol<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Where it is.
    pub address: LinkAddress,
    /// The index of its section.
    pub section: usize,
    /// Whether it is a function. The parts that LLVM splits off one are not, even after they were given that type.
    pub is_function: bool,
}

impl Linked {
    /// Opens a binary, and finds its debug file as [`Binary::open`](super::Binary::open) does.
    pub fn open(path: &Path, debug_files: &[PathBuf]) -> Result<Linked> {
        let image = Image::open(path)?;
        let debug = debug_file::find(path, &image, debug_files)?.map(|(_, debug)| debug);
        let richer = debug.as_ref().unwrap_or(&image);
        let (functions, comment) = (live_functions(&image, richer)?, comment(richer)?);
        let compiler = Compiler::identify(comment, functions.oldest_version);
        let is_named = |name: &&str| memmem::find(comment, format!("{name} ").as_bytes()).is_some();
        let gold = image.elf()?.section_by_name(".note.gnu.gold-version").map(|_| "gold");
        let linker = ["LLD", "mold", "Wild"].into_iter().find(is_named).or(gold);
        Ok(Linked { compiler, linker, image, debug, functions })
    }

    fn richer(&self) -> &Image {
        self.debug.as_ref().unwrap_or(&self.image)
    }

    /// Its instruction set.
    pub fn architecture(&self) -> Architecture {
        self.image.architecture
    }

    /// When its file was written.
    pub fn modified(&self) -> Option<SystemTime> {
        self.image.file.metadata().ok()?.modified().ok()
    }

    /// Whether any function has a record in an address map.
    pub fn has_map(&self) -> bool {
        self.functions.count() > 0
    }

    /// The symbols of its code. There are none if it is stripped.
    pub fn symbols(&self) -> Result<Vec<CodeSymbol<'_>>> {
        let (image, elf) = (self.richer(), self.richer().elf()?);
        let mut symbols = Vec::new();
        for symbol in elf.symbols() {
            let kind = symbol.elf_symbol().st_type();
            let section =
                symbol.section_index().filter(|&index| elf.section_by_index(index).is_ok_and(|it| is_code(&it)));
            if let (Some(section), elf::STT_FUNC | elf::STT_NOTYPE) = (section, kind) {
                let name = symbol.name_bytes().context("its symbols are damaged; link it again")?;
                let is_part = kind == elf::STT_FUNC && is_typed_part(symbol.elf_symbol(), || name);
                // An exported part has its local symbol too.
                if is_part && symbol.elf_symbol().st_visibility() == elf::STV_PROTECTED {
                    continue;
                }
                symbols.push(CodeSymbol {
                    name,
                    address: image.place(Some(section), symbol.elf_symbol().st_value(LittleEndian)),
                    section: section.0,
                    is_function: kind == elf::STT_FUNC && !is_part,
                });
            }
        }
        Ok(symbols)
    }

    /// The blocks of the function that starts at `entry`, without their code, if the map has them.
    pub fn body(&self, entry: LinkAddress) -> Option<Body> {
        let function = self.functions.starting_at(entry)?;
        let outline = (!self.functions.is_ambiguous(function)).then(|| self.functions.outline(function))?;
        Some(Body::new(outline, self.architecture(), |_| Vec::new()))
    }

    /// The contents of the sections that it loads.
    pub fn loaded_sections(&self) -> Result<LoadedSections<'_>> {
        Ok(LoadedSections::of(&self.image.elf()?))
    }

    /// Whether it has a section called `name`.
    pub fn has_section(&self, name: &str) -> bool {
        self.image.elf().is_ok_and(|elf| elf.section_by_name(name).is_some())
    }

    /// A symbol that only LTO makes: the file name of full LTO's one module, or a static that ThinLTO promoted.
    pub fn symbol_from_lto(&self) -> Option<&[u8]> {
        let elf = self.richer().elf().ok()?;
        let mut names = elf.symbols().filter_map(|symbol| symbol.name_bytes().ok());
        names.find(|name| *name == b"ld-temp.o" || memmem::find(name, b".llvm.").is_some())
    }

    /// Reads the compile units. There are none without debug info.
    pub fn units(&self) -> Units {
        Units::read(self.richer()).unwrap_or_default()
    }
}
