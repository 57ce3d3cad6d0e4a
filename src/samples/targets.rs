//! The binaries that are wanted from a recording: which mapped files they are, and their addresses as 32-bit codes.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

use super::counts::{Counts, Frequency, Misprediction, Place, Trace};
use super::space::Region;
use super::table::{self, Code, Slot};
use crate::address::{BuildId, LinkAddress};
use crate::binary::{Binary, Loading};
use crate::perf::abi::KERNEL_NAME;

/// A binary to look for in the recordings.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The binary.
    pub binary: &'a Binary,
    /// Its file name or full path in the recordings, where that differs and no build id tells.
    pub recorded_as: Option<&'a Path>,
    /// Whether to go by name even where both sides have a build id.
    pub ignore_build_id: bool,
}

impl<'a> From<&'a Binary> for Target<'a> {
    fn from(binary: &'a Binary) -> Target<'a> {
        Target { binary, recorded_as: None, ignore_build_id: false }
    }
}

/// How a mapped file relates to a target. The stronger claim is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// It has the name, but another build id.
    OtherBuild,
    Name,
    Path,
    BuildId,
}

/// A range of run-time addresses in a target, and the code of the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub start: u64,
    pub length: u64,
    pub code: Code,
}

impl Window {
    #[inline(always)]
    pub fn code(&self, address: u64) -> Code {
        let offset = address.wrapping_sub(self.start);
        std::hint::select_unpredictable(offset < self.length, self.code.wrapping_add(offset as Code), table::OUTSIDE)
    }
}

struct Entry<'a> {
    target: Target<'a>,
    /// The paths that it may have been run by: as given, and with links resolved.
    paths: Vec<Vec<u8>>,
    span: Range<LinkAddress>,
    first_code: Code,
}

pub struct Targets<'a>(Vec<Entry<'a>>);

