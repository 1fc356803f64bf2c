//! The partition in which a transactional producer notes its last checkpoint. It has one writer, so nothing else
//! can keep a transaction open there.

use std::time::{Duration, Instant};

use orientstream_runtime::{CheckpointId, Failure};
use rdkafka::admin::{AdminClient, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::kafka::admin::{answer, options};
use crate::kafka::{LastError, OPEN_TIMEOUT, Topic, discard};
use crate::patience::{Patience, Setback};

pub const KEY: &[u8] = b"checkpoint";
const VERSION: u64 = 1;
/// Only closed segments are compacted. This is the least that Kafka 4 allows.
const SEGMENT_BYTES: &str = "1048576";
/// The offsets that are read first, and the factor by which their number grows.
const LOOK_BACK: i64 = 16;

pub fn value(id: CheckpointId) -> String {
    json!({"version": VERSION, "epoch": id.epoch, "number": id.number}).to_string()
}

pub fn parse(value: &[u8]) -> Result<CheckpointId, String> {
    let value: Value = serde_json::from_slice(value).unwrap_or_default();
    match ["version", "epoch", "number"].map(|key| value[key].as_u64()) {
        [Some(VERSION), Some(epoch), Some(number)] => Ok(CheckpointId { epoch, number }),
        [Some(version), ..] if version > VERSION => Err(format!(
            "has version {version}, and this release reads up to {VERSION}; upgrade OrientStream"
        )),
        _ => Err("is not a checkpoint's id; nothing else may write to that topic".to_owned()),
    }
}

/// A transactional id, and where its commits are noted.
#[derive(Clone)]
pub struct MarkerPlace {
    pub id: String,
    pub topic: String,
    pub partition: i32,
}

impl MarkerPlace {
    /// In a topic of its own, which has its name.
    pub fn alone(id: &str) -> Self {
        Self { id: id.to_owned(), topic: id.to_owned(), partition: 0 }
    }
}

pub struct MarkerTopic {
    pub topic: Topic,
    partition: i32,
    /// It sees the end of the log, past any open transaction.
    admin: AdminClient<LastError>,
}

impl MarkerTopic {
    /// On the cluster of `beside`.
    pub fn new(beside: &Topic, place: &MarkerPlace) -> Result<Self, Failure> {
        let config = beside.cluster.client_config(&[("isolation.level", "read_uncommitted")]);
        let admin = config
            .create_with_context(LastError::default())
            .map_err(|error| beside.cluster.no_client(error))?;
        Ok(Self { admin, topic: beside.cluster.topic(&place.topic), partition: place.partition })
    }

    /// 0 for a topic that does not exist.
    fn replicas(&self, topic: &Topic) -> KafkaResult<usize> {
        let metadata = self.admin.inner().fetch_metadata(Some(&topic.name), OPEN_TIMEOUT)?;
        let found = metadata.topics().first();
        match found.and_then(|found| found.error()).map(RDKafkaErrorCode::from) {
            None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                Ok(found.and_then(|it| it.partitions().first()).map_or(0, |it| it.replicas().len()))
            }
            Some(code) => Err(KafkaError::MetadataFetch(code)),
        }
    }

    pub fn exists(&self, patience: &Patience) -> Result<bool, Failure> {
        patience.retry("does not list its topics", || {
            Ok(self.replicas(&self.topic).map_err(|error| self.setback(&error))? > 0)
        })
    }

    /// Makes it as safe as the output in `like`.
    pub fn create(&self, like: &Topic, patience: &Patience) -> Result<(), Failure> {
        patience.retry(&format!("does not create topic `{}`", self.topic.name), || {
            let replicas = self.replicas(like).map_err(|error| self.setback(&error))?.max(1);
            let new = NewTopic::new(&self.topic.name, 1, TopicReplication::Fixed(replicas as i32))
                .set("cleanup.policy", "compact")
                .set("segment.bytes", SEGMENT_BYTES);
            let created = answer(self.admin.create_topics([&new], &options()));
            match created.map_err(|error| self.setback(&error))?.pop() {
                Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                    Err(self.setback(&KafkaError::AdminOp(code)))
                }
                _ => Ok(()),
            }
        })
    }

    fn setback(&self, error: &KafkaError) -> Setback {
        use RDKafkaErrorCode::*;
        let code = match error {
            KafkaError::AdminOp(code) => Some(*code),
            other => other.rdkafka_error_code(),
        };
        match code {
            Some(
                code @ (TopicAuthorizationFailed
                | ClusterAuthorizationFailed
                | PolicyViolation
                | InvalidConfig
                | InvalidTopic),
            ) => Setback::Final(Failure::lasting(format!(
                "exactly once needs {} to note its commits in, which the cluster refuses: {code}; ask its \
                 administrator to create it, compacted and with one partition, and to allow reading and \
                 writing it, or write `guarantee: at_least_once`",
                self.topic
            ))),
            _ => Setback::Passing(self.admin.inner().context().take().unwrap_or_else(|| error.to_string())),
        }
    }

    /// The last id that was committed. Only reaching the end of the log counts as an answer.
    pub fn last(self, patience: &Patience) -> Result<Option<CheckpointId>, Failure> {
        let consumer = self.consumer()?;
        let last = self.read_last(&consumer, patience);
        discard((consumer, self.admin));
        last
    }

    fn read_last(
        &self,
        consumer: &BaseConsumer<LastError>,
        patience: &Patience,
    ) -> Result<Option<CheckpointId>, Failure> {
        let trouble = format!("does not serve topic `{}`", self.topic.name);
        let (start, end) = patience.retry(&trouble, || {
            let edges = self.admin.inner().fetch_watermarks(&self.topic.name, self.partition, OPEN_TIMEOUT);
            edges.map_err(|error| self.setback(&error))
        })?;
        if start == end {
            return Ok(None);
        }
        patience.retry(&trouble, || {
            match consumer.fetch_watermarks(&self.topic.name, self.partition, OPEN_TIMEOUT) {
                Ok((_, settled)) if settled >= end => Ok(()),
                Ok(_) => Err(Setback::Passing("a transaction is still open there".to_owned())),
                Err(error) => Err(self.setback(&error)),
            }
        })?;
        let mut span = LOOK_BACK;
        loop {
            let from = if end - start > span { Offset::Offset(end - span) } else { Offset::Beginning };
            let read = || self.last_value(consumer, from).map_err(|error| self.setback(&error));
            match patience.retry(&trouble, read)? {
                Some(value) => {
                    let unreadable =
                        |why| Failure::lasting(format!("the last record of {} {why}", self.topic));
                    return parse(&value).map(Some).map_err(unreadable);
                }
                None if from == Offset::Beginning => return Ok(None),
                None => span = span.saturating_mul(LOOK_BACK),
            }
        }
    }

    fn consumer(&self) -> Result<BaseConsumer<LastError>, Failure> {
        let config = self.topic.cluster.client_config(&[
            // The client wants a group, though it never joins it.
            ("group.id", &self.topic.name),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("fetch.wait.max.ms", "5"),
        ]);
        config.create_with_context(LastError::default()).map_err(|error| self.topic.cluster.no_client(error))
    }

    fn last_value(&self, consumer: &BaseConsumer<LastError>, from: Offset) -> KafkaResult<Option<Vec<u8>>> {
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_offset(&self.topic.name, self.partition, from)?;
        consumer.assign(&assignment)?;
        let (mut last, mut heard) = (None, Instant::now());
        while heard.elapsed() < OPEN_TIMEOUT {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(record)) if record.key() == Some(KEY) => {
                    (last, heard) = (Some(record.payload().unwrap_or_default().to_vec()), Instant::now());
                }
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(last),
                Some(Err(error))
                    if error.rdkafka_error_code() != Some(RDKafkaErrorCode::GroupAuthorizationFailed) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        Err(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_stays_readable_and_nothing_else_is_guessed_at() {
        let (id, stored) = (
            CheckpointId { epoch: 3, number: u64::MAX },
            r#"{"version":1,"epoch":3,"number":18446744073709551615}"#,
        );
        assert_eq!(value(id), stored);
        assert_eq!(parse(stored.as_bytes()), Ok(id));
        assert!(parse(br#"{"version":2}"#).unwrap_err().contains("version 2"));
        assert!(parse(b"").is_err() && parse(br#"{"version":1,"epoch":3}"#).is_err());
    }
}
