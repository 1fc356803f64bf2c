//! The client that a sink's executors share, so that a redeploy opens no connection. Each executor counts
//! its own deliveries, and is woken by the last of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure};
use parking_lot::{Condvar, Mutex};
use rdkafka::bindings::rd_kafka_flush;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message as _};

use super::message::Message;
use super::outlet::Outlet;
use crate::alarm::{LONG_WAIT, Wait};
use crate::kafka::{LastError, Topic, buffer_bytes};
use crate::patience::Patience;

/// The longest that an abort goes unseen.
const ABORT_CHECK: Duration = Duration::from_millis(200);
/// Short, because a flush also waits for the other executors' records.
const FLUSH_MILLISECONDS: i32 = 1;
/// The client's default.
const BATCH_BYTES: u64 = 1_000_000;

pub struct Producer {
    pub client: ThreadedProducer<Reports>,
    pub patience: Patience,
}

/// One executor's records that the broker has not confirmed yet.
#[derive(Default)]
pub struct Deliveries {
    pending: AtomicUsize,
    /// With the topic of its record.
    failure: OnceLock<(KafkaError, String)>,
    lock: Mutex<()>,
    settled: Condvar,
}

pub struct Reports(LastError);

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Arc<Deliveries>;

    fn delivery(&self, result: &DeliveryResult<'_>, deliveries: Arc<Deliveries>) {
        if let Err((error, record)) = result {
            deliveries.failure.get_or_init(|| (error.clone(), record.topic().to_owned()));
        }
        if deliveries.pending.fetch_sub(1, Ordering::AcqRel) == 1 {
            let _guard = deliveries.lock.lock();
            deliveries.settled.notify_all();
        }
    }
}

/// A batch fits every topic, unless it is one record that fits its own.
pub fn batch_room(outlets: &[Outlet]) -> u64 {
    outlets.iter().map(Outlet::room).fold(BATCH_BYTES, u64::min)
}

impl Producer {
    /// `outlets` are on one cluster, and there is at least one.
    pub fn open(outlets: &[Outlet], settings: &[(&str, &str)], context: &Context) -> Result<Self, Failure> {
        let (cluster, most) = (&outlets[0].topic.cluster, outlets.iter().map(Outlet::room).fold(0, u64::max));
        let own = [
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            // An outage holds the stream back for as long as it lasts.
            ("message.timeout.ms", "0"),
            // Blocks are batches already, and a wait for deliveries cuts this short.
            ("linger.ms", "2"),
            ("message.max.bytes", &most.to_string()),
            ("queue.buffering.max.kbytes", &(buffer_bytes(context).max(2 * most) >> 10).to_string()),
        ];
        let mut config = cluster.client_config(&[&own, settings].concat());
        let asked = config.get("batch.size").and_then(|bytes| bytes.parse().ok());
        config.set("batch.size", batch_room(outlets).min(asked.unwrap_or(u64::MAX)).to_string());
        let client = config.create_with_context(Reports(LastError::default()));
        let client = client.map_err(|error| cluster.no_client(error))?;
        let producer = Self { client, patience: Patience::new(cluster.to_string(), context) };
        outlets.iter().for_each(|outlet| producer.look_up(&outlet.topic));
        Ok(producer)
    }

    /// Spares the first record the wait. If it fails, that record reports the outage.
    pub fn look_up(&self, topic: &Topic) {
        let _ = self.client.client().fetch_metadata(Some(&topic.name), LONG_WAIT);
    }

    pub fn complaint(&self) -> Option<String> {
        self.client.context().0.take()
    }

    /// Queues a record, waiting for room if need be.
    pub fn send(
        &self,
        topic: &Topic,
        message: &Message,
        deliveries: &Arc<Deliveries>,
    ) -> Result<(), Failure> {
        let Message { key, value, envelope } = message;
        let add =
            |all: OwnedHeaders, &(key, value): &(&str, Option<&[u8]>)| all.insert(Header { key, value });
        loop {
            let record = BaseRecord {
                key: *key,
                payload: *value,
                partition: envelope.partition,
                timestamp: envelope.millis,
                headers: (!envelope.headers.is_empty())
                    .then(|| envelope.headers.iter().fold(OwnedHeaders::new(), add)),
                ..BaseRecord::with_opaque_to(&topic.name, deliveries.clone())
            };
            deliveries.pending.fetch_add(1, Ordering::AcqRel);
            let Err((error, _)) = self.client.send(record) else { return Ok(()) };
            let has_pending = deliveries.pending.fetch_sub(1, Ordering::AcqRel) > 1;
            match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::QueueFull) if has_pending => self.await_all(topic, deliveries)?,
                // Other executors have filled the queue, and they report any outage.
                Some(RDKafkaErrorCode::QueueFull) if self.patience.abort.sleep(Duration::from_millis(5)) => {}
                // The transaction has failed, and an earlier record may say why.
                Some(RDKafkaErrorCode::State) => {
                    self.await_all(topic, deliveries)?;
                    let why =
                        self.complaint().unwrap_or_else(|| "it has timed out or been aborted".to_owned());
                    return Err(Failure::new(format!(
                        "the transaction that writes to {topic} has failed: {why}"
                    )));
                }
                _ => return Err(self.cannot_write(topic, &error)),
            }
        }
    }

    /// Waits until the broker has every record that was sent with `deliveries`.
    pub fn await_all(&self, topic: &Topic, deliveries: &Deliveries) -> Result<(), Failure> {
        if deliveries.pending.load(Ordering::Acquire) > 0 {
            self.stop_lingering();
        }
        let mut progress = (usize::MAX, Instant::now());
        let mut outage: Option<Wait> = None;
        let mut guard = deliveries.lock.lock();
        loop {
            // A failure is stored before its record stops being pending, so this order misses none.
            let pending = deliveries.pending.load(Ordering::Acquire);
            if let Some((error, name)) = deliveries.failure.get() {
                return Err(self.cannot_write(&topic.cluster.topic(name), error));
            }
            if pending == 0 {
                outage.into_iter().for_each(Wait::over);
                return Ok(());
            }
            if self.patience.abort.is_requested() {
                return Err(Failure::new(format!("gave up on {pending} records for {topic}")));
            }
            if pending < progress.0 {
                progress = (pending, Instant::now());
            } else if progress.1.elapsed() >= LONG_WAIT {
                let why = self.complaint().unwrap_or_else(|| "it confirms none".to_owned());
                let trouble = format!("does not take records for topic `{}`: {why}", topic.name);
                outage.get_or_insert_with(|| self.patience.alarm.wait(progress.1)).raise(&trouble);
            }
            deliveries.settled.wait_for(&mut guard, ABORT_CHECK);
        }
    }

    /// The client sends without delay for as long as a flush lasts. rust-rdkafka's is over before its threads wake.
    fn stop_lingering(&self) {
        // SAFETY: the client is alive. Its reports are events, so this only waits and calls nothing back.
        unsafe { rd_kafka_flush(self.client.client().native_ptr(), FLUSH_MILLISECONDS) };
    }

    fn cannot_write(&self, topic: &Topic, error: &KafkaError) -> Failure {
        use RDKafkaErrorCode::*;
        let fix = match error.rdkafka_error_code() {
            Some(MessageSizeTooLarge | MessageBatchTooLarge) => "; raise the topic's `max.message.bytes`",
            Some(InvalidTimestamp) => "; allow more in the topic's `message.timestamp` settings",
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
        let message = format!("cannot write to {topic}: {why}{fix}");
        if fix.is_empty() { Failure::new(message) } else { Failure::lasting(message) }
    }
}
