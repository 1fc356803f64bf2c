//! The work that one load puts on each operator, and from it any configuration's capacity, CPU and latency.

use orientstream_spec::ibloc::{self, Budget};
use orientstream_spec::{Configuration, OperatorDescription, Role, Routing};
use serde::Serialize;

use super::profile::Profile;
use super::spread::Spread;
use super::{Structure, executors_of};
use crate::Load;

/// Stands for "no limit", so that every figure stays finite.
const UNLIMITED_RATE: f64 = 1e12;
/// An operator that holds results merges more of them as its input grows: output ∝ input to this power.
pub(crate) const HOLDING_EXPONENT: f64 = 0.7;
/// Blocks leave on a timer, so they queue far less than random arrivals, for which this would be 1.
const IRREGULARITY: f64 = 0.1;
/// Past this utilisation latency has no steady value, so the backlog of `OVERLOAD_SECONDS` stands for it.
const SATURATION: f64 = 0.98;
const OVERLOAD_SECONDS: f64 = 10.0;

/// What limits a configuration. Operators are given by their index.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bottleneck {
    Executors(usize),
    /// This share of the operator's records goes to one executor.
    Skew(usize, f64),
    /// This share of a reader's records goes to one worker.
    Partitions(usize, f64),
    MaxRate(usize),
    /// The service behind the operator is at its knee.
    Service(usize),
    Threads,
    Cores,
}

/// The most source records a second that a configuration sustains, by the structural model alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Capacity {
    pub rate: f64,
    pub bottleneck: Bottleneck,
}

/// Seconds of work a second: `fixed + per_record × source rate`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    fixed: f64,
    per_record: f64,
}

impl Demand {
    pub fn at(self, rate: f64) -> f64 {
        self.fixed + self.per_record * rate
    }

    fn plus(self, other: Self, weight: f64) -> Self {
        Self {
            fixed: self.fixed + weight * other.fixed,
            per_record: self.per_record + weight * other.per_record,
        }
    }

    /// The source rate that fills `servers`. Blocks grow under overload, so they never take all the time.
    pub fn capacity(self, servers: f64) -> f64 {
        let left = (servers - self.fixed).max(0.1 * servers);
        if self.per_record > 0.0 { (left / self.per_record).min(UNLIMITED_RATE) } else { UNLIMITED_RATE }
    }
}

pub(super) struct Stage<'a> {
    pub operator: &'a OperatorDescription,
    pub profile: &'a Profile,
    /// Its records for each source record.
    pub records: f64,
    /// Its own, or else that of the input which sends it most.
    pub spread: Spread,
}

/// An operator's executors in each of the workers.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub workers: u32,
    pub executors: u32,
}

impl Width {
    fn all(self) -> u32 {
        self.workers * self.executors
    }
}

impl Stage<'_> {
    fn width(&self, configuration: &Configuration) -> Width {
        Width { workers: configuration.workers.max(1), executors: executors_of(configuration, self.operator) }
    }

    pub fn is_skewed(&self, width: Width) -> bool {
        self.operator.routing == Routing::Keyed && self.spread.is_skewed(width.all())
    }

    /// The share of its records that the busiest executor gets.
    pub fn busiest_share(&self, width: Width) -> f64 {
        match self.operator.routing {
            Routing::Shared => self.spread.busiest_worker(width.workers) / f64::from(width.executors),
            Routing::Keyed => self.spread.busiest(width.all()),
            Routing::Broadcast => 1.0,
        }
    }

    fn copies(&self, width: Width) -> f64 {
        if self.operator.routing == Routing::Broadcast { f64::from(width.all()) } else { 1.0 }
    }
}

pub(crate) struct Workload<'a> {
    pub(super) structure: &'a Structure,
    pub(super) stages: Vec<Stage<'a>>,
    pub(super) load: Load,
}

