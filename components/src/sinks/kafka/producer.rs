//! The client that a sink's executors share, so that a redeploy opens no connection. Each executor counts
//! its own deliveries, and is woken by the last of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};
use parking_lot::{Condvar, Mutex};
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};

use super::size_limit::batch_limit;
use crate::alarm::{Alarm, LONG_WAIT, Wait};
use crate::kafka::{LastError, Probe, Topic, buffer_bytes};

/// The longest that an abort goes unseen.
const ABORT_CHECK: Duration = Duration::from_millis(200);
/// The broker's limit is on a whole batch, of which the client's check of a record leaves the header out.
const BATCH_HEADER_BYTES: u64 = 128;
/// The range that the client accepts for `message.max.bytes`.
const CLIENT_LIMITS: (u64, u64) = (1000, 1_000_000_000);

pub struct Producer {
    client: ThreadedProducer<Reports>,
    topic: Topic,
    limit: u64,
    alarm: Alarm,
    abort: Stop,
}

/// One executor's records that the broker has not confirmed yet.
#[derive(Default)]
pub struct Deliveries {
    pending: AtomicUsize,
    failure: OnceLock<KafkaError>,
    lock: Mutex<()>,
    settled: Condvar,
}

struct Reports(LastError);

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Arc<Deliveries>;

    fn delivery(&self, result: &DeliveryResult<'_>, deliveries: Arc<Deliveries>) {
        if let Err((error, _)) = result {
            deliveries.failure.get_or_init(|| error.clone());
        }
        if deliveries.pending.fetch_sub(1, Ordering::AcqRel) == 1 {
            let _guard = deliveries.lock.lock();
            deliveries.settled.notify_all();
        }
    }
}

pub enum Sent {
    Queued,
    /// The record is at fault, for this reason.
    Refused(String),
}

impl Producer {
    pub fn open(topic: Topic, context: &Context) -> Result<Self, Failure> {
        Probe::open(&topic, context)?;
        let limit = batch_limit(&topic);
        let record_limit = limit.saturating_sub(BATCH_HEADER_BYTES).clamp(CLIENT_LIMITS.0, CLIENT_LIMITS.1);
        let client: ThreadedProducer<Reports> = topic
            .client_config()
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            // An outage holds the stream back for as long as it lasts.
            .set("message.timeout.ms", "0")
            // Blocks are batches already, and every flush waits this long.
            .set("linger.ms", "2")
            .set("message.max.bytes", record_limit.to_string())
            .set(
                "queue.buffering.max.kbytes",
                (buffer_bytes(context).max(2 * record_limit) >> 10).to_string(),
            )
            .create_with_context(Reports(LastError::default()))
            .map_err(|error| topic.no_client(error))?;
        // Connecting now spares the first record the wait. If it fails, the first flush reports the outage.
        let _ = client.client().fetch_metadata(Some(&topic.name), LONG_WAIT);
        Ok(Self {
            client,
            limit,
            alarm: Alarm::new(context, topic.cluster()),
            topic,
            abort: context.abort.clone(),
        })
    }

    /// Queues a record, waiting for room if need be.
    pub fn send(
        &self,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        deliveries: &Arc<Deliveries>,
    ) -> Result<Sent, Failure> {
        loop {
            let record = BaseRecord {
                key,
                payload: value,
                ..BaseRecord::with_opaque_to(&self.topic.name, deliveries.clone())
            };
            deliveries.pending.fetch_add(1, Ordering::AcqRel);
            let Err((error, _)) = self.client.send(record) else { return Ok(Sent::Queued) };
            let has_pending = deliveries.pending.fetch_sub(1, Ordering::AcqRel) > 1;
            match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::QueueFull) if has_pending => self.await_all(deliveries)?,
                // Other executors have filled the queue, and they report any outage.
                Some(RDKafkaErrorCode::QueueFull) if self.abort.sleep(Duration::from_millis(5)) => {}
                Some(RDKafkaErrorCode::MessageSizeTooLarge) => {
                    let bytes = key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len);
                    let (topic, limit) = (&self.topic.name, self.limit);
                    return Ok(Sent::Refused(format!(
                        "a record of {bytes} bytes does not fit topic `{topic}`, whose `max.message.bytes` is {limit}"
                    )));
                }
                _ => return Err(self.cannot_write(&error)),
            }
        }
    }

    /// Waits until the broker has every record that was sent with `deliveries`.
    pub fn await_all(&self, deliveries: &Deliveries) -> Result<(), Failure> {
        let mut progress = (usize::MAX, Instant::now());
        let mut outage: Option<Wait> = None;
        let mut guard = deliveries.lock.lock();
        loop {
            // A failure is stored before its record stops being pending, so this order misses none.
            let pending = deliveries.pending.load(Ordering::Acquire);
            if let Some(error) = deliveries.failure.get() {
                return Err(self.cannot_write(error));
            }
            if pending == 0 {
                outage.into_iter().for_each(Wait::over);
                return Ok(());
            }
            if self.abort.is_requested() {
                return Err(Failure::new(format!("gave up on {pending} records for {}", self.topic)));
            }
            if pending < progress.0 {
                progress = (pending, Instant::now());
            } else if progress.1.elapsed() >= LONG_WAIT {
                let why = self.client.context().0.take().unwrap_or_else(|| "it confirms none".to_owned());
                let trouble = format!("does not take records for topic `{}`: {why}", self.topic.name);
                outage.get_or_insert_with(|| self.alarm.wait(progress.1)).raise(&trouble);
            }
            deliveries.settled.wait_for(&mut guard, ABORT_CHECK);
        }
    }

    fn cannot_write(&self, error: &KafkaError) -> Failure {
        use RDKafkaErrorCode::*;
        let fix = match error.rdkafka_error_code() {
            Some(MessageSizeTooLarge | MessageBatchTooLarge) => "; raise the topic's `max.message.bytes`",
            Some(InvalidRecord) => "; if the topic is compacted, every record needs a `key`",
            Some(TopicAuthorizationFailed | ClusterAuthorizationFailed) => {
                "; ask the cluster's administrator for access"
            }
            Some(UnknownTopic | UnknownTopicOrPartition) => {
                "; the topic has been deleted, so create it again"
            }
            _ => "",
        };
        let why = self.client.client().fatal_error().map_or_else(|| error.to_string(), |(_, why)| why);
        Failure::new(format!("cannot write to {}: {why}{fix}", self.topic))
    }
}
