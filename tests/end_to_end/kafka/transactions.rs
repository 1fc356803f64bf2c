//! Exactly once to topics, as a reader of committed records sees it.

use rdkafka::admin::AdminOptions;
use xtask::kafka::{Broker, Distribution};

use super::{admin, answer, at, sorted_numbers, stop};
use crate::exactly_once::{
    AT_LEAST_ONCE, FAST, RECORDS, SLOW, kill_at, kill_everywhere, numbers, table_so_far,
    wake_after_take_over, whole_table,
};
use crate::support::broker::{Topic, brokers};
use crate::support::{PATIENCE, Scratch, wait_until};

const TABLE: &str = "table: {type: file, from: in, path: out.csv, format: csv}";

/// Another spelling of the broker's address, which the planner takes for another cluster.
pub fn second_cluster() -> String {
    let (host, port) =
        brokers().rsplit_once(':').map(|(host, port)| (host.to_owned(), port.to_owned())).unwrap();
    format!("{}:{port}", if host == "localhost" { "127.0.0.1" } else { "localhost" })
}

/// The topics in which one topology notes its commits. They are deleted when it is dropped.
pub struct Markers(String);

impl Markers {
    /// Writes `topology.yaml` under a name that no other test has.
    pub fn of_new_topology(scratch: &Scratch, body: &str) -> Self {
        let folder = scratch.path("").file_name().unwrap().to_string_lossy().replace('.', "");
        scratch.write("topology.yaml", format!("version: 1\nname: {folder}\n{body}\n"));
        Self(format!("orientstream-{folder}-"))
    }

    fn topics(&self) -> Vec<String> {
        let metadata = admin().inner().fetch_metadata(None, PATIENCE).unwrap();
        let names = metadata.topics().iter().map(|topic| topic.name().to_owned());
        names.filter(|name| name.starts_with(&self.0)).collect()
    }
}

impl Drop for Markers {
    fn drop(&mut self) {
        for topic in self.topics() {
            let _ = answer(admin().delete_topics(&[&topic], &AdminOptions::new()));
        }
    }
}

/// The numbers go to a topic on each of `clusters`, and to a table.
struct Job {
    scratch: Scratch,
    topics: Vec<Topic>,
    markers: Markers,
}

impl Job {
    fn new(clusters: &[String]) -> Self {
        let (scratch, topics) =
            (Scratch::new(), Vec::from_iter(clusters.iter().map(|_| Topic::fresh("once", 3))));
        let sink = |(index, (brokers, topic)): (usize, (&String, &Topic))| {
            let keys = if index == 1 { ", key: n, parallelism: 2" } else { "" };
            format!(
                "  topic{index}: {{type: kafka, brokers: '{brokers}', topic: {}, from: in{keys}}}\n",
                topic.name
            )
        };
        let sinks: String = clusters.iter().zip(&topics).enumerate().map(sink).collect();
        let markers =
            Markers::of_new_topology(&scratch, &format!("{}\nsinks:\n{sinks}  {TABLE}", numbers(&scratch)));
        Self { scratch, topics, markers }
    }

    fn assert_nothing_is_repeated(&self) {
        assert!(whole_table().starts_with(&table_so_far(&self.scratch)));
        for topic in &self.topics {
            let numbers = sorted_numbers(&topic.rows());
            assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
        }
    }

    #[track_caller]
    fn assert_finishes(&self, flags: &[&str]) {
        self.scratch.run(&[&FAST, flags].concat()).succeeds();
        assert!(table_so_far(&self.scratch) == whole_table());
        for topic in &self.topics {
            // A commit returns before the partitions have been told of it.
            wait_until("the last commit shows", || topic.rows().len() >= RECORDS as usize);
            assert!(
                sorted_numbers(&topic.rows()) == Vec::from_iter(0..RECORDS),
                "{} rows",
                topic.rows().len()
            );
        }
    }

