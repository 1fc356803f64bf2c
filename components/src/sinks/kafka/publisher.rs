//! The sink's client, for a command that writes to a topic with no topology.

use std::sync::Arc;

use orientstream_runtime::{Context, Failure, Notify, Stop};

use super::producer::{Deliveries, Producer, Sent};
use crate::kafka::{Brokers, Topic, TopicName};

pub struct Publisher {
    producer: Producer,
    deliveries: Arc<Deliveries>,
}

impl Publisher {
    /// Fails within seconds unless the topic is there. Later outages go to `notify`, and are waited out.
    pub fn open(brokers: Brokers, topic: TopicName, notify: Notify) -> Result<Self, Failure> {
        let topic = Topic::new(brokers, topic);
        let context = Context {
            topology: String::new(),
            operator: topic.name.clone(),
            memory_limit: u64::MAX,
            key_groups: 1,
            abort: Stop::default(),
            notify,
            keeping: None,
        };
        Ok(Self { producer: Producer::open(topic, &context)?, deliveries: Arc::default() })
    }

    /// Queues a record with no key.
    pub fn send(&self, value: &[u8]) -> Result<(), Failure> {
        match self.producer.send(None, Some(value), &self.deliveries)? {
            Sent::Queued => Ok(()),
            Sent::Refused(reason) => Err(Failure::new(reason)),
        }
    }

    /// Waits until the broker has every record.
    pub fn flush(&self) -> Result<(), Failure> {
        self.producer.await_all(&self.deliveries)
    }
}
