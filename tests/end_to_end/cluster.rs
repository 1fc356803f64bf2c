//! Many processes that share a topology. `chaos` has them under faults.

mod event_time;
mod kubernetes;
mod lifecycle;
mod refusals;
mod skew;
mod tuning;

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rustix::process::Signal;

use crate::support::broker::{Topic, brokers, client_config};
use crate::support::{Running, Scratch};

const WORKER: [&str; 4] = ["worker", "m.yaml", "--state-dir=state", "--session-timeout=3s"];

/// A topology between two new topics, whose own topics are removed with it.
struct Shared {
    scratch: Scratch,
    input: Topic,
    output: Topic,
}

impl Shared {
    /// `spout` has the spout's other keys, and the last of `bolts` is called `last`.
    fn new(input_partitions: i32, spout: &str, bolts: &str) -> Self {
        let this = Self {
            scratch: Scratch::new(),
            input: Topic::fresh("in", input_partitions),
            output: Topic::fresh("out", 2),
        };
        let kafka = |topic: &Topic| format!("type: kafka, brokers: '{}', topic: {}", brokers(), topic.name);
        let (name, input, output) = (&this.input.name, kafka(&this.input), kafka(&this.output));
        let manifest = format!(
            "version: 1\nname: {name}\nspouts:\n  in: {{{input}, {spout}}}\nbolts:\n{bolts}\nsinks:\n  out: {{{output}, from: last}}\n"
        );
        this.scratch.write("m.yaml", manifest);
        this
    }

    fn counting() -> Self {
        let count = "{type: aggregate, from: in, group_by: [line], compute: {count: count(*)}}";
        Self::new(3, "format: lines", &format!("  last: {count}"))
    }

    fn worker(&self, flags: &[&str]) -> Running {
        self.scratch.spawn(&[&WORKER, flags].concat())
    }

    /// Each value of `key` with its last `count`.
    fn last_counts(&self, key: &str) -> BTreeMap<String, i64> {
        let entry = |row: serde_json::Value| {
            (row[key].as_str().unwrap_or_default().to_owned(), row["count"].as_i64().unwrap())
        };
        self.output.rows().into_iter().map(entry).collect()
    }

    /// Adds one to the count of each of thirty lines, and waits until all have reached `count`.
    #[track_caller]
    fn count_to(&self, count: i64, worker: &mut Running) {
        let lines = || (0..30).map(|number| format!("line {number}"));
        self.input.produce(lines());
        let expected = BTreeMap::from_iter(lines().map(|line| (line, count)));
        worker.wait_until("the counts are there", |_| {
            let counts = self.last_counts("line");
            assert!(counts.values().all(|it| *it <= count), "{counts:?}");
            counts == expected
        });
    }

    /// What follows the topology's name and the run's.
    fn own_topics(&self) -> BTreeMap<String, String> {
        let client: BaseConsumer = client_config().create().unwrap();
        let (metadata, start) = (
            client.fetch_metadata(None, Duration::from_secs(60)).unwrap(),
            format!("orientstream-{}-", self.input.name),
        );
        let own = |name: &str| Some((name.strip_prefix(&start)?.get(17..)?.to_owned(), name.to_owned()));
        metadata.topics().iter().filter_map(|topic| own(topic.name())).collect()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.own_topics()
            .into_values()
            .for_each(|name| crate::support::broker::delete_topic(&brokers(), &name));
    }
}

fn stop(process: Running) -> crate::support::Finished {
    process.signal(Signal::TERM);
    process.wait().succeeds()
}
