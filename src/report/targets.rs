//! Where a branch goes, and how an indirect one spreads over its targets.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Serialize;

use crate::address::LinkAddress;
use crate::binary::BlockIndex;

/// The least share of the first target in a skewed site, as a fraction.
const SKEW: (u128, u128) = (3, 4);

/// A place that a branch goes to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Target<'a> {
    /// A block of the same function.
    Block {
        /// Its position in the listing.
        #[serde(skip)]
        index: BlockIndex,
        /// The compiler's name for it.
        id: u32,
    },
    /// A function of the binary.
    Function {
        /// Its entry.
        #[serde(skip)]
        entry: LinkAddress,
        /// Its demangled name.
        name: Cow<'a, str>,
    },
    /// Code with no name in the binary: the PLT, and all of the other binaries.
    OtherCode,
}

impl Target<'_> {
    /// How [`Target::OtherCode`] is shown.
    pub const OTHER_CODE: &'static str = "(code in another binary)";

    /// Tells it from the others, and orders them by address.
    pub(super) fn key(&self) -> (u8, u64) {
        match self {
            Target::Block { index, .. } => (0, index.0.into()),
            Target::Function { entry, .. } => (1, entry.0),
            Target::OtherCode => (2, 0),
        }
    }
}

/// One target of an indirect branch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Weighted<'a> {
    /// The target.
    pub target: Target<'a>,
    /// How often the branch went there.
    pub count: u64,
    /// Its share of the site's count.
    pub probability: f64,
}

/// How an indirect branch spreads, for a number N of targets that are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It was never sampled.
    Empty,
    /// It has one target.
    Monomorphic,
    /// It has from two to N.
    Polymorphic,
    /// The same, and the first has at least 75% of the weight.
    SkewedPolymorphic,
    /// It has more than N.
    Megamorphic,
    /// The same, and the first has at least 75% of the weight.
    SkewedMegamorphic,
}

impl Kind {
    /// Its name, as every output has it.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Empty => "empty",
            Kind::Monomorphic => "monomorphic",
            Kind::Polymorphic => "polymorphic",
            Kind::SkewedPolymorphic => "skewed polymorphic",
            Kind::Megamorphic => "megamorphic",
            Kind::SkewedMegamorphic => "skewed megamorphic",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The targets of an indirect branch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spread<'a> {
    /// What kind of site they make it.
    pub kind: Kind,
    /// The leading ones, in falling order.
    pub targets: Vec<Weighted<'a>>,
    /// The sum of the others' counts.
    pub other: u64,
    /// How many others there are.
    pub other_targets: usize,
}

impl<'a> Spread<'a> {
    /// Keeps the `kept` heaviest of `all` targets, which are distinct. Of equal ones, the earlier lead.
    pub fn new(all: Vec<(Target<'a>, u64)>, kept: usize) -> Spread<'a> {
        let mut spread = Spread::whole(all, kept);
        let rest = spread.targets.split_off(kept.min(spread.targets.len()));
        Spread { other: rest.iter().map(|one| one.count).sum(), other_targets: rest.len(), ..spread }
    }

    /// Its kind in words. All other code counts as one target, so a site that leads there may be of a larger kind.
    pub fn label(&self) -> String {
        let is_lumped = self.targets.iter().any(|one| one.target == Target::OtherCode);
        format!("{}{}", if is_lumped { "at least " } else { "" }, self.kind.name())
    }

    /// Has the kind that [`Spread::new`] gives, but lists every target.
    pub fn whole(mut all: Vec<(Target<'a>, u64)>, kept: usize) -> Spread<'a> {
        all.sort_by_key(|&(_, count)| Reverse(count));
        let total: u128 = all.iter().map(|&(_, count)| u128::from(count)).sum();
        let is_skewed = all.first().is_some_and(|&(_, first)| u128::from(first) * SKEW.1 >= total * SKEW.0);
        let kind = match (all.len(), all.len() > kept, is_skewed) {
            (0, ..) => Kind::Empty,
            (1, ..) => Kind::Monomorphic,
            (_, false, false) => Kind::Polymorphic,
            (_, false, true) => Kind::SkewedPolymorphic,
            (_, true, false) => Kind::Megamorphic,
            (_, true, true) => Kind::SkewedMegamorphic,
        };
        let weigh = |(target, count)| Weighted { target, count, probability: count as f64 / total as f64 };
        Spread { kind, targets: all.into_iter().map(weigh).collect(), other: 0, other_targets: 0 }
    }
}
