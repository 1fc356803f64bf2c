//! Writing topics.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use xtask::kafka::Distribution;

use super::transactions::{Markers, second_cluster};
use super::{RUN, at, sorted_numbers, topology};
use crate::support::broker::{Topic, brokers};
use crate::support::{Running, Scratch, json_lines};

const EXACTLY_ONCE: [&str; 4] = ["run", "topology.yaml", "--state-dir", "state"];
const SPOUT: &str =
    "spouts: {in: {type: file, path: in.jsonl, format: json, fields: {n: int64, text: string}}}";

/// Writes `records` from a file to `topic`. `keys` each follow a comma.
fn writing(records: impl IntoIterator<Item = Value>, topic: &Topic, keys: &str) -> (Scratch, Markers) {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", json_lines(&Vec::from_iter(records)));
    let body = format!("{SPOUT}\nsinks: {{out: {{{}, from: in{keys}}}}}", at(topic));
    let markers = Markers::of_new_topology(&scratch, &body);
    (scratch, markers)
}

/// The partition to which Kafka's own Java producer sends each of `keys`.
fn partitions_of_java(keys: &[String], partitions: i32) -> BTreeMap<Vec<u8>, i32> {
    let topic = Topic::fresh("java", partitions);
    let mut producer = Distribution::fetch().unwrap().java("org.apache.kafka.tools.ConsoleProducer");
    producer.args(["--bootstrap-server", &brokers(), "--topic", &topic.name]);
    producer.args(["--reader-property", "parse.key=true"]).env("LC_ALL", "C.UTF-8");
    let mut running = Running::start(producer);
    running.feed(keys.iter().map(|key| format!("{key}\tvalue\n")).collect::<String>());
    running.close_input();
    running.wait().succeeds();
    topic.consume_all().into_iter().map(|record| (record.key.unwrap(), record.partition)).collect()
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k5_a_key_keeps_its_order_in_the_partition_that_java_picks() {
    let keys: Vec<_> = (0..200).map(|n| format!("{}{n}", ["", "k", "clé", "ключ-"][n % 4])).collect();
    let java = partitions_of_java(&keys, 7);
    assert_eq!(java.len(), keys.len());
    for run in [&RUN[..], &EXACTLY_ONCE] {
        let topic = Topic::fresh("keyed", 7);
        // More than the client's queue holds.
        let records = (0..150_000).map(|n| json!({"n": n, "text": keys[n % 200]}));
        let (scratch, _markers) = writing(records, &topic, ", key: text, parallelism: 3");
        scratch.run(run).succeeds();
        let (written, mut last) = (topic.consume_all(), BTreeMap::new());
        assert_eq!(written.len(), 150_000);
        for record in written {
            let (key, row) =
                (record.key.unwrap(), serde_json::from_slice::<Value>(&record.value.unwrap()).unwrap());
            assert_eq!(key, row["text"].as_str().unwrap().as_bytes());
            assert_eq!(record.partition, java[&key]);
            assert!(last.insert(key, row["n"].as_i64().unwrap()) < row["n"].as_i64());
        }
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn r6_a_record_above_the_topics_limit_is_a_dead_letter_and_its_neighbours_are_written() {
    for (run, brokers) in
        [(&RUN[..], brokers()), (&EXACTLY_ONCE, brokers()), (&EXACTLY_ONCE, second_cluster())]
    {
        let (small, roomy) =
            (Topic::fresh("set", 1).with("max.message.bytes", "5000"), Topic::fresh("roomy", 1));
        let scratch = Scratch::new();
        let _markers = Markers::of_new_topology(
            &scratch,
            &format!(
                "{SPOUT}
sinks:
  roomy: {{{}, from: in}}
  small: {{type: kafka, brokers: '{brokers}', topic: {}, from: in}}
  errors: {{type: file, from: small.errors, path: errors.jsonl}}",
                at(&roomy),
                small.name
            ),
        );
        // The sizes run across the limit a byte at a time.
        let records: Vec<_> = (4600..5100).map(|n| json!({"n": n, "text": "a".repeat(n)})).collect();
        scratch.write("in.jsonl", json_lines(&records));
        scratch.run(run).succeeds();
        let (written, letters) = (sorted_numbers(&small.rows()), scratch.rows("errors.jsonl"));
        assert!((200..400).contains(&written.len()), "{} were written", written.len());
        assert_eq!(written, Vec::from_iter((4600..).take(written.len())));
        assert_eq!(written.len() + letters.len(), 500);
        assert!(
            letters[0]["reason"].as_str().unwrap().contains("`max.message.bytes` is 5000"),
            "{}",
            letters[0]
        );
        assert_eq!(sorted_numbers(&roomy.rows()), Vec::from_iter(4600..5100));
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_row_that_disappears_is_a_tombstone() {
    let topic = Topic::fresh("tombstones", 1);
    let scratch = topology(&format!(
        "spouts: {{in: {{type: file, path: '-', format: lines}}}}
bolts:
  counts: {{type: aggregate, from: in, group_by: line, compute: {{n: count(*)}}}}
  once: {{type: filter, from: counts, where: n = 1}}
sinks: {{out: {{{}, from: once}}}}",
        at(&topic)
    ));
    let mut running = scratch.spawn(&RUN);
    running.feed("a\n");
    running.wait_until("the row is written", |_| !topic.rows().is_empty());
    running.feed("a\n");
    running.close_input();
    running.wait().succeeds();
    let text = |bytes: Option<Vec<u8>>| bytes.map(|bytes| String::from_utf8(bytes).unwrap());
    let written: Vec<_> =
        topic.consume_all().into_iter().map(|it| (text(it.key).unwrap(), text(it.value))).collect();
    let key = r#"{"line":"a"}"#.to_owned();
    assert_eq!(written, [(key.clone(), Some(r#"{"line":"a","n":1}"#.to_owned())), (key, None)]);
}
