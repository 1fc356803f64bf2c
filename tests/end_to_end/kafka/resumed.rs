//! A spout that goes on from its checkpoint, whatever has happened to the topic.

use std::ops::Range;

use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use rustix::process::Signal;

use super::spout::{is_committed, send_all};
use super::{admin, answer, at, numbered, sorted_numbers, stop, topology};
use crate::support::broker::{Topic, client_config};
use crate::support::{Finished, PATIENCE, Running, Scratch, parse_rows, wait_until};

const RESUME: [&str; 4] = ["run", "topology.yaml", "--state-dir", "state"];
const DROP: [&str; 6] = ["run", "topology.yaml", "--state-dir", "state", "--drop-state", "in"];

/// Copies `topic` to standard output and counts it in `count.jsonl`. `keys` each follow a comma.
fn components(topic: &Topic, keys: &str) -> String {
    format!(
        "spouts: {{in: {{{}, group: {}, fields: {{n: int64}}{keys}}}}}
bolts: {{count: {{type: aggregate, from: in, compute: {{records: count(*)}}}}}}
sinks:
  out: {{type: file, from: in, path: '-'}}
  total: {{type: file, from: count, path: count.jsonl}}
checkpoints: {{interval: 50ms}}",
        at(topic),
        topic.name
    )
}

fn edit(scratch: &Scratch, topic: &Topic, keys: &str) {
    scratch.write("topology.yaml", format!("version: 1\nname: test\n{}", components(topic, keys)));
}

#[track_caller]
pub fn expect(mut running: Running, numbers: impl IntoIterator<Item = i64>) -> Finished {
    let numbers = Vec::from_iter(numbers);
    running.wait_until("all is copied", |it| it.stdout().lines().count() >= numbers.len());
    let finished = stop(running);
    assert_eq!(sorted_numbers(&parse_rows(&finished.stdout)), numbers);
    finished
}

fn counted(scratch: &Scratch) -> i64 {
    scratch.rows("count.jsonl").last().unwrap()["records"].as_i64().unwrap()
}

