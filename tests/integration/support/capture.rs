//! A recording as plain values, for tests to rewrite. [`super::perf_data`] turns it back into bytes.

use super::perf_data::{Event, Record};

/// The source, the target and the flags of a branch.
pub type Entry = [u64; 3];

#[derive(Clone)]
pub struct Capture {
    pub events: Vec<Event>,
    pub items: Vec<Item>,
    pub build_ids: Vec<(String, Vec<u8>)>,
    /// Bytes that a later perf might add to each sample and mapping.
    pub surplus: usize,
}

/// What happened, with who, when and where.
#[derive(Clone, Debug)]
pub struct Item {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub cpu: u32,
    pub event: usize,
    pub what: What,
}

#[derive(Clone, Debug)]
pub enum What {
    /// The stack has the newest entry first.
    Sample {
        ip: u64,
        stack: Vec<Entry>,
    },
    Map(Map),
    Fork {
        parent: u32,
    },
    Exec,
    /// Any other record of the kernel's, which gets the usual fields at its end, or of perf's, which does not.
    Other(Record),
}

#[derive(Clone, Debug, Default)]
pub struct Map {
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    pub path: String,
    pub build_id: Option<Vec<u8>>,
    /// Whether it is a `MMAP` record, not `MMAP2`.
    pub is_old: bool,
    pub is_data: bool,
}

impl What {
    pub fn at(self, pid: u32, time: u64) -> Item {
        Item { pid, tid: pid, time, cpu: 0, event: 0, what: self }
    }
}

impl Capture {
    /// The process of a capture that was just read.
    pub const PID: u32 = 100;
    /// The time of its first sample. Its mappings are older, and each further sample is 10 later.
    pub const START: u64 = 1000;

    /// Reads a file of branchtrace's, and no other.
    pub fn read(bytes: &[u8]) -> Capture {
        let word = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
        let section = |at| &bytes[word(bytes, at) as usize..][..word(bytes, at + 8) as usize];
        let text = |bytes: &[u8]| String::from_utf8(bytes.split(|&byte| byte == 0).next().unwrap().into()).unwrap();
        let mut time = Capture::START - 10;
        let items = records(section(40)).map(|record| match record[0] {
            3 => What::Exec.at(Capture::PID, 1),
            10 => {
                let [start, length, offset] = [16, 24, 32].map(|at| word(record, at));
                What::Map(Map { start, length, offset, path: text(&record[72..]), ..Map::default() })
                    .at(Capture::PID, 2)
            }
            _ => {
                let stack = record[48..].chunks(24).map(|entry| [0, 8, 16].map(|at| word(entry, at))).collect();
                time += 10;
                What::Sample { ip: word(record, 8), stack }.at(Capture::PID, time)
            }
        });
        let table = records(section((word(bytes, 40) + word(bytes, 48)) as usize));
        let build_ids = table.map(|entry| (text(&entry[36..]), entry[12..][..entry[32].into()].into())).collect();
        Capture { events: vec![Event::default()], items: items.collect(), build_ids, surplus: 0 }
    }

    pub fn samples(&mut self) -> impl Iterator<Item = &mut Item> {
        self.items.iter_mut().filter(|item| matches!(item.what, What::Sample { .. }))
    }

    pub fn stacks(&mut self) -> impl Iterator<Item = &mut Vec<Entry>> {
        self.items.iter_mut().filter_map(|item| match &mut item.what {
            What::Sample { stack, .. } => Some(stack),
            _ => None,
        })
    }

    pub fn maps(&mut self) -> impl Iterator<Item = &mut Map> {
        self.items.iter_mut().filter_map(|item| match &mut item.what {
            What::Map(map) => Some(map),
            _ => None,
        })
    }

    /// The mapping of the file called `name`.
    pub fn map_of(&mut self, name: &str) -> &mut Map {
        self.maps().find(|map| map.path.ends_with(&format!("/{name}"))).unwrap()
    }

    /// Says that the file called `name` was at `path`.
    pub fn rename(&mut self, name: &str, path: &str) {
        let old = std::mem::replace(&mut self.map_of(name).path, path.into());
        self.build_ids.iter_mut().filter(|entry| entry.0 == old).for_each(|entry| entry.0 = path.into());
    }

    /// Removes the samples, and returns them.
    pub fn take_samples(&mut self) -> Vec<Item> {
        self.items.extract_if(.., |item| matches!(item.what, What::Sample { .. })).collect()
    }

    /// Has each sample `times` times.
    pub fn repeat(&mut self, times: usize) {
        let samples = self.take_samples();
        self.items.extend(samples.iter().cycle().take(samples.len() * times).cloned());
    }
}

impl Item {
    /// Changes each address of a sample.
    pub fn translate(&mut self, change: impl Fn(u64) -> u64) {
        if let What::Sample { ip, stack } = &mut self.what {
            let ends = stack.iter_mut().flat_map(|entry| &mut entry[..2]);
            ends.chain([ip]).for_each(|address| *address = change(*address));
        }
    }
}

fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..usize::from(u16::from_le_bytes([*bytes.get(6)?, bytes[7]]))))
}
