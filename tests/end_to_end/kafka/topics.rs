//! A spout of several topics or a pattern, and where reading starts and stops.

use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use super::resumed::{expect, send_to};
use super::spout::{is_committed, send_all};
use super::{RUN, admin, answer, at, numbered, sorted_numbers, topology};
use crate::exactly_once::FAST;
use crate::support::broker::{Topic, brokers, client_config};
use crate::support::{PATIENCE, Scratch, parse_rows, wait_until};

fn copying(keys: &str) -> String {
    format!(
        "spouts: {{in: {{type: kafka, brokers: '{}', fields: {{n: int64}}, {keys}}}}}
sinks: {{out: {{type: file, from: in, path: '-'}}}}",
        brokers()
    )
}

fn copied(scratch: &Scratch, keys: &str, arguments: &[&str]) -> Vec<i64> {
    scratch.write("topology.yaml", format!("version: 1\nname: test\n{}", copying(keys)));
    sorted_numbers(&parse_rows(&scratch.run(arguments).succeeds().stdout))
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn each_topic_of_a_list_keeps_its_offsets_as_the_list_and_the_topics_change() {
    let (scratch, [a, b, c]) = (Scratch::new(), ["a", "b", "c"].map(|name| Topic::fresh(name, 2)));
    let run = |topics: &[&Topic]| {
        let names = Vec::from_iter(topics.iter().map(|topic| &*topic.name)).join(", ");
        copied(&scratch, &format!("topic: [{names}], stop_at_end: true, group: {}", b.name), &FAST)
    };
    b.produce(numbered(0..10));
    c.produce(numbered(10..30));
    assert_eq!(run(&[&b, &c]), Vec::from_iter(0..30));
    assert!(is_committed(&b, &b.name) && is_committed(&c, &b.name));

    answer(admin().create_partitions(&[NewPartitions::new(&b.name, 3)], &AdminOptions::new())).unwrap();
    send_to(&b, 2, 30..35);
    a.produce(numbered(35..40));
    c.produce(numbered(40..50));
    assert_eq!(run(&[&a, &b]), Vec::from_iter(30..40));
    assert_eq!(run(&[&c, &b, &a]), Vec::from_iter(40..50));

    let missing = format!("topic: [{0}, {0}-not]", a.name);
    topology(&copying(&missing)).run(&RUN).exits_with(1).says(&format!("topic `{}-not` at", a.name));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_pattern_finds_new_topics_and_outlives_deleted_ones() {
    let (first, unmatched) = (Topic::fresh("pattern", 2), Topic::fresh("unmatched", 1));
    let scratch = topology(&copying(&format!("topic_pattern: '{}(-.*)?'", first.name)));
    topology(&copying(&format!("topic_pattern: '{}-.*'", first.name)))
        .run(&RUN)
        .exits_with(1)
        .says("has no topics like");
    first.produce(numbered(0..10));
    unmatched.produce(numbered(100..110));
    let mut running = scratch.spawn(&FAST);
    running.wait_until("the first is copied", |it| it.stdout().lines().count() == 10);
    let second = Topic::named(&format!("{}-2", first.name), 3);
    second.produce(numbered(10..20));
    running.wait_until("the second is copied", |it| it.stdout().lines().count() == 20);
    drop(first);
    running.wait_until("it tells", |it| it.stderr().contains("has been deleted, with 0 offsets"));
    second.produce(numbered(20..30));
    expect(running, 0..30);

    second.produce(numbered(30..40));
    expect(scratch.spawn(&FAST), 30..40);
    let name = second.name.clone();
    drop(second);
    let again = Topic::named(&name, 3);
    again.produce(numbered(0..100));
    scratch
        .run(&FAST)
        .exits_with(1)
        .says(&format!("topic `{name}` at"))
        .says("is not the one that was being read");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn reading_starts_at_a_time_in_each_partition() {
    let topic = Topic::fresh("timed", 3);
    // 2024-01-31T08:00:00Z, and then a record a second. The last partition has only earlier ones.
    for (number, value) in (0..).zip(numbered(0..10)) {
        let record = BaseRecord::to(&topic.name).payload(value.as_bytes());
        topic.send_record(
            record
                .partition(if number < 3 { 2 } else { number % 2 })
                .timestamp(1_706_688_000_000 + 1000 * i64::from(number)),
        );
    }
    topic.flush();
    let from = |time: &str| {
        copied(&Scratch::new(), &format!("topic: {}, stop_at_end: true, start: '{time}'", topic.name), &RUN)
    };
    assert_eq!(from("2024-01-31T09:00:06+01:00"), [6, 7, 8, 9]);
    assert_eq!(from("2024-01-31"), Vec::from_iter(0..10));
    assert_eq!(from("2024-02-01"), [0; 0]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_end_is_reached_past_aborted_records_and_fires_open_windows() {
    let topic = Topic::fresh("bounded", 3);
    let producer: BaseProducer = client_config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (numbers, commits) in [(0..10, true), (10..15, false)] {
        producer.begin_transaction().unwrap();
        send_all(&producer, &topic, numbered(numbers));
        if commits { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }
            .unwrap();
    }
    wait_until("both transactions have ended", || topic.end_offsets().unwrap()[0] == 17);
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, fields: {{n: int64}}, metadata: {{at: timestamp}}, event_time: {{field: at}}, stop_at_end: true}}}}
bolts: {{sums: {{type: window, from: in, size: 1000d, compute: {{total: sum(n)}}}}}}
sinks: {{out: {{type: file, from: sums, path: out.jsonl}}}}",
        at(&topic)
    ));
    scratch.run(&RUN).succeeds();
    assert_eq!(Vec::from_iter(scratch.rows("out.jsonl").iter().map(|row| &row["total"])), [&json!(45)]);
}
