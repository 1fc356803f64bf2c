//! The structural model in reverse: the smallest configuration that has a given capacity.

use orientstream_spec::Configuration;

use super::executors_of;
use super::workload::{Capacity, Stage, Workload};

/// Where one operator limits the topology, the others keep this much in hand so as not to join it.
const SLACK_BESIDE_BOTTLENECK: f64 = 1.25;
/// Under skew, executors are added until the busiest is within this factor of the best it can be.
const SKEW_KNEE: f64 = 1.1;
const LARGEST_QUEUE_BYTES: u64 = 8 << 20;
/// Queues double only to save this share of the CPU, and this many cores.
const WORTHWHILE_SAVING: f64 = 0.1;

impl Workload<'_> {
    fn useful_threads(&self) -> u32 {
        let topology = &self.structure.topology;
        topology.limits.threads.min(topology.machine.cores).max(1)
    }

    fn useful_executors(&self, stage: &Stage) -> u32 {
        let bounds = stage.operator.bounds;
        let most = if stage.operator.waits {
            bounds.max
        } else {
            self.useful_threads().clamp(bounds.min, bounds.max)
        };
        let knee = stage.busiest_share(most) * if stage.is_skewed() { SKEW_KNEE } else { 1.0 };
        (bounds.min..most).find(|&executors| stage.busiest_share(executors) <= knee).unwrap_or(most)
    }

    fn with_executors(&self, current: &Configuration, executors: impl Fn(&Stage) -> u32) -> Configuration {
        let parallelism =
            self.stages.iter().map(|stage| (stage.operator.id.clone(), executors(stage))).collect();
        Configuration { parallelism, threads: self.useful_threads(), ..*current }
    }

    /// The capacity of the largest configuration worth running.
    pub fn ceiling(&self, current: &Configuration) -> Capacity {
        self.capacity(&self.with_executors(current, |stage| self.useful_executors(stage)))
    }

    /// The fewest executors and threads that sustain `rate`, or come as close as the limits allow.
    pub fn smallest_for(&self, rate: f64, current: &Configuration) -> Configuration {
        let rate = rate.min(SLACK_BESIDE_BOTTLENECK * self.ceiling(current).rate);
        let mut smallest = self.with_executors(current, |stage| {
            if rate > 0.0 && !stage.profile.cost.is_known() && stage.profile.cost.inherited.is_none() {
                return executors_of(current, stage.operator);
            }
            let most = self.useful_executors(stage);
            let copes = |&executors: &u32| {
                self.busiest_executor(stage, executors, current.queue_bytes).at(rate) <= 1.0
            };
            (stage.operator.bounds.min..most).find(copes).unwrap_or(most)
        });
        smallest.threads = (self.pool(&smallest).at(rate).ceil() as u32).clamp(1, self.useful_threads());
        smallest
    }

    /// Queues shrink when memory runs short, and grow when they cut blocks so small that it costs CPU.
    pub fn best_queue_bytes(&self, current: &Configuration) -> u64 {
        let limit = self.structure.topology.limits.memory_bytes as f64;
        let with = |queue_bytes: u64| Configuration { queue_bytes, ..current.clone() };
        let memory = |queue_bytes: u64| self.structure.memory_bytes(&with(queue_bytes));
        let mut bytes = current.queue_bytes;
        while bytes / 2 >= Configuration::MIN_QUEUE_BYTES
            && memory(bytes) > 0.9 * limit
            && memory(bytes) - memory(bytes / 2) > 0.01 * limit
        {
            bytes /= 2;
        }
        if bytes == current.queue_bytes && bytes <= LARGEST_QUEUE_BYTES / 2 {
            let larger = with(2 * bytes);
            let [before, after] = [current, &larger].map(|it| self.pool(it).at(self.load.rate));
            let when_full = memory(2 * bytes) + self.structure.unused_queue_bytes(&larger);
            if before - after > WORTHWHILE_SAVING * before.max(1.0) && when_full < 0.7 * limit {
                return 2 * bytes;
            }
        }
        bytes
    }
}
