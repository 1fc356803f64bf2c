//! The id that tells a topic from an earlier one of its name. rust-rdkafka does not expose it.

use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as native;

use super::consumer::Queue;
use crate::kafka::Probe;

pub type TopicId = [i64; 2];

/// `None` if the cluster does not say in time, or is older than Kafka 2.8 and has no ids.
pub fn topic_id(probe: &Probe, timeout: Duration) -> Option<TopicId> {
    let name = CString::new(probe.topic.name.as_str()).ok()?;
    let (client, timeout) = (probe.native(), timeout.as_millis() as i32);
    // SAFETY: the client is alive, librdkafka copies the name and the options, and the event, which owns the
    // description, is ours until we destroy it.
    unsafe {
        let replies = Queue(native::rd_kafka_queue_new(client));
        let topics = native::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        let operation = native::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = native::rd_kafka_AdminOptions_new(client, operation);
        native::rd_kafka_AdminOptions_set_request_timeout(options, timeout, ptr::null_mut(), 0);
        native::rd_kafka_DescribeTopics(client, topics, options, replies.0);
        native::rd_kafka_AdminOptions_destroy(options);
        native::rd_kafka_TopicCollection_destroy(topics);
        let event = native::rd_kafka_queue_poll(replies.0, 2 * timeout);
        if event.is_null() {
            return None;
        }
        let id = described_id(event);
        native::rd_kafka_event_destroy(event);
        id.filter(|id| *id != [0, 0])
    }
}

/// # Safety
/// `event` is alive.
unsafe fn described_id(event: *mut native::rd_kafka_event_t) -> Option<TopicId> {
    // SAFETY: each pointer is checked, and lives as long as the event.
    unsafe {
        let (result, mut count) = (native::rd_kafka_event_DescribeTopics_result(event), 0);
        let failed =
            native::rd_kafka_event_error(event) != native::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
        if result.is_null() || failed {
            return None;
        }
        let topics = native::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 || !native::rd_kafka_TopicDescription_error(*topics).is_null() {
            return None;
        }
        let id = native::rd_kafka_TopicDescription_topic_id(*topics);
        Some([
            native::rd_kafka_Uuid_most_significant_bits(id),
            native::rd_kafka_Uuid_least_significant_bits(id),
        ])
    }
}
