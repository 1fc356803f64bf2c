//! Finds the cheapest configuration that meets a goal.
//!
//! Capacity is the least of the operators' and the pool's, so for a number of workers each is sized alone, and the
//! search is linear in the size of the DAG. The candidates are the smallest configurations at rising margins, and
//! the step in which they begin to pass is then halved.

use orientstream_spec::{Configuration, CostBasis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::structure::Workload;
use crate::{Load, Prediction, Predictor, Wanted};

/// The first shows why no less will do.
const MARGINS: [f64; 7] = [0.8, 1.0, 1.15, 1.35, 1.6, 2.0, 3.0];
const HALVINGS: usize = 6;
/// Past the fewest workers that would do, this many more are weighed, since they may divide the load more evenly.
const MORE_WORKERS: u32 = 16;
/// Fewer and fuller workers are worth this much, since they shuffle less.
const FEWER_WORKERS_WORTH: f64 = 1.04;
/// A capacity this close to the ceiling counts as the best possible.
const NEAR_CEILING: f64 = 0.98;
/// The goal's capacity includes headroom, so a learned correction may eat a little of it.
const TOLERATED_SHORTFALL: f64 = 0.9;
/// With less of the SLO than this spent queueing, more resources cannot improve the latency.
const NEGLIGIBLE_QUEUEING: f64 = 0.03;
/// Costs closer than this share of the limits are tied.
const TIED_COST: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// With the same workers, no candidate has fewer threads, or fewer executors of any operator.
    Up,
    /// The same, the other way round.
    Down,
}

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub load: Load,
    /// Headroom included.
    pub wanted: Wanted,
    pub direction: Direction,
    /// What a change of workers costs, as a share of the configuration's own cost. `None` rules it out.
    pub moving: Option<f64>,
    pub did_harm: &'a dyn Fn(&Configuration) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    Memory,
    /// It could carry the load, but with too little to spare.
    Headroom,
    Throughput,
    Latency,
    LikeOneThatFellBehind,
    LikeOneThatWasSlow,
    LikeOneThatWasRolledBack,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub configuration: Configuration,
    pub prediction: Prediction,
    /// What getting there adds to the predicted cost.
    #[serde(default)]
    pub redeploy_cost: f64,
    pub rejection: Option<Rejection>,
}

pub struct Search<'a> {
    predictor: &'a Predictor,
    workload: Workload<'a>,
    current: &'a Configuration,
    goal: Goal<'a>,
    /// With any number of workers that the goal allows.
    ceiling: f64,
}

/// `first`, with the threads and executors of `second` wherever those are more.
pub fn cover(first: &Configuration, second: &Configuration) -> Configuration {
    merge(first, second, u32::max)
}

fn merge(first: &Configuration, second: &Configuration, pick: fn(u32, u32) -> u32) -> Configuration {
    let mut both = first.clone();
    both.threads = pick(both.threads, second.threads);
    for (id, executors) in &mut both.parallelism {
        *executors = second.parallelism.get(id).map_or(*executors, |other| pick(*other, *executors));
    }
    both
}

impl<'a> Search<'a> {
    pub fn new(predictor: &'a Predictor, current: &'a Configuration, goal: Goal<'a>) -> Self {
        let workload = predictor.peak_workload(goal.load);
        let most = goal.moving.map_or(current.workers, |_| workload.fewest_workers(f64::MAX, current));
        Self { predictor, ceiling: workload.ceiling(current, most).rate, workload, current, goal }
    }

    /// The highest capacity that any candidate could have.
    pub fn ceiling(&self) -> f64 {
        self.ceiling
    }

    /// What the structural model alone would choose on each number of workers worth weighing. This is far quicker
    /// than [`Search::candidates`].
    pub fn sketches(&self) -> Vec<Configuration> {
        let (Self { workload, current, .. }, topology) = (self, self.predictor.topology());
        let mut sketches = vec![self.smallest(current.workers, 1.0)];
        if self.goal.moving.is_some() && topology.limits.workers > 1 {
            let fewest = workload.fewest_workers(self.goal.wanted.roomy, current);
            // An idle worker has no use where only what is used counts.
            let more =
                if topology.cost.basis == CostBasis::Reserved { MORE_WORKERS.min(2 + fewest / 2) } else { 0 };
            let others = fewest..=topology.limits.workers.min(fewest + more);
            let others = Vec::from_iter(others.map(|workers| self.smallest(workers, 1.0)));
            let cost = |it: &Configuration| {
                let bytes = self.predictor.memory_bytes(it)
                    + (topology.queue_budget(it) / u64::from(it.workers)) as f64;
                f64::from(it.workers) * topology.cost_of(f64::from(it.threads), bytes)
            };
            let least = others.iter().map(cost).fold(f64::INFINITY, f64::min);
            let cheapest = others.into_iter().find(|it| cost(it) <= FEWER_WORKERS_WORTH * least);
            sketches.retain(|_| current.workers >= fewest || self.goal.direction == Direction::Down);
            sketches.extend(cheapest.filter(|it| match self.goal.direction {
                // Threads come at once and with no pause, so they are preferred while they will do.
                Direction::Up => current.workers < fewest,
                Direction::Down => it.workers < current.workers,
            }));
        }
        sketches
    }

