//! Extra trees and boosted trees. Each tree leaves out one fold, so held-out errors cost no extra fit.
//!
//! smartcore's forests cannot leave out chosen samples or split on two inputs at once.

use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::statistics::trimmed_mean;
use super::training::Training;
use super::tree::{Grower, Growth, Tree};

const TREES: usize = 100;
/// Leaves take in more samples rather than grow past about this many.
const MOST_LEAVES: usize = 400;
const ROUNDS: usize = 60;
const LEARNING_RATE: f64 = 0.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExtraTrees {
    trees: Vec<Tree>,
    /// The share of the trees at each extreme that have no say.
    trimmed: f64,
}

impl ExtraTrees {
    /// Also gives each sample's prediction by the trees that did not see it.
    pub(super) fn fit(
        training: &Training,
        targets: &[f64],
        trimmed: f64,
        random: &mut Xoshiro256PlusPlus,
    ) -> (Self, Vec<f64>) {
        let least_to_split = 2.max(2 * targets.len() / MOST_LEAVES);
        let growth = Growth { depth: 40, least_to_split, shrinkage: 0.0, slanted: true };
        let mut grower = Grower { points: &training.points, growth, random };
        let (mut trees, mut held_out) = (Vec::new(), vec![0.0; targets.len()]);
        for fold in 0..training.fold_count {
            let (mut rows, first) = (training.rows_outside(fold), trees.len());
            trees.extend((0..TREES / training.fold_count).map(|_| grower.grow(&mut rows, targets)));
            for row in training.rows_in(fold) {
                held_out[row] = vote(&trees[first..], &training.points[row], trimmed);
            }
        }
        (Self { trees, trimmed }, held_out)
    }

    pub fn predict(&self, point: &[f64]) -> f64 {
        vote(&self.trees, point, self.trimmed)
    }
}

fn vote(trees: &[Tree], point: &[f64], trimmed: f64) -> f64 {
    trimmed_mean(trees.iter().map(|tree| (tree.predict(point), 1.0)).collect(), trimmed)
}

/// The mean of one boosted sequence for each fold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BoostedTrees(Vec<Tree>);

impl BoostedTrees {
    pub fn fit(training: &Training, targets: &[f64], random: &mut Xoshiro256PlusPlus) -> (Self, Vec<f64>) {
        let depth = if targets.len() < 200 { 3 } else { 5 };
        let growth = Growth { depth, least_to_split: 2, shrinkage: 1.0, slanted: false };
        let mut grower = Grower { points: &training.points, growth, random };
        let (mut trees, mut held_out) = (Vec::new(), vec![0.0; targets.len()]);
        for fold in 0..training.fold_count {
            let (mut rows, mut residuals) = (training.rows_outside(fold), targets.to_vec());
            for _ in 0..ROUNDS {
                let tree = grower.grow(&mut rows, &residuals);
                for (residual, point) in residuals.iter_mut().zip(&training.points) {
                    *residual -= LEARNING_RATE * tree.predict(point);
                }
                trees.push(tree);
            }
            training.rows_in(fold).for_each(|row| held_out[row] = targets[row] - residuals[row]);
        }
        (Self(trees), held_out)
    }

    pub fn predict(&self, point: &[f64]) -> f64 {
        let sum: f64 = self.0.iter().map(|tree| tree.predict(point)).sum();
        sum * LEARNING_RATE * ROUNDS as f64 / self.0.len() as f64
    }
}
