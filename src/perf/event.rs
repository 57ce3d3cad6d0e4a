//! Event attributes, and the layout of the samples that follows from them.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::abi::{branch, flag, read, sample};
use super::fields::Fields;
use crate::address::RuntimeAddress;

/// The most events in one recording. perf opens a file descriptor for each event on each processor.
const MAX_EVENTS: usize = 4096;

/// One taken branch in a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct BranchEntry {
    /// The address of the branch instruction.
    pub from: U64,
    /// The address that it went to.
    pub to: U64,
    /// The bit fields of the kernel's `perf_branch_entry`.
    pub flags: U64,
}

impl BranchEntry {
    /// The flag of a branch that was predicted wrongly.
    pub const MISPREDICTED: u64 = 1;
    /// The flag of a branch that was predicted correctly.
    pub const PREDICTED: u64 = 1 << 1;
    /// The flag of a transaction's abort.
    pub const ABORT: u64 = 1 << 3;
    /// The flags of a branch of type `IRQ`.
    pub const INTERRUPT: u64 = 12 << 20;
    /// The flags of a branch that ran only speculatively.
    pub const WRONG_PATH: u64 = 1 << 24;

    /// An entry with the given bit fields.
    pub fn new(from: u64, to: u64, flags: u64) -> BranchEntry {
        BranchEntry { from: from.into(), to: to.into(), flags: flags.into() }
    }

    /// A quick test that is true of every misprediction, wrong-path entry and interrupt, and of few others.
    #[inline]
    pub fn has_rare_flags(&self) -> bool {
        self.flags.get() & (Self::MISPREDICTED | Self::ABORT | 8 << 20 | Self::WRONG_PATH) != 0
    }

    /// Whether the branch ran only speculatively.
    #[inline]
    pub fn is_wrong_path(&self) -> bool {
        self.flags.get() & 3 << 24 == Self::WRONG_PATH
    }

    /// Whether this is an interrupt, a fault, a return from one, or an abort: no branch that the program took.
    #[inline]
    pub fn is_interrupt(&self) -> bool {
        const TYPES: u32 = 1 << 11 | 1 << 12 | 1 << 13 | 1 << 15; // ERET, IRQ, SERROR and the extended types
        let flags = self.flags.get();
        (TYPES >> (flags >> 20 & 15) & 1 != 0) | (flags & Self::ABORT != 0)
    }
}

/// The fields of a sample that matter for layout.
#[derive(Debug)]
pub struct Sample<'a> {
    /// The index of its event.
    pub event: usize,
    /// Where the program was.
    pub ip: Option<RuntimeAddress>,
    /// The process.
    pub pid: Option<u32>,
    /// Nanoseconds on perf's clock.
    pub time: Option<u64>,
    /// The branch stack, newest first.
    pub branches: &'a [BranchEntry],
}

/// Who caused a record other than a sample, when and where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// The process.
    pub pid: Option<u32>,
    /// Nanoseconds on perf's clock.
    pub time: Option<u64>,
    /// The processor.
    pub cpu: Option<u32>,
}

/// What was sampled, and which fields each sample has.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// perf's name for it, or its type and number where the recording has no name.
    pub name: String,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    branch_type: u64,
}

impl Event {
    /// Reads a `perf_event_attr` of any age: newer fields are ignored, and missing ones are zero.
    fn parse(attribute: &[u8]) -> Event {
        let word = |index: usize| attribute.get(index * 8..).and_then(|rest| Fields(rest).u64()).unwrap_or(0);
        Event {
            name: format!("type {}, config {:#x}", word(0) as u32, word(1)),
            sample_type: word(3),
            read_format: word(4),
            flags: word(5),
            branch_type: word(9),
        }
    }

    #[inline]
    fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// Whether its samples carry branch entries.
    pub fn has_branch_stacks(&self) -> bool {
        self.has(sample::BRANCH_STACK)
    }

    /// Whether the entries are the call stack, or only some kinds of branch, so that they do not trace a path.
    pub fn has_partial_stacks(&self) -> bool {
        let is_filtered = self.branch_type & branch::ANY == 0 && self.branch_type & branch::SOME_KINDS != 0;
        self.has_branch_stacks() && (is_filtered || self.branch_type & branch::CALL_STACK != 0)
    }

    /// Whether only the branches of user code were asked for.
    pub fn is_user_only(&self) -> bool {
        match self.branch_type & (branch::USER | branch::KERNEL) {
            0 => self.flags & flag::EXCLUDE_KERNEL != 0,
            levels => levels == branch::USER,
        }
    }

    fn words(&self, fields: u64) -> u64 {
        (self.sample_type & fields).count_ones().into()
    }

