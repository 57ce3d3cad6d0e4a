//! How often to take a burst: densely at first, and then ever more thinly.
//!
//! The length of a run is not known in advance. So the share of time spent on bursts falls as the program's CPU time
//! grows, and what a burst costs on this machine, for this program, turns that share into a period.

use std::time::Duration;

/// The share of CPU time spent on bursts at the start.
const FIRST_SHARE: f64 = 0.3;
/// The share falls slowly to this by `DENSE_SECONDS`, so that even a short run shows all of its phases. Then it falls fast.
const DENSE_SHARE: f64 = 0.11;
const DENSE_SECONDS: f64 = 11.0;
/// It stops falling at this many branches for each second of user time, unless they cost more than `LAST_SHARE`. With
/// a margin for time in the kernel, that is what hardware gives at perf's usual rate. Only a full file thins it further.
const LEAST_RATE: f64 = 175_000.0;
const LAST_SHARE: f64 = 0.022;
/// Assumed until some bursts have been measured.
const USUAL_COST: Duration = Duration::from_micros(800);
/// Bursts that end at once are cheap, but no use in greater numbers.
const SHORTEST_PERIOD: Duration = Duration::from_micros(500);

pub struct Pacing {
    density: f64,
    /// The program's user CPU time, as the sum of the periods of all bursts.
    covered: Duration,
    cost: Duration,
    bursts: u32,
    branches: u64,
    period: Duration,
    random: fastrand::Rng,
}

impl Pacing {
    /// `density` multiplies the share of time spent on bursts.
    pub fn new(density: f64) -> Self {
        const PRIOR: u32 = 20;
        let period = USUAL_COST.div_f64(FIRST_SHARE * density);
        Self {
            density,
            covered: Duration::ZERO,
            cost: USUAL_COST * PRIOR,
            bursts: PRIOR,
            branches: 0,
            period,
            random: fastrand::Rng::with_seed(1),
        }
    }

    /// The mean user CPU time between bursts. It never shrinks, since bursts that were not taken cannot be added.
    pub fn period(&self) -> Duration {
        self.period
    }

    pub fn slow_to(&mut self, period: Duration) {
        self.period = self.period.max(period);
    }

    /// Counts a burst that stood for `period`, and held up its thread for `cost`.
    pub fn add(&mut self, period: Duration, cost: Duration, branches: usize) {
        self.branches += branches as u64;
        self.covered += period;
        self.cost += cost;
        self.bursts = self.bursts.saturating_add(1);
        let age = self.covered.as_secs_f64() / DENSE_SECONDS;
        let floor = LAST_SHARE.min(LEAST_RATE * self.cost.as_secs_f64() / self.branches as f64);
        let share = (DENSE_SHARE / age.powi(6).max(age.powf(1.0 / 6.0))).clamp(floor, FIRST_SHARE);
        self.slow_to((self.cost / self.bursts).div_f64(share * self.density).max(SHORTEST_PERIOD));
    }

    /// The time to a thread's next burst. It varies, so that it cannot fall into step with the program.
    pub fn next_delay(&mut self) -> Duration {
        self.period.mul_f64(0.75 + self.random.f64() / 2.0)
    }

    /// The time to a thread's first burst. A thread that lives for a tenth of a period has one chance in ten.
    pub fn first_delay(&mut self) -> Duration {
        self.period.mul_f64(self.random.f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time spent on bursts over `seconds` of CPU time, and the final period.
    fn simulate(seconds: u64, cost: Duration) -> (Duration, Duration) {
        let (mut pacing, mut spent) = (Pacing::new(1.0), Duration::ZERO);
        while pacing.covered.as_secs() < seconds {
            pacing.add(pacing.period(), cost, 12_000);
            spent += cost;
        }
        (spent, pacing.period())
    }

    #[test]
    fn a_minute_costs_under_five_percent_whatever_a_burst_costs() {
        for micros in [50, 300, 1000, 5000] {
            let (spent, _) = simulate(60, Duration::from_micros(micros));
            assert!(spent < Duration::from_secs(60).mul_f64(0.05), "{spent:?} at {micros} µs");
        }
    }

    #[test]
    fn short_and_long_runs_keep_enough() {
        let kept = |seconds| Duration::from_secs(seconds).div_duration_f64(simulate(seconds, USUAL_COST).1);
        assert!(kept(1) > 100.0 && kept(10) > 4.0 * kept(1));
        assert!([60, 3600].into_iter().all(|seconds| kept(seconds) * 12_000.0 > 128_000.0 * seconds as f64));
    }
}
