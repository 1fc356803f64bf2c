//! Watermarks across the repartition topics, where some partitions are silent.

use serde_json::{Value, json};

use super::{Shared, stop};
use crate::support::sorted;

const TIMED: &str = "fields: {time: timestamp, key: string}, event_time: {field: time, idle_after: 1s}";
const START_MS: i64 = 1_600_000_000_000;

fn send(shared: &Shared, partition: i32, records: &[(i64, &str)]) {
    for (second, key) in records {
        let record = json!({"time": START_MS + 1000 * second, "key": key}).to_string();
        shared.input.send(partition, Some(record.as_bytes()));
    }
    shared.input.flush();
}

/// The second of each window's start, with its count.
fn windows(shared: &Shared) -> Vec<Value> {
    let row = |row: Value| json!([row["window_start"].as_str().unwrap()[17..19], row["count"]]);
    sorted(shared.output.rows().into_iter().map(row).collect())
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn silent_partitions_hold_no_window_back_and_a_straggler_repeats_none() {
    let bolts = "  last:\n    type: sql\n    query: >
      SELECT window_start, sum(n) AS count FROM (
        SELECT window_start, window_end, key, count(*) AS n
        FROM TABLE(TUMBLE(TABLE \"in\", DESCRIPTOR(time), INTERVAL '5' SECOND)) GROUP BY window_start, window_end, key
      ) GROUP BY window_start, window_end";
    let shared = Shared::new(2, TIMED, bolts);
    send(&shared, 0, &[(0, "a"), (1, "b"), (2, "c"), (6, "a"), (11, "a")]);
    send(&shared, 1, &[(0, "a")]);
    // Each dies with its first checkpoint stored, before Kafka has heard of it.
    for _ in 0..2 {
        let mut command = shared.scratch.command(&[&super::WORKER[..], &["--partitions=4"]].concat());
        command.env("ORIENTSTREAM_FAULT", "kill:published:2");
        assert!(crate::support::Running::start(command).wait_unless_killed().is_none());
    }
    // Two of the four get no input at all.
    let (mut first, second) = (shared.worker(&["--partitions=4"]), shared.worker(&["--partitions=4"]));
    first.wait_until("two windows close", |_| windows(&shared).len() >= 2);
    assert_eq!(windows(&shared), [json!(["40", 4]), json!(["45", 1])]);

    // Its own partition has not got past this one's window, but the topology has.
    send(&shared, 1, &[(3, "b"), (12, "b")]);
    let late =
        |shard| shared.scratch.lines_so_far(&format!("state/workers/000001/{shard}/late-records.jsonl"));
    first.wait_until("it is set aside", |_| (0..4).any(|shard| late(shard).contains("it is late")));
    send(&shared, 0, &[(16, "a")]);
    first.wait_until("a third window closes", |_| windows(&shared).len() >= 3);
    [first, second].into_iter().for_each(|worker| _ = stop(worker));
    assert_eq!(windows(&shared), [json!(["40", 4]), json!(["45", 1]), json!(["50", 2])]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn processing_time_moves_on_in_a_partition_that_gets_no_record() {
    let window = "{type: window, from: in, by: processing_time, size: 1s, group_by: [line], compute: {count: count(*)}}";
    let shared = Shared::new(1, "format: lines", &format!("  last: {window}"));
    shared.input.produce(["a", "b", "a"]);
    let mut worker = shared.worker(&["--partitions=2"]);
    let total = || shared.output.rows().iter().map(|row| row["count"].as_i64().unwrap()).sum::<i64>();
    worker.wait_until("the windows close", |_| total() >= 3);
    shared.scratch.run(&["cluster", "drain", "m.yaml", "--state-dir=state", "--savepoint=end"]).succeeds();
    worker.wait().succeeds();
    assert_eq!(total(), 3);
}
