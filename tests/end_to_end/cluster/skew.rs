//! Bolts that run whole in one partition.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::tuning::feeding;
use super::{Shared, stop};
use crate::support::broker::client_config;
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
    let consumer: BaseConsumer = client_config().set("group.id", group).create().unwrap();
    // The second partition has nothing to look up, so only a plea can hold its spout back.
    let unread = || {
        let mut second = TopicPartitionList::new();
        second.add_partition(&shared.input.name, 1);
        let read =
            consumer.committed_offsets(second, Duration::from_secs(60)).unwrap().elements()[0].offset();
        shared.input.end_offsets().unwrap()[1] - if let Offset::Offset(read) = read { read } else { 0 }
    };
    let mut workers = [(); 2].map(|()| shared.worker(&[]));
    feeding(&shared, |rate| {
        rate.store(60, std::sync::atomic::Ordering::Relaxed);
        let pleads = || workers.iter().any(|worker| worker.stderr().contains("all spouts wait for it"));
        crate::support::wait_until("one pleads", pleads);
        workers[0].wait_until("the other's input waits", |_| unread() > 200);
    });
    workers.into_iter().for_each(|worker| _ = stop(worker));
}
