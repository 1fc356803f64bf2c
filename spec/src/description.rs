//! What the sidecar needs to know of a topology and that does not change while it runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bounds, Configuration, Sample};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    pub name: String,
    pub slo: Slo,
    pub mode: TuningMode,
    pub cost: CostWeights,
    pub limits: Limits,
    /// Each worker's.
    pub machine: Machine,
    /// The pieces into which a keyed operator's load can be divided.
    #[serde(default = "Description::default_key_groups")]
    pub key_groups: u32,
    /// For a topology that workers share: the pieces into which all of its work can be divided among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitions: Option<u32>,
    /// Blocks are released as one job this often.
    #[serde(default)]
    pub period_seconds: Option<f64>,
    /// Every operator comes after its inputs.
    pub operators: Vec<OperatorDescription>,
}

impl Description {
    pub const fn default_key_groups() -> u32 {
        128
    }

    /// The configuration that the topology starts with.
    pub fn starting_configuration(&self) -> Configuration {
        let computing = self.operators.iter().filter(|operator| !operator.waits);
        let widest = computing.map(|operator| operator.bounds.start).max().unwrap_or(1);
        Configuration {
            workers: 1,
            // With no tuner to add threads later, the topology gets all that it may use.
            threads: match self.mode {
                TuningMode::Off | TuningMode::Recommend => self.limits.threads,
                TuningMode::Auto | TuningMode::ScaleUp => widest.min(self.limits.threads),
            },
            parallelism: self.operators.iter().map(|op| (op.id.clone(), op.bounds.start)).collect(),
            queue_bytes: Configuration::DEFAULT_QUEUE_BYTES,
        }
    }

    /// As near to `last` as it admits, on one worker. An operator that is new starts as its manifest says.
    pub fn fitted(&self, last: &Configuration) -> Configuration {
        let mut fitted = self.starting_configuration();
        for OperatorDescription { id, bounds, .. } in &self.operators {
            if let Some(executors) = last.parallelism.get(id) {
                fitted.parallelism.insert(id.clone(), (*executors).clamp(bounds.min, bounds.max));
            }
        }
        Configuration {
            threads: last.threads.clamp(1, self.limits.threads),
            queue_bytes: last.queue_bytes.max(Configuration::MIN_QUEUE_BYTES),
            ..fitted
        }
    }

    /// Says why the topology cannot run in `configuration`, if it cannot.
    pub fn admits(&self, configuration: &Configuration) -> Result<(), String> {
        let within = |what: &str, value: u32, min: u32, max: u32| match (min..=max).contains(&value) {
            true => Ok(()),
            false => Err(format!("{what} must be between {min} and {max}, not {value}")),
        };
        let most =
            if self.partitions == Some(self.limits.workers) { "the partitions" } else { "`tuning.limits`" };
        within("workers", configuration.workers, 1, self.limits.workers)
            .map_err(|why| format!("{why}; the most is set by {most}"))?;
        within("threads", configuration.threads, 1, self.limits.threads)?;
        if configuration.queue_bytes < Configuration::MIN_QUEUE_BYTES {
            return Err(format!("queues must hold at least {} bytes", Configuration::MIN_QUEUE_BYTES));
        }
        if let Some(id) =
            configuration.parallelism.keys().find(|id| self.operators.iter().all(|op| op.id != **id))
        {
            return Err(format!("the topology has no operator `{id}`"));
        }
        self.operators.iter().try_for_each(|OperatorDescription { id, bounds, .. }| {
            let executors = configuration.parallelism.get(id).copied().unwrap_or(0);
            within(&format!("the parallelism of `{id}`"), executors, bounds.min, bounds.max)
        })
    }

    /// The weighted share of the limits that `cores` and `memory_bytes` make up.
    pub fn cost_of(&self, cores: f64, memory_bytes: f64) -> f64 {
        self.cost.cpu * cores / f64::from(self.limits.threads)
            + self.cost.memory * memory_bytes / self.limits.memory_bytes as f64
    }

    /// What all of a configuration's queues may hold.
    pub fn queue_budget(&self, configuration: &Configuration) -> u64 {
        u64::from(configuration.workers) * self.operators.len() as u64 * configuration.queue_bytes
    }

    /// The memory that is set aside: what is resident, and what would fill the queues.
    pub fn reserved_bytes(&self, sample: &Sample) -> u64 {
        let queued = sample.operators.iter().map(|operator| operator.queued_bytes).sum();
        sample.memory_bytes + self.queue_budget(&sample.configuration).saturating_sub(queued)
    }
}

/// The promise to keep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slo {
    /// The bound on p99 latency.
    pub latency_seconds: f64,
    /// Records a second, over all spouts, that it must be able to sustain even while fewer arrive.
    pub throughput: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TuningMode {
    Auto,
    /// Applies increases and recommends reductions.
    ScaleUp,
    Recommend,
    Off,
}

/// `cpu + memory` is 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostWeights {
    pub cpu: f64,
    pub memory: f64,
    pub basis: CostBasis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CostBasis {
    /// The CPU and memory that were measured.
    Used,
    /// The threads and the memory that are set aside, which is what a cloud bills.
    Reserved,
}

/// None of these is zero. Threads and memory are each worker's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub workers: u32,
    pub threads: u32,
    pub memory_bytes: u64,
}

/// The machine, or the part of it that the process's cgroup allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub cores: u32,
    pub memory_bytes: u64,
}

/// One stage of the running DAG. A component may run as several: `counts/combine` and `counts`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperatorDescription {
    pub id: String,
    /// What it does, such as `decode`, `filter` or `aggregate`.
    pub kind: String,
    pub role: Role,
    /// The index of the operator behind each input.
    pub inputs: Vec<usize>,
    pub routing: Routing,
    pub bounds: Bounds,
    /// Its executors mostly wait on something outside, each on its own thread and not in the pool.
    pub waits: bool,
    /// It holds results back for a share of the SLO, to emit fewer of them.
    pub holds: bool,
    /// Records a second that it never exceeds, whatever its parallelism.
    pub max_rate: Option<f64>,
    pub window: Option<WindowShape>,
}

impl OperatorDescription {
    /// The kind of the operator that writes to a repartition topic.
    pub const SEND: &str = "send";

    /// Whether what it is given goes no further until a commit.
    pub fn awaits_commit(&self) -> bool {
        self.holds && (self.role == Role::Sink || self.kind == Self::SEND)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads a spout's source and cuts blocks. It has one executor in each worker.
    Reader,
    Bolt,
    Sink,
}

/// How an operator's load spreads over its executors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Routing {
    /// Whichever executor is free takes the next block, so the load is even.
    Shared,
    /// The record picks the executor, so the busiest one sets the capacity.
    Keyed,
    /// Every executor gets every record.
    Broadcast,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowShape {
    /// In seconds, or in records for a count window.
    pub size: f64,
    pub slide: f64,
}