impl<'a> Workload<'a> {
    pub fn new(structure: &'a Structure, load: Load) -> Self {
        let mut stages: Vec<Stage> = Vec::new();
        for (operator, profile) in structure.topology.operators.iter().zip(&structure.profiles) {
            let edges = operator.inputs.iter().zip(&profile.selectivity).map(|(&input, selectivity)| {
                let Stage { operator, profile, records, .. } = stages[input];
                let mut selectivity = selectivity.value();
                if operator.holds
                    && !operator.awaits_commit()
                    && profile.rate > 0.0
                    && records * load.rate > 0.0
                {
                    let growth = records * load.rate / profile.rate;
                    selectivity =
                        (selectivity * growth.powf(HOLDING_EXPONENT - 1.0)).min(selectivity.max(1.0));
                }
                records * selectivity
            });
            let records = if operator.role == Role::Reader { profile.share_of_input } else { edges.sum() };
            let inputs = operator.inputs.iter().map(|&input| &stages[input]);
            let spread = match inputs.max_by(|a, b| a.records.total_cmp(&b.records)) {
                Some(input) if operator.routing == Routing::Shared => input.spread,
                _ => Spread { partitions: structure.topology.partitions, ..profile.spread },
            };
            stages.push(Stage { operator, profile, records, spread });
        }
        Self { structure, stages, load }
    }

    pub fn operator_rates(&self) -> Vec<f64> {
        self.stages.iter().map(|stage| stage.records * self.load.rate).collect()
    }

    /// The measured cost of `stage`, over all its executors.
    fn work(&self, stage: &Stage, width: Width, queue_bytes: u64) -> Demand {
        let Profile { cost, block_rate, .. } = stage.profile;
        let streams = if stage.operator.routing == Routing::Shared { width.workers } else { width.all() };
        let cap = self.structure.capping_queue_bytes.map_or(1.0, |cap| cap as f64 / queue_bytes as f64);
        let fixed = cost.per_block() * block_rate * f64::from(streams) * cap;
        let per_record = stage.profile.per_record() * stage.records * stage.copies(width);
        match self.load {
            // Bulk blocks are full already, so more records mean more blocks.
            Load { bulk: true, rate } if rate > 0.0 => {
                Demand { fixed: 0.0, per_record: per_record + fixed / rate }
            }
            _ => Demand { fixed, per_record },
        }
    }

    pub(super) fn busiest_executor(&self, stage: &Stage, width: Width, queue_bytes: u64) -> Demand {
        let work = self.work(stage, width, queue_bytes);
        let per_record =
            work.per_record / stage.copies(width) + stage.profile.wait_per_record * stage.records;
        Demand {
            fixed: work.fixed / f64::from(width.all()),
            per_record: per_record * stage.busiest_share(width),
        }
    }

    fn total(&self, configuration: &Configuration, weight: impl Fn(&Stage) -> f64) -> Demand {
        self.stages.iter().fold(Demand::default(), |sum, stage| {
            sum.plus(self.work(stage, stage.width(configuration), configuration.queue_bytes), weight(stage))
        })
    }

    fn busiest_worker(&self, configuration: &Configuration, weight: impl Fn(&Stage) -> f64) -> Demand {
        self.total(configuration, |stage| {
            weight(stage) * stage.spread.busiest_worker(configuration.workers.max(1))
        })
    }

    /// Of the busiest worker.
    pub(super) fn pool(&self, configuration: &Configuration) -> Demand {
        self.busiest_worker(configuration, |stage| f64::from(!stage.operator.waits))
    }

    /// The cores that Kafka's client and the like take from each worker. Workers are slow to come, so this must be
    /// foreseen. One process has no remedy to prepare, and its learners see the shortfall.
    fn overhead_of_each(&self, workers: u32) -> f64 {
        let can_add_workers = self.structure.topology.limits.workers > 1;
        if can_add_workers { self.structure.overhead_cores / f64::from(workers.max(1)) } else { 0.0 }
    }

