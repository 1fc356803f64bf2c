//! How far off a prediction may be.
//!
//! A *difficulty* grows with the held-out errors of the nearest samples, the members' disagreement and the
//! distance from the data. It is then multiplied by whatever made it cover nine held-out errors in ten.

use serde::{Deserialize, Serialize};

use super::statistics::{deviation, mean, nearest, quantile};
use super::training::Training;

const NEIGHBOURS: usize = 8;
pub(crate) const COVERAGE: f64 = 0.9;
/// Held-out errors flatter a model a little, as its kernels and weights were chosen on all samples. They
/// are raised by this many parts in the number of samples.
const OPTIMISM: f64 = 6.0;
/// As a level. One sample tells nothing of the error.
const MARGIN_OF_ONE: f64 = 0.7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Spread {
    /// What each input counts for in a distance.
    relevance: Vec<f64>,
    points: Vec<Vec<f64>>,
    /// Held out, and without their signs.
    errors: Vec<f64>,
    usual_error: f64,
    /// Nine held-out samples in ten had a neighbour this close.
    pub reach: f64,
    level_deviation: f64,
    factor: f64,
}

/// What the fit could tell of a sample without its fold.
pub(super) struct HeldOut {
    pub error: f64,
    pub disagreement: f64,
}

impl Spread {
    /// Also gives each sample's held-out margin.
    pub fn fit(training: &Training, held_out: &[HeldOut], levels: &[f64], rates: &[f64]) -> (Self, Vec<f64>) {
        let errors: Vec<f64> = held_out.iter().map(|it| it.error.abs()).collect();
        let usual_rate = mean(rates);
        let mut spread = Self {
            relevance: rates.iter().map(|rate| (rate / usual_rate).max(0.1)).collect(),
            points: training.points.clone(),
            usual_error: quantile(errors.clone(), 0.5).max(1e-9),
            errors,
            reach: 0.0,
            level_deviation: deviation(levels),
            factor: 1.0,
        };
        let rows = 0..levels.len();
        let around = |row: usize| {
            let is_known = |other: usize| training.folds[other] != training.folds[row] || levels.len() == 1;
            spread.neighbours(&training.points[row], NEIGHBOURS, is_known)
        };
        let neighbours: Vec<_> = rows.clone().map(around).collect();
        spread.reach = quantile(neighbours.iter().map(|found| found[0].0).collect(), 0.9).max(0.02);
        let difficulties: Vec<f64> =
            rows.map(|row| spread.difficulty(&neighbours[row], held_out[row].disagreement)).collect();
        let ratios = spread.errors.iter().zip(&difficulties).map(|(error, difficulty)| error / difficulty);
        spread.factor = quantile(ratios.collect(), COVERAGE) * (1.0 + OPTIMISM / levels.len() as f64);
        let margins = difficulties.iter().map(|difficulty| spread.margin_of(*difficulty)).collect();
        (spread, margins)
    }

    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let gaps = a.iter().zip(b).zip(&self.relevance).map(|((a, b), relevance)| (a - b) * relevance);
        gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
    }

    pub fn neighbours(
        &self,
        point: &[f64],
        count: usize,
        admits: impl Fn(usize) -> bool,
    ) -> Vec<(f64, usize)> {
        let rows = self.points.iter().enumerate().filter(|(row, _)| admits(*row));
        nearest(rows.map(|(row, other)| (self.distance(point, other), row)), count)
    }

    fn difficulty(&self, neighbours: &[(f64, usize)], disagreement: f64) -> f64 {
        let gap = neighbours[0].0;
        let say = |distance: f64| (0.1 * self.reach + gap) / (0.1 * self.reach + distance);
        let (mut weight, mut sum) = (1.0, self.usual_error);
        for (distance, row) in neighbours {
            weight += say(*distance);
            sum += say(*distance) * self.errors[*row];
        }
        (sum / weight + disagreement) * (1.0 + gap / self.reach).sqrt()
    }

    fn margin_of(&self, difficulty: f64) -> f64 {
        self.factor * difficulty + MARGIN_OF_ONE / (self.errors.len() as f64).powi(2)
    }

    /// Half the width of the interval, as a level, and the distance to the nearest sample.
    pub fn margin(&self, point: &[f64], disagreement: f64) -> (f64, f64) {
        let neighbours = self.neighbours(point, NEIGHBOURS, |_| true);
        // No held-out error says what happens past the samples, so the target's own spread stands in.
        let beyond = (neighbours[0].0 - 2.0 * self.reach).max(0.0).ln_1p() * self.level_deviation.max(0.1);
        (self.margin_of(self.difficulty(&neighbours, disagreement)) + beyond, neighbours[0].0)
    }
}
