//! Writes a [`Capture`] in each form of perf.data. It shares no code and no constant with the reader.

use std::io::Write;

use super::capture::{Capture, Item, Map, What};

/// The bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1;
    pub const TID: u64 = 2;
    pub const TIME: u64 = 4;
    pub const ADDR: u64 = 8;
    pub const READ: u64 = 0x10;
    pub const CALLCHAIN: u64 = 0x20;
    pub const ID: u64 = 0x40;
    pub const CPU: u64 = 0x80;
    pub const PERIOD: u64 = 0x100;
    pub const STREAM_ID: u64 = 0x200;
    pub const RAW: u64 = 0x400;
    pub const BRANCH_STACK: u64 = 0x800;
    pub const REGS_USER: u64 = 0x1000;
    pub const STACK_USER: u64 = 0x2000;
    /// From the weight to the code page size, the fields that are one word here.
    pub const LATER_WORDS: u64 = 0xee_c000;
    pub const IDENTIFIER: u64 = 0x1_0000;
}

/// The bits of `branch_sample_type`.
pub mod filter {
    pub const USER: u64 = 1;
    pub const KERNEL: u64 = 2;
    pub const ANY: u64 = 8;
    pub const ANY_CALL: u64 = 0x10;
    pub const CALL_STACK: u64 = 0x800;
    pub const HW_INDEX: u64 = 0x2_0000;
    pub const COUNTERS: u64 = 0x8_0000;
}

pub const KERNEL_PID: u32 = u32::MAX;
const FIRST_OF_PERFS_OWN: u32 = 64;

#[derive(Clone, Debug)]
pub struct Event {
    pub name: &'static str,
    pub kind: u32,
    pub fields: u64,
    pub read_format: u64,
    pub filter: u64,
    /// Whether records other than samples end with the sample's identifying fields: `sample_id_all`.
    pub stamps_all: bool,
    pub attribute_size: usize,
}

impl Default for Event {
    fn default() -> Event {
        Event {
            name: "branches:u",
            kind: 0,
            fields: field::IP | field::TID | field::TIME | field::PERIOD | field::BRANCH_STACK,
            read_format: 0,
            filter: filter::USER | filter::ANY,
            stamps_all: true,
            attribute_size: 128,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Vec<u8>,
    /// Bytes after the record, which its size leaves out.
    pub payload: Vec<u8>,
}

impl Record {
    pub fn new(kind: u32, misc: u16, body: Vec<u8>) -> Record {
        Record { kind, misc, body, payload: vec![] }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let size = u16::try_from(8 + self.body.len()).unwrap();
        [&self.kind.to_le_bytes()[..], &self.misc.to_le_bytes(), &size.to_le_bytes(), &self.body, &self.payload]
            .concat()
    }
}

pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn padded(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0; 8][text.len() % 8..]].concat()
}

fn id_of(event: usize) -> u64 {
    700 + event as u64
}

impl Event {
    fn attribute(&self) -> Vec<u8> {
        let flags = u64::from(self.stamps_all) << 18 | u64::from(self.filter & filter::KERNEL == 0) << 5;
        let start = pair(self.kind, self.attribute_size as u32);
        let mut bytes = words(&[start, 4, 1009, self.fields, self.read_format, flags, 0, 0, 0, self.filter, 0b111]);
        bytes.resize(128, 0);
        bytes.resize(self.attribute_size, 0xee);
        bytes
    }

    fn chosen(&self, fields: &[(u64, &[u64])]) -> Vec<u8> {
        fields.iter().filter(|(bit, _)| self.fields & bit != 0).flat_map(|(_, values)| words(values)).collect()
    }

    fn counters(&self) -> Vec<u64> {
        let count = |bits: u64| (self.read_format & bits).count_ones() as usize;
        let (times, value) = (vec![55; count(0b11)], vec![66; 1 + count(0b10100)]);
        if count(0b1000) == 0 { [value, times].concat() } else { [vec![3], times, value.repeat(3)].concat() }
    }

