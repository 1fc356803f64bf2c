//! Keys, headers, timestamps, partitions and offsets as fields, and topics chosen by one.

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use super::transactions::{Markers, second_cluster};
use super::{RUN, at, sorted_numbers, stop, topology};
use crate::exactly_once::FAST;
use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, json_lines, wait_until};

/// 2024-01-31T08:00:00.250Z.
const MILLIS: i64 = 1_706_688_000_250;

/// One record that has everything in partition 1, and one that has only a value in partition 0.
fn labelled_topic() -> Topic {
    let topic = Topic::fresh("labelled", 2);
    let headers = [("trace", Some(&b"old"[..])), ("empty", None), ("trace", Some(b"\xffnew"))];
    let headers =
        headers.into_iter().fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
    let record =
        |value: &'static [u8]| BaseRecord::<[u8], [u8]>::to(&topic.name).payload(value).timestamp(MILLIS);
    topic.send(1, None);
    topic.send_record(record(br#"{"n":1}"#).partition(1).key(b"k\xfe").headers(headers));
    topic.send_record(record(br#"{"n":0}"#).partition(0));
    topic.flush();
    topic
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn what_a_record_has_besides_its_value_becomes_fields() {
    let topic = labelled_topic();
    topic.send(0, Some(b"rubbish"));
    topic.flush();
    let scratch = topology(&format!(
        "spouts:
  in:
    {{{}, fields: {{n: int64}}, stop_at_end: true, event_time: {{field: at}},
     metadata: {{key: key, at: timestamp, topic: topic, part: partition, offset: offset, trace: header.trace, all: headers}}}}
sinks:
  out: {{type: file, from: in, path: out.jsonl}}
  errors: {{type: file, from: in.errors, path: errors.jsonl}}",
        at(&topic)
    ));
    scratch.run(&RUN).succeeds();
    let mut rows = scratch.rows("out.jsonl");
    rows.sort_by_key(|row| row["n"].as_i64());
    let (at, name) = ("2024-01-31T08:00:00.250Z", &topic.name);
    let all = json!([{"key": "trace", "value": "old"}, {"key": "empty", "value": null}, {"key": "trace", "value": "\\xffnew"}]);
    let expected = [
        json!({"n": 0, "key": null, "at": at, "topic": name, "part": 0, "offset": 0, "trace": null, "all": []}),
        json!({"n": 1, "key": "k\\xfe", "at": at, "topic": name, "part": 1, "offset": 1, "trace": "\\xffnew", "all": all}),
    ];
    assert_eq!(rows, expected);
    assert_eq!(scratch.rows("errors.jsonl")[0]["record"], "rubbish");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_mirror_keeps_every_byte_although_its_commit_is_finished_after_a_crash() {
    let (input, scratch) = (labelled_topic(), Scratch::new());
    let outputs = [Topic::fresh("mirror", 2), Topic::fresh("mirror", 2)];
    let sink = |brokers: String, topic: &Topic| {
        format!(
            "{{type: kafka, from: in, brokers: '{brokers}', topic: {}, format: raw, value: bytes, key: key, \
             headers: all, timestamp: at, partition: part}}",
            topic.name
        )
    };
    let _markers = Markers::of_new_topology(
        &scratch,
        &format!(
            "spouts:
  in: {{{}, raw: bytes, stop_at_end: true, metadata: {{key: key_bytes, at: timestamp, part: partition, all: headers}}}}
sinks: {{deciding: {}, following: {}}}
checkpoints: {{interval: 1m}}
slo: {{latency: 5m}}",
            at(&input),
            sink(brokers(), &outputs[0]),
            sink(second_cluster(), &outputs[1])
        ),
    );
    assert!(scratch.spawn_with_fault(&FAST, "kill:decided:2").wait_unless_killed().is_none());
    wait_until("the deciding commit shows", || outputs[0].consume_all().len() == 2);
    assert!(outputs[1].consume_all().is_empty());
    scratch.run(&FAST).succeeds();

    let contents = |topic: &Topic| {
        let mut records = topic.consume_all();
        records.retain(|record| record.value.is_some());
        records.sort_by_key(|record| record.partition);
        format!("{records:?}")
    };
    wait_until("the following commit shows", || outputs[1].consume_all().len() >= 2);
    outputs.iter().for_each(|output| assert_eq!(contents(output), contents(&input)));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_field_chooses_among_the_allowed_topics_and_what_fits_none_is_a_dead_letter() {
    let (first, other) = (Topic::fresh("routed", 2), Topic::fresh("unrelated", 1));
    let scratch = topology(&format!(
        "spouts: {{in: {{type: file, path: '-', format: json, fields: {{n: int64, to: string, part: int64, at: timestamp}}}}}}
sinks:
  out:
    {{type: kafka, from: in, brokers: '{}', topic_pattern: '{}.*', topic_field: to, partition: part, timestamp: at,
     headers: {{number: n, part: part}}, value: n}}
  errors: {{type: file, from: out.errors, path: errors.jsonl}}",
        brokers(),
        first.name
    ));
    let mut running = scratch.spawn(&RUN);
    running.feed(json_lines(&[json!({"n": 1, "to": first.name, "part": 1})]));
    running.wait_until("the first is written", |_| !first.rows().is_empty());
    let later = Topic::named(&format!("{}-later", first.name), 1);
    let astray: [(Value, &str); 6] = [
        (json!({"to": other.name}), "the sink writes only to topics like"),
        (json!({"to": format!("{}-missing", first.name)}), "does not exist"),
        (json!({"to": null}), "`topic_field` is null"),
        (json!({"to": first.name, "part": 2}), "no partition 2"),
        (json!({"to": first.name, "at": "1969-01-01T00:00:00Z"}), "before 1970"),
        (json!({"to": first.name, "at": "2099-01-01T00:00:00Z"}), "further ahead"),
    ];
    running.feed(
        json_lines(&astray.clone().map(|(row, _)| row)) + &json_lines(&[json!({"n": 2, "to": later.name})]),
    );
    running.wait_until("the second is written", |_| !later.rows().is_empty());
    stop(running);

    let letters = scratch.rows("errors.jsonl");
    assert_eq!(letters.len(), astray.len());
    for (letter, (_, reason)) in letters.iter().zip(astray) {
        assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
    }
    assert_eq!(
        (first.rows(), sorted_numbers(&later.rows()), other.rows()),
        (vec![json!({"n": 1})], vec![2], vec![])
    );
    let header = |name: &str, value: &str| (name.to_owned(), Some(value.as_bytes().to_vec()));
    let [one, two] = [first, later].map(|topic| topic.consume_all().remove(0));
    assert_eq!((one.partition, one.headers), (1, vec![header("number", "1"), header("part", "1")]));
    assert_eq!(two.headers, [header("number", "2")]);
}

#[test]
fn fields_that_cannot_address_a_record_are_refused() {
    let scratch = topology(
        "spouts:
  in: {type: kafka, brokers: 'localhost:1', topic: a, fields: {to: string, n: int64}}
  twice: {type: kafka, brokers: 'localhost:1', topic: a, fields: {n: int64}, metadata: {n: offset}, start: 12}
  both: {type: kafka, brokers: 'localhost:1', topic: a, topic_pattern: b, format: lines, metadata: {x: value}}
bolts:
  last: {type: aggregate, from: in, group_by: n, compute: {to: max(to)}}
sinks:
  unchosen: {type: kafka, from: in, brokers: 'localhost:1', topic: [a, b]}
  typed: {type: kafka, from: in, brokers: 'localhost:1', topic: b, timestamp: n, partition: to, headers: to}
  moving: {type: kafka, from: last, brokers: 'localhost:1', topic: [a, b], topic_field: to}
",
    );
    let run = scratch.run(&["validate", "topology.yaml"]).exits_with(2).says("already has a field `n`");
    let run = run
        .says("`start` cannot be `12`")
        .says("has `topic` and `topic_pattern`")
        .says("`x` cannot be `value`");
    let run = run.says("add `topic_field:`").says("timestamp from `n`, which has the type int64");
    run.says("partition from `to`").says("headers from `to`").says("may change while a row keeps its key");
}
