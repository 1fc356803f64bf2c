//! The structural model, with its costs fitted to many trials in place of the last few samples.
//!
//! Each operator has a fixed cost and a cost per record. Capacity is the least of the operators', the pool's
//! and the machine's. CPU follows the records that are served, so it never falls as the rate grows.

use std::collections::{BTreeMap, BTreeSet};

use orientstream_spec::Configuration;
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, executors};
use super::least_squares::{dot, fit};
use super::{Figure, Scenario, Trial};
use crate::structure::HOLDING_EXPONENT;

/// In units of the highest rate seen. It stands for no limit.
const MOST_CAPACITY: f64 = 1e6;
const QUEUES_FROM: f64 = 0.7;
/// Memory has a term for each pair of this many drivers, such as keys times window size.
const MOST_PAIRED: usize = 6;

/// Seconds of work a second: the fixed part first, and then the parts for each record.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Work(Vec<f64>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mechanics {
    pub inputs: Inputs,
    pub top_rate: f64,
    pooled: BTreeMap<String, Work>,
    waiting: BTreeMap<String, Work>,
    process: Work,
    /// What overloaded trials really read, as a share of the capacity that the costs imply.
    efficiency: f64,
    /// Without such trials, the terms for queueing would be fitted to noise.
    has_seen_queueing: bool,
    figures: [Vec<f64>; 3],
}

impl Mechanics {
    /// There is at least one trial.
    pub fn fit(trials: &[Trial]) -> Self {
        let inputs = Inputs::of(trials.iter().map(|trial| &trial.scenario));
        let top_rate = trials.iter().map(|trial| trial.scenario.rate).fold(1e-9, f64::max);
        let work = |seconds: &dyn Fn(&Trial) -> Option<f64>| {
            let row = |trial: &Trial| {
                let terms = work_terms(&inputs, &trial.scenario, trial.throughput / top_rate);
                Some((terms, seconds(trial)?))
            };
            Work(fit(&Vec::from_iter(trials.iter().filter_map(row))))
        };
        let by_operator = |part: fn(&Trial) -> &BTreeMap<String, f64>| -> BTreeMap<String, Work> {
            let ids = BTreeSet::from_iter(trials.iter().flat_map(|trial| part(trial).keys()));
            ids.into_iter().map(|id| (id.clone(), work(&|trial| part(trial).get(id).copied()))).collect()
        };
        let (pooled, waiting) = (by_operator(|it| &it.busy), by_operator(|it| &it.waiting));
        let process = work(&|trial| Some(trial.cores));
        let mut fitted = Self {
            inputs,
            top_rate,
            pooled,
            waiting,
            process,
            efficiency: 1.0,
            has_seen_queueing: false,
            figures: Default::default(),
        };
        let overloaded = trials.iter().filter(|trial| !trial.meets_throughput);
        let mut shares = Vec::from_iter(overloaded.map(|it| it.throughput / fitted.capacity(&it.scenario)));
        shares.sort_by(f64::total_cmp);
        fitted.efficiency = shares.get(shares.len() / 2).map_or(1.0, |share| share.clamp(0.2, 1.5));
        fitted.has_seen_queueing = trials.iter().any(|it| fitted.utilisation(&it.scenario) > QUEUES_FROM);
        fitted.figures = Figure::ALL.map(|figure| {
            fit(&Vec::from_iter(trials.iter().map(|it| (fitted.terms(figure, &it.scenario), figure.of(it)))))
        });
        fitted
    }

    /// Source records a second. It does not depend on the scenario's rate.
    pub fn capacity(&self, scenario: &Scenario) -> f64 {
        let terms = work_terms(&self.inputs, scenario, 1.0);
        let split = |Work(costs): &Work| (costs[0], dot(&costs[1..], &terms[1..]));
        let filling = |(fixed, each): (f64, f64), servers: f64| (servers - fixed).max(0.1 * servers) / each;
        let pool = self.pooled.values().map(split).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let cores = f64::from(scenario.machine.cores.max(1));
        let threads = f64::from(scenario.configuration.threads.max(1)).min(cores);
        let operators = self.pooled.iter().chain(&self.waiting);
        let limits = operators.map(|(id, work)| filling(split(work), executors(scenario, id)));
        let least = limits.chain([filling(pool, threads), filling(split(&self.process), cores)]);
        self.efficiency * self.top_rate * least.fold(MOST_CAPACITY, f64::min)
    }

    pub fn utilisation(&self, scenario: &Scenario) -> f64 {
        scenario.rate / self.capacity(scenario)
    }

    pub fn predict(&self, figure: Figure, scenario: &Scenario) -> f64 {
        dot(&self.figures[figure as usize], &self.terms(figure, scenario))
    }

    fn terms(&self, figure: Figure, scenario: &Scenario) -> Vec<f64> {
        let (drivers, capacity) = (self.inputs.drivers(scenario), self.capacity(scenario));
        let (served, utilisation) = (scenario.rate.min(capacity) / self.top_rate, scenario.rate / capacity);
        let configuration = &scenario.configuration;
        let sizes = [configuration.threads, configuration.executors()].map(f64::from);
        let queueing = f64::from(self.has_seen_queueing) * utilisation.min(1.0).powi(4);
        let mut terms = work_terms(&self.inputs, scenario, served);
        match figure {
            Figure::Cores => terms.extend(sizes.into_iter().chain([served.powf(HOLDING_EXPONENT)])),
            Figure::Memory => {
                let queues = configuration.queue_bytes as f64;
                terms.extend(sizes.into_iter().chain([queues * served, queues * queueing]));
                for (at, driver) in drivers.iter().enumerate() {
                    terms.extend([*driver, driver.sqrt(), driver * served]);
                    terms.extend(drivers.iter().take(at.min(MOST_PAIRED)).map(|other| driver * other));
                }
            }
            // iBLOC keeps it level until records queue. The last is the share of the time that a backlog adds to
            // its own age.
            Figure::Latency => terms = vec![1.0, queueing, (1.0 - 1.0 / utilisation).max(0.0)],
        }
        terms
    }
}

/// A record's cost may rise or fall with a parameter, and rises where small queues cut small blocks, or where
/// threads contend.
fn work_terms(inputs: &Inputs, scenario: &Scenario, served: f64) -> Vec<f64> {
    let Configuration { threads, queue_bytes, .. } = scenario.configuration;
    let blocks = Configuration::DEFAULT_QUEUE_BYTES as f64 / queue_bytes.max(1) as f64;
    let by_driver = inputs
        .drivers(scenario)
        .into_iter()
        .flat_map(|it| [(4.0 * it).ln_1p(), 1.0 / (1.0 + it), 1.0 / (1.0 + it.powi(4))]);
    let each = [1.0, blocks, 1.0 - 1.0 / f64::from(threads.max(1))].into_iter().chain(by_driver);
    [1.0].into_iter().chain(each.map(|factor| served * factor)).collect()
}