    fn sample(&self, item: &Item, ip: u64, stack: &[[u64; 3]]) -> Vec<u8> {
        let mut branches = vec![stack.len() as u64];
        branches.extend((self.filter & filter::HW_INDEX != 0).then_some(u64::MAX));
        branches.extend(stack.as_flattened());
        branches.extend(stack.iter().filter(|_| self.filter & filter::COUNTERS != 0).map(|_| 5));
        let id = [id_of(item.event)];
        self.chosen(&[
            (field::IDENTIFIER, &id),
            (field::IP, &[ip]),
            (field::TID, &[pair(item.pid, item.tid)]),
            (field::TIME, &[item.time]),
            (field::ADDR, &[0xda7a]),
            (field::ID, &id),
            (field::STREAM_ID, &[77]),
            (field::CPU, &[item.cpu.into()]),
            (field::PERIOD, &[1009]),
            (field::READ, &self.counters()),
            (field::CALLCHAIN, &[3, -512i64 as u64, ip, 0x12345]),
            (field::RAW, &[pair(12, 99), 99]),
            (field::BRANCH_STACK, &branches),
            (field::REGS_USER, &[2, 11, 22, 33]),
            (field::STACK_USER, &[16, 44, 44, 16]),
            (field::LATER_WORDS, &vec![0; (self.fields & field::LATER_WORDS).count_ones() as usize]),
        ])
    }

    fn stamp(&self, item: &Item) -> Vec<u8> {
        let id = [id_of(item.event)];
        let stamp = self.chosen(&[
            (field::TID, &[pair(item.pid, item.tid)]),
            (field::TIME, &[item.time]),
            (field::ID, &id),
            (field::STREAM_ID, &[77]),
            (field::CPU, &[item.cpu.into()]),
            (field::IDENTIFIER, &id),
        ]);
        if self.stamps_all { stamp } else { vec![] }
    }
}

fn mapping(item: &Item, map: &Map, surplus: usize) -> Record {
    let mut misc = if item.pid == KERNEL_PID { 1 } else { 2 } | u16::from(map.is_data) << 13;
    let mut body = words(&[pair(item.pid, item.tid), map.start, map.length, map.offset]);
    if !map.is_old {
        let mut identity = words(&[pair(8, 1), 4242, 0]);
        if let Some(id) = &map.build_id {
            misc |= 1 << 14;
            identity = [&[id.len() as u8, 0, 0, 0], &id[..], &[0; 20][id.len()..]].concat();
        }
        body.extend([identity, words(&[pair(if map.is_data { 3 } else { 5 }, 2)])].concat());
    }
    Record::new(if map.is_old { 1 } else { 10 }, misc, [body, padded(&map.path), vec![0xee; surplus]].concat())
}

impl Capture {
    pub fn record(&self, item: &Item) -> Vec<u8> {
        let event = &self.events[item.event];
        let mut record = match &item.what {
            What::Sample { ip, stack } => {
                let body = [event.sample(item, *ip, stack), vec![0xee; self.surplus]].concat();
                return Record::new(9, if ip >> 63 == 1 { 1 } else { 2 }, body).bytes();
            }
            What::Map(map) => mapping(item, map, self.surplus),
            What::Fork { parent } => {
                Record::new(7, 0, words(&[pair(item.pid, *parent), pair(item.tid, *parent), item.time]))
            }
            What::Exec => Record::new(3, 1 << 13, [words(&[pair(item.pid, item.tid)]), padded("a name")].concat()),
            What::Other(record) => record.clone(),
        };
        if record.kind < FIRST_OF_PERFS_OWN {
            record.body.extend(event.stamp(item));
        }
        record.bytes()
    }

    /// All the records, with no header.
    pub fn data(&self) -> Vec<u8> {
        self.items.iter().flat_map(|item| self.record(item)).collect()
    }

