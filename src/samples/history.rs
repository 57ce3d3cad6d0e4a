//! What happened to each process, by time: the forks, execs and mappings from which its address space follows.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::space::Region;
use super::targets::{Claim, Targets};
use crate::address::BuildId;
use crate::perf::abi::{KERNEL_NAME, KERNEL_PID};
use crate::perf::{FileId, Mapping};

/// The pid of samples that name no process. Its address space has the mappings of all.
pub const ANY_PID: u32 = u32::MAX - 1;

/// Something that a recording says beside its samples.
pub enum Change {
    Map(Mapping),
    Fork { pid: u32, parent: u32 },
    Exec { pid: u32 },
    Thread { pid: u32, tid: u32 },
    Running { pid: u32, cpu: u32 },
    FileId(FileId),
}

/// A point in time. The number of a change among all orders those at one time.
pub type Moment = (u64, u64);

#[derive(Clone, Copy)]
pub enum Step {
    Map(Region),
    Fork { parent: u32 },
    Exec,
}

/// A mapped file.
pub struct File {
    pub path: Vec<u8>,
    pub build_id: Option<BuildId>,
    pub claim: Option<(Claim, usize)>,
}

impl File {
    /// The wanted binary that it is.
    pub fn target(&self) -> Option<usize> {
        self.claim.filter(|&(claim, _)| claim != Claim::OtherBuild).map(|(_, target)| target)
    }
}

#[derive(Default)]
pub struct History {
    pub files: Vec<File>,
    /// The files of each path: nearly always one.
    files_by_path: FxHashMap<Vec<u8>, Vec<u32>>,
    listed_ids: FxHashMap<Vec<u8>, BuildId>,
    steps: FxHashMap<u32, Vec<(Moment, Step)>>,
    /// The process of each thread, from each time on.
    threads: FxHashMap<u32, Vec<(Moment, u32)>>,
    /// The process on each processor, from each time on.
    running: FxHashMap<u32, Vec<(Moment, u32)>>,
    changes: u64,
}

impl History {
    /// Takes in a change. Returns the time from which samples are read differently for it, if any are.
    pub fn add(&mut self, time: u64, change: Change, targets: &Targets) -> Option<u64> {
        self.changes += 1;
        let moment = (time, self.changes);
        // Until the first mapping, samples are taken to be at link-time addresses.
        let matters_from = if self.files.is_empty() { 0 } else { time };
        let (pid, step) = match change {
            Change::Map(mapping) => (mapping.pid, Step::Map(self.region(mapping, targets))),
            Change::Fork { pid, parent } => (pid, Step::Fork { parent }),
            Change::Exec { pid } => (pid, Step::Exec),
            Change::Thread { pid, tid } => return set(self.threads.entry(tid).or_default(), moment, pid),
            Change::Running { pid, cpu } => return set(self.running.entry(cpu).or_default(), moment, pid),
            Change::FileId(id) => return self.list_id(id, targets).then_some(0),
        };
        insert(self.steps.entry(pid).or_default(), moment, step);
        if self.process_of(pid, time).0 != Some(pid) {
            insert(self.threads.entry(pid).or_default(), moment, pid);
        }
        if matches!(step, Step::Map(_)) && pid < ANY_PID {
            insert(self.steps.entry(ANY_PID).or_default(), moment, step);
        }
        Some(matters_from)
    }

    pub fn steps(&self, pid: u32) -> &[(Moment, Step)] {
        self.steps.get(&pid).map_or(&[], Vec::as_slice)
    }

    /// The process of a thread, if anything is known of it, and the times for which that holds.
    pub fn process_of(&self, tid: u32, time: u64) -> (Option<u32>, Range<u64>) {
        get(self.threads.get(&tid), time)
    }

    /// The process on a processor, and the times for which that holds.
    pub fn running_on(&self, cpu: u32, time: u64) -> (Option<u32>, Range<u64>) {
        get(self.running.get(&cpu), time)
    }

    fn region(&mut self, mapping: Mapping, targets: &Targets) -> Region {
        let Mapping { pid, start, length, offset, path, build_id } = mapping;
        let end = start.0.saturating_add(length);
        let is_kernel = pid == KERNEL_PID && path.starts_with(KERNEL_NAME);
        let file = self.file(path, build_id, targets);
        match is_kernel {
            // Old releases of perf start the kernel's mapping at zero.
            true => {
                Region { start: if start.0 == 0 { offset.0 } else { start.0 }, end, offset: 0, anchor: offset.0, file }
            }
            false => Region { start: start.0, end, offset: offset.0, anchor: 0, file },
        }
    }

    fn file(&mut self, path: Vec<u8>, build_id: Option<BuildId>, targets: &Targets) -> u32 {
        let name = listed_name(&path);
        let build_id = build_id.or_else(|| self.listed_ids.get(name).cloned());
        let known = self.files_by_path.entry(name.into()).or_default();
        let is_same = |file: &File| file.path == path && file.build_id == build_id;
        known.iter().copied().find(|&index| is_same(&self.files[index as usize])).unwrap_or_else(|| {
            known.push(self.files.len() as u32);
            self.files.push(File { claim: targets.claim(&path, build_id.as_ref()), path, build_id });
            self.files.len() as u32 - 1
        })
    }

    /// Returns whether a file that was mapped already turns out to be another one.
    fn list_id(&mut self, FileId { path, build_id }: FileId, targets: &Targets) -> bool {
        let mut has_changed = false;
        for &index in self.files_by_path.get(&path).into_iter().flatten() {
            let file = &mut self.files[index as usize];
            if file.build_id.is_none() {
                let before = file.target();
                (file.claim, file.build_id) = (targets.claim(&file.path, Some(&build_id)), Some(build_id.clone()));
                has_changed |= file.target() != before;
            }
        }
        self.listed_ids.insert(path, build_id);
        has_changed
    }
}

/// A file's name in the table of build ids.
pub fn listed_name(path: &[u8]) -> &[u8] {
    if path.starts_with(KERNEL_NAME) { KERNEL_NAME } else { path }
}

fn insert<T>(timeline: &mut Vec<(Moment, T)>, moment: Moment, value: T) {
    timeline.insert(timeline.partition_point(|(other, _)| *other < moment), (moment, value));
}

fn set(timeline: &mut Vec<(Moment, u32)>, moment: Moment, pid: u32) -> Option<u64> {
    let is_news = get(Some(timeline), moment.0).0 != Some(pid);
    // A repeat is kept too, since a change that is still to come may fall between the two.
    insert(timeline, moment, pid);
    is_news.then_some(moment.0)
}

fn get(timeline: Option<&Vec<(Moment, u32)>>, time: u64) -> (Option<u32>, Range<u64>) {
    let timeline = timeline.map_or(&[][..], Vec::as_slice);
    let (due, times) = due(timeline, time);
    (timeline[..due].last().map(|&(_, pid)| pid), times)
}

/// How many entries have happened by `time`, and the times for which that number holds.
pub fn due<T>(timeline: &[(Moment, T)], time: u64) -> (usize, Range<u64>) {
    let due = timeline.partition_point(|((when, _), _)| *when <= time);
    let time_of = |index: usize| timeline.get(index).map(|((when, _), _)| *when);
    (due, time_of(due.wrapping_sub(1)).unwrap_or(0)..time_of(due).unwrap_or(u64::MAX))
}
