//! The Kafka spout and sink. What is marked as needing Kafka runs on a real broker.

mod avro;
mod event_time;
mod metadata;
mod outages;
mod redeploys;
mod registry;
mod resumed;
mod secured;
mod sink;
mod spout;
mod topics;
mod transactions;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use orientstream_components::{Options, load_bytes};
use orientstream_datasets::Dataset;
use orientstream_runtime::Topology;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::broker::{Topic, admin, answer, brokers};
use crate::support::{Finished, Running, Scratch, counts, example, generate, parse_rows};

const RUN: [&str; 4] = ["run", "topology.yaml", "--report", "report.json"];

fn numbered(numbers: Range<i64>) -> impl Iterator<Item = String> {
    numbers.map(|number| json!({"n": number}).to_string())
}

fn sorted_numbers(rows: &[Value]) -> Vec<i64> {
    let mut numbers: Vec<i64> = rows.iter().map(|row| row["n"].as_i64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

/// The keys that say where a spout or a sink finds `topic`.
fn at(topic: &Topic) -> String {
    format!("type: kafka, brokers: '{}', topic: {}", brokers(), topic.name)
}

/// A folder whose `topology.yaml` has these components.
fn topology(components: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("topology.yaml", format!("version: 1\nname: test\n{components}"));
    scratch
}

/// Runs a folder's topology in this process, and gathers its warnings.
fn start_here(scratch: &Scratch) -> (Topology, Arc<Mutex<String>>) {
    let manifest = scratch.read("topology.yaml");
    let loaded = load_bytes(manifest.as_bytes(), &scratch.path("topology.yaml"), &Options::default());
    let plan = loaded.unwrap_or_else(|rejected| panic!("{rejected}")).plan;
    let warnings = Arc::new(Mutex::new(String::new()));
    let gathered = warnings.clone();
    let notify = Arc::new(move |line: &str| gathered.lock().unwrap().extend([line, "\n"]));
    (Topology::start(plan, notify).unwrap(), warnings)
}

#[track_caller]
fn stop(running: Running) -> Finished {
    running.signal(Signal::INT);
    running.wait().succeeds()
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_log_counts_example_equals_an_independent_count() {
    let (input, output) = (Topic::named("logs", 7), Topic::named("log-counts", 3));
    let logs = generate(Dataset::Logs, 1, None, 60_000);
    let mut expected = BTreeMap::new();
    for log in parse_rows(&logs) {
        if let Some(severity @ ("error" | "warning")) = log["severity"].as_str() {
            *expected.entry(format!("{severity}/{}", log["code"])).or_insert(0) += 1;
        }
    }
    assert!(expected.len() > 2);

    input.produce(logs.lines().take(40_000));
    let scratch = Scratch::new();
    let (manifest, brokers) = (example("log-counts-kafka.yaml"), format!("brokers={}", brokers()));
    let mut running = scratch.spawn(&["run", &manifest, "--set", &brokers, "--report", "report.json"]);
    running.wait_until("the backlog is counted", |_| !output.rows().is_empty());
    input.produce(logs.lines().skip(40_000));
    let counted = || counts(&output.rows(), &["severity", "code"], "messages");
    running.wait_until("the counts are complete", |_| counted() == expected);
    stop(running);

    assert_eq!(counted(), expected);
    for record in output.consume_all() {
        let [key, value] =
            [record.key, record.value].map(|it| serde_json::from_slice::<Value>(&it.unwrap()).unwrap());
        assert_eq!(key, json!({"severity": value["severity"], "code": value["code"]}));
    }
}

#[test]
fn wrong_keys_are_all_reported_without_a_connection() {
    let scratch = topology(
        "spouts:
  port: {type: kafka, brokers: 'localhost:http', topic: 'a b', format: lines}
  resumed: {type: kafka, brokers: 'localhost:1', topic: a, format: lines, start: group}
bolts:
  counts: {type: aggregate, from: resumed, group_by: line, compute: {n: count(*)}}
sinks:
  keyed: {type: kafka, from: counts, brokers: 'localhost:1', topic: b, key: line}
  shuffled: {type: kafka, from: resumed, brokers: 'localhost:1', topic: b, key: line, grouping: shuffle}
",
    );
    let run = scratch.run(&["validate", "topology.yaml"]).exits_with(2);
    let run = run.says("`brokers` cannot be").says("`topic` cannot be").says("group's offsets");
    run.says("has a key of its own").says("could reorder a key's records");
}