    pub fn capacity(&self, configuration: &Configuration) -> Capacity {
        let cores = f64::from(self.structure.topology.machine.cores.max(1));
        let cpu = self.busiest_worker(configuration, |stage| stage.profile.cpu_share);
        let free = (cores - self.overhead_of_each(configuration.workers)).max(0.1 * cores);
        let mut least = Capacity { rate: cpu.capacity(free), bottleneck: Bottleneck::Cores };
        let mut limit = |rate: f64, bottleneck| {
            if rate < least.rate {
                least = Capacity { rate, bottleneck };
            }
        };
        let threads = f64::from(configuration.threads.max(1)).min(cores);
        limit(self.pool(configuration).capacity(threads), Bottleneck::Threads);
        for (index, stage) in self.stages.iter().enumerate() {
            let width = stage.width(configuration);
            let bottleneck = match width.all() > 1 && stage.is_skewed(width) {
                true => Bottleneck::Skew(index, stage.busiest_share(width)),
                false => Bottleneck::Executors(index),
            };
            limit(self.busiest_executor(stage, width, configuration.queue_bytes).capacity(1.0), bottleneck);
            if let Some(knee) = stage.profile.service.knee.filter(|_| stage.records > 0.0) {
                limit(knee.rate / stage.records, Bottleneck::Service(index));
            }
            if let Some(max_rate) = stage.operator.max_rate.filter(|rate| *rate > 0.0 && stage.records > 0.0)
            {
                limit(max_rate / stage.records, Bottleneck::MaxRate(index));
            }
        }
        least
    }

    /// The rate at which records are really worked through.
    fn served_rate(&self, configuration: &Configuration) -> f64 {
        let capacity = self.capacity(configuration).rate;
        if self.load.bulk && capacity < UNLIMITED_RATE { capacity } else { self.load.rate.min(capacity) }
    }

    pub fn cores(&self, configuration: &Configuration) -> f64 {
        let cpu = self.total(configuration, |stage| stage.profile.cpu_share);
        self.structure.overhead_cores + cpu.at(self.served_rate(configuration))
    }

    pub fn utilisation(&self, configuration: &Configuration) -> f64 {
        if self.load.bulk { 1.0 } else { self.load.rate / self.capacity(configuration).rate }
    }

    /// The p99 with no queueing: iBLOC's target, the holds, and the steps that no block size shortens.
    pub fn unqueued_seconds(&self) -> f64 {
        let planned = Budget::of(&self.structure.topology).stage;
        if let Some(period) = self.structure.topology.period_seconds {
            // iBLOC spreads a job over only as many slots as it must, so a job takes up to its target.
            let work = self.stages.iter().map(|it| it.profile.per_record() * it.records).sum::<f64>();
            return period + (work * self.load.rate * period).min(planned);
        }
        let mut reached: Vec<f64> = Vec::new();
        for Stage { operator, profile, .. } in &self.stages {
            let before = operator.inputs.iter().map(|&input| reached[input]).fold(planned, f64::max);
            let hold = if operator.holds { planned } else { 0.0 };
            reached.push(
                before + hold + profile.cost.per_block() + profile.per_record() + profile.wait_per_write,
            );
        }
        reached.into_iter().fold(planned, f64::max)
    }

    /// The wait at the bottleneck, after Kingman's formula.
    pub fn queueing_seconds(&self, configuration: &Configuration) -> f64 {
        let budget = Budget::of(&self.structure.topology);
        if self.load.bulk {
            return budget.queue;
        }
        let per_record = self.busiest_worker(configuration, |stage| match stage.operator.waits {
            true => 1.0 / f64::from(executors_of(configuration, stage.operator)),
            false => 1.0,
        });
        let interval = ibloc::interval(budget.stage, self.load.rate, per_record.per_record);
        let utilisation = self.utilisation(configuration);
        let busy = utilisation.min(SATURATION);
        IRREGULARITY * interval * busy.powi(3) / (1.0 - busy) + (utilisation - busy) * OVERLOAD_SECONDS
    }
}
