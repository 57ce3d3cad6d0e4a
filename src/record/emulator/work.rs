//! Estimates the time that the processor takes over a path, in units of one quick instruction.
//!
//! A timer starts bursts, so slow code starts more than its share of them. To make up for that, all bursts cover about
//! the same time: they are short where the program misses its caches, as a garbage collector does, and long elsewhere.
//! The weights were fitted to the exact counts of the benchmark's workloads.

/// A line of data that none of the last few bursts used, and that is thus unlikely to be cached.
const COLD_DATA: u64 = 140;
const BURSTS_CACHED: u8 = 4;
/// The first jump of a burst to a line of code.
const NEW_CODE: u64 = 40;
const LINE_SIZE: u64 = 64;

/// When each cache line was last used. Lines share slots, which only blurs the estimate.
struct Uses(Box<[u8; 1 << 16]>);

impl Uses {
    /// Returns how many bursts ago the line was last used.
    #[inline(always)]
    fn touch(&mut self, address: u64, burst: u8) -> u8 {
        let line = address / LINE_SIZE;
        burst.wrapping_sub(std::mem::replace(&mut self.0[usize::from((line ^ line >> 16) as u16)], burst))
    }
}

pub(super) struct Work {
    pub done: u64,
    burst: u8,
    data: Uses,
    code: Uses,
}

impl Default for Work {
    fn default() -> Self {
        Self { done: 0, burst: BURSTS_CACHED, data: Uses(Box::new([0; _])), code: Uses(Box::new([0; _])) }
    }
}

impl Work {
    pub fn begin_burst(&mut self) {
        self.burst = self.burst.wrapping_add(1);
    }

    #[inline(always)]
    pub fn use_data(&mut self, address: u64) {
        self.done += COLD_DATA * u64::from(self.data.touch(address, self.burst) > BURSTS_CACHED);
    }

    #[inline(always)]
    pub fn use_code(&mut self, address: u64) {
        self.done += NEW_CODE * u64::from(self.code.touch(address, self.burst) > 0);
    }
}
