//! A Hoeffding tree that splits where the target's variance falls most.
//!
//! MOA's defaults hardly split in thousands of samples, and we have tens, so the constants are far looser.

use serde::{Deserialize, Serialize};

use super::{Horizon, Moments, Regressor};

const GRACE_PERIOD: usize = 12;
/// The accepted chance of splitting on the wrong feature.
const DELTA: f64 = 0.05;
/// Once the bound is this tight, two features that still look alike are as good as each other.
const TIE_BOUND: f64 = 0.21;
/// Noise alone explains a little of the variance, so a split must explain this share.
const LEAST_REDUCTION: f64 = 0.25;
const SMALLEST_LEAF: usize = 4;
const SAMPLES_PER_LEAF: usize = 48;
const MOST_NODES: usize = 31;
const MOST_NODES_AS_PUBLISHED: usize = 511;
/// Splits are never undone, so a tree that does this much worse than the mean of late starts again.
const STALE_RAE: f64 = 1.3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Leaf {
    target: Moments,
    recent: Vec<(Vec<f64>, f64)>,
    seen: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Split {
    feature: usize,
    threshold: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Node {
    Leaf(Leaf),
    /// The upper child follows the lower one.
    Branch {
        split: Split,
        lower: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoeffdingTree {
    nodes: Vec<Node>,
    target: Moments,
    error: Moments,
    error_of_mean: Moments,
    horizon: Horizon,
}

impl Default for HoeffdingTree {
    fn default() -> Self {
        Self::within(Horizon::Recent)
    }
}

impl Split {
    fn side(&self, features: &[f64]) -> usize {
        usize::from(features[self.feature] > self.threshold)
    }
}

impl Leaf {
    fn add(&mut self, features: Vec<f64>, target: f64, horizon: Horizon) {
        if self.recent.len() == SAMPLES_PER_LEAF {
            self.recent.remove(0);
        }
        self.recent.push((features, target));
        self.target.add_within(target, horizon);
        self.seen += 1;
    }

    /// The share of the variance that the best split on `feature` explains, and that split.
    fn best_split_on(&self, feature: usize) -> Option<(f64, Split)> {
        let count = self.recent.len();
        let mean = self.recent.iter().map(|(_, y)| y).sum::<f64>() / count as f64;
        let mut pairs: Vec<(f64, f64)> = self.recent.iter().map(|(x, y)| (x[feature], y - mean)).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let squares: f64 = pairs.iter().map(|(_, y)| y * y).sum();
        let mut sum_below = 0.0;
        let splits = (1..count).filter_map(|below| {
            let ((low, y), (high, _)) = (pairs[below - 1], pairs[below]);
            sum_below += y;
            let explained = sum_below * sum_below * count as f64 / (below * (count - below)) as f64;
            (squares > 1e-12 && low < high && below.min(count - below) >= SMALLEST_LEAF)
                .then(|| (explained / squares, Split { feature, threshold: low.midpoint(high) }))
        });
        splits.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn justified_split(&self, width: usize) -> Option<Split> {
        let mut splits: Vec<_> = (0..width).filter_map(|feature| self.best_split_on(feature)).collect();
        splits.sort_by(|a, b| b.0.total_cmp(&a.0));
        let &(best, split) = splits.first()?;
        let second = splits.get(1).map_or(0.0, |(reduction, _)| *reduction);
        let bound = (-DELTA.ln() / (2.0 * self.recent.len() as f64)).sqrt();
        (best >= LEAST_REDUCTION && (second / best < 1.0 - bound || bound < TIE_BOUND)).then_some(split)
    }
}

impl HoeffdingTree {
    pub(super) fn within(horizon: Horizon) -> Self {
        let [target, error, error_of_mean] = [Moments::default(); 3];
        Self { nodes: vec![Node::Leaf(Leaf::default())], target, error, error_of_mean, horizon }
    }

    fn restart_if_stale(&mut self, features: &[f64], target: f64) {
        if let Some(predicted) = self.predict_one(features) {
            self.error.add((target - predicted).abs());
            self.error_of_mean.add((target - self.target.mean).abs());
        }
        if self.nodes.len() > 1 && self.error.mean > STALE_RAE * self.error_of_mean.mean {
            *self = Self::default();
        }
        self.target.add(target);
    }

    fn leaf_for(&self, features: &[f64]) -> usize {
        let mut at = 0;
        while let Node::Branch { split, lower } = &self.nodes[at] {
            at = lower + split.side(features);
        }
        at
    }
}

impl Regressor for HoeffdingTree {
    fn learn_one(&mut self, features: &[f64], target: f64) {
        if self.horizon == Horizon::Recent {
            self.restart_if_stale(features, target);
        }
        let (at, size) = (self.leaf_for(features), self.nodes.len());
        let Node::Leaf(leaf) = &mut self.nodes[at] else { return };
        leaf.add(features.to_vec(), target, self.horizon);
        if size < self.horizon.pick(MOST_NODES, MOST_NODES_AS_PUBLISHED)
            && leaf.seen.is_multiple_of(GRACE_PERIOD)
            && let Some(split) = leaf.justified_split(features.len())
        {
            let mut children = [Leaf::default(), Leaf::default()];
            for (features, target) in leaf.recent.drain(..) {
                children[split.side(&features)].add(features, target, self.horizon);
            }
            self.nodes[at] = Node::Branch { split, lower: size };
            self.nodes.extend(children.map(Node::Leaf));
        }
    }

    fn predict_one(&self, features: &[f64]) -> Option<f64> {
        match &self.nodes[self.leaf_for(features)] {
            Node::Leaf(leaf) if leaf.seen > 0 => Some(leaf.target.mean),
            _ => None,
        }
    }
}
