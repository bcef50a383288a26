//! Wall-clock comparisons that survive a noisy machine.
//!
//! Cases take turns in short slices, in a fresh order each round. A comparison is the median over
//! rounds of what happened within a round, so a slow spell weighs on both sides alike and an
//! interrupted slice is an outlier that the median ignores.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;
use std::time::{Duration, Instant};

use super::case::Case;

/// Fewer rounds than this give no useful 95% interval for a median.
const MIN_ROUNDS: usize = 11;
/// Short enough that most slices escape the scheduler, long enough to dwarf reading the clock.
pub const SLICE: Duration = Duration::from_micros(500);

/// Times the cases in turns for about `budget` in all, and returns their samples in the same order.
///
/// Slow cases overrun the budget, since every case runs in at least eleven rounds.
pub fn interleave(cases: &mut [Case<'_>], budget: Duration) -> Vec<Samples> {
    interleave_slices(cases, budget, SLICE)
}

/// As [`interleave`], with each turn lasting about `slice`: for work that is slow to warm up.
pub fn interleave_slices(
    cases: &mut [Case<'_>],
    budget: Duration,
    slice: Duration,
) -> Vec<Samples> {
    let deadline = Instant::now() + budget;
    let iterations: Vec<_> = cases.iter_mut().map(|c| calibrate(c, slice)).collect();
    take_turns(cases, &iterations, deadline)
}

/// As [`interleave`], for cases that cost nearly the same: all get as many iterations in a turn.
///
/// Of two slow cases, the one with more iterations in a turn would be interrupted more often.
pub fn interleave_alike(cases: &mut [Case<'_>], budget: Duration) -> Vec<Samples> {
    let deadline = Instant::now() + budget;
    let fewest = cases.iter_mut().map(|c| calibrate(c, SLICE)).min();
    take_turns(cases, &vec![fewest.unwrap_or(1); cases.len()], deadline)
}

fn take_turns(cases: &mut [Case<'_>], iterations: &[u64], deadline: Instant) -> Vec<Samples> {
    let mut samples: Vec<_> = cases.iter().map(|c| Samples::new(c.name(), [])).collect();
    let mut order: Vec<_> = (0..cases.len()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut rounds = 0;
    while rounds < MIN_ROUNDS || Instant::now() < deadline {
        random.shuffle(&mut order);
        for &index in &order {
            // Win back the caches and predictors from the previous case.
            cases[index].run(iterations[index] / 8);
            let nanos = time(&mut cases[index], iterations[index]).as_nanos() as f64;
            samples[index].rounds.push(nanos / iterations[index] as f64);
        }
        rounds += 1;
    }
    samples
}

fn time(case: &mut Case<'_>, iterations: u64) -> Duration {
    let start = Instant::now();
    case.run(iterations);
    start.elapsed()
}

/// The number of iterations that fills `slice`.
fn calibrate(case: &mut Case<'_>, slice: Duration) -> u64 {
    for iterations in (0..40).map(|power| 1 << power) {
        let best = time(case, iterations).min(time(case, iterations));
        if best >= slice / 2 {
            return (iterations as f64 * slice.div_duration_f64(best)).ceil() as u64;
        }
    }
    panic!(
        "`{}` takes no time: its work was optimised away",
        case.name()
    );
}

/// One case's nanoseconds per iteration, in each round.
#[derive(Clone, Debug)]
pub struct Samples {
    name: String,
    rounds: Vec<f64>,
}

impl Samples {
    /// Samples measured elsewhere, or derived round by round from others.
    pub fn new(name: impl Into<String>, rounds: impl IntoIterator<Item = f64>) -> Self {
        Self {
            name: name.into(),
            rounds: rounds.into_iter().collect(),
        }
    }

    /// The case's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Nanoseconds per iteration in each round.
    pub fn rounds(&self) -> &[f64] {
        &self.rounds
    }

    /// The median nanoseconds per iteration.
    pub fn nanos(&self) -> f64 {
        Estimate::median_of(self.rounds.iter().copied()).value
    }

    /// This case's time divided by that of `other`, from the same run.
    pub fn ratio_to(&self, other: &Self) -> Ratio {
        Ratio(self.paired(other, |ours, theirs| ours / theirs))
    }

    /// The nanoseconds that this case takes beyond `other`, from the same run.
    pub fn nanos_over(&self, other: &Self) -> Estimate {
        self.paired(other, |ours, theirs| ours - theirs)
    }

    fn paired(&self, other: &Self, compare: impl Fn(f64, f64) -> f64) -> Estimate {
        assert_eq!(self.rounds.len(), other.rounds.len(), "different runs");
        let pairs = self.rounds.iter().zip(&other.rounds);
        Estimate::median_of(pairs.map(|(&ours, &theirs)| compare(ours, theirs)))
    }
}

/// A median with its 95% confidence interval. Prints as `2.50 (2.41 to 2.57)`, in any precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The median.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// The median of `values`. The interval comes from their ranks, so it assumes no distribution.
    ///
    /// # Panics
    ///
    /// If there are no values.
    pub fn median_of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = values.into_iter().collect();
        assert!(!sorted.is_empty(), "no samples");
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        // The number of samples below the true median is binomial, with deviation sqrt(count) / 2.
        let rank = (count as f64 - 1.96 * (count as f64).sqrt()) / 2.0;
        let outside = (rank as usize).saturating_sub(1);
        Self {
            value: sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
            low: sorted[outside],
            high: sorted[count - 1 - outside],
        }
    }

    /// Whether the interval includes `value`.
    pub fn includes(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, low, high } = self;
        let digits = f.precision().unwrap_or(2);
        write!(f, "{value:.digits$} ({low:.digits$} to {high:.digits$})")
    }
}

/// One time divided by another. Prints as `1.25x ±0.02`, or as `1.00x, within noise`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio(pub Estimate);

impl Ratio {
    /// Whether the run failed to tell the two apart: the interval reaches to within half a percent
    /// of 1. Identical code differs by that much with its address, however many rounds are run.
    pub fn within_noise(&self) -> bool {
        self.0.low <= 1.005 && self.0.high >= 0.995
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Estimate { value, low, high } = self.0;
        let digits = f.precision().unwrap_or(if value < 10.0 { 2 } else { 1 });
        if self.within_noise() {
            return write!(f, "{value:.digits$}x, within noise");
        }
        let margin = (value - low).max(high - value);
        write!(f, "{value:.digits$}x ±{margin:.digits$}")
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    #[test]
    fn the_interval_covers_the_true_median_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [MIN_ROUNDS, 30, 200] {
            let covered = (0..1000)
                .filter(|_| Estimate::median_of((0..count).map(|_| random.f64())).includes(0.5))
                .count();
            assert!((940..1000).contains(&covered), "{covered} with {count}");
        }
    }

    #[test]
    fn a_ratio_ignores_drift_and_outliers() {
        let base = Samples::new("base", (1..=20).map(f64::from));
        let mut double = Samples::new("double", base.rounds().iter().map(|nanos| nanos * 2.0));
        double.rounds[3] = 1e6;
        assert_eq!(double.ratio_to(&base).to_string(), "2.00x ±0.00");
    }

    #[test]
    fn a_difference_smaller_than_the_scatter_is_noise() {
        let base = Samples::new("base", [10.0; 20]);
        let other = Samples::new("other", [9.0, 11.4].repeat(10));
        assert_eq!(other.ratio_to(&base).to_string(), "1.02x, within noise");
    }
}
