//! Gaussian naive Bayes on a binned target, predicting the posterior mean.
//!
//! The target's range is not known beforehand, so each sample opens a bin and the two bins that are most
//! alike are merged.

use serde::{Deserialize, Serialize};

use super::{Horizon, Moments, Regressor};

const BINS: usize = 8;
/// Older samples fade, so that bins which a changed target has left stop counting.
const PRIOR_KEPT: f64 = 0.98;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bin {
    prior: f64,
    target: Moments,
    features: Vec<Moments>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NaiveBayes {
    /// In the order of their targets.
    bins: Vec<Bin>,
    overall: Vec<Moments>,
    horizon: Horizon,
}

impl NaiveBayes {
    pub(super) fn within(horizon: Horizon) -> Self {
        Self { horizon, ..Self::default() }
    }

    fn merge_closest_bins(&mut self) {
        // Ward's criterion: the squared error that merging would add.
        let loss = |left: usize| {
            let (a, b) = (&self.bins[left], &self.bins[left + 1]);
            (a.target.mean - b.target.mean).powi(2) * a.prior * b.prior / (a.prior + b.prior)
        };
        let left = (0..self.bins.len() - 1).min_by(|&a, &b| loss(a).total_cmp(&loss(b))).unwrap_or(0);
        let right = self.bins.remove(left + 1);
        let bin = &mut self.bins[left];
        bin.prior += right.prior;
        bin.target.merge(&right.target, self.horizon);
        bin.features.iter_mut().zip(&right.features).for_each(|(kept, gone)| kept.merge(gone, self.horizon));
    }

    fn log_posterior(&self, bin: &Bin, features: &[f64]) -> f64 {
        let columns = bin.features.iter().zip(&self.overall).zip(features);
        let likelihood =
            columns.filter(|((_, overall), _)| overall.variance > 1e-12).map(|((own, overall), x)| {
                // A bin of one sample has no spread of its own, so it borrows some.
                let variance = (own.weight * own.variance + overall.variance) / (own.weight + 1.0);
                -0.5 * ((x - own.mean).powi(2) / variance + variance.ln())
            });
        bin.prior.ln() + likelihood.sum::<f64>()
    }
}

impl Regressor for NaiveBayes {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        self.overall.resize(features.len(), Moments::default());
        self.overall.iter_mut().zip(features).for_each(|(overall, x)| overall.add_within(*x, self.horizon));
        self.bins.iter_mut().for_each(|bin| bin.prior *= self.horizon.pick(PRIOR_KEPT, 1.0));
        self.bins.retain(|bin| bin.prior > 1e-3);
        let place = self.bins.partition_point(|bin| bin.target.mean < target);
        let features = features.iter().copied().map(Moments::of).collect();
        self.bins.insert(place, Bin { prior: 1.0, target: Moments::of(target), features });
        if self.bins.len() > BINS {
            self.merge_closest_bins();
        }
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        let scores: Vec<f64> = self.bins.iter().map(|bin| self.log_posterior(bin, features)).collect();
        let best = scores.iter().copied().reduce(f64::max)?;
        let weights = scores.iter().map(|score| (score - best).exp());
        let sum: f64 = weights.clone().zip(&self.bins).map(|(weight, bin)| weight * bin.target.mean).sum();
        Some(sum / weights.sum::<f64>())
    }
}
