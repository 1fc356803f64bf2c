//! Shares the configuration that the sidecar orders out among the worker's shards.

use std::time::Duration;

use orientstream_spec::{Configuration, Description, OperatorDescription, Tunable};

use super::Crew;
use crate::control::{Order, ToWorkers};

/// The longest that a shard which has just started goes without its share.
const PERIOD: Duration = Duration::from_millis(200);
/// A worker pleads once a second for as long as it is behind.
const PLEA_HOLDS: Duration = Duration::from_millis(1500);

impl Crew {
    pub(super) fn follow_orders(&self) {
        while !self.worker.stop.is_requested() {
            let heard = self.channel.receive(PERIOD);
            if let Some(ToWorkers::Plea { .. }) = heard {
                self.lag.hold_spouts(PLEA_HOLDS);
            } else if let Some(ToWorkers::Order(order)) = heard
                && order.number > self.order.lock().0.number
            {
                if order.dismissed.contains(&self.worker.name) && !self.worker.stop.is_requested() {
                    self.warn("the sidecar has dismissed it, so it stops");
                    self.worker.stop.request();
                }
                self.order.lock().0 = order;
            }
            let Order { number, configuration, .. } = self.order.lock().0.clone();
            self.permits.resize(configuration.threads.clamp(1, self.view.description.limits.threads));
            let handles = Vec::from_iter(self.shards.lock().values().map(super::Runner::handle));
            for mut handle in handles.iter().flatten().cloned() {
                let share = share_of(&configuration, handles.len() as u32, &handle.describe());
                if share != handle.configuration() {
                    // It fails only if the shard has ended.
                    let _ = handle.apply(&share, "its share of the worker's");
                }
            }
            self.order.lock().1 = number;
        }
    }
}

fn share_of(worker: &Configuration, shards: u32, shard: &Description) -> Configuration {
    let executors = |OperatorDescription { id, bounds, .. }: &OperatorDescription| {
        // Shards get equal loads, so one with fewer than the others would set the pace.
        let each = worker.parallelism.get(id).map_or(1, |whole| whole.div_ceil(shards));
        (id.clone(), each.min(bounds.max / shards).max(bounds.min))
    };
    Configuration {
        workers: 1,
        // The worker's permits keep all shards together within this.
        threads: worker.threads.clamp(1, shard.limits.threads),
        parallelism: shard.operators.iter().map(executors).collect(),
        queue_bytes: (worker.queue_bytes / u64::from(shards)).max(Configuration::MIN_QUEUE_BYTES),
    }
}
