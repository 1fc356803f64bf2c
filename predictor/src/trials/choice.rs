//! Picks the trial that would teach the most.

use super::inputs::Inputs;
use super::mechanics::Mechanics;
use super::{Figure, Scenario, Trial};

/// With fewer trials, the only aim is to spread them out.
const LEAST_TO_MODEL: usize = 6;

/// The candidate that is furthest from all trials, favouring those near their capacity, where the thresholds
/// are decided, and those near a trial that the structural model misses.
pub fn most_informative<'a>(trials: &[Trial], candidates: &'a [Scenario]) -> Option<&'a Scenario> {
    let inputs = Inputs::of(trials.iter().map(|trial| &trial.scenario).chain(candidates));
    let logs =
        |scenario: &Scenario| Vec::from_iter(inputs.features(scenario).iter().map(|it| (it + 0.01).ln()));
    let measured = Vec::from_iter(trials.iter().map(|trial| logs(&trial.scenario)));
    let proposed = Vec::from_iter(candidates.iter().map(logs));
    let spans = Vec::from_iter((0..proposed.first()?.len()).map(|at| {
        let values = proposed.iter().chain(&measured).map(|point| point[at]);
        (values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)).max(1e-9)
    }));
    let distance = |one: &[f64], other: &[f64]| -> f64 {
        one.iter().zip(other).zip(&spans).map(|((a, b), span)| ((a - b) / span).powi(2)).sum::<f64>().sqrt()
    };
    let mechanics = (trials.len() >= LEAST_TO_MODEL).then(|| Mechanics::fit(trials));
    let worth = |(scenario, point): (&Scenario, &Vec<f64>)| {
        let distances = measured.iter().map(|other| distance(point, other)).zip(trials);
        let Some((novelty, nearest)) = distances.min_by(|a, b| a.0.total_cmp(&b.0)) else { return 0.0 };
        let Some(mechanics) = &mechanics else { return novelty };
        let miss = |figure: Figure| {
            ((mechanics.predict(figure, &nearest.scenario) + 1e-3) / (figure.of(nearest) + 1e-3)).ln().abs()
        };
        let at_capacity = (-(mechanics.utilisation(scenario).ln() / 0.4).powi(2)).exp();
        novelty * (1.0 + 0.3 * at_capacity + (miss(Figure::Cores) + miss(Figure::Memory)).min(0.5))
    };
    let scored = candidates.iter().zip(&proposed).map(worth).zip(candidates);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, scenario)| scenario)
}
