//! How often to take a burst: densely at first, and then ever more thinly.
//!
//! The length of a run is not known in advance. So the share of time spent on bursts falls as the program's CPU time
//! grows, and what a burst costs on this machine, for this program, turns that share into a period.

use std::time::Duration;

/// The share of CPU time spent on bursts at the start.
const FIRST_SHARE: f64 = 0.4;
/// The share after one second. It falls with the square root of time, so the recording keeps growing.
const SHARE_AT_ONE_SECOND: f64 = 0.13;
/// Assumed until some bursts have been measured.
const USUAL_COST: Duration = Duration::from_micros(600);
/// Bursts that end at once are cheap, but no use in greater numbers.
const SHORTEST_PERIOD: Duration = Duration::from_micros(500);

pub struct Pacing {
    /// The program's user CPU time, as the sum of the periods of all bursts.
    covered: Duration,
    cost: Duration,
    bursts: u32,
    period: Duration,
    random: u64,
}

impl Default for Pacing {
    fn default() -> Self {
        const PRIOR: u32 = 20;
        let period = USUAL_COST.div_f64(FIRST_SHARE);
        Self { covered: Duration::ZERO, cost: USUAL_COST * PRIOR, bursts: PRIOR, period, random: 1 }
    }
}

impl Pacing {
    /// The mean user CPU time between bursts. It never shrinks, since bursts that were not taken cannot be added.
    pub fn period(&self) -> Duration {
        self.period
    }

    pub fn slow_to(&mut self, period: Duration) {
        self.period = self.period.max(period);
    }

    /// Counts a burst that stood for `period`, and held up its thread for `cost`.
    pub fn add(&mut self, period: Duration, cost: Duration) {
        self.covered += period;
        self.cost += cost;
        self.bursts = self.bursts.saturating_add(1);
        let share = FIRST_SHARE.min(SHARE_AT_ONE_SECOND / self.covered.as_secs_f64().sqrt());
        self.slow_to((self.cost / self.bursts).div_f64(share).max(SHORTEST_PERIOD));
    }

    /// The time to a thread's next burst. It varies, so that it cannot fall into step with the program.
    pub fn next_delay(&mut self) -> Duration {
        self.period.mul_f64(0.75 + self.fraction() / 2.0)
    }

    /// The time to a thread's first burst. A thread that lives for a tenth of a period has one chance in ten.
    pub fn first_delay(&mut self) -> Duration {
        self.period.mul_f64(self.fraction())
    }

    fn fraction(&mut self) -> f64 {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        f64::from((self.random >> 32) as u32) / 2f64.powi(32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time spent on bursts over `seconds` of CPU time, and the final period.
    fn simulate(seconds: u64, cost: Duration) -> (Duration, Duration) {
        let (mut pacing, mut spent) = (Pacing::default(), Duration::ZERO);
        while pacing.covered.as_secs() < seconds {
            pacing.add(pacing.period(), cost);
            spent += cost;
        }
        (spent, pacing.period())
    }

    #[test]
    fn a_minute_costs_under_four_percent_whatever_a_burst_costs() {
        for micros in [50, 300, 1000, 5000] {
            let (spent, _) = simulate(60, Duration::from_micros(micros));
            assert!(spent < Duration::from_secs(60).mul_f64(0.04), "{spent:?} at {micros} µs");
        }
    }

    #[test]
    fn longer_runs_keep_more_bursts() {
        let kept = |seconds| Duration::from_secs(seconds).div_duration_f64(simulate(seconds, USUAL_COST).1);
        assert!(kept(1) > 100.0 && kept(60) > kept(1) && kept(3600) > kept(60));
    }
}
