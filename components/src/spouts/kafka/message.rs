//! What the client has fetched. rust-rdkafka's `poll` allocates and reads the clock for each record, so this
//! goes to librdkafka directly.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as native;
use rdkafka::error::RDKafkaErrorCode;

use super::consumer::{Consumer, outcome};
use crate::kafka::Closing;

/// A record, the end of a partition, or an error. Only [`Fetched::take`] makes one, of a message that is alive.
pub struct Message<'a>(&'a native::rd_kafka_message_t);

/// # Safety
/// `start` is null, or points to `length` bytes that last for `'a`.
#[inline]
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

impl<'a> Message<'a> {
    /// `PartitionEOF` says that nothing before its offset is left to read, though the last record may lie well
    /// before it. With any other error, its value is the client's own text.
    #[inline]
    pub fn outcome(&self) -> Result<(), RDKafkaErrorCode> {
        outcome(self.0.err)
    }

    /// Empty for an error that concerns no topic.
    pub fn topic(&self) -> &'a [u8] {
        // SAFETY: a message keeps its topic, and so that topic's name, alive.
        let name = || unsafe { CStr::from_ptr(native::rd_kafka_topic_name(self.0.rkt)) };
        if self.0.rkt.is_null() { b"" } else { name().to_bytes() }
    }

    pub fn partition(&self) -> i32 {
        self.0.partition
    }

    pub fn offset(&self) -> u64 {
        self.0.offset as u64
    }

    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        // SAFETY: the message owns its payload.
        unsafe { bytes(self.0.payload, self.0.len) }
    }

    pub fn key(&self) -> Option<&'a [u8]> {
        // SAFETY: the message owns its key.
        unsafe { bytes(self.0.key, self.0.key_len) }
    }

    /// Its timestamp, since 1970.
    pub fn millis(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's kind need not be asked for.
        Some(unsafe { native::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }).filter(|it| *it != -1)
    }

    /// Names and values, in order.
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let mut headers = ptr::null_mut();
        // SAFETY: the message is alive, and owns the headers that this finds.
        let found = outcome(unsafe { native::rd_kafka_message_headers(self.0, &mut headers) });
        (0..).map_while(move |index| {
            let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
            found.ok()?;
            // SAFETY: the headers were found, and a header's name is a C string that they own, as is its value.
            unsafe {
                outcome(native::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size))
                    .ok()?;
                Some((CStr::from_ptr(name).to_bytes(), bytes(value, size)))
            }
        })
    }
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
    pub fn take<T>(&mut self, read: impl FnOnce(&Message) -> T) -> T {
        let pointer = self.messages[self.next];
        self.next += 1;
        // SAFETY: the message is alive until it is destroyed below.
        let result = read(&Message(unsafe { &*pointer }));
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
