//! Starts bursts, and keeps and counts the finished ones.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use zerocopy::IntoBytes;

use super::burst::{Burst, cpu_time};
use super::pacing::Pacing;
use super::spaces::{self, Spaces};
use super::store::{Store, Stored};
use super::{ProcessMemory, Tracee, write};
use crate::record::emulator::Emulator;
use crate::record::{Method, Options, Statistics};

/// What one stop costs a thread beyond the recorder's own time: two wake-ups, and caches gone cold.
const STOP_COST: Duration = Duration::from_micros(30);

/// Sampling slows down once it gives this many times what the file has room for. Until then, more bursts are better.
const OVERFILL: u32 = 2;

pub struct Sampler {
    pub emulator: Emulator,
    pub pacing: Pacing,
    pub spaces: Spaces,
    pub statistics: Statistics,
    store: Store,
    /// The path and inode of the only binary of interest.
    binary: Option<(PathBuf, u64)>,
    began: Instant,
}

impl Sampler {
    pub fn new(options: &Options) -> Self {
        Self {
            emulator: Emulator::default(),
            pacing: Pacing::new(options.density),
            spaces: Spaces::default(),
            statistics: Statistics { is_ptrace_only: options.method == Method::PtraceOnly, ..Statistics::default() },
            store: Store::new(options.max_size),
            binary: options
                .binary
                .clone()
                .map(|path| (path.clone(), path.metadata().map_or(u64::MAX, |file| file.ino()))),
            began: Instant::now(),
        }
    }

    /// An empty burst for a stopped thread of process `pid`, unless that process is of no interest.
    pub fn begin(&mut self, pid: i32, tracee: Tracee) -> Option<Burst> {
        let began = cpu_time();
        let memory = ProcessMemory::new(tracee);
        if self.binary.as_ref().is_some_and(|(path, inode)| !spaces::has_loaded(&memory.regions, path, *inode)) {
            return None;
        }
        self.emulator.begin_burst();
        let space = self.spaces.current(pid, tracee.0, &memory.regions);
        Some(Burst::new(space, memory, cpu_time().saturating_sub(began)))
    }

    /// Keeps a burst that stands for `period` of its thread's time.
    pub fn keep(&mut self, burst: Burst, tracee: Tracee, period: Duration) {
        self.pacing.add(period, burst.cost + STOP_COST * (1 + 2 * burst.system_calls), burst.jumps.len());
        let statistics = &mut self.statistics;
        statistics.lengths.push(burst.jumps.len() as u32);
        statistics.instructions += burst.instructions;
        statistics.system_calls += u64::from(burst.system_calls);
        statistics.cost += burst.cost;
        *statistics.endings.entry(burst.describe_ending()).or_default() += 1;

        let Ok(mut packed) = zstd::bulk::compress(burst.jumps.as_bytes(), -1) else { return };
        packed.shrink_to_fit();
        let (tid, time, branches) = (tracee.0 as u32, self.began.elapsed().as_nanos() as u64, burst.jumps.len());
        self.store.add(Stored { space: burst.space, tid, time, period, branches, packed });
        self.pacing.slow_to(self.store.least_period() / OVERFILL);
    }

    /// Writes the recording.
    pub fn finish(mut self, file: &mut File) -> io::Result<Statistics> {
        self.statistics.period = self.store.fit(self.pacing.period());
        write::write(self.store.thinned(self.statistics.period), file, &mut self.statistics)?;
        Ok(self.statistics)
    }
}
