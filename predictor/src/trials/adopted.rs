//! A trained model beside a running topology. It has a say only in a figure that it has just got right.

use orientstream_spec::Configuration;

use super::{Figure, Scenario, TopologyModel, Trial};
use crate::Interval;

const TOLERATED_MISS: f64 = 0.15;

pub(crate) struct Adopted {
    model: TopologyModel,
    /// The latest trial's scenario, and the figures that were predicted well for it.
    proven: Option<(Scenario, Vec<Figure>)>,
}

impl Adopted {
    pub fn new(model: TopologyModel) -> Self {
        Self { model, proven: None }
    }

    pub fn learn(&mut self, trial: &Trial) {
        let was_right = |figure: &Figure| {
            let (predicted, measured) = (self.model.predict(*figure, &trial.scenario), figure.of(trial));
            predicted.is_some_and(|it| (it.expected - measured).abs() <= TOLERATED_MISS * measured)
        };
        let figures = [Figure::Cores, Figure::Memory].into_iter().filter(was_right).collect();
        self.proven = Some((trial.scenario.clone(), figures));
        self.model.learn(trial);
    }

    pub fn predict(&self, figure: Figure, configuration: &Configuration, rate: f64) -> Option<Interval> {
        let (latest, _) = self.proven.as_ref().filter(|(_, figures)| figures.contains(&figure))?;
        self.model.predict(figure, &Scenario { rate, configuration: configuration.clone(), ..latest.clone() })
    }
}