pub fn send_to(topic: &Topic, partition: i32, numbers: Range<i64>) {
    let producer: BaseProducer = client_config().create().unwrap();
    wait_until("the partition has a leader", || {
        producer.client().fetch_watermarks(&topic.name, partition, PATIENCE).is_ok()
    });
    for value in numbered(numbers) {
        producer.send(BaseRecord::<(), _>::to(&topic.name).partition(partition).payload(&value)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_checkpoint_decides_where_reading_starts_and_the_first_one_pins_latest() {
    let topic = Topic::fresh("pinned", 3);
    topic.produce(numbered(0..10));
    let scratch = topology(&components(&topic, ", start: group"));
    scratch.run(&RESUME).exits_with(2).says("there is no checkpoint of the state");
    edit(&scratch, &topic, ", start: latest");
    assert!(scratch.spawn_with_fault(&RESUME, "kill:committed:1").wait_unless_killed().is_none());
    for (start, numbers) in [("latest", 10..20), ("earliest", 20..30), ("group", 30..40)] {
        topic.produce(numbered(numbers.clone()));
        edit(&scratch, &topic, &format!(", start: {start}"));
        expect(scratch.spawn(&RESUME), numbers);
    }
    assert_eq!(counted(&scratch), 30);

    let other = Topic::fresh("other", 3);
    edit(&scratch, &other, "");
    scratch.run(&RESUME).says(&topic.name).says(&other.name).says("--drop-state in");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k1_a_checkpoint_passes_gaps_and_waits_at_an_open_transaction() {
    let topic = Topic::fresh("gaps", 1);
    let producer: BaseProducer = client_config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    let begin = |numbers| {
        producer.begin_transaction().unwrap();
        send_all(&producer, &topic, numbered(numbers));
    };
    begin(0..10);
    producer.commit_transaction(PATIENCE).unwrap();
    begin(100..110);
    producer.abort_transaction(PATIENCE).unwrap();
    let scratch = topology(&components(&topic, ""));
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("the last marker is committed", |_| {
        topic.end_offsets().unwrap() == [22] && is_committed(&topic, &topic.name)
    });
    begin(10..20);
    expect(running, 0..10);

    producer.commit_transaction(PATIENCE).unwrap();
    expect(scratch.spawn(&RESUME), 10..20);
    assert_eq!(counted(&scratch), 20);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k2_a_checkpoint_moves_past_records_that_are_all_filtered_out() {
    let topic = Topic::fresh("unseen", 2);
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, group: {}, fields: {{n: int64}}}}}}
bolts: {{few: {{type: filter, from: in, where: n >= 500}}}}
sinks: {{out: {{type: file, from: few, path: '-'}}}}",
        at(&topic),
        topic.name
    ));
    topic.produce(numbered(0..500));
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("the end is committed", |_| is_committed(&topic, &topic.name));
    running.signal(Signal::KILL);
    assert!(running.wait_unless_killed().is_none());

    topic.produce(numbered(500..502));
    expect(scratch.spawn(&[&RESUME[..], &["--report", "report.json"]].concat()), 500..502);
    assert_eq!(scratch.json("report.json")["records_in"], 2);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k3_a_stored_offset_that_has_expired_stops_the_run_until_it_is_given_up() {
    let topic = Topic::fresh("retained", 2);
    topic.produce(numbered(0..20));
    let scratch = topology(&components(&topic, ""));
    expect(scratch.spawn(&RESUME), 0..20);

    send_to(&topic, 0, 20..30);
    send_to(&topic, 1, 30..70);
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&topic.name, 1, Offset::Offset(35)).unwrap();
    answer(admin().delete_records(&before, &AdminOptions::new().operation_timeout(Some(PATIENCE / 6))))
        .unwrap();
    let run =
        scratch.run(&RESUME).exits_with(1).says("offset 10 is gone from partition 1").says("--drop-state in");
    assert_eq!((run.stderr.matches("25 offsets were deleted").count(), &*run.stdout), (1, ""));

    expect(scratch.spawn(&DROP), (20..30).chain(55..70)).says("25 offsets");
    assert_eq!(counted(&scratch), 45);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k4_partitions_added_between_runs_are_read_from_their_start() {
    let topic = Topic::fresh("widened", 1);
    let scratch = topology(&components(&topic, ", start: latest"));
    let widen = |count| {
        let added = answer(
            admin().create_partitions([&NewPartitions::new(&topic.name, count)], &AdminOptions::new()),
        );
        assert!(added.unwrap()[0].is_ok());
    };
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("its start is committed", |_| is_committed(&topic, &topic.name));
    widen(2);
    send_to(&topic, 1, 0..10);
    expect(running, 0..10);

    widen(3);
    send_to(&topic, 1, 10..20);
    send_to(&topic, 2, 20..30);
    expect(scratch.spawn(&RESUME), 10..30);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k6_compressed_batches_are_read_once_through_a_kill() {
    let topic = Topic::fresh("packed", 1);
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(1000)) {
        let producer =
            client_config().set("compression.codec", codec).set("linger.ms", "500").create().unwrap();
        send_all(&producer, &topic, numbered(first..first + 1000));
    }
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, group: {}, fields: {{n: int64}}}}}}
sinks: {{out: {{type: file, from: in, path: out.jsonl}}}}
checkpoints: {{interval: 1ms}}",
        at(&topic),
        topic.name
    ));
    assert!(scratch.spawn_with_fault(&RESUME, "kill:committed:2").wait_unless_killed().is_none());
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("the end is committed", |_| is_committed(&topic, &topic.name));
    stop(running);
    assert_eq!(sorted_numbers(&scratch.rows("out.jsonl")), Vec::from_iter(0..4000));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_topic_that_was_created_again_is_not_taken_for_the_old_one() {
    let topic = Topic::fresh("reborn", 1);
    topic.produce(numbered(0..10));
    let (scratch, name) = (topology(&components(&topic, "")), topic.name.clone());
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("the end is committed", |_| is_committed(&topic, &name));

    drop(topic);
    let topic = Topic::named(&name, 1);
    running.wait().exits_with(1).says("--drop-state in");
    topic.produce(numbered(10..40));
    scratch.run(&RESUME).exits_with(1).says("deleted and created again").says("--drop-state in");
    expect(scratch.spawn(&DROP), 10..40);
    assert_eq!(counted(&scratch), 40);
}
