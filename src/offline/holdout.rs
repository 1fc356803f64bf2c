//! Scores a method on examples that it did not learn.

use std::collections::HashMap;

use orientstream_predictor::{Example, Interval, Model, Options, ThresholdClassifier};
use serde::Serialize;

const MOST_FOLDS: usize = 4;
const FIRST_CURVE_SIZE: usize = 8;

/// Every example is held out once, with the rest of its group.
pub struct Folds(Vec<Fold>);

#[derive(Clone, Default)]
struct Fold {
    learned: Vec<Example>,
    held_out: Vec<Example>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Errors {
    pub mae: f64,
    /// `None` if the target never changes.
    pub rae: Option<f64>,
}

#[derive(Serialize)]
pub struct LearnerScore {
    pub name: &'static str,
    #[serde(flatten)]
    pub errors: Errors,
    pub weight: f64,
}

pub struct Score {
    pub errors: Errors,
    pub coverage: f64,
    pub learners: Vec<LearnerScore>,
    /// Each true value and its prediction.
    pub outcomes: Vec<(f64, Interval)>,
}

impl Errors {
    /// Of pairs of a true value and a prediction.
    pub fn of(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let count = pairs.clone().count() as f64;
        let mean = pairs.clone().map(|(truth, _)| truth).sum::<f64>() / count;
        let of_mean: f64 = pairs.clone().map(|(truth, _)| (truth - mean).abs()).sum();
        let total: f64 = pairs.map(|(truth, predicted)| (truth - predicted).abs()).sum();
        Self { mae: total / count, rae: (of_mean > 1e-12 * count * mean.abs()).then(|| total / of_mean) }
    }
}

pub fn share(hits: impl Iterator<Item = bool>) -> f64 {
    let (right, all) = hits.fold((0.0, 0.0), |(right, all), hit| (right + f64::from(hit), all + 1.0));
    right / all
}

impl Folds {
    /// `None` if the examples are all of one group.
    pub fn new(examples: &[Example]) -> Option<Self> {
        let mut numbers = HashMap::new();
        let folds = Vec::from_iter(examples.iter().enumerate().map(|(row, example)| {
            let next = numbers.len();
            example.group.map_or(row, |group| *numbers.entry(group).or_insert(next)) % MOST_FOLDS
        }));
        let mut all = vec![Fold::default(); folds.iter().max()? + 1];
        for (example, own) in examples.iter().zip(folds) {
            for (index, fold) in all.iter_mut().enumerate() {
                (if index == own { &mut fold.held_out } else { &mut fold.learned }).push(example.clone());
            }
        }
        (all.len() > 1).then_some(Self(all))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn score(&self, options: Options) -> Score {
        self.score_after(options, usize::MAX)
    }

    fn score_after(&self, options: Options, most_learned: usize) -> Score {
        let (mut outcomes, mut votes) = (Vec::new(), Vec::new());
        for Fold { learned, held_out } in &self.0 {
            let (model, _) = Model::fit(options, &learned[..learned.len().min(most_learned)]);
            for Example { features, prior, target, .. } in held_out {
                if let Some(predicted) = model.predict(features, *prior) {
                    outcomes.push((*target, predicted));
                    votes.push(model.votes(features, *prior));
                }
            }
        }
        let learners = votes.first().into_iter().flatten().enumerate().map(|(at, vote)| LearnerScore {
            name: vote.learner,
            errors: Errors::of(
                outcomes.iter().zip(&votes).map(|((truth, _), it)| (*truth, it[at].predicted)),
            ),
            weight: votes.iter().map(|it| it[at].weight).sum::<f64>() / votes.len() as f64,
        });
        Score {
            errors: Errors::of(outcomes.iter().map(|(truth, it)| (*truth, it.expected))),
            coverage: share(outcomes.iter().map(|(truth, it)| (it.low..=it.high).contains(truth))),
            learners: learners.collect(),
            outcomes,
        }
    }

    /// The errors as the rows learned double, ending with `last`, which learned them all.
    pub fn learning_curve(&self, options: Options, last: Errors) -> Vec<(usize, Errors)> {
        let all = self.0.iter().map(|fold| fold.learned.len()).sum::<usize>() / self.count();
        let sizes = (0..).map(|step| FIRST_CURVE_SIZE << step).take_while(|size| 3 * size < 2 * all);
        sizes.map(|size| (size, self.score_after(options, size).errors)).chain([(all, last)]).collect()
    }

    /// How often a classifier is right about whether the target `meets` a threshold.
    pub fn accuracy(&self, options: Options, meets: impl Fn(f64) -> bool + Copy) -> f64 {
        share(self.0.iter().flat_map(|Fold { learned, held_out }| {
            let examples = learned.iter().map(|it| (&it.features[..], meets(it.target)));
            let classifier = ThresholdClassifier::fit(options, examples);
            held_out
                .iter()
                .map(move |it| classifier.chance(&it.features).map(|it| it > 0.5) == Some(meets(it.target)))
        }))
    }
}

impl Score {
    pub fn share_met(&self, meets: impl Fn(f64) -> bool) -> f64 {
        share(self.outcomes.iter().map(|(truth, _)| meets(*truth)))
    }

    /// How often the predicted value is on the right side of a threshold.
    pub fn accuracy(&self, meets: impl Fn(f64) -> bool) -> f64 {
        share(self.outcomes.iter().map(|(truth, predicted)| meets(*truth) == meets(predicted.expected)))
    }
}
