//! What a branch site is and where it went, with the words that the terminal and the page have for that.

use serde::Serialize;

use super::targets::{Spread, Target};

/// The types of site.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Branch<'a> {
    /// A jump that need not be taken.
    Conditional {
        /// Where it leads.
        target: Target<'a>,
        /// Which way that is.
        direction: Direction,
        /// How often it jumped.
        taken: u64,
        /// How often it did not.
        not_taken: u64,
        /// The chance that it jumps, unless it never ran.
        probability: Option<f64>,
        /// The one way that it went, if it did not go both.
        bias: Option<Bias>,
    },
    /// A direct jump.
    Jump {
        /// Where it leads.
        target: Target<'a>,
    },
    /// A direct call.
    Call {
        /// What it calls.
        target: Target<'a>,
    },
    /// An indirect jump inside the function, with all its targets.
    Switch(Spread<'a>),
    /// An indirect jump out of the function.
    IndirectJump(Spread<'a>),
    /// An indirect call.
    IndirectCall(Spread<'a>),
    /// A return.
    Return,
}

/// Where a target lies in the profiled binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// After the branch.
    Forward,
    /// At it, or before it.
    Backward,
}

impl Direction {
    /// Its name, as every output has it.
    pub fn name(self) -> &'static str {
        if self == Direction::Forward { "forward" } else { "backward" }
    }
}

/// The one way that a conditional branch went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bias {
    /// It ran, and never jumped.
    NeverTaken,
    /// It jumped each time.
    AlwaysTaken,
}

impl<'a> Branch<'a> {
    /// The name of its type.
    pub fn name(&self) -> &'static str {
        match self {
            Branch::Conditional { .. } => "conditional",
            Branch::Jump { .. } => "jump",
            Branch::Call { .. } => "call",
            Branch::Switch(_) => "switch",
            Branch::IndirectJump(_) => "indirect jump",
            Branch::IndirectCall(_) => "indirect call",
            Branch::Return => "return",
        }
    }

    /// Its targets, if it is indirect.
    pub fn spread(&self) -> Option<&Spread<'a>> {
        match self {
            Branch::Switch(spread) | Branch::IndirectJump(spread) | Branch::IndirectCall(spread) => Some(spread),
            _ => None,
        }
    }

    /// What is said of a conditional branch in place of its probability, unless it went both ways.
    pub fn habit(&self) -> Option<&'static str> {
        match self {
            Branch::Conditional { bias: Some(Bias::NeverTaken), .. } => Some("never taken"),
            Branch::Conditional { bias: Some(Bias::AlwaysTaken), .. } => Some("always taken"),
            Branch::Conditional { probability: None, .. } => Some("not sampled"),
            _ => None,
        }
    }

    pub(super) fn conditional(target: Target<'a>, is_forward: bool, taken: u64, not_taken: u64) -> Branch<'a> {
        let bias = match (taken, not_taken) {
            (0, 1..) => Some(Bias::NeverTaken),
            (1.., 0) => Some(Bias::AlwaysTaken),
            _ => None,
        };
        let probability = (taken > 0 || not_taken > 0).then(|| taken as f64 / (taken as f64 + not_taken as f64));
        let direction = if is_forward { Direction::Forward } else { Direction::Backward };
        Branch::Conditional { target, direction, taken, not_taken, probability, bias }
    }
}