    /// Smallest first.
    pub fn candidates(&self) -> Vec<Candidate> {
        let mut all = Vec::from_iter(self.sketches().iter().flat_map(|sketch| self.ladder(sketch.workers)));
        all.sort_by_key(|it| {
            (it.configuration.all_threads(), it.configuration.workers, it.configuration.executors())
        });
        all
    }

    fn ladder(&self, workers: u32) -> Vec<Candidate> {
        let mut weighed: Vec<Candidate> = Vec::new();
        let mut passes = |margin: f64| {
            let configuration = self.smallest(workers, margin);
            let known = weighed.iter().position(|it| it.configuration == configuration);
            let at = known.unwrap_or_else(|| {
                weighed.push(self.judge(configuration));
                weighed.len() - 1
            });
            weighed[at].rejection.is_none()
        };
        if let Some(first @ 2..) = MARGINS.map(&mut passes).iter().position(|passed| *passed) {
            let (mut low, mut high) = (MARGINS[first - 1], MARGINS[first]);
            for _ in 0..HALVINGS {
                let middle = low.midpoint(high);
                (low, high) = if passes(middle) { (low, middle) } else { (middle, high) };
            }
        }
        weighed
    }

    /// A change of workers starts with the backlog of its pause, and threads are quick to give back.
    fn wanted_on(&self, workers: u32) -> f64 {
        let Wanted { tight, roomy } = self.goal.wanted;
        if workers == self.current.workers { tight } else { tight.max(roomy) }
    }

    fn smallest(&self, workers: u32, margin: f64) -> Configuration {
        let (tight, roomy, current) = (self.wanted_on(workers), self.goal.wanted.roomy, self.current);
        let wanted = Wanted { tight: margin * tight, roomy: roomy.max(margin * tight) };
        let mut smallest = self.workload.smallest_for(wanted, current, workers);
        if workers == current.workers {
            let pick = if self.goal.direction == Direction::Up { u32::max } else { u32::min };
            smallest = merge(&smallest, current, pick);
            if smallest.threads != current.threads && (self.goal.did_harm)(&smallest) {
                smallest.parallelism.clone_from(&current.parallelism);
            }
        }
        smallest.queue_bytes = self.workload.best_queue_bytes(&smallest).min(current.queue_bytes);
        if smallest.threads > current.threads && smallest.queue_bytes == current.queue_bytes {
            smallest.queue_bytes = self.workload.affordable_queue_bytes(&smallest);
        }
        smallest
    }

    pub fn judge(&self, configuration: Configuration) -> Candidate {
        let (Self { predictor, workload, current, goal, .. }, slo) = (self, self.predictor.topology().slo);
        let prediction = predictor.predict(&configuration, goal.load);
        let Prediction { throughput, latency_seconds, queueing_seconds, memory_bytes, cost, .. } = prediction;
        let required = goal.load.rate.max(slo.throughput.unwrap_or(0.0));
        let capacity = workload.capacity(&configuration).rate;
        // What it has now is enough, or it would be growing.
        let wanted = match goal.direction {
            Direction::Down if configuration.workers == current.workers => {
                goal.wanted.tight.min(workload.capacity(current).rate)
            }
            _ => self.wanted_on(configuration.workers),
        };
        // A topology that is over the limit already may still be rearranged, so long as it does not grow.
        let is_too_large = memory_bytes.expected / f64::from(configuration.workers)
            > predictor.allowance().memory_bytes as f64
            && predictor.memory_bytes(&configuration) > 1.02 * predictor.memory_bytes(current);
        let rejection = if is_too_large {
            Some(Rejection::Memory)
        } else if (goal.did_harm)(&configuration) {
            Some(Rejection::LikeOneThatWasRolledBack)
        } else if capacity >= NEAR_CEILING * self.ceiling {
            None
        } else if throughput.low < required {
            Some(Rejection::Throughput)
        } else if capacity < wanted || throughput.expected < TOLERATED_SHORTFALL * wanted {
            Some(Rejection::Headroom)
        } else if latency_seconds.high > slo.latency_seconds
            && queueing_seconds > NEGLIGIBLE_QUEUEING * slo.latency_seconds
        {
            Some(Rejection::Latency)
        } else {
            predictor.veto(&configuration, goal.load)
        };
        let moving = goal.moving.filter(|_| configuration.workers != current.workers).unwrap_or(0.0);
        Candidate { configuration, prediction, redeploy_cost: moving * cost.expected, rejection }
    }
}

impl Candidate {
    /// The cheapest that passed. Of those too close to tell apart, the first.
    pub fn cheapest(all: &[Self]) -> Option<&Self> {
        let mut passed = all.iter().filter(|candidate| candidate.rejection.is_none());
        let least = passed.clone().map(|it| it.prediction.cost.high + it.redeploy_cost).reduce(f64::min)?;
        passed.find(|it| it.prediction.cost.low + it.redeploy_cost <= least + TIED_COST)
    }

    /// The last that may run at all, for when none passed.
    pub fn best_effort(all: &[Self]) -> Option<&Self> {
        all.iter().rfind(|it| {
            !matches!(it.rejection, Some(Rejection::Memory | Rejection::LikeOneThatWasRolledBack))
        })
    }
}
