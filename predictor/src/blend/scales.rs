//! The scales on which inputs and targets are learned, chosen from the samples themselves.

use serde::{Deserialize, Serialize};

use super::statistics::{deviation, mean, quantile};

/// An input that spans more than this factor keeps its own scale if its values are more even on that.
const NARROW_SPAN: f64 = 30.0;
/// Up to this share of negative targets are taken for faults in a figure that cannot be negative.
const FAULTY_SHARE: f64 = 0.02;

/// As a level: a factor of 2.2. A trend that runs further past all samples is more often wrong than right.
const FURTHEST_BEYOND: f64 = 0.8;

/// Takes the samples of one input to the range from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct InputScale {
    /// What is added before taking the logarithm, if one is taken.
    shift: Option<f64>,
    least: f64,
    span: f64,
}

impl InputScale {
    pub fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let (least, most) = (values[0], values[values.len() - 1]);
        let with = |shift| {
            let span = Self { shift, least, span: 1.0 }.unbounded(most);
            Self { shift, least, span: if span > 1e-100 { span } else { 1.0 } }
        };
        let Some(least_positive) = values.iter().find(|value| **value > 0.0).filter(|_| least >= 0.0) else {
            return with(None);
        };
        let (plain, log) = (with(None), with(Some(if least > 0.0 { 0.0 } else { *least_positive })));
        let unevenness = |scale: Self| -> f64 {
            let ranks = (0..values.len()).map(|rank| rank as f64 / values.len() as f64);
            values.iter().zip(ranks).map(|(value, rank)| (scale.apply(*value) - rank).abs()).sum()
        };
        if most > NARROW_SPAN * least_positive && unevenness(plain) < unevenness(log) { plain } else { log }
    }

    pub fn apply(&self, value: f64) -> f64 {
        self.unbounded(value).clamp(-100.0, 100.0)
    }

    fn unbounded(&self, value: f64) -> f64 {
        let moved = match self.shift {
            Some(shift) => ((value + shift) / (self.least + shift)).clamp(1e-3, f64::MAX).ln(),
            None => value - self.least,
        };
        moved / self.span
    }
}

/// Turns a target into its *level*, on which errors are measured: its logarithm if it is never negative,
/// and otherwise its distance from the mean in standard deviations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum TargetScale {
    Relative { shift: f64 },
    Absolute { middle: f64, unit: f64 },
}

impl TargetScale {
    pub fn of(targets: &[f64]) -> Self {
        let positive: Vec<f64> = targets.iter().copied().filter(|target| *target > 0.0).collect();
        let negative = targets.iter().filter(|target| **target < 0.0).count();
        if positive.is_empty() || negative as f64 > (FAULTY_SHARE * (targets.len() + 30) as f64).max(1.0) {
            let (middle, unit) = (mean(targets), deviation(targets));
            return Self::Absolute { middle, unit: if unit > 0.0 { unit } else { middle.abs().max(1.0) } };
        }
        // Logarithms of values near zero would outweigh all others.
        let small = quantile(positive, 0.1);
        let are_near_zero = targets.iter().filter(|target| **target < 0.05 * small).count();
        let is_common = are_near_zero as f64 > FAULTY_SHARE * targets.len() as f64;
        Self::Relative { shift: small * if is_common { 1.0 } else { 0.02 } }
    }

    pub fn level(self, target: f64) -> f64 {
        match self {
            Self::Relative { shift } => (target.max(0.0) + shift).ln(),
            Self::Absolute { middle, unit } => (target - middle) / unit,
        }
    }

    pub fn target(self, level: f64) -> f64 {
        match self {
            Self::Relative { shift } => (level.min(300.0).exp() - shift).max(0.0),
            Self::Absolute { middle, unit } => middle + unit * level,
        }
    }
}

/// What one learner is fitted to: the level, or the target's square root, in standard deviations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Response {
    is_root: bool,
    middle: f64,
    unit: f64,
    /// The levels that a prediction stays between.
    bounds: (f64, f64),
}

impl Response {
    pub fn of(levels: &[f64], is_root: bool) -> (Self, Vec<f64>) {
        let values: Vec<f64> = levels.iter().map(|it| if is_root { (it / 2.0).exp() } else { *it }).collect();
        let (middle, unit) = (mean(&values), deviation(&values).max(f64::MIN_POSITIVE));
        let (least, most) = (quantile(levels.to_vec(), 0.0), quantile(levels.to_vec(), 1.0));
        let bounds = (least - FURTHEST_BEYOND, most + FURTHEST_BEYOND);
        (Self { is_root, middle, unit, bounds }, values.iter().map(|value| (value - middle) / unit).collect())
    }

    pub fn level(&self, response: f64) -> f64 {
        let value = self.middle + self.unit * response;
        (if self.is_root { 2.0 * value.max(0.0).ln() } else { value }).clamp(self.bounds.0, self.bounds.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_is_on_the_scale_that_spreads_it_evenly() {
        let middle_of = |values: Vec<f64>, middle| InputScale::of(values).apply(middle);
        assert!((middle_of(vec![1.0, 10.0, 100.0, 1e3, 1e4], 100.0) - 0.5).abs() < 1e-9);
        assert!((middle_of((0..=100).map(f64::from).collect(), 50.0) - 0.5).abs() < 1e-9);
        assert!((middle_of(vec![-3.0, 0.0, 5.0], 1.0) - 0.5).abs() < 1e-9);
    }
}
