//! A method's models of a topology, one for each fold, and their answers on what each did not learn.

use orientstream_predictor::{Figure, Interval, Options, Threshold, TopologyModel, Trial};
use serde::Serialize;

use super::scores::{between_configurations, expected, fit};
use crate::offline::holdout::{Errors, share};

pub const LEAST_TO_LEARN: usize = 8;

pub struct Fold {
    pub learned: Vec<Trial>,
    pub held_out: Vec<Trial>,
}

pub struct Fitted<'a>(Vec<(&'a Fold, TopologyModel)>);

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub errors: Errors,
    /// RAE.
    pub between_configurations: Option<f64>,
}

impl<'a> Fitted<'a> {
    pub fn new(folds: &'a [Fold], options: Options, most: usize) -> Self {
        Self(folds.iter().map(|it| (it, fit(options, &it.learned[..it.learned.len().min(most)]))).collect())
    }

    pub fn each<T>(&self, answer: impl Fn(&Fold, &TopologyModel, &Trial) -> T) -> Vec<(&'a Trial, T)> {
        let trials =
            self.0.iter().flat_map(|(fold, model)| fold.held_out.iter().map(move |it| (*fold, model, it)));
        trials.map(|(fold, model, trial)| (trial, answer(fold, model, trial))).collect()
    }

    pub fn whole(&self, name: &str, figure: Figure) -> Row {
        Row::of(name, figure, &self.each(|_, model, trial| expected(model, figure, trial)))
    }

    pub fn learners(&self, figure: Figure) -> Vec<Row> {
        let votes = self.each(|_, model, trial| model.votes(figure, &trial.scenario));
        let row = |name: &str| {
            let own = votes.iter().filter_map(|(trial, all)| {
                Some((*trial, all.iter().find(|it| it.learner == name)?.predicted))
            });
            Row::of(&format!("  {}", name.replace('_', " ")), figure, &Vec::from_iter(own))
        };
        votes[0].1.iter().map(|vote| row(vote.learner)).collect()
    }

    pub fn intervals(&self, figure: Figure) -> Vec<(f64, Interval)> {
        let all = self.each(|_, model, trial| model.predict(figure, &trial.scenario));
        all.into_iter().filter_map(|(trial, interval)| Some((figure.of(trial), interval?))).collect()
    }

    pub fn accuracy(&self, threshold: Threshold) -> f64 {
        let said = self.each(|_, model, trial| model.meets(threshold, &trial.scenario));
        share(said.into_iter().map(|(trial, meets)| meets == threshold.is_met(trial)))
    }
}

impl Row {
    pub fn of(name: &str, figure: Figure, predicted: &[(&Trial, f64)]) -> Self {
        Self {
            name: name.to_owned(),
            errors: Errors::of(predicted.iter().map(|(trial, value)| (figure.of(trial), *value))),
            between_configurations: between_configurations(figure, predicted).and_then(|it| it.rae),
        }
    }
}
