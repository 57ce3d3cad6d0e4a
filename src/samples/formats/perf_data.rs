//! perf.data: a file, a pipe, or the files of a `--threads` folder one after another.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;

use anyhow::Result;

use crate::address::RuntimeAddress;
use crate::perf::abi::kind;
use crate::perf::{self, Chunk, Chunks, Clock, Events, Header, RawRecord, Record, spe};
use crate::samples::history::{ANY_PID, Change};
use crate::samples::sampler::Sampler;
use crate::samples::scan::Reader;

pub struct PerfData<'a> {
    files: VecDeque<Chunks<'a>>,
    pub state: State,
    pub is_cut_short: bool,
}

/// What the records so far have said.
#[derive(Default)]
pub struct State {
    pub events: Arc<Events>,
    /// As the kernel reported them along the way, and as perf totals them at its end.
    lost: [u64; 2],
    clock: Option<Clock>,
    has_trace: bool,
    /// The bytes before the next chunk. They order the records of a recording without times.
    position: u64,
    latest_change: u64,
    pending: Vec<(u64, Change)>,
}

#[derive(Default)]
pub struct Batch<'a> {
    chunk: Chunk<'a>,
    events: Arc<Events>,
    clock: Option<Clock>,
    position: u64,
    latest_change: u64,
}

impl<'a> PerfData<'a> {
    /// `rest` are the files that hold only records.
    pub fn new(main: &'a File, rest: &'a [File]) -> Result<PerfData<'a>> {
        let Header { events, file_ids, data, is_cut_short } = Header::read(main)?;
        let mut files = VecDeque::from([Chunks::new(main, data)]);
        for file in rest {
            files.push_back(Chunks::new(file, 0..file.metadata()?.len()));
        }
        let pending = file_ids.into_iter().map(|id| (0, Change::FileId(id))).collect();
        Ok(PerfData { files, state: State { events: Arc::new(events), pending, ..State::default() }, is_cut_short })
    }
}

impl State {
    /// How many samples the kernel had no room for.
    pub fn lost(&self) -> u64 {
        self.lost[0].max(self.lost[1])
    }

    fn visit(&mut self, raw: RawRecord, offset: usize) -> Result<()> {
        self.has_trace |= raw.kind == kind::AUXTRACE_INFO;
        let record = raw.parse()?;
        if matches!(record, Record::Other) {
            return Ok(());
        }
        let stamp = self.events.stamp(raw.body);
        let time = if self.events.are_timed() { stamp.time.unwrap_or(0) } else { self.position + offset as u64 };
        let mut note = |change| {
            self.latest_change = self.latest_change.max(time);
            self.pending.push((time, change));
        };
        // Samples name their process. Only hardware traces go by thread or by processor.
        match record {
            Record::Map(mapping) => note(Change::Map(mapping)),
            Record::Fork { pid, parent } => note(Change::Fork { pid, parent }),
            Record::Exec { pid } => note(Change::Exec { pid }),
            Record::Thread { pid, tid } if self.has_trace => note(Change::Thread { pid, tid }),
            Record::SwitchIn if self.has_trace => {
                stamp.pid.zip(stamp.cpu).into_iter().for_each(|(pid, cpu)| note(Change::Running { pid, cpu }));
            }
            Record::FileId(id) => self.pending.push((0, Change::FileId(id))),
            Record::Lost(count) => {
                let sum = &mut self.lost[usize::from(raw.kind == kind::LOST_SAMPLES)];
                *sum = sum.saturating_add(count);
            }
            Record::Attribute { attribute, ids } => Arc::make_mut(&mut self.events).add(attribute, ids)?,
            Record::EventNames(names) => Arc::make_mut(&mut self.events).name(names).unwrap_or(()),
            Record::Clock(clock) => self.clock = Some(clock),
            Record::Thread { .. } | Record::SwitchIn | Record::Other => {}
        }
        Ok(())
    }
}

impl<'a> Reader for PerfData<'a> {
    type Batch = Batch<'a>;

    fn next(&mut self, batch: &mut Batch<'a>, changes: &mut Vec<(u64, Change)>) -> Result<bool> {
        let state = &mut self.state;
        while let Some(file) = self.files.front_mut() {
            if file.next(&mut batch.chunk, |record, offset| state.visit(record, offset))? {
                (batch.events, batch.clock) = (state.events.clone(), state.clock);
                (batch.position, batch.latest_change) = (state.position, state.latest_change);
                state.position += batch.chunk.bytes().len() as u64;
                changes.append(&mut state.pending);
                return Ok(true);
            }
            self.is_cut_short |= file.is_cut_short();
            self.files.pop_front();
        }
        Ok(false)
    }

    fn count(batch: &Batch, sampler: &mut Sampler) -> Result<()> {
        let (events, bytes) = (&*batch.events, batch.chunk.bytes());
        let are_timed = events.are_timed();
        for record in perf::records(bytes).filter(|record| record.kind == kind::SAMPLE) {
            let sample = events.sample(record.body)?;
            let position = batch.position + (record.body.as_ptr().addr() - bytes.as_ptr().addr()) as u64;
            let time = sample.time.filter(|_| are_timed).unwrap_or(position);
            let ip = sample.ip.or(sample.branches.first().map(|newest| RuntimeAddress(newest.to.get())));
            sampler.begin(sample.event, sample.pid.unwrap_or(ANY_PID), time, ip);
            let event = &events.list()[sample.event];
            match (sample.branches, ip) {
                (stack, _) if event.has_partial_stacks() => sampler.partial_stack(stack.len()),
                ([], Some(ip)) => sampler.point(ip),
                (stack, _) => sampler.stack(stack, event.is_user_only()),
            }
        }
        batch.chunk.trace.as_ref().map_or(Ok(()), |trace| count_trace(batch, trace, sampler))
    }

    fn remaining(&self) -> u64 {
        self.files.iter().map(Chunks::remaining).sum()
    }
}

/// Arm SPE's samples count toward the first event, which is where perf puts it.
#[inline(never)]
fn count_trace(batch: &Batch, trace: &spe::Trace, sampler: &mut Sampler) -> Result<()> {
    let clock = batch.clock.filter(|_| batch.events.are_timed());
    // Which process the last operation was in, its thread, and the times for which that holds.
    let mut last = (ANY_PID, None, 0..0);
    Ok(trace.read(|operation| {
        let Some(address) = operation.address() else { return };
        let time = clock.zip(operation.ticks).map_or(batch.latest_change, |(clock, ticks)| clock.time(ticks));
        if operation.tid != last.1 || !last.2.contains(&time) {
            // A processor's buffer names a thread too, but only the first that perf was asked to follow.
            let (pid, times) = match (operation.tid, trace.source.cpu) {
                (None, Some(cpu)) => sampler.history.running_on(cpu, time),
                (tid, _) => sampler.history.process_of(tid.or(trace.source.tid).unwrap_or(ANY_PID), time),
            };
            last = (pid.unwrap_or(ANY_PID), operation.tid, times);
        }
        sampler.begin(0, last.0, time, Some(address));
        sampler.instruction(address, operation.outcome(), operation.is_mispredicted());
    })?)
}
