//! The confidence interval, on made-up times whose true ratio is known.

use std::time::Duration;

use hotblocks::optimize::timing::{Clock, Comparison, Side, compare};

/// Times with noise, with a machine that slows down as it goes, and with one run in ten far slower.
fn simulate(seed: u64, ratio: f64, rounds: usize) -> Comparison {
    let (mut random, mut drift) = (fastrand::Rng::with_seed(seed), 1.0);
    let run = |side| {
        drift *= 1.002;
        let noise = (1.0 + 0.04 * random.f64()) * if random.u8(..10) == 0 { 1.0 + random.f64() } else { 1.0 };
        Ok(Duration::from_secs_f64(drift * noise * if side == Side::Result { ratio } else { 1.0 }))
    };
    compare(Some(rounds), Clock::Wall, run).unwrap()
}

#[test]
fn the_interval_holds_the_true_ratio_19_times_in_20() {
    for (ratio, rounds) in [(1.0, 6), (1.0, 10), (0.9, 11), (1.05, 40)] {
        let hits = (0..2000).filter(|&seed| simulate(seed, ratio, rounds).interval.contains(&ratio)).count();
        assert!((1880..=1970).contains(&hits), "{hits} of 2000, in {rounds} rounds");
    }
}

#[test]
fn a_real_difference_shows_through_outliers() {
    assert!((0..100).all(|seed| simulate(seed, 0.9, 60).is_faster() && simulate(seed, 1.1, 60).is_slower()));
}

#[test]
fn the_words_follow_the_interval() {
    let text = |ratio, low, high| {
        Comparison {
            ratio,
            interval: low..=high,
            clock: Clock::Wall,
            rounds: 10,
            baseline: Duration::from_millis(1500),
        }
        .to_string()
    };
    let end = "; 10 rounds; the baseline takes 1.500 s)";
    assert_eq!(text(0.9, 0.88, 0.93), format!("10.0% less time (95% confidence interval: 7.0% to 12.0%{end}"));
    assert_eq!(text(1.02, 1.01, 1.04), format!("2.0% more time (95% confidence interval: 1.0% to 4.0%{end}"));
    let unclear = format!("no measurable difference (95% confidence interval: -3.0% to +1.0% in time{end}");
    assert_eq!(text(0.99, 0.97, 1.01), unclear);
}

#[test]
fn the_rounds_fit_the_time_that_a_run_takes() {
    for (milliseconds, rounds) in [(0, 100), (500, 30), (60_000, 10)] {
        assert_eq!(compare(None, Clock::Wall, |_| Ok(Duration::from_millis(milliseconds))).unwrap().rounds, rounds);
    }
}
