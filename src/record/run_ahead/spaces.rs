//! The code that each process has mapped, as it was at the time of a burst.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::procfs::{self, Region};
use crate::address::{BuildId, FileOffset, RuntimeAddress};
use crate::binary::Image;
use crate::perf::Mapping;

/// A process's code at one time. Bursts share it until it changes.
#[derive(Default)]
pub struct Space {
    pub pid: u32,
    /// Differs after an exec, and when a pid is used again.
    pub incarnation: u64,
    pub name: Vec<u8>,
    pub mappings: Vec<Mapping>,
    regions: Vec<Region>,
}

impl Space {
    /// Whether this is still the code in `regions`.
    pub fn is_current(&self, regions: &[Region]) -> bool {
        code(regions).eq(&self.regions)
    }
}

#[derive(Default)]
pub struct Spaces {
    latest: FxHashMap<i32, Arc<Space>>,
    incarnations: u64,
    /// By device, inode and time of change.
    build_ids: FxHashMap<(u64, u64, i64, i64), Option<BuildId>>,
}

impl Spaces {
    /// The process has exited, or started another program.
    pub fn forget(&mut self, pid: i32) {
        self.latest.remove(&pid);
    }

    /// The space of process `pid`, whose thread `tid` has just shown these regions.
    pub fn current(&mut self, pid: i32, tid: i32, regions: &[Region]) -> Arc<Space> {
        let incarnation = match self.latest.get(&pid) {
            Some(space) if space.is_current(regions) => return space.clone(),
            Some(space) => space.incarnation,
            None => {
                self.incarnations += 1;
                self.incarnations
            }
        };
        let mappings = code(regions).map(|region| self.mapping(pid, tid, region)).collect();
        let regions = code(regions).cloned().collect();
        let space = Arc::new(Space { pid: pid as u32, incarnation, name: procfs::name(pid), mappings, regions });
        self.latest.insert(pid, space.clone());
        space
    }

    fn mapping(&mut self, pid: i32, tid: i32, region: &Region) -> Mapping {
        let path = match &region.name[..] {
            name @ ([b'/', ..] | b"[vdso]") => path_of(name),
            // A program can give its own memory any name, which does not belong in the file.
            _ => b"//anon",
        };
        Mapping {
            pid: pid as u32,
            start: RuntimeAddress(region.start),
            length: region.end - region.start,
            offset: FileOffset(region.offset),
            path: path.to_vec(),
            build_id: self.build_id(tid, region),
        }
    }

    fn build_id(&mut self, tid: i32, region: &Region) -> Option<BuildId> {
        // The process may have another root folder. A deleted file can still be reached if it is the program itself.
        let is_deleted = path_of(&region.name) != region.name;
        let place = if is_deleted { b"exe".to_vec() } else { [b"root", &region.name[..]].concat() };
        let path = Path::new(&format!("/proc/{tid}")).join(OsStr::from_bytes(&place));
        let file = path.metadata().ok().filter(|file| file.is_file() && (!is_deleted || file.ino() == region.inode))?;
        let key = (file.dev(), file.ino(), file.ctime(), file.ctime_nsec());
        self.build_ids.entry(key).or_insert_with(|| Image::open(&path).ok()?.build_id).clone()
    }
}

/// Whether `regions` hold the code of the file at `path`, which has this inode.
pub fn has_loaded(regions: &[Region], path: &Path, inode: u64) -> bool {
    // The inode finds a hard link. Devices cannot be compared, since overlay file systems report two for one file.
    code(regions).any(|region| path_of(&region.name) == path.as_os_str().as_bytes() || region.inode == inode)
}

fn code(regions: &[Region]) -> impl Iterator<Item = &Region> {
    regions.iter().filter(|region| region.is_executable && region.name != b"[vsyscall]")
}

fn path_of(name: &[u8]) -> &[u8] {
    name.strip_suffix(b" (deleted)").unwrap_or(name)
}