impl<'a> Targets<'a> {
    pub fn new(targets: &[Target<'a>]) -> Result<Targets<'a>> {
        let (mut entries, mut codes) = (Vec::new(), 0u64);
        for &target in targets {
            let (given, span) = (&target.binary.path, target.binary.code_span());
            let paths = match target.recorded_as {
                Some(name) => vec![name.into()],
                None => vec![given.clone(), given.canonicalize().unwrap_or_else(|_| given.clone())],
            };
            let paths = paths.iter().map(|path| path.as_os_str().as_bytes().into()).collect();
            entries.push(Entry { target, paths, span: span.clone(), first_code: codes as Code });
            codes = codes.saturating_add(span.end.0 - span.start.0);
            ensure!(
                codes < table::OUTSIDE.into(),
                "{}: the code to lay out spans over 4 GiB; name fewer binaries",
                given.display()
            );
        }
        Ok(Targets(entries))
    }

    pub fn binaries(&self) -> impl ExactSizeIterator<Item = &'a Binary> {
        self.0.iter().map(|entry| entry.target.binary)
    }

    /// The target that a mapped file most likely is.
    pub fn claim(&self, path: &[u8], build_id: Option<&BuildId>) -> Option<(Claim, usize)> {
        self.0.iter().enumerate().filter_map(|(index, entry)| Some((entry.claim(path, build_id)?, index))).max()
    }

    /// The parts of `region`, a mapping of the file `path`, that hold the target's code.
    pub fn windows(&self, target: usize, path: &[u8], region: &Region) -> Vec<Window> {
        let entry = &self.0[target];
        let (binary, span) = (entry.target.binary, &entry.span);
        let whole = |place: i128| (place, span.start, span.end.0 - span.start.0);
        // Where each stretch of code would lie in the process, with its link-time address and its size.
        let stretches: Vec<(i128, LinkAddress, u64)> = match binary.loading {
            Loading::Module => vec![whole(i128::from(region.start) - i128::from(region.offset))],
            Loading::Kernel => {
                let anchor = path.strip_prefix(KERNEL_NAME).and_then(|name| binary.kernel_anchor(name));
                // Without the right to see kernel addresses, perf writes zero.
                let slide =
                    anchor.filter(|_| region.anchor != 0).map_or(0, |linked| region.anchor.wrapping_sub(linked.0));
                vec![whole(span.start.0.wrapping_add(slide).into())]
            }
            Loading::Fixed | Loading::Anywhere => (binary.segments().iter())
                .map(|segment| (i128::from(segment.offset.0) - i128::from(region.offset), segment))
                .map(|(distance, segment)| (i128::from(region.start) + distance, segment.address, segment.size))
                .collect(),
        };
        let clip = |(place, address, size): (i128, LinkAddress, u64)| {
            let (start, end) = (place.max(region.start.into()), (place + i128::from(size)).min(region.end.into()));
            let code = || entry.code(LinkAddress(address.0 + (start - place) as u64));
            (start < end).then(|| Window { start: start as u64, length: (end - start) as u64, code: code() })
        };
        stretches.into_iter().filter_map(clip).collect()
    }

    /// The windows of a process whose mappings are unknown: only a binary that cannot move can be found.
    pub fn unmoved_windows(&self) -> Vec<Window> {
        let fixed =
            self.0.iter().filter(|entry| matches!(entry.target.binary.loading, Loading::Fixed | Loading::Kernel));
        fixed
            .map(|Entry { span, first_code, .. }| Window {
                start: span.start.0,
                length: span.end.0 - span.start.0,
                code: *first_code,
            })
            .collect()
    }

    /// The code of a link-time address in a target.
    pub fn code(&self, target: usize, address: LinkAddress) -> Code {
        self.0[target].code(address)
    }

    /// Deals the traces out to the targets. One that crosses from a target into another goes to both.
    pub fn counts(&self, slots: &[Slot]) -> Vec<Counts> {
        let mut all = vec![Counts::default(); self.0.len()];
        let owner =
            |code: Code| (code < table::OUTSIDE).then(|| self.0.partition_point(|entry| entry.first_code <= code) - 1);
        for equal in slots.chunk_by(|left, right| left.key() == right.key()) {
            let (slot, count) = (equal[0], equal.iter().map(|slot| u64::from(slot.count)).sum());
            let (source, target) = (owner(slot.from()), owner(slot.to()));
            for index in source.into_iter().chain(target.filter(|_| target != source)) {
                let (counts, [start, from, to]) =
                    (&mut all[index], [slot.start, slot.from(), slot.to()].map(|code| self.0[index].place(code)));
                match slot.start {
                    table::POINT => counts.points.extend(from.address().map(|address| (address, count))),
                    table::MISPREDICTED => counts.mispredictions.push(Misprediction { from, to, count }),
                    table::FREQUENCY => {
                        counts.frequencies.push(Frequency { from, to: (to != Place::UNKNOWN).then_some(to), count })
                    }
                    _ => counts.traces.push(Trace { start, from, to, count }),
                }
            }
        }
        all.iter_mut().for_each(Counts::normalize);
        all
    }
}

impl Entry<'_> {
    fn claim(&self, path: &[u8], build_id: Option<&BuildId>) -> Option<Claim> {
        let by_name = self.claim_by_name(path.strip_suffix(b" (deleted)").unwrap_or(path));
        match (self.target.binary.build_id().filter(|_| !self.target.ignore_build_id), build_id) {
            (Some(own), Some(recorded)) if own.matches(recorded) => Some(Claim::BuildId),
            (Some(_), Some(_)) => by_name.map(|_| Claim::OtherBuild),
            _ => by_name,
        }
    }

    fn claim_by_name(&self, path: &[u8]) -> Option<Claim> {
        let needs_path = self.target.recorded_as.is_some_and(Path::is_absolute);
        let is_named = |own: &Vec<u8>| match self.target.binary.loading {
            Loading::Kernel => path.starts_with(KERNEL_NAME),
            Loading::Module => module_name(own).is_some_and(|name| Some(name) == module_name(path)),
            Loading::Fixed | Loading::Anywhere => !needs_path && file_name(own) == file_name(path),
        };
        if self.paths.iter().any(|own| own == path) {
            Some(Claim::Path)
        } else {
            self.paths.iter().any(is_named).then_some(Claim::Name)
        }
    }

    fn code(&self, address: LinkAddress) -> Code {
        if self.span.contains(&address) {
            self.first_code + (address.0 - self.span.start.0) as Code
        } else {
            table::OUTSIDE
        }
    }

    fn place(&self, code: Code) -> Place {
        match u64::from(code).checked_sub(self.first_code.into()) {
            Some(offset) if offset < self.span.end.0 - self.span.start.0 => {
                LinkAddress(self.span.start.0 + offset).into()
            }
            _ if code == table::UNKNOWN => Place::UNKNOWN,
            _ => Place::OUTSIDE,
        }
    }
}

fn file_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}

/// `snd_hda` from `/lib/modules/6.1/snd-hda.ko.xz` or from `[snd_hda]`.
fn module_name(path: &[u8]) -> Option<Vec<u8>> {
    let name = file_name(path);
    let bracketed = name.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]"));
    let name = bracketed.or_else(|| Some(&name[..memchr::memmem::rfind(name, b".ko")?]))?;
    Some(name.iter().map(|&byte| if byte == b'-' { b'_' } else { byte }).collect())
}
