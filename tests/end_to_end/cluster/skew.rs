//! Bolts that run whole in one partition.

use std::time::Duration;

use super::tuning::feeding;
use super::{Shared, stop};
use crate::support::http::Service;

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_partition_that_falls_far_behind_makes_the_spouts_of_all_workers_wait() {
    let service = Service::owners(Duration::from_millis(100));
    let url = format!("{}/owners/{{id}}", service.url());
    let bolt = format!(
        "  last: {{type: http_lookup, from: in, url: '{url}', fields: {{owner: string}}, grouping: global}}"
    );
    let shared = Shared::new(2, "fields: {id: int64}", &bolt);
    let group = format!("orientstream.{}.in", shared.input.name);
    let committed = shared.input.committed_by(&group);
    // The second partition has nothing to look up, so only a plea can hold its spout back.
    let unread = || shared.input.end_offsets().unwrap()[1] - committed().unwrap()[1].unwrap_or(0);
    let mut workers = [(); 2].map(|()| shared.worker(&[]));
    feeding(&shared, |rate| {
        rate.store(60, std::sync::atomic::Ordering::Relaxed);
        let pleads = || workers.iter().any(|worker| worker.stderr().contains("all spouts wait for it"));
        crate::support::wait_until("one pleads", pleads);
        workers[0].wait_until("the other's input waits", |_| unread() > 200);
    });
    workers.into_iter().for_each(|worker| _ = stop(worker));
}
