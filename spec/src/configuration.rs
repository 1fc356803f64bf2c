//! The knobs that the sidecar turns. Each one changes what the process really does.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::show_bytes;

/// How a topology is deployed. Workers are identical, and the other knobs are each one's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Configuration {
    pub workers: u32,
    /// The size of the pool that runs the executors that compute. One that waits has its own thread.
    pub threads: u32,
    /// Executors by operator id.
    pub parallelism: BTreeMap<String, u32>,
    /// What one operator's queues may hold. A block is cut at a quarter of this.
    pub queue_bytes: u64,
}

impl Configuration {
    pub const MIN_QUEUE_BYTES: u64 = 256 << 10;
    pub const DEFAULT_QUEUE_BYTES: u64 = 2 << 20;

    pub fn executors(&self) -> u32 {
        self.parallelism.values().sum()
    }

    /// The threads of all workers' pools.
    pub fn all_threads(&self) -> u32 {
        self.workers * self.threads
    }

    /// What differs in `next`, as phrases such as `owner 1 → 12`.
    pub fn changes_to(&self, next: &Configuration) -> Vec<String> {
        let mut changes = Vec::new();
        for (id, to) in &next.parallelism {
            if let Some(from) = self.parallelism.get(id).filter(|from| *from != to) {
                changes.push(format!("{id} {from} → {to}"));
            }
        }
        if self.threads != next.threads {
            changes.push(format!("threads {} → {}", self.threads, next.threads));
        }
        if self.workers != next.workers {
            changes.push(format!("workers {} → {}", self.workers, next.workers));
        }
        if self.queue_bytes != next.queue_bytes {
            changes.push(format!(
                "queues {} → {}",
                show_bytes(self.queue_bytes),
                show_bytes(next.queue_bytes)
            ));
        }
        changes
    }
}

/// The executors that an operator may have. Always `1 <= min <= start <= max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
    pub start: u32,
}

impl Bounds {
    pub const fn pinned(executors: u32) -> Self {
        Self { min: executors, max: executors, start: executors }
    }

    pub fn is_pinned(&self) -> bool {
        self.min == self.max
    }
}

/// A change of configuration that has come into force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redeploy {
    pub at_seconds: f64,
    /// The longest time for which any operator had no executor at work because of the change.
    pub pause_ms: f64,
    /// From the request until the last operator ran in its new shape.
    pub in_force_ms: f64,
    pub reason: String,
    pub from: Configuration,
    pub to: Configuration,
}