    /// The entries of the build-id table. Like perf before 5.11, a file gives no size with an id; a pipe does.
    fn id_records(&self, is_pipe: bool) -> Vec<u8> {
        let entry = |(path, id): &(String, Vec<u8>)| {
            let is_kernel = path.starts_with("[kernel") || path.ends_with("vmlinux") || path.contains(".ko");
            let id = &id[..id.len().min(20)];
            let size = [if is_pipe { id.len() as u8 } else { 0 }, 0, 0, 0];
            let body = [&[0xff; 4], id, &[0; 20][id.len()..], &size, &padded(path), &[0; 4]].concat();
            let misc = if is_kernel { 1 } else { 2 } | u16::from(is_pipe) << 15;
            Record::new(if is_pipe { 67 } else { 0 }, misc, body).bytes()
        };
        self.build_ids.iter().flat_map(entry).collect()
    }

    fn descriptions(&self) -> Vec<u8> {
        let mut bytes = words(&[pair(self.events.len() as u32, self.events[0].attribute_size as u32)]);
        for (index, event) in self.events.iter().enumerate() {
            let name = padded(event.name);
            bytes.extend(
                [event.attribute(), words(&[pair(1, name.len() as u32)]), name, words(&[id_of(index)])].concat(),
            );
        }
        bytes
    }

    pub fn file(&self) -> Vec<u8> {
        self.file_with(&self.data())
    }

    /// A file with this capture's events and features, around `data`.
    pub fn file_with(&self, data: &[u8]) -> Vec<u8> {
        let (count, entry_size) = (self.events.len() as u64, self.events[0].attribute_size as u64 + 16);
        let (table, start) = (104 + 8 * count, 104 + (8 + entry_size) * count);
        let sections = [self.id_records(false), [&8u32.to_le_bytes()[..], b"a-host\0\0"].concat(), self.descriptions()];
        let present = 1 << 2 | 1 << 3 | 1 << 12;
        let header = [104, entry_size, table, entry_size * count, start, data.len() as u64, 0, 0, present, 0, 0, 0];
        let mut bytes = [b"PERFILE2".to_vec(), words(&header)].concat();
        bytes.extend((0..self.events.len()).flat_map(|index| id_of(index).to_le_bytes()));
        for (index, event) in (0..).zip(&self.events) {
            bytes.extend([event.attribute(), words(&[104 + 8 * index, 8])].concat());
        }
        bytes.extend(data);
        let mut position = (bytes.len() + 16 * sections.len()) as u64;
        for section in &sections {
            bytes.extend(words(&[position, section.len() as u64]));
            position += section.len() as u64;
        }
        [bytes, sections.concat()].concat()
    }

    /// A pipe with this capture's events before `data`, and its build ids after.
    pub fn pipe_with(&self, data: &[u8]) -> Vec<u8> {
        let mut bytes = [b"PERFILE2".to_vec(), words(&[16])].concat();
        for (index, event) in self.events.iter().enumerate() {
            bytes.extend(Record::new(64, 0, [event.attribute(), words(&[id_of(index)])].concat()).bytes());
        }
        bytes.extend(Record::new(80, 0, [words(&[12]), self.descriptions()].concat()).bytes());
        [bytes, data.into(), self.id_records(true)].concat()
    }
}

/// `data` as one zstd stream that never ends, in records of type 81 or 83, with a plain record after each.
pub fn compressed(data: &[u8], kind: u32, payload_size: usize) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    for part in data.chunks(5003) {
        encoder.write_all(part).and_then(|()| encoder.flush()).unwrap();
    }
    let wrap = |payload: &[u8]| {
        let sized = [&words(&[payload.len() as u64]), payload, &[0; 8][..payload.len().wrapping_neg() % 8]].concat();
        [
            Record::new(kind, 0, if kind == 83 { sized } else { payload.into() }).bytes(),
            Record::new(68, 0, vec![]).bytes(),
        ]
    };
    encoder.get_ref().chunks(payload_size).flat_map(wrap).flatten().collect()
}
