//! What the Kafka spout and sink share: how a cluster and its topics are named, reached and asked about.

pub mod admin;
mod backbone;
mod closing;
mod cluster;
mod complaints;
mod library;
mod probe;
mod properties;
mod topics;

use std::time::Duration;

use orientstream_runtime::Context;

pub use self::backbone::{Backbone, OwnTopics};
pub use self::closing::Closing;
pub use self::cluster::{Brokers, Cluster};
pub use self::complaints::LastError;
pub use self::probe::{Probe, Survey};
pub use self::topics::{Partition, Topic, TopicName, TopicPattern, Topics, offsets_in, partition_list};

/// How long a topology that is starting waits for an answer before it asks again.
pub const OPEN_TIMEOUT: Duration = Duration::from_secs(5);

/// The bytes that one client may buffer: a small share of the memory limit.
pub fn buffer_bytes(context: &Context) -> u64 {
    (context.memory_limit / 256).clamp(1 << 20, 4 << 20)
}

/// Closes a client in the background. That takes up to 100ms, which a start need not wait for.
pub fn discard(client: impl Send + 'static) {
    let _ = std::thread::Builder::new().name("kafka-close".to_owned()).spawn(move || drop(client));
}
