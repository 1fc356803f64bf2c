//! Brokers that cannot be reached. Other tests share the real broker, so outages are made on librdkafka's mock
//! cluster or on a broker of the test's own.

use std::net::SocketAddr;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rustix::process::Signal;
use xtask::kafka::{Broker, Distribution};

use super::{RUN, answer, numbered, sorted_numbers, stop, topology};
use crate::support::{ClosedPort, PATIENCE, Scratch};

/// One topology that reads, and one that writes, where nothing listens.
fn unreachable(closed: SocketAddr) -> [Scratch; 2] {
    let (kafka, file) =
        (format!("type: kafka, brokers: '{closed}', topic: a"), "type: file, path: '-'".to_owned());
    [(&kafka, &file), (&file, &kafka)].map(|(spout, sink)| {
        topology(&format!("spouts: {{in: {{{spout}, format: lines}}}}\nsinks: {{out: {{{sink}, from: in}}}}"))
    })
}

#[test]
fn k7_an_unreachable_broker_is_named_once_and_waited_for_until_a_signal() {
    let port = ClosedPort::reserve();
    let (both, closed) = (unreachable(port.address()), port.address());
    for mut running in both.each_ref().map(|scratch| scratch.spawn(&RUN)) {
        running.wait_until("it names the broker", |it| it.stderr().contains("Trying again"));
        running.signal(Signal::TERM);
        let run = running.wait().exits_with(1).says(&format!("cannot reach Kafka at {closed}"));
        let run = run.says(&format!("Kafka at {closed} has not answered yet"));
        assert_eq!(run.stderr.matches("refused").count(), 1, "{}", run.stderr);
    }
}

#[test]
fn k7_the_wait_for_a_broker_ends_with_the_duration() {
    let port = ClosedPort::reserve();
    let (both, closed) = (unreachable(port.address()), port.address());
    let flags = ["run", "topology.yaml", "--state-dir", "state", "--duration", "1s"];
    for running in both.each_ref().map(|scratch| scratch.spawn(&flags)) {
        running.wait().exits_with(1).says(&format!("cannot reach Kafka at {closed}"));
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn k7_a_real_broker_that_is_down_at_the_start_and_killed_under_load_loses_nothing() {
    let distribution = Distribution::fetch().unwrap();
    let mut broker = Broker::start_temporary(&distribution).unwrap();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", broker.address());
    let admin: AdminClient<_> = config.create().unwrap();
    let topic = NewTopic::new("in", 3, TopicReplication::Fixed(1));
    assert!(answer(admin.create_topics([&topic], &AdminOptions::new())).unwrap()[0].is_ok());
    let producer: ThreadedProducer<DefaultProducerContext> =
        config.set("enable.idempotence", "true").set("reconnect.backoff.max.ms", "500").create().unwrap();
    let mut sent = 0;
    let mut send = |count: i64| {
        for value in numbered(sent..sent + count) {
            producer.send(BaseRecord::to("in").key(&value).payload(&value)).unwrap();
        }
        sent += count;
        sent
    };
    send(1000);
    producer.flush(PATIENCE).unwrap();

    broker.kill();
    let scratch = topology(&format!(
        "spouts: {{in: {{type: kafka, brokers: '{}', topic: in, fields: {{n: int64}}}}}}
sinks: {{out: {{type: file, from: in, path: out.jsonl}}}}",
        broker.address()
    ));
    let copied = || scratch.lines_so_far("out.jsonl").lines().count() as i64;
    let mut running = scratch.spawn(&["run", "topology.yaml", "--state-dir", "state"]);
    running.wait_until("it names the broker", |it| it.stderr().contains("cannot reach Kafka"));
    broker.restart(&distribution).unwrap();
    running.wait_until("the backlog is copied", |_| copied() >= 1000);
    running.wait_until("it is copying under load", |_| send(5) > 0 && copied() >= 2000);

    send(5000);
    broker.kill();
    let total = send(1000);
    running.wait_until("it raises an alarm", |it| it.stderr().contains("the stream waits"));
    broker.restart(&distribution).unwrap();
    producer.flush(PATIENCE).unwrap();
    running.wait_until("all is copied", |it| copied() >= total && it.stderr().contains("answers again"));
    stop(running);
    assert!(sorted_numbers(&scratch.rows("out.jsonl")) == Vec::from_iter(0..total));
}

#[test]
fn an_outage_holds_the_sink_and_the_spout_back_and_loses_nothing() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("relay", 2, 1).unwrap();
    let relay = format!("type: kafka, brokers: '{}', topic: relay", cluster.bootstrap_servers());
    let scratch = topology(&format!(
        "spouts:
  typed: {{type: file, path: '-', format: json, fields: {{n: int64}}}}
  reader: {{{relay}, fields: {{n: int64}}}}
sinks:
  writer: {{{relay}, from: typed}}
  out: {{type: file, from: reader, path: out.jsonl}}"
    ));
    let lines = |numbers| numbered(numbers).map(|line| line + "\n").collect::<String>();
    let copied = || scratch.lines_so_far("out.jsonl").lines().count();
    let said = |stderr: String, text| {
        ["`reader`", "`writer`"]
            .map(|id| stderr.lines().filter(|it| it.contains(id) && it.contains(text)).count())
    };
    let mut running = scratch.spawn(&RUN);
    running.feed(lines(0..100));
    running.wait_until("the first records are through", |_| copied() >= 100);

    cluster.broker_down(1).unwrap();
    running.feed(lines(100..200));
    running.wait_until("both raise an alarm", |it| said(it.stderr(), "the stream waits") == [1, 1]);
    cluster.broker_up(1).unwrap();
    running.wait_until("both recover", |it| copied() >= 200 && said(it.stderr(), "answers again") == [1, 1]);
    assert_eq!(said(stop(running).stderr, "the stream waits"), [1, 1]);
    assert_eq!(sorted_numbers(&scratch.rows("out.jsonl")), Vec::from_iter(0..200));
}

#[test]
fn a_spout_stops_on_request_while_its_broker_is_down() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("in", 1, 1).unwrap();
    let brokers = cluster.bootstrap_servers();
    let producer: BaseProducer = ClientConfig::new().set("bootstrap.servers", &brokers).create().unwrap();
    producer.send(BaseRecord::<(), _>::to("in").payload("a")).unwrap();
    producer.flush(PATIENCE).unwrap();
    let scratch = topology(&format!(
        "spouts: {{in: {{type: kafka, brokers: '{brokers}', topic: in, format: lines}}}}
sinks: {{out: {{type: file, from: in, path: '-', format: lines}}}}"
    ));
    let mut running = scratch.spawn(&RUN);
    running.wait_until("the record is read", |it| it.stdout() == "a\n");
    cluster.broker_down(1).unwrap();
    running.wait_until("it raises an alarm", |it| it.stderr().contains("does not answer"));
    assert_eq!(stop(running).stdout, "a\n");
}
