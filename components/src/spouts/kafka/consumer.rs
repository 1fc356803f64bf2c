//! The client that fetches records and commits offsets.
//!
//! rust-rdkafka's `commit` either hides the result or waits without limit, so that goes to librdkafka directly.

use std::ptr;
use std::time::Duration;

use orientstream_runtime::Failure;
use rdkafka::bindings as native;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::{Cluster, OPEN_TIMEOUT, Partition, offsets_in, partition_list};

/// The client keeps a few hundred bytes beside each record, which its limit in bytes leaves out.
const BYTES_PER_QUEUED_RECORD: u64 = 128;
/// A whole fetch is queued whatever the limits say, so this is kept small. A larger batch still comes.
const FETCH_BYTES: u64 = 1 << 20;

pub struct Consumer {
    // The queues come first, because they must be dropped before their client.
    pub records: Queue,
    commit_replies: Queue,
    client: BaseConsumer,
}

pub struct Queue(pub *mut native::rd_kafka_queue_t);

// SAFETY: librdkafka's queues have locks of their own, and any thread may use them.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is our one reference to the queue, and its client is still alive.
        unsafe { native::rd_kafka_queue_destroy(self.0) }
    }
}

impl Consumer {
    pub fn new(cluster: &Cluster, group: &str, prefetch_bytes: u64) -> Result<Self, Failure> {
        let config = cluster.client_config(&[
            ("group.id", group),
            ("group.protocol", "classic"),
            // We never join the group. This only bounds how long closing waits for an unsent commit.
            ("session.timeout.ms", "3000"),
            ("heartbeat.interval.ms", "1000"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
            ("enable.partition.eof", "true"),
            ("queued.max.messages.kbytes", &(prefetch_bytes >> 10).to_string()),
            ("queued.min.messages", &(prefetch_bytes / BYTES_PER_QUEUED_RECORD).to_string()),
            ("fetch.max.bytes", &FETCH_BYTES.to_string()),
            ("fetch.queue.backoff.ms", "3"),
            // A fetch of idle partitions keeps a busy one on the same broker waiting this long.
            ("fetch.wait.max.ms", "100"),
        ]);
        let client: BaseConsumer = config.create().map_err(|error| cluster.no_client(error))?;
        let handle = client.client().native_ptr();
        // SAFETY: the client is alive, and it has a consumer queue because it has a group.
        let (records, commit_replies) = unsafe {
            (Queue(native::rd_kafka_queue_get_consumer(handle)), Queue(native::rd_kafka_queue_new(handle)))
        };
        Ok(Self { records, commit_replies, client })
    }

    /// Starts to fetch more partitions.
    pub fn assign(&self, from: &[(Partition, u64)]) -> KafkaResult<()> {
        self.client.incremental_assign(&list(from)?)
    }

    /// The group's offset in each partition, if it has one.
    pub fn committed(&self, partitions: &[Partition]) -> KafkaResult<Vec<Option<u64>>> {
        let asked = partition_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?;
        offsets_in(&self.client.committed_offsets(asked, 2 * OPEN_TIMEOUT)?, partitions)
    }

    /// Sends a commit, whose result comes from [`Consumer::commit_reply`].
    pub fn send_commit(&self, position: &[(Partition, u64)]) -> Result<(), RDKafkaErrorCode> {
        let list = list(position).map_err(|_| RDKafkaErrorCode::InvalidArgument)?;
        let handle = self.client.client().native_ptr();
        // SAFETY: the client, the list and the queue are alive, and librdkafka copies the list.
        outcome(unsafe {
            native::rd_kafka_commit_queue(handle, list.ptr(), self.commit_replies.0, None, ptr::null_mut())
        })
    }

    pub fn commit_reply(&self, timeout: Duration) -> Option<Result<(), RDKafkaErrorCode>> {
        // SAFETY: the queue is alive, and the event is ours until we destroy it.
        unsafe {
            let event = native::rd_kafka_queue_poll(self.commit_replies.0, timeout.as_millis() as i32);
            (!event.is_null()).then(|| {
                let code = native::rd_kafka_event_error(event);
                native::rd_kafka_event_destroy(event);
                outcome(code)
            })
        }
    }
}

fn list(position: &[(Partition, u64)]) -> KafkaResult<TopicPartitionList> {
    partition_list(position.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset as i64))))
}

#[inline]
pub fn outcome(code: native::rd_kafka_resp_err_t) -> Result<(), RDKafkaErrorCode> {
    match code.into() {
        RDKafkaErrorCode::NoError => Ok(()),
        error => Err(error),
    }
}
