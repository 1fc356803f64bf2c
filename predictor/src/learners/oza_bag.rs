//! Oza's online bagging: each Hoeffding tree learns each sample a Poisson(1) number of times.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{HoeffdingTree, Horizon, Regressor};

const TREES: usize = 5;
const TREES_AS_PUBLISHED: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OzaBag {
    trees: Vec<HoeffdingTree>,
    seed: u64,
    /// How far the seed's stream of random words has been read.
    words_drawn: u64,
}

impl OzaBag {
    pub fn new(seed: u64) -> Self {
        Self::within(Horizon::Recent, seed)
    }

    pub(super) fn within(horizon: Horizon, seed: u64) -> Self {
        let trees = vec![HoeffdingTree::within(horizon); horizon.pick(TREES, TREES_AS_PUBLISHED)];
        Self { trees, seed, words_drawn: 0 }
    }
}

impl Regressor for OzaBag {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_word_pos(self.words_drawn.into());
        for tree in &mut self.trees {
            // Poisson(1) is how many more uniform draws keep their product above 1/e.
            let mut product: f64 = random.random();
            while product > (-1.0f64).exp() {
                tree.learn_one(features, target);
                product *= random.random::<f64>();
            }
        }
        self.words_drawn = random.get_word_pos() as u64;
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        let votes: Vec<f64> = self.trees.iter().filter_map(|tree| tree.predict_one(features)).collect();
        (!votes.is_empty()).then(|| votes.iter().sum::<f64>() / votes.len() as f64)
    }
}
