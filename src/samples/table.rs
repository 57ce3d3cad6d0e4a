//! The hash table that every branch entry goes through.
//!
//! A recording has millions of entries but only thousands of distinct traces, so nearly every look-up is a hit. The
//! slots are 16 bytes, with the count beside the key, so that a hit touches one cache line.

/// An offset into the code of all the wanted binaries, or a mark.
pub type Code = u32;

/// The lowest mark: code of no wanted binary.
pub const OUTSIDE: Code = Code::MAX - 4;
/// As a `start`: a misprediction of a branch that is counted apart.
pub const MISPREDICTED: Code = Code::MAX - 3;
/// As a `start`: a single branch.
pub const FREQUENCY: Code = Code::MAX - 2;
/// As a `start`: a plain sample.
pub const POINT: Code = Code::MAX - 1;
/// Not recorded.
pub const UNKNOWN: Code = Code::MAX;

const FIRST_BITS: u32 = 14;
/// A table that fits the caches is kept sparse, to avoid collisions. A larger one is kept full, to avoid misses.
const CACHED_BITS: u32 = 18;

/// A trace and its count. A count of zero marks a free slot.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct Slot {
    /// The source of the branch, above its target.
    branch: u64,
    pub start: Code,
    pub count: u32,
}

impl Slot {
    pub fn from(&self) -> Code {
        (self.branch >> 32) as Code
    }

    pub fn to(&self) -> Code {
        self.branch as Code
    }

    pub fn key(&self) -> u128 {
        u128::from(self.branch) << 64 | u128::from(self.start)
    }
}

pub struct Table {
    slots: Vec<Slot>,
    bits: u32,
    used: usize,
    /// Counts that outgrew their slots.
    spilled: Vec<Slot>,
}

impl Default for Table {
    fn default() -> Table {
        Table { slots: vec![Slot::default(); 1 << FIRST_BITS], bits: FIRST_BITS, used: 0, spilled: Vec::new() }
    }
}

impl Table {
    #[inline(always)]
    fn home(&self, branch: u64, start: Code) -> usize {
        let mixed = branch.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(start).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (mixed >> (64 - self.bits)) as usize
    }

    /// Counts one trace.
    #[inline(always)]
    pub fn count(&mut self, start: Code, from: Code, to: Code) {
        self.raise(start, from, to, 1);
    }

    #[inline(always)]
    fn raise(&mut self, start: Code, from: Code, to: Code, count: u32) {
        let branch = u64::from(from) << 32 | u64::from(to);
        let home = self.home(branch, start);
        let slot = &mut self.slots[home];
        if slot.branch == branch && slot.start == start && slot.count.wrapping_add(count) > count {
            slot.count += count;
        } else {
            self.insert(Slot { branch, start, count });
        }
    }

    /// Counts one trace many times.
    pub fn add(&mut self, start: Code, from: Code, to: Code, mut count: u64) {
        while count > 0 {
            let part = count.min(u32::MAX.into());
            self.raise(start, from, to, part as u32);
            count -= part;
        }
    }

    #[inline(never)]
    fn insert(&mut self, new: Slot) {
        let (home, mask) = (self.home(new.branch, new.start), self.slots.len() - 1);
        let mut index = home;
        while self.slots[index].count != 0 && self.slots[index].key() != new.key() {
            index = (index + 1) & mask;
        }
        let old = self.slots[index];
        let count = old.count.checked_add(new.count).unwrap_or_else(|| {
            self.spilled.push(old);
            new.count
        });
        self.slots[index] = Slot { count, ..new };
        // The more frequent trace gets the home slot, where `count` finds it without a mispredicted branch.
        if count > self.slots[home].count {
            self.slots.swap(home, index);
        }
        self.used += usize::from(old.count == 0);
        if self.used > self.slots.len() / if self.bits < CACHED_BITS { 8 } else { 4 } * 3 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        (self.bits, self.used) = (self.bits + 1, 0);
        let old = std::mem::replace(&mut self.slots, vec![Slot::default(); 1 << self.bits]);
        old.into_iter().filter(|slot| slot.count != 0).for_each(|slot| self.insert(slot));
    }

    /// The traces, sorted. One with a very high count comes several times.
    pub fn into_sorted(mut self) -> Vec<Slot> {
        self.slots.retain(|slot| slot.count != 0);
        self.slots.extend(self.spilled);
        self.slots.shrink_to_fit();
        self.slots.sort_unstable_by_key(Slot::key);
        self.slots
    }
}
