//! The structural model: each operator's costs, selectivity and skew, measured while it runs, and what
//! follows from them for any configuration at any rate.

mod cost;
mod profile;
mod ratio;
mod sizing;
mod workload;

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, Description, ExecutorSample, OperatorDescription, Sample};

use crate::validity::is_measurement;
use profile::Profile;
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

pub(crate) struct Structure {
    pub topology: Description,
    profiles: Vec<Profile>,
    /// CPU that no operator accounts for: clients, timers and the sidecar itself.
    overhead_cores: f64,
    /// Memory that no knob changes, state included.
    fixed_bytes: f64,
    /// How many queues' worth of bytes are in use, over all operators.
    full_queues: f64,
    /// The queue size that cut blocks short of their interval, when one did.
    capping_queue_bytes: Option<u64>,
}

impl Structure {
    pub fn new(topology: Description) -> Self {
        let profiles = topology.operators.iter().map(Profile::new).collect();
        Self {
            topology,
            profiles,
            overhead_cores: 0.0,
            fixed_bytes: 0.0,
            full_queues: 0.0,
            capping_queue_bytes: None,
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

    pub fn learn(&mut self, sample: &Sample) {
        for (index, profile) in self.profiles.iter_mut().enumerate() {
            profile.learn(&self.topology.operators[index], index, sample);
        }
        if sample.rate() > 0.0 {
            for source in &sample.sources {
                self.profiles[source.operator].share_of_input = source.rate / sample.rate();
            }
        }
        if is_measurement(sample.cores) {
            let accounted: f64 = sample.operators.iter().map(|operator| operator.total().cpu_seconds).sum();
            smooth(&mut self.overhead_cores, (sample.cores - accounted / sample.period_seconds).max(0.0));
        }
        let queue_bytes = sample.configuration.queue_bytes.max(1);
        let queued: f64 = sample.operators.iter().map(|operator| operator.queued_bytes as f64).sum();
        smooth(&mut self.full_queues, queued / queue_bytes as f64);
        self.fixed_bytes = (sample.memory_bytes as f64 - self.tunable_bytes(&sample.configuration)).max(0.0);
        let capped = sample.sources.iter().any(|source| {
            let blocks = sample.operators[source.operator].total().blocks as f64;
            blocks * source.block_interval_ms / 1e3 > 4.0 * sample.period_seconds
        });
        self.capping_queue_bytes = capped.then_some(queue_bytes);
    }

    pub fn memory_bytes(&self, configuration: &Configuration) -> f64 {
        self.fixed_bytes + self.tunable_bytes(configuration)
    }

    /// What full queues would add to `memory_bytes`.
    pub fn unused_queue_bytes(&self, configuration: &Configuration) -> f64 {
        (self.profiles.len() as f64 - self.full_queues).max(0.0) * configuration.queue_bytes as f64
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
