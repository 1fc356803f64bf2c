//! The structural model: each operator's costs, selectivity and skew, measured while it runs, and what
//! follows from them for any configuration at any rate.

mod cost;
mod profile;
mod ratio;
mod service;
mod sizing;
mod spread;
mod workload;

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, Description, ExecutorSample, Machine, OperatorDescription, Sample};

use crate::validity::is_measurement;
use profile::Profile;
pub use sizing::Wanted;
pub use workload::{Bottleneck, Capacity};
pub(crate) use workload::{HOLDING_EXPONENT, Workload};

/// The weight of the newest sample in a smoothed figure.
const NEWEST: f64 = 0.4;
/// The resident part of a thread's stack, and an executor's buffers.
const BYTES_PER_THREAD: f64 = 128.0 * 1024.0;
const BYTES_PER_EXECUTOR: f64 = 64.0 * 1024.0;

fn smooth(estimate: &mut f64, value: f64) {
    *estimate += NEWEST * (value - *estimate);
}

pub(crate) fn executors_of(configuration: &Configuration, operator: &OperatorDescription) -> u32 {
    configuration.parallelism.get(&operator.id).copied().unwrap_or(operator.bounds.start).max(1)
}

/// The time of one request to an outside service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServiceTimes {
    pub usual_seconds: f64,
    pub latest_seconds: f64,
}

pub(crate) struct Structure {
    pub topology: Description,
    /// What a worker may use: the limits, or less where the machine is shared.
    pub allowance: Machine,
    profiles: Vec<Profile>,
    /// CPU that no operator accounts for: clients, timers and the sidecar itself.
    overhead_cores: f64,
    /// A worker's memory that no knob changes.
    fixed_bytes: f64,
    /// It is divided among the workers.
    state_bytes: f64,
    /// How many queues' worth of bytes are in use, over all of a worker's operators.
    full_queues: f64,
    /// The queue size that cut blocks short of their interval, when one did.
    capping_queue_bytes: Option<u64>,
}

impl Structure {
    pub fn new(topology: Description) -> Self {
        let profiles = topology.operators.iter().map(|it| Profile::new(it, topology.key_groups)).collect();
        Self {
            allowance: Self::within_limits(&topology, Machine { memory_bytes: u64::MAX, ..topology.machine }),
            topology,
            profiles,
            overhead_cores: 0.0,
            fixed_bytes: 0.0,
            state_bytes: 0.0,
            full_queues: 0.0,
            capping_queue_bytes: None,
        }
    }

    pub fn within_limits(topology: &Description, offered: Machine) -> Machine {
        Machine {
            cores: offered.cores.min(topology.limits.threads).min(topology.machine.cores).max(1),
            memory_bytes: offered.memory_bytes.min(topology.limits.memory_bytes),
        }
    }

    /// Whether any operator's cost has been measured.
    pub fn is_informed(&self) -> bool {
        self.profiles.iter().any(|profile| profile.cost.is_known())
    }

    pub fn inherit(&mut self, work_by_kind: &BTreeMap<String, ExecutorSample>) {
        for (operator, profile) in self.topology.operators.iter().zip(&mut self.profiles) {
            if let Some(work) = work_by_kind.get(&operator.kind).filter(|_| !profile.cost.is_known()) {
                profile.inherit(operator, work);
            }
        }
    }

    /// `totals` has each operator's sum over its executors.
    pub fn learn(&mut self, sample: &Sample, totals: &[ExecutorSample]) {
        for (index, profile) in self.profiles.iter_mut().enumerate() {
            profile.learn(&self.topology, index, sample, totals);
        }
        if sample.rate() > 0.0 {
            sample.sources.iter().for_each(|it| self.profiles[it.operator].learn_source(it, sample.rate()));
        }
        if is_measurement(sample.cores) {
            let accounted: f64 = totals.iter().map(|total| total.cpu_seconds).sum();
            smooth(&mut self.overhead_cores, (sample.cores - accounted / sample.period_seconds).max(0.0));
        }
        let (configuration, memory) = (&sample.configuration, sample.memory_bytes as f64);
        let (workers, queue_bytes) =
            (f64::from(configuration.workers.max(1)), configuration.queue_bytes.max(1));
        let queued: f64 = sample.operators.iter().map(|operator| operator.queued_bytes as f64).sum();
        smooth(&mut self.full_queues, queued / workers / queue_bytes as f64);
        let untunable = (memory - workers * self.tunable_bytes(configuration)).max(0.0);
        self.state_bytes = totals.iter().map(|total| total.state_bytes as f64).sum::<f64>().min(untunable);
        self.fixed_bytes = (untunable - self.state_bytes) / workers;
        let capped = sample.sources.iter().any(|source| {
            let blocks = totals[source.operator].blocks as f64 / workers;
            blocks * source.block_interval_ms / 1e3 > 4.0 * sample.period_seconds
        });
        self.capping_queue_bytes = capped.then_some(queue_bytes);
    }

    /// Of all workers.
    pub fn memory_bytes(&self, configuration: &Configuration) -> f64 {
        self.state_bytes
            + f64::from(configuration.workers) * (self.fixed_bytes + self.tunable_bytes(configuration))
    }

    /// What full queues would add to `memory_bytes`.
    pub fn unused_queue_bytes(&self, configuration: &Configuration) -> f64 {
        (1.0 - self.full_queues / self.profiles.len() as f64).max(0.0)
            * self.topology.queue_budget(configuration) as f64
    }

    /// The samples that it takes to see every window fire.
    pub fn cycle(&self) -> u32 {
        self.profiles.iter().map(|profile| profile.cycle).max().unwrap_or(0)
    }

    pub fn cost_noise(&self, operator: usize) -> f64 {
        self.profiles[operator].cost.steadiness.noise
    }

    pub fn service_times(&self, operator: usize) -> Option<ServiceTimes> {
        let service = &self.profiles[operator].service;
        Some(ServiceTimes { usual_seconds: service.usual_seconds?, latest_seconds: service.latest_seconds })
    }

    /// An operator that has more executors than its service can use, with the number that it can.
    pub fn past_knee(&self, configuration: &Configuration) -> Option<(usize, u32)> {
        self.topology.operators.iter().zip(&self.profiles).enumerate().find_map(
            |(index, (operator, profile))| {
                let useful =
                    profile.service.knee?.executors.div_ceil(configuration.workers).max(operator.bounds.min);
                (executors_of(configuration, operator) > useful).then_some((index, useful))
            },
        )
    }

    /// The threads of the pool, and one for each executor that waits.
    fn all_threads(&self, configuration: &Configuration) -> u32 {
        let waiting = self.topology.operators.iter().filter(|operator| operator.waits);
        configuration.threads + waiting.map(|operator| executors_of(configuration, operator)).sum::<u32>()
    }

    fn tunable_bytes(&self, configuration: &Configuration) -> f64 {
        BYTES_PER_THREAD * f64::from(self.all_threads(configuration))
            + BYTES_PER_EXECUTOR * f64::from(configuration.executors())
            + self.full_queues * configuration.queue_bytes as f64
    }
}
