//! Times a command with the baseline and with the result, in turns, and says how sure the difference is.
//!
//! Interference makes a few runs far slower than the rest. So the estimate is Hodges and Lehmann's, over the rounds'
//! log ratios, and the interval is that of Wilcoxon's signed-rank test, which assumes no bell curve.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;

/// How many rounds may be asked for. Five can never give a 95% interval.
pub const ROUNDS: RangeInclusive<usize> = 6..=2000;
/// Unless told, as many rounds are run as fit this time, within [`DEFAULT_ROUNDS`].
const BUDGET: Duration = Duration::from_secs(30);
const DEFAULT_ROUNDS: RangeInclusive<usize> = 10..=100;
/// The normal distribution has 95% of its weight within this many deviations.
const REACH: f64 = 1.96;

/// Which time of a command counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Clock {
    /// From its start to its end
    #[default]
    Wall,
    /// The CPU time of the processes that it waits for. Steadier on a busy machine, but blind to a server
    Cpu,
}

/// One of the two builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Without the layout.
    Baseline,
    /// With it.
    Result,
}

/// The time of the result, as a share of the baseline's.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// The best estimate.
    pub ratio: f64,
    /// The 95% confidence interval.
    pub interval: RangeInclusive<f64>,
    /// Which time it is.
    pub clock: Clock,
    /// How many times each was timed.
    pub rounds: usize,
    /// The baseline's median time.
    pub baseline: Duration,
}

/// Calls `run` for each side in turn, and compares the times that it returns.
pub fn compare(
    rounds: Option<usize>,
    clock: Clock,
    mut run: impl FnMut(Side) -> Result<Duration>,
) -> Result<Comparison> {
    // This round warms the caches. The count is fixed now, as stopping at a good result would bias the interval.
    let start = Instant::now();
    let first = (run(Side::Baseline)? + run(Side::Result)?).max(start.elapsed());
    let fitting = (BUDGET.div_duration_f64(first) as usize).clamp(*DEFAULT_ROUNDS.start(), *DEFAULT_ROUNDS.end());
    let round = |number: usize| {
        if number.is_multiple_of(2) {
            Ok([run(Side::Baseline)?, run(Side::Result)?])
        } else {
            let result = run(Side::Result)?;
            Ok([run(Side::Baseline)?, result])
        }
    };
    let rounds = rounds.unwrap_or(fitting).clamp(*ROUNDS.start(), *ROUNDS.end());
    Ok(Comparison::of(&(0..rounds).map(round).collect::<Result<Vec<_>>>()?, clock))
}

impl Comparison {
    fn of(rounds: &[[Duration; 2]], clock: Clock) -> Comparison {
        let seconds = |time: &Duration| time.as_secs_f64().max(1e-9);
        let logs: Vec<f64> = rounds.iter().map(|[before, after]| (seconds(after) / seconds(before)).ln()).collect();
        let means_from = |(index, log): (usize, f64)| logs[index..].iter().map(move |other| (log + other) / 2.0);
        let mut means: Vec<f64> = logs.iter().copied().enumerate().flat_map(means_from).collect();
        means.sort_by(f64::total_cmp);
        let (count, last) = (rounds.len() as f64, means.len() - 1);
        let deviation = (count * (count + 1.0) * (2.0 * count + 1.0) / 24.0).sqrt();
        let cut = (means.len() as f64 / 2.0 - REACH * deviation - 0.5) as usize;
        let mut baselines: Vec<_> = rounds.iter().map(|[baseline, _]| *baseline).collect();
        baselines.sort();
        Comparison {
            ratio: ((means[last / 2] + means[last.div_ceil(2)]) / 2.0).exp(),
            interval: means[cut].exp()..=means[last - cut].exp(),
            clock,
            rounds: rounds.len(),
            baseline: baselines[rounds.len() / 2],
        }
    }

    /// Whether the result is measurably faster.
    pub fn is_faster(&self) -> bool {
        *self.interval.end() < 1.0
    }

    /// Whether the result is measurably slower.
    pub fn is_slower(&self) -> bool {
        *self.interval.start() > 1.0
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [change, low, high] =
            [self.ratio, *self.interval.start(), *self.interval.end()].map(|ratio| 100.0 * (ratio - 1.0));
        let time = if self.clock == Clock::Cpu { "CPU time" } else { "time" };
        if self.is_faster() {
            write!(out, "{:.1}% less {time} (95% confidence interval: {:.1}% to {:.1}%", -change, -high, -low)?;
        } else if self.is_slower() {
            write!(out, "{change:.1}% more {time} (95% confidence interval: {low:.1}% to {high:.1}%")?;
        } else {
            write!(out, "no measurable difference (95% confidence interval: {low:+.1}% to {high:+.1}% in {time}")?;
        }
        write!(out, "; {} rounds; the baseline takes {:.3} s)", self.rounds, self.baseline.as_secs_f64())
    }
}
