//! Reads another process's pages for the emulator.

use std::hash::BuildHasher;
use std::io::{IoSliceMut, Read};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustc_hash::FxBuildHasher;

use super::Tracee;
use super::procfs::{self, Region};
use crate::record::emulator::{Access, PageSource};

/// The recorder's own copy of the kernel's clock pages.
static OWN_CLOCK: LazyLock<Vec<Region>> =
    LazyLock::new(|| procfs::regions(std::process::id() as i32).into_iter().filter(is_clock).collect());

/// The memory of a stopped thread.
pub struct ProcessMemory {
    tracee: Tracee,
    pub(super) regions: Vec<Region>,
    code_version: u64,
}

impl ProcessMemory {
    /// Reads the list of mappings. Make a new one when they may have changed.
    pub fn new(tracee: Tracee) -> Self {
        let regions = procfs::regions(tracee.0);
        let code: Vec<&Region> = regions.iter().filter(|region| region.is_executable).collect();
        Self { tracee, code_version: FxBuildHasher.hash_one(code), regions }
    }
}

impl PageSource for ProcessMemory {
    fn read_page(&mut self, address: u64, page: &mut [u8]) -> Access {
        let next = self.regions.partition_point(|region| region.end <= address);
        let region = self.regions.get(next).filter(|region| region.start <= address);
        let is_read = match region {
            Some(region) if is_clock(region) => read_clock_page(region, address, page).is_some(),
            _ => {
                let remote = RemoteIoVec { base: address as usize, len: page.len() };
                process_vm_readv(Pid::from_raw(self.tracee.0), &mut [IoSliceMut::new(page)], &[remote])
                    == Ok(remote.len)
            }
        };
        match region {
            _ if !is_read => Access::None,
            Some(region) if !region.is_writable && region.is_private && region.inode != 0 => Access::Fixed,
            Some(region) if !region.is_writable => Access::Read,
            // A readable page that is not listed is one by which the heap or a stack has since grown.
            _ => Access::ReadWrite,
        }
    }

    fn code_version(&self) -> u64 {
        self.code_version
    }
}

fn is_clock(region: &Region) -> bool {
    region.name.starts_with(b"[vvar")
}

/// No other process may read these pages, but every process has the same ones. Without them, a burst would end at
/// each `clock_gettime`, and the code after it would seem colder than it is.
fn read_clock_page(region: &Region, address: u64, page: &mut [u8]) -> Option<()> {
    let own =
        OWN_CLOCK.iter().find(|own| own.name == region.name && own.end - own.start == region.end - region.start)?;
    let (mut reader, writer) = std::io::pipe().ok()?;
    // SAFETY: the kernel checks the address. That is why it does the copying: some of these pages fault when touched.
    let copied = unsafe { libc::write(writer.as_raw_fd(), (own.start + address - region.start) as _, page.len()) };
    (copied == page.len() as isize).then(|| reader.read_exact(page).ok())?
}
