//! The topic in which the sidecar gives orders and the workers report. Nothing that a result depends on goes through
//! it, so a message may be lost.

use std::time::{Duration, Instant};

use orientstream_components::Closing;
use orientstream_runtime::Failure;
use orientstream_spec::{Configuration, Machine, Sample};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{Message as _, Offset, TopicPartitionList};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Job, Run};

const VERSION: u32 = 1;
const ORDERS: i32 = 0;
const REPORTS: i32 = 1;
const PLEAS: i32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Rises with each, and with each new sidecar.
    pub number: u64,
    pub configuration: Configuration,
    /// Workers that are to leave, and that the launcher cannot reach.
    pub dismissed: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub worker: String,
    /// Tells workers apart that were given one name.
    pub instance: u64,
    pub machine: Machine,
    /// The number of the order that it has carried out, or 0.
    pub order: u64,
    /// Its last second. Its one entry in `workers` has its partitions.
    pub sample: Sample,
    pub warnings: Vec<String>,
    pub is_last: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum ToWorkers {
    Order(Order),
    /// From a worker that is far behind: all spouts are to stop reading for a moment.
    Plea {
        behind: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    message: T,
}

fn unwrap<T: DeserializeOwned>(payload: &[u8]) -> Option<T> {
    let Envelope { version, message } = serde_json::from_slice(payload).ok()?;
    (version == VERSION).then_some(message)
}

/// One end of the topic: it writes orders and reads reports, or the reverse.
pub struct Channel {
    topic: String,
    writes: i32,
    producer: Closing<ThreadedProducer<DefaultProducerContext>>,
    consumer: Closing<BaseConsumer>,
}

impl Channel {
    /// It first hears the last order that was given.
    pub fn of_worker(job: &Job, run: &Run) -> Result<Self, Failure> {
        Self::open(job, run, REPORTS, &[(ORDERS, Offset::OffsetTail(1)), (PLEAS, Offset::End)])
    }

    /// The one that the workers follow, if a sidecar has given any.
    pub fn last_order(job: &Job, run: &Run) -> Result<Option<Order>, Failure> {
        const PATIENCE: Duration = Duration::from_secs(10);
        let orders = Self::open(job, run, REPORTS, &[(ORDERS, Offset::OffsetTail(1))])?;
        let edges = orders.consumer.fetch_watermarks(&orders.topic, ORDERS, PATIENCE);
        Ok(if edges.is_ok_and(|(first, end)| first == end) { None } else { orders.receive(PATIENCE) })
    }

    pub fn of_sidecar(job: &Job, run: &Run) -> Result<Self, Failure> {
        Self::open(job, run, ORDERS, &[(REPORTS, Offset::End)])
    }

    fn open(job: &Job, run: &Run, writes: i32, reads: &[(i32, Offset)]) -> Result<Self, Failure> {
        let (backbone, topic) = (&job.backbone, run.topics.control());
        let open = || {
            // A report that comes after an outage would only mislead.
            let writing = [("message.timeout.ms", "3000"), ("linger.ms", "0"), ("compression.type", "lz4")];
            let reading =
                [("group.id", &*topic), ("enable.auto.commit", "false"), ("auto.offset.reset", "earliest")];
            let consumer: BaseConsumer = backbone.client_config(&reading).create()?;
            let mut assignment = TopicPartitionList::new();
            reads.iter().try_for_each(|(partition, from)| {
                assignment.add_partition_offset(&topic, *partition, *from)
            })?;
            consumer.assign(&assignment)?;
            Ok((backbone.client_config(&writing).create()?, consumer))
        };
        let (producer, consumer) = open().map_err(|error| backbone.no_client(error))?;
        Ok(Self { topic, writes, producer: Closing::new(producer), consumer: Closing::new(consumer) })
    }

    /// The topic keeps the last message of each `key`.
    pub fn send(&self, key: &str, message: &impl Serialize) {
        self.send_to(self.writes, key, message);
    }

    pub fn plead(&self, worker: &str) {
        self.send_to(PLEAS, "plea", &ToWorkers::Plea { behind: worker.to_owned() });
    }

    fn send_to(&self, partition: i32, key: &str, message: &impl Serialize) {
        let text = serde_json::to_vec(&Envelope { version: VERSION, message }).expect("it is plain data");
        let _ = self.producer.send(BaseRecord::to(&self.topic).partition(partition).key(key).payload(&text));
    }

    pub fn flush(&self) {
        let _ = self.producer.flush(Duration::from_secs(1));
    }

    /// Passes over what it cannot read, such as a later release's.
    pub fn receive<T: DeserializeOwned>(&self, wait: Duration) -> Option<T> {
        let deadline = Instant::now() + wait;
        loop {
            let record = self.consumer.poll(deadline.saturating_duration_since(Instant::now()))?.ok();
            if let Some(message) = record.and_then(|it| unwrap(it.payload()?)) {
                return Some(message);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_format_1_are_read_and_later_ones_passed_over() {
        let lines = Vec::from_iter(include_str!("control-1.jsonl").lines().map(str::as_bytes));
        let Some(ToWorkers::Order(order)) = unwrap(lines[0]) else { panic!("no order") };
        assert_eq!((order.number, order.configuration.workers, order.dismissed), (7, 2, vec!["c".into()]));
        assert!(matches!(unwrap(lines[1]), Some(ToWorkers::Plea { behind }) if behind == "b"));
        let report: Report = unwrap(lines[2]).unwrap();
        assert_eq!((&*report.worker, report.order, report.sample.rate()), ("a", 7, 100.0));
        assert!(unwrap::<ToWorkers>(br#"{"version":2,"message":{"behind":"b"}}"#).is_none());
    }
}
