//! The paper's tuner: trained beforehand on 3,000 trials, it takes the cheapest candidate that both classifiers pass.

use orientstream_predictor::{Method, Options, Scenario, Threshold, TopologyModel, Trial};
use orientstream_sidecar::simulator::{Assumptions, Trace};
use orientstream_spec::{Configuration, Tunable};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::arena::{Arena, Course, Rule};
use super::planned::Ladder;

const TRIALS: usize = 3000;
const TRIAL_SECONDS: f64 = 180.0;
/// Its choices are worked out at rates this factor apart.
const RATE_STEP: f64 = 1.01;

/// What it chooses at each rate, by rising rate.
pub struct Choices(Vec<(f64, Configuration)>);

impl Choices {
    pub fn train(arena: &Arena, ladder: &Ladder) -> Self {
        let candidates =
            Vec::from_iter((1..=arena.cores()).flat_map(|threads| ladder.shapes(arena, threads)));
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let trial = |seed| {
            let start = candidates.choose(&mut random)?.clone();
            // Around what it can take, where a trial teaches most.
            let rate = ladder.rungs[start.threads as usize - 1].0 * random.random_range(0.1..1.5);
            let (trace, assumptions) =
                (Trace(vec![(TRIAL_SECONDS, rate)]), Assumptions { seed, ..Assumptions::default() });
            let mut simulator = arena.simulator(&Course { trace: &trace, assumptions, start });
            Trial::of(&arena.topology, &Vec::from_iter(std::iter::from_fn(|| simulator.sample())))
        };
        let trials = Vec::from_iter((1..).filter_map(trial).take(TRIALS));
        let options = Options { method: Method::Paper, window: TRIALS, ..Options::default() };
        let (model, _) = TopologyModel::fit(options, &trials).unwrap();
        let choose = |rate: f64| {
            let passes = |it: &&Configuration| {
                let scenario = Scenario { rate, configuration: (*it).clone(), ..model.usual_scenario() };
                Threshold::ALL.iter().all(|threshold| model.meets(*threshold, &scenario))
            };
            // Threads are what is paid for, so the first that passes is the cheapest.
            (rate, candidates.iter().find(passes).or(candidates.last()).unwrap().clone())
        };
        let rates = std::iter::successors(Some(ladder.rungs[0].0 / 10.0), |rate| Some(rate * RATE_STEP));
        Self(rates.take_while(|rate| *rate < 2.0 * ladder.top_rate()).map(choose).collect())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Paper {
    pub period: usize,
    /// The rate that it asks about, over the rate that arrives.
    pub ratio: f64,
}

impl Paper {
    pub const DEFAULT: Self = Self { period: TRIAL_SECONDS as usize, ratio: 1.0 };

    pub fn settings() -> Vec<Self> {
        let ratios = |period| [1.1, 1.25, 1.5, 2.0, 3.0].map(|ratio| Self { period, ratio });
        [1, 10].into_iter().flat_map(ratios).collect()
    }

    pub fn rule(self, Choices(choices): &Choices) -> Rule<'_> {
        let mut rates = Vec::new();
        Box::new(move |sample| {
            rates.push(self.ratio * sample.rate());
            let rate =
                (rates.len() == self.period).then(|| rates.drain(..).sum::<f64>() / self.period as f64)?;
            Some(choices[choices.partition_point(|(most, _)| *most < rate).min(choices.len() - 1)].1.clone())
        })
    }
}
