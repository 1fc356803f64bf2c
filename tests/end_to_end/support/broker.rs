//! Topics on the broker that `ORIENTSTREAM_TEST_BROKERS` names.

use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(10);

/// The broker's address. Without one the test fails, since it would otherwise pass unrun.
pub fn brokers() -> String {
    std::env::var("ORIENTSTREAM_TEST_BROKERS")
        .expect("this test needs Kafka: run `cargo xtask test`, or set ORIENTSTREAM_TEST_BROKERS")
}

pub fn client_config() -> ClientConfig {
    config_for(&brokers())
}

pub fn config_for(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers);
    config
}

/// A consumer of all that is committed, which itself commits nothing.
pub fn reader(config: &mut ClientConfig, topic: &str, partitions: i32, from: Offset) -> BaseConsumer {
    config
        .set("group.id", "tests")
        .set("enable.auto.commit", "false")
        .set("isolation.level", "read_committed");
    let (consumer, mut all): (BaseConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
    (0..partitions).for_each(|partition| all.add_partition_offset(topic, partition, from).unwrap());
    consumer.assign(&all).unwrap();
    consumer
}

#[derive(Debug)]
pub struct Record {
    pub partition: i32,
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
    pub millis: Option<i64>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// It is deleted when dropped, so that tests can be run again on the same broker.
pub struct Topic {
    pub name: String,
    brokers: String,
    partitions: i32,
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Topic {
    /// A new topic whose name starts with `prefix`.
    pub fn fresh(prefix: &str, partitions: i32) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
        Self::named(&format!("{prefix}-{now}-{}", MADE.fetch_add(1, Ordering::Relaxed)), partitions)
    }

    /// For a manifest that fixes its topic's name. It fails if the topic exists.
    pub fn named(name: &str, partitions: i32) -> Self {
        Self::at(&brokers(), name, partitions)
    }

    /// On a broker of the test's own.
    pub fn at(brokers: &str, name: &str, partitions: i32) -> Self {
        let new = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        let results = answer(admin_of(brokers).create_topics([&new], &admin_options())).unwrap();
        assert!(results[0].is_ok(), "cannot create a topic: {results:?}");
        let producer = config_for(brokers).set("enable.idempotence", "true").create().unwrap();
        let topic = Self { name: name.to_owned(), brokers: brokers.to_owned(), partitions, producer };
        let deadline = Instant::now() + PATIENCE;
        while topic.end_offsets().is_err() {
            assert!(Instant::now() < deadline, "the partitions of {name} have no leader");
            std::thread::sleep(PAUSE);
        }
        topic
    }

    /// With this as its one setting.
    pub fn with(self, key: &str, value: &str) -> Self {
        let (admin, options, topic) =
            (admin_of(&self.brokers), admin_options(), ResourceSpecifier::Topic(&self.name));
        answer(admin.alter_configs([&AlterConfig::new(topic).set(key, value)], &options)).unwrap();
        super::wait_until("the setting is in force", || {
            let described = answer(admin.describe_configs([&topic], &options)).unwrap().remove(0).unwrap();
            described.get(key).unwrap().value.as_deref() == Some(value)
        });
        self
    }

    /// Deals the values out to the partitions in turn, and returns when they are delivered.
    pub fn produce(&self, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        for (value, partition) in values.into_iter().zip((0..self.partitions).cycle()) {
            self.send(partition, Some(value.as_ref()));
        }
        self.flush();
    }

    /// Queues one record, or a tombstone, and does not wait for its delivery.
    pub fn send(&self, partition: i32, value: Option<&[u8]>) {
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.name).partition(partition);
        record.payload = value;
        self.send_record(record);
    }

    pub fn send_record(&self, record: BaseRecord<[u8], [u8]>) {
        // The queue may be full.
        if let Err((_, record)) = self.producer.send(record) {
            self.flush();
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
    }

    pub fn flush(&self) {
        self.producer.flush(PATIENCE).unwrap();
    }

    /// All that is committed now, in order within each partition.
    pub fn consume_all(&self) -> Vec<Record> {
        let mut config = config_for(&self.brokers);
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10");
        let consumer = reader(&mut config, &self.name, self.partitions, Offset::Beginning);
        let mut unfinished: Vec<i32> = (0..self.partitions).collect();
        let mut records = Vec::new();
        while !unfinished.is_empty() {
            match consumer.poll(PATIENCE).expect("the broker does not answer") {
                Ok(message) => records.push(Record {
                    partition: message.partition(),
                    key: message.key().map(<[u8]>::to_vec),
                    value: message.payload().map(<[u8]>::to_vec),
                    millis: message.timestamp().to_millis(),
                    headers: (message.headers().into_iter().flat_map(Headers::iter))
                        .map(|header| (header.key.to_owned(), header.value.map(<[u8]>::to_vec)))
                        .collect(),
                }),
                Err(KafkaError::PartitionEOF(partition)) => unfinished.retain(|it| *it != partition),
                Err(error) => panic!("cannot read {}: {error}", self.name),
            }
        }
        records
    }

    /// The values of [`Topic::consume_all`] as JSON, without tombstones.
    pub fn rows(&self) -> Vec<Value> {
        let values = self.consume_all().into_iter().filter_map(|record| record.value);
        values.map(|value| serde_json::from_slice(&value).unwrap()).collect()
    }

    /// Asks for the group's offset in each partition, if it has one.
    pub fn committed_by(&self, group: &str) -> impl Fn() -> Result<Vec<Option<i64>>, KafkaError> {
        let consumer: BaseConsumer = config_for(&self.brokers).set("group.id", group).create().unwrap();
        move || {
            let mut asked = TopicPartitionList::new();
            asked.add_partition_range(&self.name, 0, self.partitions - 1);
            let answer = consumer.committed_offsets(asked, PATIENCE)?;
            Ok(answer.elements().iter().map(|it| it.offset().to_raw().filter(|it| *it >= 0)).collect())
        }
    }

    pub fn end_offsets(&self) -> Result<Vec<i64>, KafkaError> {
        let end = |partition| Ok(self.producer.client().fetch_watermarks(&self.name, partition, PATIENCE)?.1);
        (0..self.partitions).map(end).collect()
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        delete_topic(&self.brokers, &self.name);
    }
}

pub fn delete_topic(brokers: &str, name: &str) {
    let _ = answer(admin_of(brokers).delete_topics(&[name], &admin_options()));
}

pub fn admin() -> AdminClient<DefaultClientContext> {
    admin_of(&brokers())
}

fn admin_of(brokers: &str) -> AdminClient<DefaultClientContext> {
    config_for(brokers).create().unwrap()
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

/// The admin client's own thread does the work, so its futures need no executor.
pub fn answer<T>(future: impl Future<Output = T>) -> T {
    let (mut future, mut polled) = (pin!(future), Poll::Pending);
    super::wait_until("the broker answers", || {
        polled = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        polled.is_ready()
    });
    let Poll::Ready(answer) = polled else { unreachable!() };
    answer
}
