//! The sink's client, for a command that writes to a topic with no topology.

use std::sync::Arc;

use orientstream_runtime::{Context, Failure, Notify, Stop};

use super::message::Message;
use super::outlet::Outlet;
use super::producer::{Deliveries, Producer};
use crate::kafka::{Brokers, Cluster, Probe, TopicName, Topics};

pub struct Publisher {
    outlet: Outlet,
    producer: Producer,
    deliveries: Arc<Deliveries>,
}

impl Publisher {
    /// Fails within seconds unless the topic is there. Later outages go to `notify`, and are waited out.
    pub fn open(brokers: Brokers, topic: TopicName, notify: Notify) -> Result<Self, Failure> {
        let (cluster, topics) = (Cluster::plain(brokers), Topics::Named(vec![topic.0.clone()]));
        Probe::reach(&cluster, &topics)?;
        let context = Context::outside(&topic.0, Stop::default(), notify);
        let outlet = Outlet::open(&cluster, &topics, &context)?.remove(0);
        let producer = Producer::open(std::slice::from_ref(&outlet), &[], &context)?;
        Ok(Self { outlet, producer, deliveries: Arc::default() })
    }

    /// Queues a record with no key.
    pub fn send(&self, value: &[u8]) -> Result<(), Failure> {
        let message = Message::bare(None, Some(value));
        match self.outlet.refusal(&message, 0) {
            None => self.producer.send(&self.outlet.topic, &message, &self.deliveries),
            Some(reason) => Err(Failure::new(reason)),
        }
    }

    /// Waits until the broker has every record.
    pub fn flush(&self) -> Result<(), Failure> {
        self.producer.await_all(&self.outlet.topic, &self.deliveries)
    }
}
