//! A topic to write to, and what it takes. A broker refuses a batch whole, good records and all, so the sink
//! must know beforehand.

use std::sync::{Arc, OnceLock};

use chrono::Utc;
use orientstream_runtime::{Context, Failure};
use rdkafka::admin::{AdminClient, ConfigResource, OwnedResourceSpecifier, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use super::message::Message;
use crate::kafka::admin::{answer, options};
use crate::kafka::{Cluster, Probe, Topic, Topics, discard};

const KAFKA_DEFAULT: u64 = 1_048_588;
/// The broker's limit is on a whole batch, of which the client's own sums leave the header out.
const BATCH_HEADER_BYTES: u64 = 128;
/// The most that a record takes beside its key, its value and its headers.
const RECORD_HEADER_BYTES: u64 = 36;
/// The range that the client accepts for `message.max.bytes`.
const CLIENT_LIMITS: (u64, u64) = (1000, 1_000_000_000);

#[derive(Clone)]
pub struct Outlet {
    pub topic: Topic,
    pub partitions: u32,
    /// The topic's `max.message.bytes`, or Kafka's default where the cluster will not say.
    pub limit: u64,
    /// How many milliseconds a record's timestamp may lie before and after the broker's clock.
    pub(super) leeway: [i64; 2],
    /// Of the sink's Avro schema, under this topic's subject.
    pub schema_id: Arc<OnceLock<u32>>,
}

impl Outlet {
    /// Gives at least one.
    pub fn open(cluster: &Cluster, topics: &Topics, context: &Context) -> Result<Vec<Self>, Failure> {
        let (probe, survey) = Probe::open(cluster, topics, context)?;
        if survey.partitions.is_empty() {
            return Err(probe.found_nothing());
        }
        Ok(Self::describe(cluster, &Vec::from_iter(survey.partitions)))
    }

    /// From each topic's name and its number of partitions.
    pub fn describe(cluster: &Cluster, topics: &[(String, u32)]) -> Vec<Self> {
        let configs = ask_configs(cluster, topics).unwrap_or_default();
        let outlet = |(name, partitions): &(String, u32)| {
            let config = configs
                .iter()
                .find(|it| matches!(&it.specifier, OwnedResourceSpecifier::Topic(it) if it == name));
            let text = |key: &str| config?.get(key)?.value.as_deref();
            let stamps_itself = text("message.timestamp.type") == Some("LogAppendTime");
            let leeway =
                |key| text(key).filter(|_| !stamps_itself).and_then(|it| it.parse().ok()).unwrap_or(i64::MAX);
            Self {
                topic: cluster.topic(name),
                partitions: *partitions,
                limit: text("max.message.bytes").and_then(|it| it.parse().ok()).unwrap_or(KAFKA_DEFAULT),
                leeway: ["message.timestamp.before.max.ms", "message.timestamp.after.max.ms"].map(leeway),
                schema_id: Arc::default(),
            }
        };
        topics.iter().map(outlet).collect()
    }

    /// The bytes of records that fit a batch.
    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(BATCH_HEADER_BYTES).clamp(CLIENT_LIMITS.0, CLIENT_LIMITS.1)
    }

    pub fn has_partition(&self, partition: Option<i32>) -> bool {
        partition.is_none_or(|number| (0..self.partitions as i32).contains(&number))
    }

    /// Why the record cannot be written. `now` is from [`now_millis`].
    pub fn refusal(&self, message: &Message, now: i64) -> Option<String> {
        let (topic, bytes, [before, after]) = (&self.topic.name, message.bytes(), self.leeway);
        Some(match (message.envelope.partition, message.envelope.millis) {
            _ if bytes + RECORD_HEADER_BYTES > self.room() => format!(
                "a record of {bytes} bytes does not fit topic `{topic}`, whose `max.message.bytes` is {}",
                self.limit
            ),
            (Some(number), _) if !self.has_partition(Some(number)) => {
                format!("topic `{topic}` has {} partitions, and so no partition {number}", self.partitions)
            }
            // To the client, 0 means now.
            (_, Some(millis)) if millis <= 0 => "Kafka has no timestamps before 1970".to_owned(),
            (_, Some(millis)) if now - millis > before => {
                format!(
                    "its timestamp is older than the `message.timestamp.before.max.ms` of topic `{topic}`"
                )
            }
            (_, Some(millis)) if millis - now > after => {
                format!(
                    "its timestamp is further ahead than the `message.timestamp.after.max.ms` of topic `{topic}`"
                )
            }
            _ => return None,
        })
    }
}

pub fn now_millis() -> i64 {
    Utc::now().timestamp_millis()
}

fn ask_configs(cluster: &Cluster, topics: &[(String, u32)]) -> Option<Vec<ConfigResource>> {
    let asked: Vec<_> = topics.iter().map(|(name, _)| ResourceSpecifier::Topic(name)).collect();
    asked.first()?;
    let admin: AdminClient<DefaultClientContext> = cluster.client_config(&[]).create().ok()?;
    let described = answer(admin.describe_configs(&asked, &options()));
    discard(admin);
    Some(described.ok()?.into_iter().flatten().collect())
}
