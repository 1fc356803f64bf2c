//! What the Kafka spout and sink share: how a topic is named and found, and the settings of every client.

use std::fmt;
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure};
use orientstream_spec::manifest::{Node, Problems, Setting, mismatch};
use orientstream_spec::scalar_setting;
use orientstream_spec::units::show_seconds;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafka;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::alarm::LONG_WAIT;
use crate::awaited::Awaited;

/// How long a topology that is starting waits for an answer before it asks again.
pub const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
/// A topic that was created a moment ago may not have reached every broker.
const NEW_TOPIC_GRACE: Duration = Duration::from_millis(1500);

/// Addresses with commas between them.
#[derive(Clone, Debug)]
pub struct Brokers(String);

impl Setting for Brokers {
    fn expects() -> String {
        "`host:port`, or several with commas or in a list".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let written = Vec::<String>::read(node, key, problems)?.join(",");
        let is_address = |address: &str| {
            address.trim().rsplit_once(':').is_some_and(|(host, port)| {
                let in_host = |it: char| it.is_ascii_alphanumeric() || ".-_:[]%".contains(it);
                !host.is_empty()
                    && host.chars().all(in_host)
                    && port.parse::<u16>().is_ok_and(|port| port > 0)
            })
        };
        if written.split(',').all(is_address) { Some(Self(written)) } else { mismatch(node, key, problems) }
    }
}

#[derive(Clone, Debug)]
pub struct TopicName(String);

scalar_setting!(TopicName, "a name of letters, digits, `.`, `_` and `-`", |text| {
    let legal = text.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    (legal && (1..=249).contains(&text.len())).then(|| TopicName(text.to_owned()))
});

/// A topic, and where its cluster is.
#[derive(Clone)]
pub struct Topic {
    pub name: String,
    brokers: String,
}

impl fmt::Display for Topic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "topic `{}` at {}", self.name, self.brokers)
    }
}

impl Topic {
    pub fn new(brokers: Brokers, name: TopicName) -> Self {
        Self { name: name.0, brokers: brokers.0 }
    }

    pub fn cluster(&self) -> String {
        format!("Kafka at {}", self.brokers)
    }

    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("client.id", "orientstream")
            .set("allow.auto.create.topics", "false")
            .set("topic.metadata.refresh.interval.ms", "5000")
            .set("reconnect.backoff.max.ms", "1000")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("enable.metrics.push", "false")
            // We report trouble ourselves, once. The client would log every attempt to reconnect.
            .set("log_level", "0")
            .set_log_level(RDKafkaLogLevel::Emerg);
        config
    }

    pub fn no_client(&self, error: KafkaError) -> Failure {
        Failure::new(format!("cannot make a client for {}: {error}", self.cluster()))
    }
}

/// The bytes that one client may buffer: a small share of the memory limit.
pub fn buffer_bytes(context: &Context) -> u64 {
    (context.memory_limit / 256).clamp(1 << 20, 4 << 20)
}

/// Closes a client in the background. That takes up to 100ms, which a start need not wait for.
pub fn discard(client: impl Send + 'static) {
    let _ = std::thread::Builder::new().name("kafka-close".to_owned()).spawn(move || drop(client));
}

/// Keeps a client's last complaint, which says more than the timeout that follows it.
#[derive(Default)]
pub struct LastError(Mutex<Option<String>>);

impl LastError {
    pub fn take(&self) -> Option<String> {
        self.0.lock().take()
    }
}

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            // The tail holds the client's own timings and states.
            *self.0.lock() = reason.split(" (after ").next().map(str::to_owned);
        }
    }
}

impl ConsumerContext for LastError {}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub brokers: u32,
    pub partitions: u32,
}

/// A client that only asks about a topic. On a consumer's connection, questions would wait behind a fetch.
pub struct Probe {
    client: BaseConsumer<LastError>,
    pub topic: Topic,
}

impl Probe {
    /// Connects, waiting for as long as the cluster is down, and fails unless the topic is there.
    pub fn open(topic: &Topic, context: &Context) -> Result<(Self, Layout), Failure> {
        let probe = Self::new(topic)?;
        let layout = probe.insist(context, || probe.layout(OPEN_TIMEOUT))?;
        Ok((probe, layout))
    }

    /// Fails within seconds if the cluster is down, for a command that should not wait.
    pub fn reach(topic: &Topic) -> Result<(), Failure> {
        let probe = Self::new(topic)?;
        match probe.layout(OPEN_TIMEOUT) {
            Err(error) if probe.refusal(&error).is_none() => Err(Failure::new(probe.unreachable(&error))),
            _ => Ok(()),
        }
    }

