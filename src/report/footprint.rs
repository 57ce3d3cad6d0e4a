//! How the execution is spread over cache lines and pages.

use serde::Serialize;

use super::placement::Placed;
use crate::layout::cost::{LINE_SIZE, PAGE_SIZE};

/// The bytes of a cache line.
pub const LINE: u64 = LINE_SIZE as u64;

/// A cache line that ran.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// Its address, divided by the size of a line.
    pub number: u64,
    /// Its bytes that ran, each as often as it did.
    pub execution: f64,
    /// The position in the profile of the function with its hottest block.
    pub graph: usize,
}

/// The fewest lines, or pages, that hold a share of the execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cover {
    /// For 90% of it.
    pub p90: usize,
    /// For 99%.
    pub p99: usize,
    /// For all that was sampled.
    pub all: usize,
}

/// The room that the code that ran takes in one binary.
#[derive(Clone, Debug, Serialize)]
pub struct Footprint {
    /// In cache lines.
    pub lines: Cover,
    /// In pages.
    pub pages: Cover,
    /// Each line that ran, by address.
    #[serde(skip)]
    pub heat: Vec<Line>,
}

impl Footprint {
    /// `blocks` are by address.
    pub(super) fn new(blocks: &[Placed]) -> Footprint {
        let (mut heat, mut hottest) = (Vec::<Line>::new(), 0.0);
        for block in blocks.iter().filter(|block| block.size > 0) {
            let end = block.address.saturating_add(block.size);
            for number in block.address / LINE..end.div_ceil(LINE) {
                let bytes = (end - number * LINE).min(LINE) - block.address.saturating_sub(number * LINE);
                let line = Line { number, execution: bytes as f64 * block.count as f64, graph: block.graph };
                match heat.last_mut().filter(|last| last.number >= number) {
                    Some(last) => {
                        last.execution += line.execution;
                        if line.execution > hottest {
                            (last.graph, hottest) = (line.graph, line.execution);
                        }
                    }
                    None => {
                        heat.push(line);
                        hottest = line.execution;
                    }
                }
            }
        }
        let pages = heat.chunk_by(|left, right| left.number / (PAGE_SIZE / LINE) == right.number / (PAGE_SIZE / LINE));
        Footprint {
            lines: Cover::new(heat.iter().map(|line| line.execution).collect()),
            pages: Cover::new(pages.map(|page| page.iter().map(|line| line.execution).sum()).collect()),
            heat,
        }
    }
}

impl Cover {
    fn new(mut weights: Vec<f64>) -> Cover {
        weights.sort_unstable_by(|left, right| right.total_cmp(left));
        let total: f64 = weights.iter().sum();
        let sums_before = || weights.iter().scan(0.0, |sum, weight| Some(std::mem::replace(sum, *sum + weight)));
        let holding = |percent: f64| sums_before().take_while(|&sum| 100.0 * sum < percent * total).count();
        Cover { p90: holding(90.0), p99: holding(99.0), all: weights.len() }
    }
}
