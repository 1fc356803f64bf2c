//! Finds the cheapest configuration that meets a goal.
//!
//! Capacity is the least of the operators' and the pool's, so each is sized alone and the search is linear
//! in the size of the DAG. The candidates are the smallest configurations at rising margins.

use orientstream_spec::Configuration;
use serde::Serialize;

use crate::{Load, Prediction, Predictor};

const MARGINS: [f64; 6] = [1.0, 1.15, 1.35, 1.6, 2.0, 3.0];
/// A capacity this close to the ceiling counts as the best possible.
const NEAR_CEILING: f64 = 0.98;
/// The goal's capacity includes headroom, so a learned correction may eat a little of it.
const TOLERATED_SHORTFALL: f64 = 0.9;
/// With less of the SLO than this spent queueing, more resources cannot improve the latency.
const NEGLIGIBLE_QUEUEING: f64 = 0.03;
/// Costs closer than this share of the limits are tied.
const TIED_COST: f64 = 0.005;

#[derive(Clone, Debug)]
pub struct Goal<'a> {
    pub load: Load,
    /// Source records a second to be able to sustain, headroom included.
    pub capacity: f64,
    /// No candidate has fewer threads, or fewer executors of any operator.
    pub at_least: &'a Configuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    Memory,
    Throughput,
    Latency,
    LikeOneThatFellBehind,
    LikeOneThatWasSlow,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    pub configuration: Configuration,
    pub prediction: Prediction,
    pub rejection: Option<Rejection>,
}

/// The candidates that were weighed, smallest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub candidates: Vec<Candidate>,
}

/// `first`, with the threads and executors of `second` wherever those are more.
pub fn cover(first: &Configuration, second: &Configuration) -> Configuration {
    let mut both = first.clone();
    both.threads = both.threads.max(second.threads);
    for (id, executors) in &mut both.parallelism {
        *executors = second.parallelism.get(id).map_or(*executors, |other| *other.max(executors));
    }
    both
}

impl Search {
    pub fn run(predictor: &Predictor, current: &Configuration, goal: &Goal) -> Self {
        let workload = predictor.peak_workload(goal.load);
        let ceiling = workload.ceiling(current).rate;
        let mut configurations: Vec<_> = MARGINS
            .map(|margin| cover(&workload.smallest_for(margin * goal.capacity, current), goal.at_least))
            .into();
        configurations.dedup();

        let topology = predictor.topology();
        let slo = topology.slo;
        let required = goal.load.rate.max(slo.throughput.unwrap_or(0.0));
        // A topology that is over the limit already may still be rearranged, so long as it does not grow.
        let memory_now = predictor.predict(current, goal.load).memory_bytes.expected;
        let memory_allowed = (topology.limits.memory_bytes as f64).max(1.02 * memory_now);
        let judge = |configuration: Configuration| {
            let prediction = predictor.predict(&configuration, goal.load);
            let Prediction { throughput, latency_seconds, queueing_seconds, .. } = prediction;
            let rejection = if prediction.memory_bytes.expected > memory_allowed {
                Some(Rejection::Memory)
            } else if workload.capacity(&configuration).rate >= NEAR_CEILING * ceiling {
                None
            } else if throughput.low < required || throughput.expected < TOLERATED_SHORTFALL * goal.capacity {
                Some(Rejection::Throughput)
            } else if latency_seconds.high > slo.latency_seconds
                && queueing_seconds > NEGLIGIBLE_QUEUEING * slo.latency_seconds
            {
                Some(Rejection::Latency)
            } else {
                predictor.veto(&configuration, goal.load)
            };
            Candidate { configuration, prediction, rejection }
        };
        Self { candidates: configurations.into_iter().map(judge).collect() }
    }

    /// The cheapest that passed. Of those too close to tell apart, the one with fewest threads and executors.
    pub fn cheapest(&self) -> Option<&Candidate> {
        let mut passed = self.candidates.iter().filter(|candidate| candidate.rejection.is_none());
        let least = passed.clone().map(|candidate| candidate.prediction.cost.high).reduce(f64::min)?;
        passed.find(|candidate| candidate.prediction.cost.low <= least + TIED_COST)
    }

    /// The largest that fits in memory, for when none passed.
    pub fn best_effort(&self) -> Option<&Candidate> {
        self.candidates.iter().rfind(|candidate| candidate.rejection != Some(Rejection::Memory))
    }
}
