//! Turns bursts into perf.data.

use std::fs::File;
use std::io;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use zerocopy::IntoBytes;

use super::spaces::Space;
use super::store::Stored;
use crate::address::RuntimeAddress;
use crate::perf::{BranchEntry, Writer};
use crate::record::Statistics;
use crate::record::emulator::Jump;

/// The branches in a stack: as many as Intel's hardware gives, so every reader has seen it.
const DEPTH: usize = 32;
/// More than the header and the features of a file without mappings.
pub const FIXED_SIZE: u64 = 1024;
/// The bytes of a full stack's sample.
pub const STACK_SIZE: u64 = (48 + DEPTH * size_of::<BranchEntry>()) as u64;
/// At least the other bytes that a burst adds to the file, with a record for its thread.
pub const BURST_SIZE: u64 = 64;

/// At least the bytes that a space adds to the file, with its entries in the table of build ids.
pub fn size_of_space(space: &Space) -> u64 {
    64 + space.mappings.iter().map(|mapping| 200 + 2 * mapping.path.len() as u64).sum::<u64>()
}

/// Each process is announced as if it had just been started, with its mappings, ahead of its first burst.
pub fn write<'a>(
    bursts: impl Iterator<Item = (&'a Stored, Vec<usize>)>,
    file: &mut File,
    statistics: &mut Statistics,
) -> io::Result<()> {
    let mut writer = Writer::new(file, DEPTH as u64)?;
    let (mut spaces, mut threads) = (FxHashMap::<u32, &Space>::default(), FxHashSet::default());
    let (mut jumps, mut stack) = (Vec::new(), Vec::new());
    for (&Stored { ref space, tid, time, branches, ref packed, .. }, kept) in bursts {
        let earlier = spaces.insert(space.pid, space).filter(|earlier| earlier.incarnation == space.incarnation);
        if earlier.is_none() {
            writer.exec(space.pid, &space.name, time)?;
        }
        if !earlier.is_some_and(|earlier| std::ptr::eq(earlier, &**space)) {
            let known = earlier.map_or(&[][..], |earlier| &earlier.mappings);
            space.mappings.iter().filter(|new| !known.contains(new)).try_for_each(|new| writer.map(new, time))?;
        }
        if tid != space.pid && threads.insert((space.incarnation, tid)) {
            writer.fork(space.pid, tid, space.pid, time)?;
        }
        jumps.resize(branches, Jump { from: 0, to: 0 });
        zstd::bulk::decompress_to_buffer(packed, jumps.as_mut_bytes())?;
        statistics.bursts_kept += 1;
        let mut counted = 0;
        for span in kept.into_iter().map(|number| span_of_stack(number, branches)) {
            statistics.branches_kept += (span.end - span.start.max(counted)) as u64;
            counted = span.end;
            stack.clear();
            stack.extend(
                jumps[span].iter().rev().map(|jump| BranchEntry::new(jump.from, jump.to, BranchEntry::PREDICTED)),
            );
            writer.sample(space.pid, tid, time, RuntimeAddress(stack[0].to.get()), &stack)?;
        }
        writer.finish_round()?;
    }
    writer.finish("x86_64").map(drop)
}

/// Each stack starts with the branch that the one before it ended with, so the straight run between them is kept.
/// A burst starts at a random branch, so those that appear twice are a fair sample, and skew no count.
fn span_of_stack(number: usize, branches: usize) -> Range<usize> {
    number * (DEPTH - 1)..branches.min(number * (DEPTH - 1) + DEPTH)
}

pub fn count_stacks(branches: usize) -> usize {
    if branches < 2 { branches } else { (branches - 1).div_ceil(DEPTH - 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_hold_every_straight_run_once() {
        for length in 0..200 {
            let jumps: Vec<usize> = (0..length).collect();
            let stacks: Vec<_> =
                (0..count_stacks(length)).map(|number| &jumps[span_of_stack(number, length)]).collect();
            assert!(stacks.iter().flat_map(|stack| stack.windows(2)).eq(jumps.windows(2)));
            assert!(stacks.iter().all(|stack| (1..=DEPTH).contains(&stack.len())));
            assert_eq!(stacks.last().and_then(|stack| stack.last()), jumps.last());
        }
    }
}
