//! Gaussian processes and forests, fitted to one window of samples and blended.
//!
//! As in EDKR, a learner's weight comes from its error on samples that it had not learned. The weights are
//! sharper, and the most extreme predictions are left out, so that a weak learner cannot drag the rest.

mod forest;
mod kernel;
mod matrix;
mod members;
mod process;
mod scales;
mod spread;
pub(crate) mod statistics;
mod training;
mod tree;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::Vote;
use forest::ExtraTrees;
use members::{COUNT, Members};
use scales::InputScale;
pub(crate) use scales::TargetScale;
pub(crate) use spread::COVERAGE;
use spread::{HeldOut, Spread};
use statistics::trimmed_mean;
use training::Training;

/// With 100 samples, a learner's weight is its error to the power of minus this. Fewer give flatter weights.
const SHARPNESS: f64 = 2.5;
const TRIMMED: f64 = 0.2;
/// How many neighbours say whether a miss is the model's fault or the sample's.
pub(crate) const WITNESSES: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    pub features: Vec<f64>,
    pub target: f64,
    /// What a unit of error in `target` is in the figure that the user sees.
    pub unit: f64,
    pub group: u64,
}

/// A prediction, as levels of the blend's [`TargetScale`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub level: f64,
    pub margin: f64,
    /// Whether it is further from the samples than they are from each other.
    pub is_remote: bool,
}

/// How a sample was predicted, as levels.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Miss {
    /// The truth less the prediction.
    pub error: f64,
    pub margin: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blend {
    inputs: Vec<InputScale>,
    pub scale: TargetScale,
    members: Members,
    weights: [f64; COUNT],
    caution: Caution,
    spread: Spread,
    pub size: usize,
}

/// Draws the blend towards one level, as far as it does no better than that level alone. So a prior that
/// is right but for a factor is not spoilt by patterns found in noise.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Caution {
    middle: f64,
    trust: f64,
}

impl Caution {
    fn of(levels: &[f64], held_out: &[(f64, f64)]) -> Self {
        let middle = trimmed_mean(levels.iter().map(|level| (*level, 1.0)).collect(), TRIMMED);
        let plain: f64 = levels.iter().map(|level| (level - middle).abs()).sum();
        let blended: f64 = levels.iter().zip(held_out).map(|(level, (it, _))| (level - it).abs()).sum();
        let ratio = blended / plain.max(f64::MIN_POSITIVE) * (1.0 + 6.0 / levels.len() as f64);
        let steepness = 8.0 * (levels.len() as f64 / 20.0).sqrt();
        Self { middle, trust: 1.0 / (1.0 + ratio.powf(steepness)) }
    }

    fn apply(self, level: f64) -> f64 {
        self.middle + self.trust * (level - self.middle)
    }
}

fn scale(inputs: &[InputScale], features: &[f64]) -> Vec<f64> {
    inputs.iter().zip(features).map(|(scale, value)| scale.apply(*value)).collect()
}

fn prepare(rows: &[&Row]) -> (Vec<InputScale>, Training) {
    let column = |input: usize| rows.iter().map(|row| row.features[input]).collect();
    let inputs: Vec<_> = (0..rows[0].features.len()).map(|input| InputScale::of(column(input))).collect();
    let points = rows.iter().map(|row| scale(&inputs, &row.features)).collect();
    (inputs, Training::new(points, &Vec::from_iter(rows.iter().map(|row| row.group))))
}

/// The blended level, and the members' mean distance from it.
fn combine(levels: &[f64; COUNT], weights: &[f64; COUNT]) -> (f64, f64) {
    let level = trimmed_mean(levels.iter().copied().zip(*weights).collect(), TRIMMED);
    (level, levels.iter().zip(weights).map(|(own, weight)| weight * (own - level).abs()).sum())
}

