//! Writes a recording like that of `perf record -e branches:u -j any,u`.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use zerocopy::IntoBytes;

use super::abi::{self, branch, feature, flag, kind, misc, sample};
use super::event::BranchEntry;
use super::record::Mapping;
use crate::address::{BuildId, RuntimeAddress};

const ATTRIBUTE_SIZE: u64 = 128;
/// An attribute, then the place of its ids.
const ENTRY_SIZE: u64 = ATTRIBUTE_SIZE + 16;
const DATA_START: u64 = abi::FILE_HEADER_SIZE + ENTRY_SIZE;

/// Writes records in the order given. Times are nanoseconds from any start.
pub struct Writer<W: Write + Seek> {
    out: BufWriter<W>,
    period: u64,
    data_size: u64,
    build_ids: BTreeMap<Vec<u8>, BuildId>,
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a recording in which each sample stands for `period` branches.
    pub fn new(out: W, period: u64) -> io::Result<Writer<W>> {
        let mut out = BufWriter::with_capacity(256 << 10, out);
        out.seek(SeekFrom::Start(DATA_START))?;
        Ok(Writer { out, period, data_size: 0, build_ids: BTreeMap::new() })
    }

    /// The process `pid` started the program `name`, and lost its mappings.
    pub fn exec(&mut self, pid: u32, name: &[u8], time: u64) -> io::Result<()> {
        let name = padded(&name[..name.len().min(15)], 8);
        self.record(kind::COMM, misc::COMM_EXEC, &[&words(&[pair(pid, pid)]), &name, &stamp(pid, pid, time)])
    }

    /// The process `parent` started the process `pid` or, if they are equal, its own thread `tid`.
    pub fn fork(&mut self, pid: u32, tid: u32, parent: u32, time: u64) -> io::Result<()> {
        self.record(kind::FORK, 0, &[&words(&[pair(pid, parent), pair(tid, parent), time]), &stamp(pid, tid, time)])
    }

    /// Code was mapped. Its build id goes into the file's table, which every reader knows.
    pub fn map(&mut self, mapping: &Mapping, time: u64) -> io::Result<()> {
        const READ_EXECUTE_PRIVATE: u64 = pair(5, 2);
        let pid = mapping.pid;
        let place = [pair(pid, pid), mapping.start.0, mapping.length, mapping.offset.0];
        let (mut bits, mut identity) = (misc::USER, [0; 24]);
        if let Some(id) = &mapping.build_id
            && self.build_ids.entry(mapping.path.clone()).or_insert_with(|| id.clone()) != id
        {
            // The table has one id for each path, so a file that was replaced meanwhile carries its own.
            bits |= misc::MMAP_BUILD_ID;
            identity[0] = recorded_size(id);
            identity[4..].copy_from_slice(&id.padded());
        }
        let (access, path) = (words(&[READ_EXECUTE_PRIVATE]), padded(&mapping.path, 8));
        self.record(kind::MMAP2, bits, &[&words(&place), &identity, &access, &path, &stamp(pid, pid, time)])
    }

    /// A branch stack, newest entry first.
    pub fn sample(
        &mut self,
        pid: u32,
        tid: u32,
        time: u64,
        ip: RuntimeAddress,
        stack: &[BranchEntry],
    ) -> io::Result<()> {
        let fields = [ip.0, pair(pid, tid), time, self.period, stack.len() as u64].map(u64::to_le_bytes);
        self.record(kind::SAMPLE, misc::USER, &[fields.as_flattened(), stack.as_bytes()])
    }

    /// Promises that no record after the next such mark is older than those so far, which lets perf free them.
    pub fn finish_round(&mut self) -> io::Result<()> {
        self.record(kind::FINISHED_ROUND, 0, &[])
    }

    /// Writes the features and the header. `architecture` is as `uname -m` prints it.
    pub fn finish(mut self, architecture: &str) -> io::Result<W> {
        // A file with no data reads as one whose recorder was killed.
        if self.data_size == 0 {
            self.finish_round()?;
        }
        let mut table = Vec::new();
        for (path, id) in &self.build_ids {
            let parts: [&[u8]; 4] = [&[0xff; 4], &id.padded(), &[recorded_size(id), 0, 0, 0], &padded(path, 64)];
            write_record(&mut table, 0, misc::USER | misc::BUILD_ID_SIZE, &parts)?;
        }
        let name = padded(architecture.as_bytes(), 64);
        let name = [&(name.len() as u32).to_le_bytes()[..], &name].concat();
        let features = [(feature::BUILD_ID, table), (feature::ARCH, name), (feature::BRANCH_STACK, vec![])];
        let mut position = DATA_START + self.data_size + 16 * features.len() as u64;
        for (_, section) in &features {
            self.out.write_all(&words(&[position, section.len() as u64]))?;
            position += section.len() as u64;
        }
        features.iter().try_for_each(|(_, section)| self.out.write_all(section))?;

        let present = features.iter().map(|(bit, _)| 1 << bit).sum();
        let (magic, size) = (u64::from_le_bytes(*abi::MAGIC), abi::FILE_HEADER_SIZE);
        let header = [magic, size, ENTRY_SIZE, size, ENTRY_SIZE, DATA_START, self.data_size, 0, 0, present, 0, 0, 0];
        self.out.rewind()?;
        self.out.write_all(&[words(&header), attribute(self.period)].concat())?;
        self.out.into_inner().map_err(|error| error.into_error())
    }

    fn record(&mut self, kind: u32, misc: u16, parts: &[&[u8]]) -> io::Result<()> {
        self.data_size += u64::from(write_record(&mut self.out, kind, misc, parts)?);
        Ok(())
    }
}

fn write_record(out: &mut impl Write, kind: u32, misc: u16, parts: &[&[u8]]) -> io::Result<u16> {
    let size = abi::RECORD_HEADER_SIZE + parts.iter().map(|part| part.len()).sum::<usize>();
    let size = u16::try_from(size).map_err(|_| io::Error::other("a record is over 64 KiB"))?;
    out.write_all(&pair(kind, u32::from(size) << 16 | u32::from(misc)).to_le_bytes())?;
    parts.iter().try_for_each(|part| out.write_all(part))?;
    Ok(size)
}

fn attribute(period: u64) -> Vec<u8> {
    const HARDWARE: u32 = 0;
    const BRANCH_INSTRUCTIONS: u64 = 4;
    let fields = sample::IP | sample::TID | sample::TIME | sample::PERIOD | sample::BRANCH_STACK;
    let tracking = flag::MMAP | flag::MMAP2 | flag::COMM | flag::COMM_EXEC | flag::TASK | flag::SAMPLE_ID_ALL;
    let flags = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | tracking;
    let start = pair(HARDWARE, ATTRIBUTE_SIZE as u32);
    let mut entry = words(&[start, BRANCH_INSTRUCTIONS, period, fields, 0, flags, 0, 0, 0, branch::USER | branch::ANY]);
    entry.resize(ENTRY_SIZE as usize, 0);
    entry
}

fn recorded_size(id: &BuildId) -> u8 {
    id.0.len().min(BuildId::RECORDED_SIZE) as u8
}

const fn pair(first: u32, second: u32) -> u64 {
    (second as u64) << 32 | first as u64
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn stamp(pid: u32, tid: u32, time: u64) -> Vec<u8> {
    words(&[pair(pid, tid), time])
}

/// `text` with at least one zero byte after it.
fn padded(text: &[u8], alignment: usize) -> Vec<u8> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(alignment), 0);
    bytes
}
