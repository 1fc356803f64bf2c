//! The client that fetches records and commits offsets.
//!
//! rust-rdkafka's `poll` allocates and reads the clock for each record, and its `commit` either hides the
//! result or waits without limit, so those two go to librdkafka directly.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::Failure;
use rdkafka::bindings as native;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::Offsets;
use super::closing::Closing;
use crate::kafka::{OPEN_TIMEOUT, Topic};

/// The client keeps a few hundred bytes beside each record, which its limit in bytes leaves out.
const BYTES_PER_QUEUED_RECORD: u64 = 128;
/// A whole fetch is queued whatever the limits say, so this is kept small. A larger batch still comes.
const FETCH_BYTES: u64 = 1 << 20;

pub struct Consumer {
    // The queues come first, because they must be dropped before their client.
    records: Queue,
    commit_replies: Queue,
    client: BaseConsumer,
    topic: String,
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
    pub fn new(topic: &Topic, group: &str, prefetch_bytes: u64) -> Result<Self, Failure> {
        let client: BaseConsumer = topic
            .client_config()
            .set("group.id", group)
            .set("group.protocol", "classic")
            // We never join the group. This only bounds how long closing waits for an unsent commit.
            .set("session.timeout.ms", "3000")
            .set("heartbeat.interval.ms", "1000")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "error")
            .set("isolation.level", "read_committed")
            .set("enable.partition.eof", "true")
            .set("queued.max.messages.kbytes", (prefetch_bytes >> 10).to_string())
            .set("queued.min.messages", (prefetch_bytes / BYTES_PER_QUEUED_RECORD).to_string())
            .set("fetch.max.bytes", FETCH_BYTES.to_string())
            .set("fetch.queue.backoff.ms", "3")
            // A fetch of idle partitions keeps a busy one on the same broker waiting this long.
            .set("fetch.wait.max.ms", "100")
            .create()
            .map_err(|error| topic.no_client(error))?;
        let handle = client.client().native_ptr();
        // SAFETY: the client is alive, and it has a consumer queue because it has a group.
        let (records, commit_replies) = unsafe {
            (Queue(native::rd_kafka_queue_get_consumer(handle)), Queue(native::rd_kafka_queue_new(handle)))
        };
        Ok(Self { records, commit_replies, client, topic: topic.name.clone() })
    }

    fn list(&self, position: &Offsets) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::with_capacity(position.len());
        for (partition, offset) in position {
            list.add_partition_offset(&self.topic, *partition as i32, Offset::Offset(*offset as i64))?;
        }
        Ok(list)
    }

    /// Starts to fetch more partitions.
    pub fn assign(&self, from: &Offsets) -> KafkaResult<()> {
        self.client.incremental_assign(&self.list(from)?)
    }

    /// The group's offsets, for those of the first `partitions` that have one.
    pub fn committed(&self, partitions: u32) -> KafkaResult<Offsets> {
        let mut asked = TopicPartitionList::new();
        asked.add_partition_range(&self.topic, 0, partitions as i32 - 1);
        let mut position = Offsets::new();
        for answer in self.client.committed_offsets(asked, 2 * OPEN_TIMEOUT)?.elements() {
            answer.error()?;
            if let Offset::Offset(offset) = answer.offset() {
                position.insert(answer.partition() as u32, offset as u64);
            }
        }
        Ok(position)
    }

    /// Sends a commit, whose result comes from [`Consumer::commit_reply`].
    pub fn send_commit(&self, position: &Offsets) -> Result<(), RDKafkaErrorCode> {
        let list = self.list(position).map_err(|_| RDKafkaErrorCode::InvalidArgument)?;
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

fn outcome(code: native::rd_kafka_resp_err_t) -> Result<(), RDKafkaErrorCode> {
    match code.into() {
        RDKafkaErrorCode::NoError => Ok(()),
        error => Err(error),
    }
}

pub enum Event<'a> {
    Record {
        partition: usize,
        offset: u64,
        value: Option<&'a [u8]>,
    },
    /// Nothing before `offset` is left to read, though the last record may lie well before it.
    End {
        partition: usize,
        offset: u64,
    },
    /// `detail` is the client's own text.
    Error {
        partition: i32,
        code: RDKafkaErrorCode,
        detail: &'a [u8],
    },
}

/// Messages that have been taken from the client in one call, and are handed out one by one.
pub struct Fetched {
    consumer: Arc<Closing<Consumer>>,
    /// Those from `next` on are alive and ours.
    messages: Vec<*mut native::rd_kafka_message_t>,
    next: usize,
}

// SAFETY: a message belongs to whoever took it from the queue, on any thread.
unsafe impl Send for Fetched {}

impl Fetched {
    pub fn new(consumer: Arc<Closing<Consumer>>) -> Self {
        Self { consumer, messages: Vec::new(), next: 0 }
    }

    /// Whether there is a message. If none is left, it first waits up to `timeout` for `most` new ones.
    #[inline]
    pub fn fill(&mut self, most: usize, timeout: Duration) -> bool {
        if self.next == self.messages.len() {
            self.messages.resize(most, ptr::null_mut());
            let (queue, timeout) = (self.consumer.records.0, timeout.as_millis() as i32);
            // SAFETY: the queue is alive, and there is room for `most` pointers.
            let taken = unsafe {
                native::rd_kafka_consume_batch_queue(queue, timeout, self.messages.as_mut_ptr(), most)
            };
            self.messages.truncate(taken.max(0) as usize);
            self.next = 0;
        }
        !self.messages.is_empty()
    }

    /// Shows the next message to `read`, and frees it. [`Fetched::fill`] must have found one.
    #[inline]
    pub fn take<T>(&mut self, read: impl FnOnce(Event) -> T) -> T {
        let pointer = self.messages[self.next];
        self.next += 1;
        // SAFETY: the message is alive until it is destroyed below, and its payload is null or `len` long.
        let (message, value) = unsafe {
            let message = &*pointer;
            let payload = message.payload.cast::<u8>().cast_const();
            (message, (!payload.is_null()).then(|| std::slice::from_raw_parts(payload, message.len)))
        };
        let (partition, offset) = (message.partition as usize, message.offset as u64);
        let result = read(match outcome(message.err) {
            Ok(()) => Event::Record { partition, offset, value },
            Err(RDKafkaErrorCode::PartitionEOF) => Event::End { partition, offset },
            Err(code) => {
                Event::Error { partition: message.partition, code, detail: value.unwrap_or_default() }
            }
        });
        // SAFETY: `next` has moved past it, and `read` cannot have kept a reference.
        unsafe { native::rd_kafka_message_destroy(pointer) };
        result
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        while self.next < self.messages.len() {
            self.take(|_| ());
        }
    }
}