    fn survives_kills(&self) {
        kill_at(&self.scratch, &[], "published", 1);
        kill_everywhere(&self.scratch, 4, || self.assert_nothing_is_repeated());
        assert!(self.topics.iter().all(|topic| !topic.rows().is_empty()));
        self.assert_finishes(&[]);
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_topic_and_a_file_get_each_result_once_through_kills() {
    let job = Job::new(&[brokers()]);
    job.survives_kills();
    job.assert_finishes(&[]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn two_topics_share_a_transaction_through_kills() {
    let job = Job::new(&[brokers(), brokers()]);
    job.survives_kills();
    assert_eq!(job.markers.topics().len(), 1);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_second_cluster_gets_each_result_once_through_kills() {
    let job = Job::new(&[brokers(), second_cluster()]);
    job.survives_kills();
    assert_eq!(job.markers.topics().len(), 2);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_paused_process_that_wakes_after_a_take_over_commits_nothing() {
    let job = Job::new(&[brokers(), second_cluster()]);
    for step in ["prepared", "published", "decided"] {
        wake_after_take_over(&job.scratch, step, || table_so_far(&job.scratch).len());
        job.assert_nothing_is_repeated();
    }
    job.assert_finishes(&[]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_run_that_is_at_least_once_settles_what_a_crash_left() {
    for step in ["published", "decided"] {
        let job = Job::new(&[brokers(), second_cluster()]);
        kill_at(&job.scratch, &[], step, 4);
        let mut running = job.scratch.spawn(&[&SLOW[..], &AT_LEAST_ONCE].concat());
        let before = table_so_far(&job.scratch).len();
        running.wait_until("it writes", |_| table_so_far(&job.scratch).len() > before + 200);
        stop(running);
        job.scratch.run(&FAST).succeeds();
        for topic in &job.topics {
            wait_until("every number is there", || {
                let mut numbers = sorted_numbers(&topic.rows());
                numbers.dedup();
                numbers == Vec::from_iter(0..RECORDS)
            });
        }
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_savepoint_repeats_nothing_that_a_second_cluster_has_committed() {
    let job = Job::new(&[brokers(), second_cluster()]);
    kill_at(&job.scratch, &[], "committed", 4);
    job.scratch.run(&["savepoint", "take", "last", "--state-dir", "state"]).succeeds();
    let committed = table_so_far(&job.scratch).lines().count() as i64 - 1;
    job.scratch.run(&[&FAST[..], &["--from-savepoint", "last"]].concat()).succeeds();
    // Whatever the savepoint makes both topics repeat, the second repeats no more than the first.
    let whole =
        |topic: &Topic| Some(sorted_numbers(&topic.rows())).filter(|it| it.last() == Some(&(RECORDS - 1)));
    wait_until("both are complete", || job.topics.iter().all(|topic| whole(topic).is_some()));
    assert!(committed > 0 && whole(&job.topics[0]) == whole(&job.topics[1]));
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn records_that_the_topic_refuses_end_the_run_without_restarts() {
    let (scratch, topic) = (Scratch::new(), Topic::fresh("set", 1).with("cleanup.policy", "compact"));
    let sinks = format!("sinks: {{out: {{{}, from: in}}}}", at(&topic));
    let _markers = Markers::of_new_topology(&scratch, &format!("{}\n{sinks}", numbers(&scratch)));
    let said = scratch.run(&SLOW).exits_with(1).says("every record needs a `key`").stderr;
    assert!(!said.contains("restarting"), "{said}");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_broker_that_is_killed_is_waited_for() {
    let distribution = Distribution::fetch().unwrap();
    let mut broker = Broker::start_temporary(&distribution).unwrap();
    let (scratch, address) = (Scratch::new(), broker.address());
    let mut create = distribution.java("org.apache.kafka.tools.TopicCommand");
    create.args(["--bootstrap-server", &address, "--create", "--topic", "out", "--partitions", "3"]);
    assert!(create.output().unwrap().status.success());
    let kafka = format!("type: kafka, brokers: '{address}', topic: out");
    let sinks = format!("sinks:\n  out: {{{kafka}, from: in}}\n  {TABLE}");
    scratch.write("topology.yaml", format!("version: 1\nname: test\n{}\n{sinks}", numbers(&scratch)));

    let mut running = scratch.spawn(&SLOW);
    running.wait_until("it commits", |_| table_so_far(&scratch).len() > 20);
    broker.kill();
    running.wait_until("it raises an alarm", |it| it.stderr().contains("the stream waits"));
    let before = table_so_far(&scratch).len();
    broker.restart(&distribution).unwrap();
    running.wait_until("it commits again", |_| table_so_far(&scratch).len() > before);
    stop(running);
    scratch.run(&FAST).succeeds();

    let reader = format!(
        "spouts: {{in: {{{kafka}, fields: {{n: int64}}}}}}\nsinks: {{out: {{type: file, from: in, path: read.jsonl}}}}"
    );
    scratch.manifest(&reader);
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.wait_until("all is read", |_| {
        scratch.lines_so_far("read.jsonl").lines().count() >= RECORDS as usize
    });
    stop(running);
    assert!(sorted_numbers(&scratch.rows("read.jsonl")) == Vec::from_iter(0..RECORDS));
}
