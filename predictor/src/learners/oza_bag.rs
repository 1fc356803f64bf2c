//! Oza's online bagging: each Hoeffding tree learns each sample a Poisson(1) number of times.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::{HoeffdingTree, Regressor};

const TREES: usize = 5;

#[derive(Debug)]
pub struct OzaBag {
    trees: [HoeffdingTree; TREES],
    random: ChaCha8Rng,
}

impl OzaBag {
    pub fn new(seed: u64) -> Self {
        Self { trees: Default::default(), random: ChaCha8Rng::seed_from_u64(seed) }
    }
}

impl Regressor for OzaBag {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        for tree in &mut self.trees {
            // Poisson(1) is how many more uniform draws keep their product above 1/e.
            let mut product: f64 = self.random.random();
            while product > (-1.0f64).exp() {
                tree.learn_one(features, target);
                product *= self.random.random::<f64>();
            }
        }
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        let votes: Vec<f64> = self.trees.iter().filter_map(|tree| tree.predict_one(features)).collect();
        (!votes.is_empty()).then(|| votes.iter().sum::<f64>() / votes.len() as f64)
    }
}
