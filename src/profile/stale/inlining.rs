//! Follows code that has moved between a function and its callees.
//!
//! Where one build makes a call that the other lacks, the other may have inlined it. So the callee is put in the place
//! of that call, and the blocks are matched anew. That serves both ways: an old callee brings its counts into the new
//! caller, and a new callee takes those of the old caller's blocks.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::keys::Keys;
use super::nest::{Inlining, Nest};
use super::past::Past;
use super::versions::Versions;
use crate::binary::BlockIndex;
use crate::profile::sampled::SiteKind;
use crate::profile::shape::{Block, Shape};

/// How deep callees are nested.
const MAX_DEPTH: usize = 4;
/// Either version may grow to this many times the blocks of the larger, and some more.
const MAX_GROWTH: (f64, usize) = (1.5, 30);
/// The share of a callee's blocks that the other version must have. A few, such as its ends, do not outlast inlining.
const LEAST_FOUND: f64 = 0.3;
const LOST_BLOCKS: usize = 3;

/// Inlines in each version what the other seems to have inlined. `homes` has the new function of each old one, and
/// `shape` gives the code of a new one.
pub fn level<'a, F: Copy + Default + Ord + Hash + Sync>(
    mut versions: Versions<'a, F>,
    past: &Past<'a>,
    homes: &[Option<F>],
    shape: impl Fn(F) -> Option<&'a Shape<F>>,
    keys: &Keys<F>,
) -> Versions<'a, F> {
    let old_key = |callee: u32| homes[callee as usize].map_or(keys.before(callee as usize), |home| keys.now(home));
    let room = (MAX_GROWTH.0 * versions.old.blocks.len().max(versions.new.blocks.len()) as f64) as usize + MAX_GROWTH.1;
    for _ in 0..MAX_DEPTH {
        let Versions { old, new, blocks, .. } = &versions;
        let count = |block: BlockIndex| {
            let (owner, block) = old.owner(block);
            old.members[owner].share * past.flow(old.members[owner].function).counts[block.get()] as f64
        };
        let mut origins = vec![None; new.blocks.len()];
        for (origin, partner) in (0..).map(BlockIndex).zip(blocks) {
            partner.iter().for_each(|partner| _ = origins[partner.get()].get_or_insert(origin));
        }
        let old_callee = |block, callee: u32| {
            let (own, calls) = (&past.functions[callee as usize], count(block));
            let share = || (calls / past.flow(callee).entries() as f64).min(1.0);
            (calls > 0.0 && own.has_branches()).then(|| (calls, &own.shape, share()))
        };
        let new_callee =
            |block: BlockIndex, callee| Some((origins[block.get()].map_or(1.0, count), shape(callee)?, 1.0));
        let calls = (Calls::of(old, old_key), Calls::of(new, |callee| keys.now(callee)));
        let chosen = (
            calls.0.choose(old, &calls.1, &new.blocks, blocks, room, old_callee),
            calls.1.choose(new, &calls.0, &old.blocks, &origins, room, new_callee),
        );
        if chosen.0.is_empty() && chosen.1.is_empty() {
            break;
        }
        versions = Versions::aligned(versions.old.inline(chosen.0), versions.new.inline(chosen.1), keys);
    }
    versions
}

/// The calls of a nest, as their blocks and their callees' keys.
struct Calls {
    all: Vec<(BlockIndex, u64)>,
    totals: FxHashMap<u64, usize>,
}

impl Calls {
    fn of<F: Copy>(nest: &Nest<F>, key: impl Fn(F) -> u64) -> Calls {
        let all: Vec<_> = nest.calls.iter().map(|call| (call.block, key(call.callee))).collect();
        let mut totals = FxHashMap::default();
        all.iter().for_each(|&(_, callee)| *totals.entry(callee).or_default() += 1);
        Calls { all, totals }
    }

    /// The calls that the `others` lack, though their `code` has blocks like the callees'. The hottest go first, while
    /// the nest has `room`. `look_up` gives a call's count, its callee's code, and its share of that callee's counts.
    fn choose<'a, F: Copy + Eq + Hash>(
        &self,
        nest: &Nest<F>,
        others: &Calls,
        code: &[Block],
        partners: &[Option<BlockIndex>],
        room: usize,
        look_up: impl Fn(BlockIndex, F) -> Option<(f64, &'a Shape<F>, f64)>,
    ) -> Vec<Inlining<'a, F>> {
        let mut surplus = self.totals.clone();
        surplus
            .iter_mut()
            .for_each(|(key, own)| *own = own.saturating_sub(others.totals.get(key).copied().unwrap_or(0)));
        let made: FxHashSet<_> = others.all.iter().copied().collect();
        let is_lacking = |&(block, key): &(BlockIndex, u64)| {
            surplus[&key] > 0 && partners[block.get()].is_none_or(|partner| !made.contains(&(partner, key)))
        };
        // A function inside itself would bring its counts twice.
        let calls = nest.calls.iter().enumerate().filter(|(_, call)| call.callee != nest.members[0].function);
        let lacking = calls.filter(|(index, call)| call.kind != SiteKind::Conditional && is_lacking(&self.all[*index]));
        let mut choices: Vec<_> =
            lacking.filter_map(|(index, call)| Some((index, look_up(call.block, call.callee)?))).collect();
        choices.sort_by(|(_, (left, ..)), (_, (right, ..))| right.total_cmp(left));

        let kinds: FxHashSet<_> = code.iter().map(|block| block.fingerprint.features).collect();
        let is_found = |shape: &Shape<F>| {
            let found = shape.blocks.iter().filter(|block| kinds.contains(&block.fingerprint.features)).count();
            found as f64 >= LEAST_FOUND * shape.blocks.len().saturating_sub(LOST_BLOCKS) as f64
        };
        let (mut room, mut found, mut chosen) =
            (room.saturating_sub(nest.blocks.len()), FxHashMap::default(), Vec::new());
        for (call, (_, shape, share)) in choices {
            let (surplus, size) = (surplus.entry(self.all[call].1).or_default(), shape.blocks.len());
            if *surplus > 0 && size <= room && *found.entry(nest.calls[call].callee).or_insert_with(|| is_found(shape))
            {
                (*surplus, room) = (*surplus - 1, room - size);
                chosen.push(Inlining { call, shape, share });
            }
        }
        chosen
    }
}
