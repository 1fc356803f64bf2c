//! Learns, for one figure, the ratio between what was measured and what the structural model said.
//!
//! Learners cannot extrapolate, so the correction fades, and the interval widens, away from the samples.

use crate::learners::{Edkr, Horizon, Moments, Regressor};
use crate::neighbours::Neighbours;
use crate::outliers::OutlierFilter;
use crate::validity::is_measurement;
use crate::{Interval, Learning, Surprise, Verdict};

/// Nine normal values in ten lie within this many standard deviations.
const Z_90: f64 = 1.645;
/// The distance at which a sample's say has fallen to 1/e: about a doubling of one feature.
const REACH: f64 = 0.7;
const NEIGHBOURS: usize = 8;
/// As a log ratio. Samples are lumpy, so smaller misses are ordinary.
const LEAST_OUTLIER: f64 = 0.3;
const MOST_SURPRISES: usize = 10;

pub(crate) struct Correction {
    /// Added to both sides of the ratio, so that figures near zero do not give wild ones.
    negligible: f64,
    /// The standard deviation of the log ratio where there are no samples.
    prior_deviation: f64,
    ensemble: Edkr,
    filter: OutlierFilter<Vec<f64>>,
    learned: Neighbours<()>,
    squared_error: Moments,
    /// Since they were last reported.
    surprises: Vec<Surprise>,
}

impl Correction {
    pub fn new(negligible: f64, prior_deviation: f64) -> Self {
        Self {
            negligible,
            prior_deviation,
            ensemble: Edkr::new(0),
            filter: OutlierFilter::new(LEAST_OUTLIER, Horizon::Recent),
            learned: Neighbours::default(),
            squared_error: Moments::default(),
            surprises: Vec::new(),
        }
    }

    pub fn learn(&mut self, point: &[f64], structural: f64, measured: f64) {
        if !is_measurement(measured) {
            return;
        }
        let ratio = ((measured + self.negligible) / (structural + self.negligible)).ln();
        let predicted = self.ensemble.predict_one(point).unwrap_or(0.0);
        let (verdict, admitted) = self.filter.admit(point.to_vec(), point, ratio, predicted);
        if verdict != Verdict::Normal && self.surprises.len() < MOST_SURPRISES {
            let expected = self.corrected(structural, predicted);
            self.surprises.push(Surprise { is_outlier: verdict == Verdict::Outlier, measured, expected });
        }
        for (point, ratio) in admitted {
            self.squared_error.add((ratio - predicted).powi(2));
            self.ensemble.learn_one(&point, ratio);
            self.learned.insert(&point, ());
        }
    }

    pub fn report(&mut self, figure: &str) -> Learning {
        let surprises = std::mem::take(&mut self.surprises);
        Learning { figure: figure.into(), learners: self.ensemble.standings(), surprises }
    }

    fn corrected(&self, structural: f64, ratio: f64) -> f64 {
        ((structural + self.negligible) * ratio.exp() - self.negligible).max(0.0)
    }

    pub fn apply(&self, point: &[f64], structural: f64) -> Interval {
        self.apply_with_doubt(point, structural, 1.0)
    }

    /// `doubt` scales the structural model's own error.
    pub fn apply_with_doubt(&self, point: &[f64], structural: f64, doubt: f64) -> Interval {
        let nearest = self.learned.nearest(point, NEIGHBOURS);
        let support: f64 = nearest.iter().map(|(distance, ())| (-(distance / REACH).powi(2)).exp()).sum();
        let trust = support / (support + 1.0);
        let ratio = if trust > 0.01 { trust * self.ensemble.predict_one(point).unwrap_or(0.0) } else { 0.0 };
        let variance =
            trust * self.squared_error.mean + (1.0 - trust) * (doubt * self.prior_deviation).powi(2);
        let spread = Z_90 * variance.sqrt();
        let at = |ratio: f64| self.corrected(structural, ratio);
        Interval { low: at(ratio - spread), expected: at(ratio), high: at(ratio + spread) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_near_its_samples_and_not_far_from_them() {
        let mut correction = Correction::new(0.01, 0.2);
        (0..80).for_each(|_| correction.learn(&[1.0], 10.0, 15.0));
        let (near, far) = (correction.apply(&[1.0], 10.0), correction.apply(&[9.0], 10.0));
        assert!(near.low < 15.0 && 15.0 < near.high && near.expected > 14.0, "{near:?}");
        assert!((far.expected - 10.0).abs() < 0.01, "{far:?}");
        assert!(far.high / far.low > near.high / near.low);
    }

    #[test]
    fn a_spike_changes_nothing_and_a_new_regime_is_followed() {
        let mut correction = Correction::new(0.01, 0.2);
        (0..80).for_each(|_| correction.learn(&[1.0], 10.0, 10.0));
        let before = correction.apply(&[1.0], 10.0);
        correction.learn(&[1.0], 10.0, 30.0);
        assert_eq!(correction.apply(&[1.0], 10.0), before);
        (0..20).for_each(|_| correction.learn(&[1.0], 10.0, 30.0));
        assert!(correction.apply(&[1.0], 10.0).expected > 20.0);
    }
}
