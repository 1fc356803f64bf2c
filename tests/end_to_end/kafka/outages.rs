//! Brokers that cannot be reached. Outages are made on librdkafka's mock cluster, because other tests share
//! the real broker.

use std::net::TcpListener;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::{RUN, numbered, sorted_numbers, stop, topology};
use crate::support::PATIENCE;

#[test]
fn an_unreachable_broker_is_named_and_the_client_keeps_quiet() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (kafka, file) =
        (format!("type: kafka, brokers: '{closed}', topic: a"), "type: file, path: '-'".to_owned());
    for (spout, sink) in [(&kafka, &file), (&file, &kafka)] {
        let scratch = topology(&format!(
            "spouts: {{in: {{{spout}, format: lines}}}}\nsinks: {{out: {{{sink}, from: in}}}}"
        ));
        let run =
            scratch.run(&RUN).exits_with(1).says(&format!("cannot reach Kafka at {closed}")).says("refused");
        assert_eq!(run.stderr.matches("refused").count(), 1, "{}", run.stderr);
    }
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
