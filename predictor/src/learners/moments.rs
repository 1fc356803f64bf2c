//! A running mean and variance that go on following their input.

use serde::{Deserialize, Serialize};

use super::Horizon;

/// The past never weighs more than this many values.
const LONGEST_MEMORY: f64 = 50.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    pub fn of(value: f64) -> Self {
        Self { weight: 1.0, mean: value, variance: 0.0 }
    }

    pub fn add(&mut self, value: f64) {
        self.add_within(value, Horizon::Recent);
    }

    pub fn add_within(&mut self, value: f64, horizon: Horizon) {
        self.merge(&Self::of(value), horizon);
    }

    pub fn merge(&mut self, other: &Self, horizon: Horizon) {
        let weight = self.weight + other.weight;
        let (share, gap) = (other.weight / weight, other.mean - self.mean);
        self.variance = (1.0 - share) * (self.variance + share * gap * gap) + share * other.variance;
        self.mean += share * gap;
        self.weight = horizon.pick(weight.min(LONGEST_MEMORY), weight);
    }
}
