//! A topic to write to, and how large a batch it takes. A broker refuses a larger one whole, good records
//! and all, so the sink must know beforehand.

use orientstream_runtime::{Context, Failure};
use rdkafka::admin::{AdminClient, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use super::admin::{answer, options};
use crate::kafka::{Probe, Topic, discard};

const KAFKA_DEFAULT: u64 = 1_048_588;
/// The broker's limit is on a whole batch, of which the client's own sums leave the header out.
const BATCH_HEADER_BYTES: u64 = 128;
/// The most that a record takes beside its key and its value.
const RECORD_HEADER_BYTES: u64 = 36;
/// The range that the client accepts for `message.max.bytes`.
const CLIENT_LIMITS: (u64, u64) = (1000, 1_000_000_000);

#[derive(Clone)]
pub struct Outlet {
    pub topic: Topic,
    /// The topic's `max.message.bytes`, or Kafka's default where the cluster will not say.
    limit: u64,
}

impl Outlet {
    pub fn open(topic: Topic, context: &Context) -> Result<Self, Failure> {
        Probe::open(&topic, context)?;
        Ok(Self { limit: ask_limit(&topic).unwrap_or(KAFKA_DEFAULT), topic })
    }

    /// The bytes of records that fit a batch.
    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(BATCH_HEADER_BYTES).clamp(CLIENT_LIMITS.0, CLIENT_LIMITS.1)
    }

    /// Why the record cannot be written.
    pub fn refusal(&self, key: Option<&[u8]>, value: Option<&[u8]>) -> Option<String> {
        let bytes = (key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len)) as u64;
        let (topic, limit) = (&self.topic.name, self.limit);
        (bytes + RECORD_HEADER_BYTES > self.room()).then(|| {
            format!(
                "a record of {bytes} bytes does not fit topic `{topic}`, whose `max.message.bytes` is {limit}"
            )
        })
    }
}

fn ask_limit(topic: &Topic) -> Option<u64> {
    let admin: AdminClient<DefaultClientContext> = topic.client_config().create().ok()?;
    let described = answer(admin.describe_configs(&[ResourceSpecifier::Topic(&topic.name)], &options()));
    discard(admin);
    described.ok()?.pop()?.ok()?.get("max.message.bytes")?.value.as_ref()?.parse().ok()
}
