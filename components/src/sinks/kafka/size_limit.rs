//! How large a batch the topic takes. A broker refuses a larger one whole, good records and all, so the
//! sink must know beforehand.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use crate::kafka::{OPEN_TIMEOUT, Topic};

const KAFKA_DEFAULT: u64 = 1_048_588;

/// The topic's `max.message.bytes`, or Kafka's default where the cluster will not say.
pub fn batch_limit(topic: &Topic) -> u64 {
    ask(topic).unwrap_or(KAFKA_DEFAULT)
}

fn ask(topic: &Topic) -> Option<u64> {
    let admin: AdminClient<DefaultClientContext> = topic.client_config().create().ok()?;
    let options = AdminOptions::new().request_timeout(Some(OPEN_TIMEOUT));
    let resources = [ResourceSpecifier::Topic(&topic.name)];
    let mut answer = pin!(admin.describe_configs(&resources, &options));
    // The client's own thread completes the future, at the latest when the request times out.
    let described = loop {
        match answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(described) => break described,
            Poll::Pending => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    described.ok()?.pop()?.ok()?.get("max.message.bytes")?.value.as_ref()?.parse().ok()
}
