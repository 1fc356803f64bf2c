//! The id that tells a topic from an earlier one of its name. rust-rdkafka does not expose it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as native;

use super::consumer::Queue;
use crate::kafka::{Probe, Survey};

pub type TopicId = [i64; 2];

/// Empty if the cluster does not say in time, or is older than Kafka 2.8 and has no ids.
pub fn topic_ids(probe: &Probe, survey: &Survey, timeout: Duration) -> BTreeMap<String, TopicId> {
    let names: Vec<_> =
        survey.partitions.keys().filter_map(|name| CString::new(name.as_str()).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (client, timeout) = (probe.native(), timeout.as_millis() as i32);
    // SAFETY: the client is alive, librdkafka copies the names and the options, and the event, which owns the
    // descriptions, is ours until we destroy it.
    unsafe {
        let replies = Queue(native::rd_kafka_queue_new(client));
        let topics = native::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let operation = native::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = native::rd_kafka_AdminOptions_new(client, operation);
        native::rd_kafka_AdminOptions_set_request_timeout(options, timeout, ptr::null_mut(), 0);
        native::rd_kafka_DescribeTopics(client, topics, options, replies.0);
        native::rd_kafka_AdminOptions_destroy(options);
        native::rd_kafka_TopicCollection_destroy(topics);
        let event = native::rd_kafka_queue_poll(replies.0, 2 * timeout);
        if event.is_null() {
            return BTreeMap::new();
        }
        let ids = described_ids(event);
        native::rd_kafka_event_destroy(event);
        ids
    }
}

/// # Safety
/// `event` is alive.
unsafe fn described_ids(event: *mut native::rd_kafka_event_t) -> BTreeMap<String, TopicId> {
    // SAFETY: each pointer is checked, and lives as long as the event.
    unsafe {
        let (result, mut count) = (native::rd_kafka_event_DescribeTopics_result(event), 0);
        let failed =
            native::rd_kafka_event_error(event) != native::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
        if result.is_null() || failed {
            return BTreeMap::new();
        }
        let topics = native::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let described = (0..count).map(|index| *topics.add(index));
        let id_of = |topic| {
            let name = CStr::from_ptr(native::rd_kafka_TopicDescription_name(topic));
            let id = native::rd_kafka_TopicDescription_topic_id(topic);
            let id = [
                native::rd_kafka_Uuid_most_significant_bits(id),
                native::rd_kafka_Uuid_least_significant_bits(id),
            ];
            (id != [0, 0]).then(|| (name.to_string_lossy().into_owned(), id))
        };
        described
            .filter(|topic| native::rd_kafka_TopicDescription_error(*topic).is_null())
            .filter_map(id_of)
            .collect()
    }
}
