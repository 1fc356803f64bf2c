//! The limit for log counts from Kafka: librdkafka's batch call, and each record decoded.

use std::time::Duration;

use rdkafka::Offset;
use rdkafka::bindings::{
    rd_kafka_consume_batch_queue, rd_kafka_message_destroy, rd_kafka_queue_get_consumer,
};
use rdkafka::consumer::Consumer;
use rdkafka::types::RDKafkaRespErr;

use crate::plain_loops::Log;
use crate::support::broker::{client_config, reader};

pub const COMMAND: &str = "--bare-consumer";
const BATCH: usize = 4096;

pub fn run(topic: &str) {
    let mut config = client_config();
    // The spout's settings.
    config.set("queued.max.messages.kbytes", "4096").set("queued.min.messages", "32768");
    config.set("fetch.max.bytes", "1048576").set("fetch.queue.backoff.ms", "3");
    let consumer = reader(&mut config, topic, 1, Offset::Beginning);
    let mut left = consumer.fetch_watermarks(topic, 0, Duration::from_secs(60)).unwrap().1 as usize;
    // SAFETY: the client outlives its queue's use, the call fills no more of `batch` than it is told and says how
    // much, and each message is destroyed once, after its last use.
    unsafe {
        let (queue, mut batch) =
            (rd_kafka_queue_get_consumer(consumer.client().native_ptr()), [std::ptr::null_mut(); BATCH]);
        while left > 0 {
            let count = rd_kafka_consume_batch_queue(queue, 1000, batch.as_mut_ptr(), left.min(BATCH));
            for &message in &batch[..count.try_into().unwrap()] {
                assert_eq!((*message).err, RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
                let record = std::slice::from_raw_parts((*message).payload.cast(), (*message).len);
                std::hint::black_box(serde_json::from_slice::<Log>(record).unwrap());
                rd_kafka_message_destroy(message);
                left -= 1;
            }
        }
    }
    // Closing would wait for the queue's handle.
    std::mem::forget(consumer);
}
