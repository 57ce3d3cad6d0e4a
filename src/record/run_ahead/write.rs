//! Turns bursts into perf.data.

use std::fs::File;
use std::io;

use rustc_hash::{FxHashMap, FxHashSet};
use zerocopy::IntoBytes;

use super::spaces::Space;
use super::store::Stored;
use crate::address::RuntimeAddress;
use crate::perf::{BranchEntry, Writer};
use crate::record::emulator::Jump;

/// The branches in a stack: as many as Intel's hardware gives, so every reader has seen it.
const DEPTH: usize = 32;
/// More than the header and the features of a file without mappings.
pub const FIXED_SIZE: u64 = 1024;

/// At least the bytes that a burst adds to the file, with a record for its thread.
pub fn size_of_burst(branches: usize) -> u64 {
    (branches.div_ceil(DEPTH - 1) * (48 + DEPTH * size_of::<BranchEntry>()) + 64) as u64
}

/// At least the bytes that a space adds to the file, with its entries in the table of build ids.
pub fn size_of_space(space: &Space) -> u64 {
    64 + space.mappings.iter().map(|mapping| 200 + 2 * mapping.path.len() as u64).sum::<u64>()
}

/// Each process is announced as if it had just been started, with its mappings, ahead of its first burst.
pub fn write(bursts: &[Stored], file: &mut File) -> io::Result<()> {
    let mut writer = Writer::new(file, DEPTH as u64)?;
    let (mut spaces, mut threads) = (FxHashMap::<u32, &Space>::default(), FxHashSet::default());
    let (mut jumps, mut stack) = (Vec::new(), Vec::new());
    for &Stored { ref space, tid, time, branches, ref packed, .. } in bursts {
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
        for piece in stacks(&jumps) {
            stack.clear();
            stack.extend(piece.iter().rev().map(|jump| BranchEntry::new(jump.from, jump.to, BranchEntry::PREDICTED)));
            writer.sample(space.pid, tid, time, RuntimeAddress(stack[0].to.get()), &stack)?;
        }
        writer.finish_round()?;
    }
    writer.finish("x86_64").map(drop)
}

/// Each stack starts with the branch that the one before it ended with, so the straight run between them is kept.
/// A burst starts at a random branch, so those that appear twice are a fair sample, and skew no count.
fn stacks(jumps: &[Jump]) -> impl Iterator<Item = &[Jump]> {
    let starts = (0..jumps.len()).step_by(DEPTH - 1).filter(|&start| start == 0 || start + 1 < jumps.len());
    starts.map(|start| &jumps[start..jumps.len().min(start + DEPTH)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_hold_every_straight_run_once() {
        for length in 0..200 {
            let jumps: Vec<Jump> = (0..length).map(|from| Jump { from, to: 0 }).collect();
            assert!(stacks(&jumps).flat_map(|stack| stack.windows(2)).eq(jumps.windows(2)));
            assert!(stacks(&jumps).all(|stack| (1..=DEPTH).contains(&stack.len())));
            assert_eq!(stacks(&jumps).last().and_then(<[Jump]>::last), jumps.last());
        }
    }
}
