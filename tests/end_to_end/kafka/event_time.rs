//! Watermarks over a topic's partitions.

use std::time::Duration;

use serde_json::json;

use super::{RUN, at, stop, topology};
use crate::support::Scratch;
use crate::support::broker::Topic;
use crate::support::http::Service;
use crate::windows::{EPOCH_MS, spans};

/// Counts the topic's records by the second. `bolts` are further ones.
fn counting(topic: &Topic, bolts: &str, sinks: &str) -> Scratch {
    topology(&format!(
        "spouts:
  in: {{{}, fields: {{t: timestamp, n: int64}}, event_time: {{field: t, idle_after: 200ms}}}}
bolts:
  w: {{type: window, from: in, size: 1s, compute: {{n: count(*)}}}}
  {bolts}
sinks:
  out: {{type: file, from: w, path: out.jsonl}}
  {sinks}
tuning: {{mode: off}}
",
        at(topic)
    ))
}

fn send(topic: &Topic, partition: i32, times: impl IntoIterator<Item = i64>) {
    for time in times {
        let record = json!({"t": EPOCH_MS + time, "n": time, "padding": "x".repeat(200)});
        topic.send(partition, Some(record.to_string().as_bytes()));
    }
    topic.flush();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn e1_windows_close_although_a_partition_never_gets_a_record() {
    let topic = Topic::fresh("e1", 3);
    send(&topic, 0, [0, 500, 1500]);
    send(&topic, 1, [100, 1200]);
    let scratch = counting(&topic, "", "");
    let closed = || spans(&scratch.lines_so_far("out.jsonl"));
    let mut running = scratch.spawn(&RUN);
    running.wait_until("the first window closes", |_| closed() == [(0, 1000, 3)]);
    send(&topic, 1, [1600, 2000]);
    running.wait_until("the second closes", |_| closed() == [(0, 1000, 3), (1000, 2000, 3)]);
    stop(running);
    assert_eq!(scratch.json("report.json")["late_records"], 0);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn e2_a_partition_that_waits_behind_backpressure_is_not_idle() {
    const SECONDS: i64 = 20;
    let (topic, service) = (Topic::fresh("e2", 2), Service::owners(Duration::from_millis(300)));
    // The client hands these over in long runs of one partition, and each lookup outlasts `idle_after`.
    (0..2).for_each(|partition| send(&topic, partition, 0..=SECONDS * 1000));
    let slow = format!(
        "few: {{type: filter, from: in, where: n % 4000 = 0}}
  slow: {{type: http_lookup, from: few, url: '{}/owners/{{n}}', fields: {{owner: string}}, parallelism: 1}}",
        service.url()
    );
    let scratch = counting(&topic, &slow, "owners: {type: count, from: slow}");
    let closed = || spans(&scratch.lines_so_far("out.jsonl"));
    let mut running = scratch.spawn(&RUN);
    running
        .wait_until("every window closes", |_| closed().len() as i64 == SECONDS && service.requests() == 12);
    stop(running);
    assert!(closed().into_iter().eq((0..SECONDS).map(|second| (second * 1000, second * 1000 + 1000, 2000))));
    assert_eq!(scratch.json("report.json")["late_records"], 0);
}
