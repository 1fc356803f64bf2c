//! EDKR: the four learners, each weighted by one minus its relative absolute error (RAE).
//!
//! Errors are those of predictions made before learning, and old ones fade.

use super::{HoeffdingTree, Ibk, Moments, NaiveBayes, OzaBag, Regressor};

const LEARNERS: usize = 4;
const ERROR_KEPT: f64 = 0.98;

pub struct Edkr {
    learners: [Box<dyn Regressor>; LEARNERS],
    errors: [f64; LEARNERS],
    /// The error of always predicting the mean, which is RAE's denominator.
    error_of_mean: f64,
    target: Moments,
}

impl Edkr {
    pub fn new(seed: u64) -> Self {
        Self {
            learners: [
                Box::new(Ibk::default()),
                Box::new(NaiveBayes::default()),
                Box::new(HoeffdingTree::default()),
                Box::new(OzaBag::new(seed)),
            ],
            errors: [0.0; LEARNERS],
            error_of_mean: 0.0,
            target: Moments::default(),
        }
    }
}

/// The published weights turn negative past a RAE of 1, so such a learner gets none. When that leaves no
/// learner, the best takes all.
fn weights(raes: [f64; LEARNERS]) -> [f64; LEARNERS] {
    let merits = raes.map(|rae| (1.0 - rae).max(0.0));
    let total: f64 = merits.iter().sum();
    if total > 0.0 {
        return merits.map(|merit| merit / total);
    }
    let best = (0..LEARNERS).min_by(|&a, &b| raes[a].total_cmp(&raes[b]));
    std::array::from_fn(|learner| f64::from(Some(learner) == best))
}

impl Regressor for Edkr {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        if self.target.weight > 0.0 {
            self.error_of_mean = ERROR_KEPT * self.error_of_mean + (target - self.target.mean).abs();
            for (learner, error) in self.learners.iter().zip(&mut self.errors) {
                let predicted = learner.predict_one(features).unwrap_or(self.target.mean);
                *error = ERROR_KEPT * *error + (target - predicted).abs();
            }
        }
        self.learners.iter_mut().for_each(|learner| learner.learn_one(features, target));
        self.target.add(target);
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        let weights = weights(self.errors.map(|error| error / self.error_of_mean.max(1e-12)));
        let voters = self.learners.iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
        let votes = voters
            .map(|(learner, weight)| weight * learner.predict_one(features).unwrap_or(self.target.mean));
        (self.target.weight > 0.0).then(|| votes.sum())
    }
}

#[cfg(test)]
mod tests {
    use super::weights;

    #[test]
    fn weights_follow_the_published_formula() {
        assert_eq!(weights([0.25, 0.5, 0.5, 0.75]), [0.375, 0.25, 0.25, 0.125]);
    }

    #[test]
    fn a_learner_worse_than_the_mean_has_no_say() {
        assert_eq!(weights([0.5, 3.0, 0.5, 1.0]), [0.5, 0.0, 0.5, 0.0]);
    }

    #[test]
    fn the_best_takes_all_when_none_beats_the_mean() {
        assert_eq!(weights([1.5, 1.0, 2.0, 1.1]), [0.0, 1.0, 0.0, 0.0]);
    }
}
