//! Reading topics.

use std::time::Duration;

use orientstream_runtime::Ending;
use orientstream_spec::Tunable;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use super::{RUN, admin, answer, at, numbered, sorted_numbers, start_here, stop, topology};
use crate::support::broker::{Topic, brokers, client_config};
use crate::support::http::Service;
use crate::support::{Finished, PATIENCE, Running, Scratch, wait_until};

/// Copies `topic` to a file, and commits to a group of the same name. `keys` each follow a comma.
fn copying(topic: &Topic, keys: &str) -> Scratch {
    topology(&format!(
        "spouts:
  in: {{{}, group: {}, fields: {{n: int64}}{keys}}}
sinks:
  out: {{type: file, from: in, path: out.jsonl}}
  errors: {{type: file, from: in.errors, path: errors.jsonl}}
",
        at(topic),
        topic.name
    ))
}

#[track_caller]
fn await_rows(scratch: &Scratch, running: &mut Running, rows: usize) {
    running.wait_until("all is copied", |_| scratch.lines_so_far("out.jsonl").lines().count() >= rows);
}

#[track_caller]
fn expect_numbers(
    scratch: &Scratch,
    mut running: Running,
    numbers: impl IntoIterator<Item = i64>,
) -> Finished {
    let numbers: Vec<i64> = numbers.into_iter().collect();
    await_rows(scratch, &mut running, numbers.len());
    let finished = stop(running);
    assert_eq!(sorted_numbers(&scratch.rows("out.jsonl")), numbers);
    finished
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_prefetch_may_be_set_within_its_range() {
    let topic = Topic::fresh("prefetch", 2);
    topic.produce(numbered(0..20_000));
    let scratch = copying(&topic, ", prefetch: 64KiB");
    expect_numbers(&scratch, scratch.spawn(&RUN), 0..20_000);
    copying(&topic, ", prefetch: 2GiB").run(&RUN).exits_with(2).says("write from `64KiB` to `1GiB`");
}

/// Whether the group has committed the end of every partition.
pub fn is_committed(topic: &Topic, group: &str) -> bool {
    topic.end_offsets().unwrap().into_iter().map(Some).eq(topic.committed_by(group)().unwrap())
}

pub fn send_all(producer: &BaseProducer, topic: &Topic, values: impl Iterator<Item = String>) {
    for value in values {
        producer.send(BaseRecord::<(), _>::to(&topic.name).partition(0).payload(&value)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_missing_topic_is_named_and_not_created() {
    let present = Topic::fresh("present", 1);
    let absent = format!("{}-not", at(&present));
    for (spout, sink) in [(&absent, &at(&present)), (&at(&present), &absent)] {
        let scratch = topology(&format!(
            "spouts: {{in: {{{spout}, format: lines}}}}\nsinks: {{out: {{{sink}, from: in}}}}"
        ));
        scratch.run(&RUN).exits_with(1).says(&format!(
            "topic `{}-not` at {} does not exist",
            present.name,
            brokers()
        ));
    }
    let metadata = admin().inner().fetch_metadata(None, PATIENCE).unwrap();
    assert!(metadata.topics().iter().all(|topic| topic.name() != format!("{}-not", present.name)));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn r2_null_values_are_counted_and_bad_records_keep_their_place() {
    let topic = Topic::fresh("bad", 2);
    for value in [Some(r#"{"n":1}"#), None, Some("{oops"), None, Some(r#"{"n":2}"#)] {
        topic.send(1, value.map(str::as_bytes));
    }
    topic.flush();
    let scratch = copying(&topic, "");
    expect_numbers(&scratch, scratch.spawn(&RUN), [1, 2]).says("their value is null: 2");
    let letters = scratch.rows("errors.jsonl");
    assert_eq!(letters.len(), 1);
    assert_eq!(letters[0]["place"], format!("topic {}, partition 1, offset 2", topic.name));
    assert_eq!(letters[0]["record"], "{oops");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_record_may_be_a_row_with_no_header() {
    let topic = Topic::fresh("rows", 1);
    topic.produce(["1", "\"2\"\r\n", "3;"]);
    let scratch = copying(&topic, ", format: csv, delimiter: ';'");
    expect_numbers(&scratch, scratch.spawn(&RUN), [1, 2, 3]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k1_aborted_records_are_hidden_and_markers_count_as_caught_up() {
    let topic = Topic::fresh("transactions", 1);
    let producer: BaseProducer = client_config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    let transact = |numbers, commit: bool| {
        producer.begin_transaction().unwrap();
        send_all(&producer, &topic, numbered(numbers));
        if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }
            .unwrap();
    };
    transact(0..10, true);
    transact(100..110, false);
    let scratch = copying(&topic, "");
    let (running, _) = start_here(&scratch);
    transact(10..20, true);
    transact(110..120, false);

    wait_until("the last marker is committed", || {
        topic.end_offsets().unwrap() == [44] && is_committed(&topic, &topic.name)
    });
    let mut handle = running.handle();
    wait_until("no backlog is left", || {
        let sample = handle.sample().unwrap();
        sample.backlog() == 0 && !sample.sources[0].bulk
    });
    handle.stop(Ending::Stopped);
    assert_eq!(running.wait().failure, None);
    assert_eq!(sorted_numbers(&scratch.rows("out.jsonl")), Vec::from_iter(0..20));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k2_offsets_advance_in_the_default_group_when_every_record_is_filtered_out() {
    let topic = Topic::fresh("filtered", 3);
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, fields: {{n: int64}}}}}}
bolts: {{none: {{type: filter, from: in, where: n < 0}}}}
sinks: {{out: {{type: file, from: none, path: out.jsonl}}}}",
        at(&topic)
    ));
    let mut running = scratch.spawn(&RUN);
    for round in [0..500, 500..1000] {
        topic.produce(numbered(round));
        running.wait_until("the end is committed", |_| is_committed(&topic, "orientstream.test.in"));
    }
    stop(running);
    assert_eq!(scratch.read("out.jsonl"), "");
    assert_eq!(scratch.json("report.json")["records_in"], 1000);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn latest_skips_what_was_there_and_group_goes_on_where_a_run_stopped() {
    let topic = Topic::fresh("starts", 3);
    topic.produce(numbered(0..100));
    let scratch = copying(&topic, ", start: latest");
    let mut running = scratch.spawn(&RUN);
    running.wait_until("its start is committed", |_| is_committed(&topic, &topic.name));
    topic.produce(numbered(100..102));
    expect_numbers(&scratch, running, 100..102);

    topic.produce(numbered(102..200));
    let scratch = copying(&topic, ", start: group");
    expect_numbers(&scratch, scratch.spawn(&RUN), 102..200);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k3_an_expired_group_offset_stops_the_run_and_says_how_much_is_gone() {
    let topic = Topic::fresh("expired", 1);
    topic.produce(numbered(0..10));
    let scratch = copying(&topic, ", start: group");
    expect_numbers(&scratch, scratch.spawn(&RUN), 0..10);

    topic.produce(numbered(10..50));
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&topic.name, 0, Offset::Offset(35)).unwrap();
    answer(admin().delete_records(&before, &AdminOptions::new().operation_timeout(Some(PATIENCE / 6))))
        .unwrap();
    let run = copying(&topic, ", start: group").run(&RUN).exits_with(1);
    run.says("offset 10 is gone from partition 0").says("25 offsets").says("start: earliest");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k4_added_partitions_are_read_from_their_start() {
    let topic = Topic::fresh("growing", 1);
    let scratch = copying(&topic, ", start: latest");
    let mut running = scratch.spawn(&RUN);
    running.wait_until("its start is committed", |_| is_committed(&topic, &topic.name));
    answer(admin().create_partitions([&NewPartitions::new(&topic.name, 3)], &AdminOptions::new())).unwrap()
        [0]
    .as_ref()
    .unwrap();
    let producer: BaseProducer = client_config().create().unwrap();
    wait_until("the new partitions have leaders", || {
        producer.client().fetch_watermarks(&topic.name, 2, PATIENCE).is_ok()
    });
    for (value, partition) in numbered(0..90).zip((0..3).cycle()) {
        producer.send(BaseRecord::<(), _>::to(&topic.name).partition(partition).payload(&value)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    expect_numbers(&scratch, running, 0..90);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k6_every_compression_codec_is_read() {
    let topic = Topic::fresh("compressed", 1);
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(1000)) {
        let producer =
            client_config().set("compression.codec", codec).set("linger.ms", "100").create().unwrap();
        send_all(&producer, &topic, numbered(first..first + 1000));
    }
    let scratch = copying(&topic, "");
    expect_numbers(&scratch, scratch.spawn(&RUN), 0..4000);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn arrivals_are_measured_while_the_reader_is_held_back() {
    let (topic, service) = (Topic::fresh("held", 2), Service::owners(Duration::from_millis(200)));
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, fields: {{n: int64}}}}}}
bolts: {{slow: {{type: http_lookup, from: in, url: '{}/owners/{{n}}', fields: {{owner: string}}}}}}
sinks: {{out: {{type: count, from: slow}}}}",
        at(&topic),
        service.url()
    ));
    let (running, _) = start_here(&scratch);
    topic.produce(numbered(0..10_000));
    wait_until("the lookup is at work", || service.requests() > 2);
    topic.produce(numbered(10_000..20_000));
    let mut handle = running.handle();
    wait_until("the backlog and its age show", || {
        let sample = handle.sample().unwrap();
        assert!(!sample.sources[0].bulk && sample.backlog() <= 20_000);
        sample.backlog() > 15_000 && sample.latency.p99_ms > 2000.0
    });
}
