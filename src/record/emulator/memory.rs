//! A private copy of the program's memory, fetched a page at a time. Stores change only the copy.

use rustc_hash::FxHashMap;

use super::Stop;
use super::work::Work;

/// The unit in which memory is fetched.
pub const PAGE_SIZE: usize = 4096;
const PAGE: u64 = PAGE_SIZE as u64;
const SHORTCUTS: usize = 512;

/// What the program may do with a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any use faults.
    None,
    /// A store faults, and the page is a part of a file. See [`PageSource::code_version`].
    Fixed,
    /// A store faults.
    Read,
    /// Loads and stores succeed.
    ReadWrite,
}

/// Where the emulator gets the program's memory.
pub trait PageSource {
    /// Copies the page that starts at `address`.
    fn read_page(&mut self, address: u64, page: &mut [u8]) -> Access;

    /// While this stays the same from run to run, code in [`Access::Fixed`] pages is taken to be unchanged.
    fn code_version(&self) -> u64;
}

struct Page {
    /// Where its bytes lie in the arena.
    start: usize,
    access: Access,
    executed: bool,
    unknown: Option<Box<[bool; PAGE_SIZE]>>,
}

/// Leads straight to a page that has no unknown bytes.
#[derive(Clone, Copy)]
struct Shortcut {
    page: u64,
    /// Added to an address, gives its place in the arena.
    bias: u64,
}

const NO_SHORTCUT: Shortcut = Shortcut { page: u64::MAX, bias: 0 };

/// The program's memory as the emulated instructions have left it.
pub struct Memory<'a> {
    pub(super) work: &'a mut Work,
    source: &'a mut dyn PageSource,
    arena: &'a mut [u8],
    pages: FxHashMap<u64, Page>,
    loads: [Shortcut; SHORTCUTS],
    stores: [Shortcut; SHORTCUTS],
}

impl<'a> Memory<'a> {
    pub(super) fn new(source: &'a mut dyn PageSource, arena: &'a mut [u8], work: &'a mut Work) -> Self {
        let pages = FxHashMap::with_capacity_and_hasher(256, Default::default());
        Self { work, source, arena, pages, loads: [NO_SHORTCUT; SHORTCUTS], stores: [NO_SHORTCUT; SHORTCUTS] }
    }

    /// The byte at `address`, if it is readable and known.
    pub fn byte(&mut self, address: u64) -> Option<u8> {
        let mut byte = [0];
        (self.load(address, &mut byte) == Ok(false)).then_some(byte[0])
    }

    /// Fills `bytes`, and says whether any of them is unknown.
    #[inline(always)]
    pub(super) fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result<bool, Stop> {
        self.work.use_data(address);
        match follow(&self.loads, address, bytes.len()) {
            Some(start) => {
                bytes.copy_from_slice(&self.arena[start..][..bytes.len()]);
                Ok(false)
            }
            None => self.load_slowly(address, bytes),
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, address: u64, bytes: &[u8], unknown: bool) -> Result<(), Stop> {
        self.work.use_data(address);
        match follow(&self.stores, address, bytes.len()) {
            Some(start) if !unknown => {
                self.arena[start..][..bytes.len()].copy_from_slice(bytes);
                Ok(())
            }
            _ => self.store_slowly(address, bytes, unknown),
        }
    }

    /// The bytes from `address` to the end of its page. From now on a store to that page ends the burst, since it
    /// could change instructions that are already decoded.
    pub(super) fn code(&mut self, address: u64) -> Result<(&[u8], Access), Stop> {
        let page = self.page(address)?;
        page.executed = true;
        if page.unknown.is_some() {
            return Err(Stop::CodeWritten);
        }
        let (start, access) = (page.start, page.access);
        self.stores[slot(address)] = NO_SHORTCUT;
        Ok((&self.arena[start + offset(address)..start + PAGE_SIZE], access))
    }

    #[cold]
    fn load_slowly(&mut self, address: u64, bytes: &mut [u8]) -> Result<bool, Stop> {
        let (here, rest) = bytes.split_at_mut(bytes.len().min(PAGE_SIZE - offset(address)));
        let page = self.page(address)?;
        let start = page.start;
        let unknown = page.unknown.as_ref().map(|unknown| unknown[offset(address)..][..here.len()].contains(&true));
        if unknown.is_none() {
            self.loads[slot(address)] = shortcut(address, start);
        }
        here.copy_from_slice(&self.arena[start + offset(address)..][..here.len()]);
        let rest_unknown = !rest.is_empty() && self.load_slowly(address.wrapping_add(here.len() as u64), rest)?;
        Ok(unknown == Some(true) || rest_unknown)
    }

    #[cold]
    fn store_slowly(&mut self, address: u64, bytes: &[u8], unknown: bool) -> Result<(), Stop> {
        let (here, rest) = bytes.split_at(bytes.len().min(PAGE_SIZE - offset(address)));
        let page = self.page(address)?;
        if page.access != Access::ReadWrite {
            return Err(Stop::Fault);
        }
        if page.executed {
            return Err(Stop::CodeWritten);
        }
        let start = page.start;
        if unknown || page.unknown.is_some() {
            let marks = page.unknown.get_or_insert_with(|| Box::new([false; PAGE_SIZE]));
            marks[offset(address)..][..here.len()].fill(unknown);
            self.loads[slot(address)] = NO_SHORTCUT;
            self.stores[slot(address)] = NO_SHORTCUT;
        } else {
            self.stores[slot(address)] = shortcut(address, start);
        }
        self.arena[start + offset(address)..][..here.len()].copy_from_slice(here);
        if rest.is_empty() { Ok(()) } else { self.store_slowly(address.wrapping_add(here.len() as u64), rest, unknown) }
    }

    fn page(&mut self, address: u64) -> Result<&mut Page, Stop> {
        use std::collections::hash_map::Entry;
        let start = self.pages.len() * PAGE_SIZE;
        match self.pages.entry(address / PAGE) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let bytes = self.arena.get_mut(start..start + PAGE_SIZE).ok_or(Stop::Limit)?;
                match self.source.read_page(address / PAGE * PAGE, bytes) {
                    Access::None => Err(Stop::Fault),
                    access => Ok(entry.insert(Page { start, access, executed: false, unknown: None })),
                }
            }
        }
    }
}

#[inline(always)]
fn follow(shortcuts: &[Shortcut; SHORTCUTS], address: u64, length: usize) -> Option<usize> {
    let shortcut = shortcuts[slot(address)];
    // The slot is the first byte's and the page the last byte's, so an access across two pages never matches.
    let last = address.wrapping_add(length as u64).wrapping_sub(1);
    (shortcut.page == last / PAGE).then_some(address.wrapping_add(shortcut.bias) as usize)
}

fn shortcut(address: u64, start: usize) -> Shortcut {
    Shortcut { page: address / PAGE, bias: (start as u64).wrapping_sub(address / PAGE * PAGE) }
}

#[inline(always)]
fn slot(address: u64) -> usize {
    (address / PAGE) as usize % SHORTCUTS
}

fn offset(address: u64) -> usize {
    (address % PAGE) as usize
}
