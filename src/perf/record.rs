//! The records other than samples.

use anyhow::{Context, Result};

use super::abi::{self, kind, misc};
use super::fields::Fields;
use crate::address::{BuildId, FileOffset, RuntimeAddress};

/// A record whose body is not yet read.
#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    /// One of [`abi::kind`].
    pub kind: u32,
    /// Bits of [`abi::misc`].
    pub misc: u16,
    /// All after the record's header.
    pub body: &'a [u8],
}

/// The whole records at the start of `bytes`.
#[inline]
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = RawRecord<'_>> {
    std::iter::from_fn(move || {
        let mut fields = Fields(bytes);
        let (kind, misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
        let body = fields.bytes(u64::from(size).checked_sub(abi::RECORD_HEADER_SIZE as u64)?)?;
        bytes = fields.0;
        Some(RawRecord { kind, misc, body })
    })
}

/// A range of executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The process, or [`abi::KERNEL_PID`].
    pub pid: u32,
    /// Its first address.
    pub start: RuntimeAddress,
    /// Its size in bytes.
    pub length: u64,
    /// The place in the file of its first byte.
    pub offset: FileOffset,
    /// The file's path, or a name such as `[vdso]`.
    pub path: Vec<u8>,
    /// The file's build id, where the record has one.
    pub build_id: Option<BuildId>,
}

/// An entry of the build-id table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileId {
    /// The path, as in the file's mappings.
    pub path: Vec<u8>,
    /// The file's build id.
    pub build_id: BuildId,
}

/// Turns the timestamps of a hardware trace into perf's time.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    shift: u32,
    multiplier: u64,
    zero: u64,
    /// The start and the mask of a counter that is narrower than 64 bits.
    wrap: Option<(u64, u64)>,
}

impl Clock {
    /// Nanoseconds on perf's clock.
    #[inline]
    pub fn time(&self, ticks: u64) -> u64 {
        let ticks = self.wrap.map_or(ticks, |(start, mask)| start.wrapping_add(ticks.wrapping_sub(start) & mask));
        self.zero.wrapping_add(((u128::from(ticks) * u128::from(self.multiplier)) >> self.shift) as u64)
    }

    fn parse(mut fields: Fields) -> Option<Clock> {
        let (shift, multiplier, zero) = (fields.u64()? as u32 % 64, fields.u64()?, fields.u64()?);
        let mut wrap =
            || Some((fields.u64()?, fields.u64()?)).filter(|_| fields.0.get(1).is_some_and(|&short| short != 0));
        Some(Clock { shift, multiplier, zero, wrap: wrap() })
    }
}

/// What a record other than a sample says.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Record<'a> {
    /// Code was mapped.
    Map(Mapping),
    /// A process began as a copy of another.
    Fork { pid: u32, parent: u32 },
    /// A process replaced its program.
    Exec { pid: u32 },
    /// A thread belongs to a process.
    Thread { pid: u32, tid: u32 },
    /// The process in the record's stamp began to run on the processor there.
    SwitchIn,
    /// The kernel had no room for this many samples.
    Lost(u64),
    /// A file's build id, in a pipe.
    FileId(FileId),
    /// An event and its ids, in a pipe.
    Attribute { attribute: &'a [u8], ids: &'a [u8] },
    /// The names of the events, in a pipe.
    EventNames(&'a [u8]),
    /// The clock of hardware traces.
    Clock(Clock),
    /// Nothing that bears on layout.
    Other,
}

impl<'a> RawRecord<'a> {
    /// Reads the body. Unknown types and fields are passed over.
    pub fn parse(&self) -> Result<Record<'a>> {
        self.fields().with_context(|| format!("a record of type {} is too short; record it again", self.kind))
    }

    fn fields(&self) -> Option<Record<'a>> {
        let mut fields = Fields(self.body);
        let is = |bit| self.misc & bit != 0;
        let is_guest = matches!(self.misc & misc::CPUMODE_MASK, misc::GUEST_KERNEL | misc::GUEST_USER);
        Some(match self.kind {
            kind::MMAP | kind::MMAP2 if !is(misc::MMAP_DATA) && !is_guest => self.mapping()?,
            kind::COMM if is(misc::COMM_EXEC) => Record::Exec { pid: fields.u32()? },
            kind::COMM => Record::Thread { pid: fields.u32()?, tid: fields.u32()? },
            kind::FORK => match (fields.u32()?, fields.u32()?, fields.u32()?) {
                // perf marks the forks that it makes up for processes that were running already.
                (pid, parent, tid) if pid == parent || is(misc::FORK_EXEC) => Record::Thread { pid, tid },
                (pid, parent, _) => Record::Fork { pid, parent },
            },
            kind::SWITCH | kind::SWITCH_CPU_WIDE if !is(misc::SWITCH_OUT) => Record::SwitchIn,
            kind::ITRACE_START => Record::SwitchIn,
            kind::LOST => Record::Lost(fields.skip_words(1).and_then(|()| fields.u64())?),
            kind::LOST_SAMPLES => Record::Lost(fields.u64()?),
            kind::HEADER_BUILD_ID => self.file_id().map_or(Record::Other, Record::FileId),
            kind::HEADER_ATTR => {
                let size = Fields(self.body.get(4..)?).u32()?;
                Record::Attribute { attribute: fields.bytes(size.into())?, ids: fields.0 }
            }
            kind::HEADER_FEATURE if fields.u64() == Some(abi::feature::EVENT_DESC) => Record::EventNames(fields.0),
            kind::TIME_CONV => Record::Clock(Clock::parse(fields)?),
            _ => Record::Other,
        })
    }

    fn mapping(&self) -> Option<Record<'a>> {
        let mut fields = Fields(self.body);
        let (pid, _tid) = (fields.u32()?, fields.u32()?);
        let (start, length, offset) = (RuntimeAddress(fields.u64()?), fields.u64()?, FileOffset(fields.u64()?));
        let mut build_id = None;
        if self.kind == kind::MMAP2 {
            let identity = fields.bytes(24)?;
            if self.misc & misc::MMAP_BUILD_ID != 0 {
                build_id = known_id(&identity[4..], identity[0]);
            }
            fields.skip_words(1)?;
        }
        Some(Record::Map(Mapping { pid, start, length, offset, path: fields.text().into(), build_id }))
    }

    /// Reads the record as an entry of the build-id table, whose entries have no type.
    pub(super) fn file_id(&self) -> Option<FileId> {
        let mut fields = Fields(self.body);
        let id = fields.bytes(28)?.split_at(4).1;
        let size = if self.misc & misc::BUILD_ID_SIZE != 0 { id[BuildId::RECORDED_SIZE] } else { u8::MAX };
        let path = fields.text();
        // Where perf found the kernel's file, it names that instead.
        let is_kernel_file = path.starts_with(b"/") && memchr::memmem::find(path, b".ko").is_none();
        let path = match self.misc & misc::CPUMODE_MASK {
            misc::GUEST_KERNEL | misc::GUEST_USER => return None,
            misc::KERNEL if is_kernel_file => abi::KERNEL_NAME,
            _ => path,
        };
        Some(FileId { path: path.into(), build_id: known_id(id, size)? })
    }
}

fn known_id(bytes: &[u8], size: u8) -> Option<BuildId> {
    let id = &bytes[..BuildId::RECORDED_SIZE.min(size.into())];
    id.iter().any(|&byte| byte != 0).then(|| BuildId(id.into()))
}