    fn new(topic: &Topic) -> Result<Self, Failure> {
        let client = topic.client_config().create_with_context(LastError::default());
        Ok(Self { client: client.map_err(|error| topic.no_client(error))?, topic: topic.clone() })
    }

    /// Asks until the cluster answers or refuses. A wrong address looks like an outage, so the user is told of
    /// both within seconds.
    pub fn insist<T>(&self, context: &Context, question: impl Fn() -> KafkaResult<T>) -> Result<T, Failure> {
        let _awaited = Awaited::new(self.topic.cluster());
        let (began, mut refused_since, mut warned) = (Instant::now(), None, false);
        loop {
            let error = match question() {
                Ok(answer) if !warned => return Ok(answer),
                Ok(answer) => {
                    let waited = show_seconds(began.elapsed().as_secs_f64());
                    context.warn(&format!("{} answers, after {waited}", self.topic.cluster()));
                    return Ok(answer);
                }
                Err(error) => error,
            };
            if let Some(refusal) = self.refusal(&error) {
                if refused_since.get_or_insert_with(Instant::now).elapsed() >= NEW_TOPIC_GRACE {
                    return Err(Failure::lasting(refusal));
                }
            } else if began.elapsed() >= LONG_WAIT && !std::mem::replace(&mut warned, true) {
                context.warn(&format!("{}. Trying again until it answers", self.unreachable(&error)));
            }
            if !context.abort.sleep(Duration::from_millis(100)) {
                return Err(Failure::new(self.unreachable(&error)));
            }
        }
    }

    /// Why asking again would not help, if it would not.
    fn refusal(&self, error: &KafkaError) -> Option<String> {
        let topic = &self.topic;
        Some(match error.rdkafka_error_code()? {
            RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic => {
                format!("{topic} does not exist; create it, or correct `topic`")
            }
            RDKafkaErrorCode::TopicAuthorizationFailed => {
                format!("the cluster denies access to {topic}; ask its administrator to allow it")
            }
            RDKafkaErrorCode::GroupAuthorizationFailed | RDKafkaErrorCode::InvalidGroupId => {
                format!("{} refuses the consumer group; choose another `group`", topic.cluster())
            }
            RDKafkaErrorCode::InvalidTopic => {
                format!("{topic} has a name that Kafka refuses; correct `topic`")
            }
            _ => return None,
        })
    }

    fn unreachable(&self, error: &KafkaError) -> String {
        let (cluster, why) = (self.topic.cluster(), self.explain(error));
        format!("cannot reach {cluster}: {why}; check `brokers`, and that the cluster is running")
    }

    pub fn native(&self) -> *mut RDKafka {
        self.client.client().native_ptr()
    }

    pub fn layout(&self, timeout: Duration) -> KafkaResult<Layout> {
        let metadata = self.client.fetch_metadata(Some(&self.topic.name), timeout)?;
        let found = metadata.topics().first();
        match (found.and_then(|topic| topic.error()), found.map_or(0, |topic| topic.partitions().len())) {
            (Some(code), _) => Err(KafkaError::MetadataFetch(code.into())),
            (None, 0) => Err(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopic)),
            (None, partitions) => {
                Ok(Layout { brokers: metadata.brokers().len() as u32, partitions: partitions as u32 })
            }
        }
    }

    /// The offset at `edge`, which is the beginning or the end, of each of the first `partitions`. The end
    /// stops short of any open transaction.
    pub fn offsets(&self, edge: Offset, partitions: u32, timeout: Duration) -> KafkaResult<Vec<u64>> {
        let mut asked = TopicPartitionList::with_capacity(partitions as usize);
        for partition in 0..partitions {
            asked.add_partition_offset(&self.topic.name, partition as i32, edge)?;
        }
        let answers = self.client.offsets_for_times(asked, timeout)?;
        let mut offsets = vec![0; partitions as usize];
        for answer in answers.elements() {
            answer.error()?;
            let Offset::Offset(offset) = answer.offset() else {
                return Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable));
            };
            offsets[answer.partition() as usize] = offset as u64;
        }
        Ok(offsets)
    }

    /// Why a question failed, in the client's own words if it has any.
    pub fn explain(&self, error: &KafkaError) -> String {
        self.complaint().unwrap_or_else(|| match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::OperationTimedOut) => "the request timed out".to_owned(),
            Some(code) => code.to_string(),
            None => error.to_string(),
        })
    }

    /// Empties the client's queue of complaints, and returns the last.
    pub fn complaint(&self) -> Option<String> {
        while self.client.poll(Duration::ZERO).is_some() {}
        self.client.context().take()
    }
}
