//! Tells noise from change, so that an average can be long while a figure is steady and short once it moves.
//!
//! It keeps cumulative sums of the misses, in units of the noise (Page's test).

use std::collections::VecDeque;

/// What each sample leaves of an average's past while the figure is steady.
pub(crate) const KEPT_WHILE_STEADY: f64 = 0.967;
/// In units of the noise: a smaller miss is no evidence, and this much evidence is a change.
const SLACK: f64 = 0.75;
const EVIDENCE: f64 = 6.0;
/// As logarithms of ratios.
const FIRST_NOISE: f64 = 0.02;
const NOISE_RANGE: (f64, f64) = (0.005, 0.7);
const NOISE_NEWEST: f64 = 0.05;
/// Wandering is measured between samples this far apart, by when it has forgotten where it was.
const WANDERING_LAG: usize = 8;
/// Larger swings are load to follow.
const MOST_WANDERING: f64 = 0.08;
/// In units of the wandering.
const WIDEST_SWING: f64 = 6.0;
/// Its estimate moves by this share a sample: quickly at first, and then steadily.
const WANDERING_STEPS: (f64, f64) = (0.08, 0.007);
/// The median size of a second difference of normal values, over their deviation.
const BEND_PER_DEVIATION: f64 = 1.65;
/// Neighbouring samples wander together, so each is less evidence than an independent one.
const WANDERING_WEIGHT: f64 = 1.75;
/// A normal value's standard deviation, over its mean distance from the middle.
const DEVIATION_PER_DISTANCE: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    Rise,
    Fall,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Steadiness {
    /// The standard deviation of a sample, as a share of the figure.
    pub noise: f64,
    last: f64,
    above: f64,
    below: f64,
}

fn log(value: f64) -> f64 {
    (value + f64::MIN_POSITIVE).ln()
}

impl Default for Steadiness {
    fn default() -> Self {
        Self { noise: FIRST_NOISE, last: 0.0, above: 0.0, below: 0.0 }
    }
}

impl Steadiness {
    /// A change must show in at least `witnesses` samples, however large it is.
    pub fn observe(&mut self, measured: f64, expected: f64, witnesses: u32) -> Option<Change> {
        self.observe_beyond(0.0, measured, expected, witnesses)
    }

    /// Misses are judged as if the noise were at least `floor`.
    fn observe_beyond(&mut self, floor: f64, measured: f64, expected: f64, witnesses: u32) -> Option<Change> {
        let (miss, step) = (log(measured) - log(expected), log(measured) - log(self.last));
        let most = SLACK + EVIDENCE / (f64::from(witnesses) - 0.5);
        let surprise = (miss / self.noise.max(floor)).clamp(-most, most);
        // A ramp has large misses in small steps, and a jump is one large step. Neither is noise.
        let distance = miss.abs().min(2.0 * step.abs()).min(3.0 * self.noise);
        self.noise += NOISE_NEWEST * (DEVIATION_PER_DISTANCE * distance - self.noise);
        (self.noise, self.last) = (self.noise.clamp(NOISE_RANGE.0, NOISE_RANGE.1), measured);
        self.above = (self.above + surprise - SLACK).max(0.0);
        self.below = (self.below - surprise - SLACK).max(0.0);
        let change = if self.above > self.below { Change::Rise } else { Change::Fall };
        (self.above.max(self.below) > EVIDENCE).then(|| {
            (self.above, self.below) = (0.0, 0.0);
            change
        })
    }
}

/// The mean of a figure since it last changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Level {
    pub mean: f64,
    steadiness: Steadiness,
    weight: f64,
    /// The deviation of swings that last several samples and lead nowhere, as a share.
    wandering: f64,
    bends: f64,
    /// Logarithms, newest last.
    recent: VecDeque<f64>,
}

impl Level {
    /// How far a sample strays from the mean, as a share.
    pub fn noise(&self) -> f64 {
        self.steadiness.noise.max(self.wandering)
    }

    /// Says whether it has changed.
    pub fn observe(&mut self, measured: f64) -> bool {
        let floor = WANDERING_WEIGHT * self.wandering;
        let has_changed = self.steadiness.observe_beyond(floor, measured, self.mean, 1).is_some();
        self.follow_wandering(measured);
        self.weight = 1.0 + if has_changed { 0.0 } else { KEPT_WHILE_STEADY * self.weight };
        // A rare swing passes for a change, and would be taken at its furthest.
        let may_be_swing = (measured - self.mean).abs() < WIDEST_SWING * self.wandering * self.mean;
        self.weight += f64::from(has_changed && may_be_swing);
        self.mean =
            if self.weight > 1.0 { self.mean + (measured - self.mean) / self.weight } else { measured };
        has_changed
    }

    /// A running median of second differences, which neither a ramp nor a few steps move far.
    fn follow_wandering(&mut self, measured: f64) {
        self.recent.push_back(log(measured));
        if self.recent.len() > 2 * WANDERING_LAG {
            let bend = self.recent[0] - 2.0 * self.recent[WANDERING_LAG] + log(measured);
            let is_more = bend.abs() > BEND_PER_DEVIATION * self.wandering;
            let step = 1.0 + (WANDERING_STEPS.0 / (1.0 + self.bends / 30.0)).max(WANDERING_STEPS.1);
            (self.wandering, self.bends) =
                (self.wandering * if is_more { step } else { step.recip() }, self.bends + 1.0);
            self.wandering = self.wandering.clamp(NOISE_RANGE.0, MOST_WANDERING);
            self.recent.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn noise_is_averaged_out_and_a_step_is_followed_at_once() {
        let (mut level, mut random) = (Level::default(), ChaCha8Rng::seed_from_u64(0));
        for second in 0..1000 {
            level.observe(random.random_range(90.0..110.0));
            assert!(second < 100 || (level.mean - 100.0).abs() < 4.0, "{level:?}");
        }
        assert!((0.035..0.075).contains(&level.noise()), "{level:?}");
        assert_eq!([400.0, 0.0].map(|rate| (level.observe(rate), level.mean)), [(true, 400.0), (true, 0.0)]);
    }

    #[test]
    fn a_load_that_wanders_seldom_changes_its_level() {
        let (mut level, mut random, mut swing) = (Level::default(), ChaCha8Rng::seed_from_u64(0), 0.0);
        let mut changes = 0;
        for second in 0..3000 {
            swing = 0.8 * swing + random.random_range(-3.0..3.0);
            changes += u32::from(level.observe(100.0 + swing) && second > 200);
            assert!(second < 200 || (level.mean - 100.0).abs() < 7.0, "{second}: {level:?}");
        }
        assert!(changes <= 3, "{changes}");
    }

    #[test]
    fn a_ramp_is_not_taken_for_noise() {
        let mut level = Level::default();
        for rate in (0..300).map(|second| 1.01_f64.powi(second)) {
            level.observe(rate);
            assert!(level.mean > 0.93 * rate, "{level:?}");
        }
    }

    #[test]
    fn a_change_needs_its_witnesses() {
        let mut steadiness = Steadiness::default();
        assert_eq!([9.0; 3].map(|it| steadiness.observe(it, 1.0, 3)), [None, None, Some(Change::Rise)]);
    }
}
