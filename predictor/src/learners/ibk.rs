//! IBk: the mean of the k nearest samples, the nearer counting for more.

use serde::{Deserialize, Serialize};

use super::{Horizon, Regressor};
use crate::neighbours::Neighbours;

const K: usize = 5;
/// Keeps one exact match from silencing the other neighbours.
const SOFTENING: f64 = 0.05;

/// By default distances are taken as they are, so features must be on comparable scales.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ibk {
    samples: Neighbours<f64>,
}

impl Ibk {
    pub(super) fn within(horizon: Horizon) -> Self {
        Self { samples: Neighbours::within(horizon) }
    }
}

impl Regressor for Ibk {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        self.samples.insert(features, target);
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        let nearest = self.samples.nearest(features, K);
        let weight: f64 = nearest.iter().map(|(distance, _)| 1.0 / (distance + SOFTENING)).sum();
        let sum: f64 = nearest.iter().map(|(distance, target)| target / (distance + SOFTENING)).sum();
        (!nearest.is_empty()).then(|| sum / weight)
    }
}
