//! The worker as a member of the consumer group. Each partition that it is dealt stands for a shard.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use orientstream_components::Closing;
use orientstream_runtime::Failure;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientContext, TopicPartitionList};

use super::Crew;

const POLL: Duration = Duration::from_millis(200);
/// Members hear of a newcomer with their next heartbeat, and its shards stand still for up to one more.
const HEARTBEAT_MS: &str = "300";

pub struct Membership(Closing<BaseConsumer<Member>>);

struct Member {
    crew: Arc<Crew>,
    has_joined: AtomicBool,
}

fn numbers(partitions: &TopicPartitionList) -> Vec<u32> {
    partitions.elements().iter().map(|it| it.partition() as u32).collect()
}

impl ClientContext for Member {}

impl ConsumerContext for Member {
    /// The group waits for this, so a shard's next owner finds its last checkpoint.
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        if let Rebalance::Revoke(partitions) = rebalance {
            let are_lost = consumer.assignment_lost();
            if are_lost && !self.crew.worker.stop.is_requested() {
                self.has_joined.store(false, Relaxed);
                self.crew
                    .warn("it was silent for longer than its session, so others take its partitions over");
            }
            self.crew.give_up(&numbers(partitions), are_lost);
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        if let (Rebalance::Assign(partitions), false) = (rebalance, self.crew.worker.stop.is_requested()) {
            // Their records are the shards' own business.
            let _ = consumer.pause(partitions);
            self.has_joined.store(true, Relaxed);
            self.crew.take(&numbers(partitions));
        }
    }
}

impl Membership {
    pub fn join(crew: &Arc<Crew>) -> Result<Self, Failure> {
        let (backbone, topics) = (&crew.job.backbone, &crew.run.topics);
        let config = backbone.client_config(&[
            ("group.id", &topics.prefix),
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", &crew.worker.session_timeout.as_millis().to_string()),
            ("heartbeat.interval.ms", HEARTBEAT_MS),
            ("enable.auto.commit", "false"),
        ]);
        let join = || {
            let consumer: BaseConsumer<Member> =
                config.create_with_context(Member { crew: crew.clone(), has_joined: false.into() })?;
            consumer.subscribe(&[&topics.commits()]).map(|()| consumer)
        };
        Ok(Self(Closing::new(join().map_err(|error| backbone.no_client(error))?)))
    }

    pub fn poll(&self) {
        use RDKafkaErrorCode::*;
        let Member { crew, has_joined } = &**self.0.context();
        let (code, group) =
            (self.0.poll(POLL).and_then(|it| it.err()?.rdkafka_error_code()), &crew.run.topics.prefix);
        match code {
            Some(GroupAuthorizationFailed) => crew.fail(Failure::lasting(format!(
                "the cluster denies access to the group `{group}`; ask its administrator to allow it"
            ))),
            Some(InvalidSessionTimeout) => crew.fail(Failure::refusal(
                "the brokers refuse this `--session-timeout`; see their `group.min.session.timeout.ms`",
            )),
            Some(Fatal) => crew.fail(Failure::new(format!("cannot stay in the group `{group}`"))),
            _ => {}
        }
        crew.worker.probes.turn(has_joined.load(Relaxed));
    }
}