fn weigh(rows: &[&Row], held_out: &[[f64; COUNT]], scale: TargetScale) -> [f64; COUNT] {
    let errors: [f64; COUNT] = std::array::from_fn(|member| {
        let misses =
            rows.iter().zip(held_out).map(|(row, it)| row.unit * (scale.target(it[member]) - row.target));
        misses.map(f64::abs).sum::<f64>().max(f64::MIN_POSITIVE)
    });
    let least = errors.into_iter().fold(f64::MAX, f64::min);
    let sharpness = SHARPNESS * (rows.len().min(1000) as f64 / 100.0).sqrt();
    let merits = errors.map(|error| (least / error).powf(sharpness));
    merits.map(|merit| merit / merits.iter().sum::<f64>())
}

impl Blend {
    /// Also says how each of `rows`, of which there must be one, was missed when held out. Going on from
    /// an `earlier` fit to like rows saves time.
    pub fn fit(rows: &[Row], seed: u64, earlier: Option<&Self>) -> (Self, Vec<Miss>) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.shuffle(&mut random);
        let rows: Vec<&Row> = order.iter().map(|row| &rows[*row]).collect();
        let (inputs, training) = prepare(&rows);
        let scale = TargetScale::of(&Vec::from_iter(rows.iter().map(|row| row.target)));
        let levels: Vec<f64> = rows.iter().map(|row| scale.level(row.target)).collect();

        let (has_root, earlier) =
            (matches!(scale, TargetScale::Relative { .. }), earlier.map(|it| &it.members));
        let (members, held_out) = Members::fit(&training, &levels, has_root, earlier, &mut random);
        let weights = weigh(&rows, &held_out, scale);
        let held_out: Vec<_> = held_out.iter().map(|levels| combine(levels, &weights)).collect();
        let caution = Caution::of(&levels, &held_out);
        let held_out =
            Vec::from_iter(held_out.into_iter().zip(&levels).map(|((predicted, disagreement), level)| {
                HeldOut { error: level - caution.apply(predicted), disagreement }
            }));
        let (spread, margins) = Spread::fit(&training, &held_out, &levels, members.rates());

        let mut misses = vec![Miss::default(); rows.len()];
        for ((row, HeldOut { error, .. }), margin) in order.into_iter().zip(held_out).zip(margins) {
            misses[row] = Miss { error, margin };
        }
        (Self { inputs, scale, members, weights, caution, spread, size: misses.len() }, misses)
    }

    /// What the other methods take.
    pub fn point(&self, features: &[f64]) -> Vec<f64> {
        scale(&self.inputs, features)
    }

    /// In units of how far apart the samples are.
    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        self.spread.distance(a, b) / self.spread.reach
    }

    pub fn estimate(&self, point: &[f64]) -> Estimate {
        let (level, disagreement) = combine(&self.members.levels(point), &self.weights);
        let (margin, gap) = self.spread.margin(point, disagreement);
        Estimate { level: self.caution.apply(level), margin, is_remote: gap > 1.5 * self.spread.reach }
    }

    /// Each member's prediction, as a level.
    pub fn votes(&self, point: &[f64]) -> impl Iterator<Item = Vote> + use<> {
        let members = self.members.levels(point).into_iter().zip(self.weights).enumerate();
        members.map(|(member, (predicted, weight))| Vote {
            learner: Members::name(member),
            weight,
            predicted,
        })
    }
}

/// Extra trees alone, for a target that is 0 or 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chances {
    inputs: Vec<InputScale>,
    trees: ExtraTrees,
}

impl Chances {
    pub fn fit(rows: &[Row], seed: u64) -> Self {
        let (inputs, training) = prepare(&Vec::from_iter(rows));
        let targets: Vec<f64> = rows.iter().map(|row| row.target).collect();
        let (trees, _) =
            ExtraTrees::fit(&training, &targets, 0.0, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { inputs, trees }
    }

    pub fn predict(&self, features: &[f64]) -> f64 {
        self.trees.predict(&scale(&self.inputs, features))
    }
}
