//! EDKR: the four learners, each weighted by one minus its relative absolute error (RAE).
//!
//! Errors are those of predictions made before learning. By default old ones fade.

use serde::{Deserialize, Serialize};

use super::{HoeffdingTree, Horizon, Ibk, Moments, NaiveBayes, OzaBag, Regressor};
use crate::{Standing, Vote};

const LEARNERS: usize = 4;
const ERROR_KEPT: f64 = 0.98;
const NAMES: [&str; LEARNERS] = ["nearest_neighbours", "naive_bayes", "hoeffding_tree", "oza_bagging"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edkr {
    learners: (Ibk, NaiveBayes, HoeffdingTree, OzaBag),
    errors: [f64; LEARNERS],
    /// The error of always predicting the mean, which is RAE's denominator.
    error_of_mean: f64,
    target: Moments,
    horizon: Horizon,
}

impl Edkr {
    pub fn new(seed: u64) -> Self {
        Self::within(Horizon::Recent, seed)
    }

    pub(crate) fn within(horizon: Horizon, seed: u64) -> Self {
        Self {
            learners: (
                Ibk::within(horizon),
                NaiveBayes::within(horizon),
                HoeffdingTree::within(horizon),
                OzaBag::within(horizon, seed),
            ),
            errors: [0.0; LEARNERS],
            error_of_mean: 0.0,
            target: Moments::default(),
            horizon,
        }
    }

    fn predictions(&self, features: &[f64]) -> [f64; LEARNERS] {
        let (neighbours, bayes, tree, bag) = &self.learners;
        let learners: [&dyn Regressor; LEARNERS] = [neighbours, bayes, tree, bag];
        learners.map(|learner| learner.predict_one(features).unwrap_or(self.target.mean))
    }

    fn raes(&self) -> [f64; LEARNERS] {
        self.errors.map(|error| error / self.error_of_mean.max(1e-12))
    }

    pub(crate) fn standings(&self) -> Vec<Standing> {
        let (errors, weights) = (self.raes(), weights(self.raes()));
        let standing =
            |at: usize| Standing { learner: NAMES[at].into(), weight: weights[at], error: errors[at] };
        (0..LEARNERS).filter(|_| self.error_of_mean > 0.0).map(standing).collect()
    }

    pub(crate) fn votes(&self, features: &[f64]) -> [Vote; LEARNERS] {
        let weights = weights(self.raes());
        let predictions = self.predictions(features);
        std::array::from_fn(|at| Vote { learner: NAMES[at], weight: weights[at], predicted: predictions[at] })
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
            let kept = self.horizon.pick(ERROR_KEPT, 1.0);
            self.error_of_mean = kept * self.error_of_mean + (target - self.target.mean).abs();
            for (predicted, error) in self.predictions(features).into_iter().zip(&mut self.errors) {
                *error = kept * *error + (target - predicted).abs();
            }
        }
        let (neighbours, bayes, tree, bag) = &mut self.learners;
        let learners: [&mut dyn Regressor; LEARNERS] = [neighbours, bayes, tree, bag];
        learners.into_iter().for_each(|learner| learner.learn_one(features, target));
        self.target.add_within(target, self.horizon);
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        (self.target.weight > 0.0)
            .then(|| self.votes(features).iter().map(|it| it.weight * it.predicted).sum())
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
