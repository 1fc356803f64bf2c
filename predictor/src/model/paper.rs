//! The paper's predictor: EDKR behind the outlier filter. The paper has no intervals, so these are the
//! same everywhere, and come from its latest errors.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Example, Options, Verdict, Vote};
use crate::Interval;
use crate::blend::COVERAGE;
use crate::blend::statistics::quantile;
use crate::learners::{Edkr, Horizon, Regressor};
use crate::outliers::OutlierFilter;

const MOST_ERRORS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Paper {
    options: Options,
    edkr: Edkr,
    filter: OutlierFilter<Vec<f64>>,
    errors: VecDeque<f64>,
    margin: f64,
}

impl Paper {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            edkr: Edkr::within(Horizon::Published, options.seed),
            filter: OutlierFilter::new(f64::MIN_POSITIVE, Horizon::Published),
            errors: VecDeque::new(),
            margin: 0.0,
        }
    }

    pub fn fit(&mut self, examples: &[&Example]) -> Vec<Verdict> {
        let verdicts: Vec<Verdict> = examples.iter().map(|example| self.learn(example)).collect();
        if !self.options.learns_outliers {
            self.edkr = Edkr::within(Horizon::Published, self.options.seed);
            for (example, _) in examples.iter().zip(&verdicts).filter(|(_, it)| **it != Verdict::Outlier) {
                self.edkr.learn_one(&example.features, example.target);
            }
        }
        verdicts
    }

    pub fn learn(&mut self, Example { features, target, .. }: &Example) -> Verdict {
        let predicted = self.edkr.predict_one(features);
        if let Some(predicted) = predicted {
            self.errors.push_front((target - predicted).abs());
            self.errors.truncate(MOST_ERRORS);
            self.margin = quantile(self.errors.clone().into(), COVERAGE);
        }
        let (verdict, admitted) =
            self.filter.admit(features.clone(), features, *target, predicted.unwrap_or(*target));
        if self.options.learns_outliers {
            self.edkr.learn_one(features, *target);
        } else {
            admitted.iter().for_each(|(features, target)| self.edkr.learn_one(features, *target));
        }
        verdict
    }

    pub fn predict(&self, features: &[f64]) -> Option<Interval> {
        let expected = self.edkr.predict_one(features)?;
        Some(Interval { low: expected - self.margin, expected, high: expected + self.margin })
    }

    pub fn votes(&self, features: &[f64]) -> Vec<Vote> {
        self.edkr.votes(features).to_vec()
    }
}
