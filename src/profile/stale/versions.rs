//! Two versions of one function, with their blocks matched.

use std::hash::Hash;

use super::blocks::{add_copies, align};
use super::keys::Keys;
use super::nest::Nest;
use super::side::Side;
use crate::binary::BlockIndex;

pub struct Versions<'a, F> {
    pub old: Nest<'a, u32>,
    pub new: Nest<'a, F>,
    /// The new block of each old one.
    pub blocks: Vec<Option<BlockIndex>>,
    /// For each new block, the one that it is a copy of, or itself.
    pub originals: Vec<BlockIndex>,
}

impl<'a, F: Copy + Default + Ord + Hash + Sync> Versions<'a, F> {
    pub fn new(old: Nest<'a, u32>, new: Nest<'a, F>, blocks: Vec<Option<BlockIndex>>) -> Self {
        Versions { originals: new.originals.clone(), old, new, blocks }
    }

    pub fn aligned(old: Nest<'a, u32>, new: Nest<'a, F>, keys: &Keys<F>) -> Self {
        let blocks = align(sides(&old, &new, keys));
        Versions::new(old, new, blocks)
    }

    /// Also matches the blocks that one version has several times over.
    pub fn with_copies(self, keys: &Keys<F>) -> Self {
        let (blocks, originals) = add_copies(sides(&self.old, &self.new, keys), &self.blocks);
        Versions { blocks, originals, ..self }
    }
}

fn sides<'a, F: Copy + Default + Ord + Hash + Sync>(
    old: &'a Nest<u32>,
    new: &'a Nest<F>,
    keys: &Keys<F>,
) -> [Side<'a>; 2] {
    [Side::new(old, |callee| keys.before(callee as usize)), Side::new(new, |callee| keys.now(callee))]
}
