//! Scores models of a topology on trials that they did not learn.

use std::collections::{BTreeMap, HashMap};

use orientstream_predictor::{Figure, Options, TopologyModel, Trial};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use serde::Serialize;

use crate::offline::holdout::Errors;

pub const FOLDS: usize = 4;

/// Each trial's fold. A configuration is in one fold at all its rates.
pub fn folds(trials: &[Trial], seed: u64) -> Vec<usize> {
    let mut groups = Vec::from_iter(trials.iter().map(|trial| trial.scenario.group()));
    groups.sort_unstable();
    groups.dedup();
    groups.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let numbers: HashMap<u64, usize> = groups.into_iter().zip(0..).collect();
    trials.iter().map(|trial| numbers[&trial.scenario.group()] % FOLDS).collect()
}

/// The paper's learners depend on the order, so they get the trials shuffled.
pub fn shuffled(mut trials: Vec<Trial>, seed: u64) -> Vec<Trial> {
    trials.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    trials
}

pub fn fit(options: Options, trials: &[Trial]) -> TopologyModel {
    TopologyModel::fit(options, trials).expect("the caller has trials").0
}

/// NaN where there is no prediction, which then loses every comparison.
pub fn expected(model: &TopologyModel, figure: Figure, trial: &Trial) -> f64 {
    model.predict(figure, &trial.scenario).map_or(f64::NAN, |it| it.expected)
}

/// The total of the errors over the total of the true values.
pub fn relative_error(model: &TopologyModel, figure: Figure, trials: &[Trial]) -> f64 {
    let errors = trials.iter().map(|trial| (expected(model, figure, trial) - figure.of(trial)).abs());
    errors.sum::<f64>() / trials.iter().map(|trial| figure.of(trial)).sum::<f64>().max(1e-12)
}

/// What a promotion is decided by.
#[derive(Clone, Copy, Serialize)]
pub struct Misses {
    pub cores: f64,
    pub memory_bytes: f64,
}

impl Misses {
    pub fn of(model: &TopologyModel, trials: &[Trial]) -> Self {
        let [cores, memory_bytes] =
            [Figure::Cores, Figure::Memory].map(|it| relative_error(model, it, trials));
        Self { cores, memory_bytes }
    }

    pub fn show(self) -> String {
        format!("misses CPU by {:.1}% and memory by {:.1}%", 100.0 * self.cores, 100.0 * self.memory_bytes)
    }
}

/// The least-squares line through `figure` against the rate.
pub fn straight_line(figure: Figure, trials: &[Trial]) -> impl Fn(f64) -> f64 + use<> {
    let mean = |value: &dyn Fn(&Trial) -> f64| trials.iter().map(value).sum::<f64>() / trials.len() as f64;
    let (rate, level) = (mean(&|it| it.scenario.rate), mean(&|it| figure.of(it)));
    let spread = mean(&|it| (it.scenario.rate - rate).powi(2));
    let slope = mean(&|it| (it.scenario.rate - rate) * (figure.of(it) - level)) / spread.max(1e-12);
    move |at| level + slope * (at - rate)
}

/// The errors in how configurations differ, among trials of one rate and the same parameters. An RAE of 1 is
/// as bad as taking them all for equal. `None` if no two trials are so alike.
pub fn between_configurations(figure: Figure, predicted: &[(&Trial, f64)]) -> Option<Errors> {
    let mut cells: BTreeMap<_, Vec<(&Trial, f64)>> = BTreeMap::new();
    for pair in predicted {
        cells.entry((pair.0.scenario.rate.to_bits(), &pair.0.scenario.params)).or_default().push(*pair);
    }
    let mut differences = Vec::new();
    for cell in cells
        .values()
        .filter(|cell| cell.iter().any(|it| it.0.scenario.group() != cell[0].0.scenario.group()))
    {
        let pairs = cell.iter().map(|(trial, predicted)| (figure.of(trial), *predicted));
        let (truths, predictions) = pairs.clone().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let count = cell.len() as f64;
        differences.extend(
            pairs.map(|(truth, predicted)| (truth - truths / count, predicted - predictions / count)),
        );
    }
    (!differences.is_empty()).then(|| Errors::of(differences.into_iter()))
}