    #[inline]
    fn sample<'a>(&self, event: usize, body: &'a [u8]) -> Option<Sample<'a>> {
        let mut fields = Fields(body);
        fields.u64_if(self.has(sample::IDENTIFIER))?;
        let ip = fields.u64_if(self.has(sample::IP))?.map(RuntimeAddress);
        let pid = fields.u64_if(self.has(sample::TID))?.map(|both| both as u32);
        let time = fields.u64_if(self.has(sample::TIME))?;
        let branches = if self.has_branch_stacks() { self.branches(fields)? } else { &[] };
        Some(Sample { event, ip, pid, time, branches })
    }

    #[inline]
    fn branches<'a>(&self, mut fields: Fields<'a>) -> Option<&'a [BranchEntry]> {
        fields.skip_words(self.words(sample::ADDR | sample::ID | sample::STREAM_ID | sample::CPU | sample::PERIOD))?;
        if self.has(sample::READ) {
            let words = |bits: u64| u64::from((self.read_format & bits).count_ones());
            let counters = fields.u64_if(self.read_format & read::GROUP != 0)?.unwrap_or(1);
            fields.skip_words(words(read::TOTAL_TIME_ENABLED | read::TOTAL_TIME_RUNNING))?;
            fields.skip_words(counters.checked_mul(1 + words(read::ID | read::LOST))?)?;
        }
        if let Some(frames) = fields.u64_if(self.has(sample::CALLCHAIN))? {
            fields.skip_words(frames)?;
        }
        if self.has(sample::RAW) {
            let size = fields.u32()?;
            fields.bytes(size.into())?;
        }
        let count = usize::try_from(fields.u64()?).ok()?;
        fields.u64_if(self.branch_type & branch::HW_INDEX != 0)?;
        <[BranchEntry]>::ref_from_prefix_with_elems(fields.0, count).ok().map(|(entries, _)| entries)
    }

    fn stamp(&self, body: &[u8]) -> Option<Stamp> {
        let all = sample::TID | sample::TIME | sample::ID | sample::STREAM_ID | sample::CPU | sample::IDENTIFIER;
        let mut fields = Fields(&body[body.len().checked_sub(8 * self.words(all) as usize)?..]);
        let pid = fields.u64_if(self.has(sample::TID))?.map(|both| both as u32);
        let time = fields.u64_if(self.has(sample::TIME))?;
        fields.skip_words(self.words(sample::ID | sample::STREAM_ID))?;
        Some(Stamp { pid, time, cpu: fields.u64_if(self.has(sample::CPU))?.map(|cpu| cpu as u32) })
    }
}

/// All the events of a recording.
#[derive(Clone, Debug, Default)]
pub struct Events {
    list: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
}

impl Events {
    /// Adds an event, from its attribute and the ids that its records carry.
    pub fn add(&mut self, attribute: &[u8], ids: &[u8]) -> Result<()> {
        ensure!(self.list.len() < MAX_EVENTS, "it has over {MAX_EVENTS} events; record fewer");
        self.by_id.extend(ids.as_chunks().0.iter().map(|id| (u64::from_le_bytes(*id), self.list.len())));
        self.list.push(Event::parse(attribute));
        Ok(())
    }

    /// Takes the events' names from the `EVENT_DESC` feature, as far as it is whole.
    pub fn name(&mut self, descriptions: &[u8]) -> Option<()> {
        let mut fields = Fields(descriptions);
        let (count, attribute_size) = (fields.u32()?, fields.u32()?);
        for event in self.list.iter_mut().take(count as usize) {
            fields.bytes(attribute_size.into())?;
            let ids = fields.u32()?;
            event.name = fields.string()?;
            fields.skip_words(ids.into())?;
        }
        Some(())
    }

    /// The events, in the recording's order.
    pub fn list(&self) -> &[Event] {
        &self.list
    }

    /// Whether samples and other records all carry a time, by which they can be put in order.
    pub fn are_timed(&self) -> bool {
        self.list.iter().all(|event| event.has(sample::TIME) && event.flags & flag::SAMPLE_ID_ALL != 0)
    }

    /// Reads the body of a sample record.
    #[inline]
    pub fn sample<'a>(&self, body: &'a [u8]) -> Result<Sample<'a>> {
        let first = self.list.first().context("it has samples but no event; record it again")?;
        let event = match self.list.len() {
            1 => 0,
            _ if first.has(sample::IDENTIFIER) => self.event_at(body, 0),
            _ if first.has(sample::ID) => {
                self.event_at(body, 8 * first.words(sample::IP | sample::TID | sample::TIME | sample::ADDR) as usize)
            }
            _ => 0,
        };
        self.list[event].sample(event, body).context("a sample is shorter than its fields say; record it again")
    }

    /// Reads the fields at the end of a record other than a sample.
    pub fn stamp(&self, body: &[u8]) -> Stamp {
        let Some(first) = self.list.first().filter(|first| first.flags & flag::SAMPLE_ID_ALL != 0) else {
            return Stamp::default();
        };
        // Events may differ in these fields only if an identifier, the last of them, tells the events apart.
        let event = if first.has(sample::IDENTIFIER) { self.event_at(body, body.len().saturating_sub(8)) } else { 0 };
        self.list[event].stamp(body).unwrap_or_default()
    }

    /// The records that perf makes up itself carry id 0, and follow the first event.
    fn event_at(&self, body: &[u8], offset: usize) -> usize {
        body.get(offset..).and_then(|rest| self.by_id.get(&Fields(rest).u64()?)).copied().unwrap_or(0)
    }
}
