//! The Kafka cluster through which workers share a topology, and the topics that they keep there.

use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, NewTopic, TopicReplication, TopicResult};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use serde::{Deserialize, Serialize};

use super::admin::{answer, options};
use super::{Cluster, LastError, OPEN_TIMEOUT, Probe, Topics, discard};
use crate::patience::{Patience, Setback};

/// Nothing unread may expire, and trimming frees whole segments only.
const REPARTITION: &[(&str, &str)] = &[
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("segment.bytes", "33554432"),
    ("max.message.bytes", "8388608"),
];
const COMMITS: &[(&str, &str)] = &[("cleanup.policy", "compact"), ("segment.bytes", "1048576")];
/// The reports of workers that have gone expire.
const CONTROL: &[(&str, &str)] =
    &[("cleanup.policy", "compact,delete"), ("retention.ms", "604800000"), ("segment.bytes", "1048576")];
const MOST_REPLICAS: usize = 3;
/// Of a topology's name and of an operator's, within a topic's.
const LONGEST_PART: usize = 80;

/// The names of one run's topics. The workers' state holds this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnTopics {
    /// It is also the workers' consumer group, and begins their transactional ids.
    pub prefix: String,
}

fn plain(name: &str) -> String {
    name.chars().take(LONGEST_PART).map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect()
}

impl OwnTopics {
    /// `run` is sixteen hex digits, by which a spout's pattern knows to leave these topics out.
    pub fn new(topology: &str, run: &str) -> Self {
        Self { prefix: format!("orientstream-{}-{run}", plain(topology)) }
    }

    /// Each shard notes its commits in its partition. The consumer group deals these partitions, and so the shards.
    pub fn commits(&self) -> String {
        format!("{}-commits", self.prefix)
    }

    /// It has three partitions: for the sidecar's orders, the workers' reports, and their calls to stop reading.
    pub fn control(&self) -> String {
        format!("{}-control", self.prefix)
    }

    /// Before the `number`th operator that has one.
    pub(crate) fn repartition(&self, number: usize, operator: &str) -> String {
        format!("{}-{number}-{}", self.prefix, plain(operator))
    }
}

#[derive(Clone)]
pub struct Backbone {
    pub(crate) cluster: Cluster,
    /// What the spouts read.
    pub(crate) inputs: Vec<(Cluster, Topics)>,
}

impl Backbone {
    pub fn client_config(&self, own: &[(&str, &str)]) -> ClientConfig {
        self.cluster.client_config(own)
    }

    pub fn no_client(&self, error: KafkaError) -> Failure {
        self.cluster.no_client(error)
    }

    /// The most partitions that any spout reads.
    pub fn widest_input(&self, context: &Context) -> Result<u32, Failure> {
        self.inputs.iter().try_fold(1, |most, (cluster, topics)| {
            let (probe, survey) = Probe::open(cluster, topics, context)?;
            discard(probe);
            Ok(most.max(survey.partitions.values().sum()))
        })
    }

    /// Creates those that are missing.
    pub fn create(
        &self,
        topics: &OwnTopics,
        repartition: &[String],
        partitions: u32,
        context: &Context,
    ) -> Result<(), Failure> {
        let own = [(topics.commits(), partitions, COMMITS), (topics.control(), 3, CONTROL)];
        let all: Vec<_> =
            repartition.iter().map(|it| (it.clone(), partitions, REPARTITION)).chain(own).collect();
        self.administer("create", RDKafkaErrorCode::TopicAlreadyExists, topics, context, |admin| {
            let brokers =
                admin.inner().fetch_metadata(Some(&topics.commits()), OPEN_TIMEOUT)?.brokers().len();
            let replicas = brokers.clamp(1, MOST_REPLICAS) as i32;
            let new = all.iter().map(|(name, partitions, settings)| {
                let topic = NewTopic::new(name, *partitions as i32, TopicReplication::Fixed(replicas));
                settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
            });
            answer(admin.create_topics(&Vec::from_iter(new), &options()))
        })
    }

    /// Fails unless the topics are on this cluster.
    pub fn require(&self, topics: &OwnTopics, context: &Context) -> Result<(), Failure> {
        let (probe, began) =
            (Probe::new(&self.cluster, &Topics::Named(vec![topics.commits()]))?, Instant::now());
        let is_there = || match probe.survey(OPEN_TIMEOUT) {
            Err(KafkaError::MetadataFetch(
                RDKafkaErrorCode::UnknownTopic | RDKafkaErrorCode::UnknownTopicOrPartition,
            )) => Ok(false),
            other => other.map(|_| true),
        };
        // A topic that was created a moment ago may not have reached every broker.
        while !probe.insist(context, is_there)? {
            if began.elapsed() > OPEN_TIMEOUT || !context.abort.sleep(Duration::from_millis(100)) {
                return Err(Failure::lasting(format!(
                    "{} does not exist: this is another cluster than the workers began on, or their topics were \
                     deleted. Correct `brokers`, or run `cluster remove` and start from a savepoint",
                    self.cluster.topic(&topics.commits())
                )));
            }
        }
        discard(probe);
        Ok(())
    }

    pub fn remove(&self, topics: &OwnTopics, context: &Context) -> Result<(), Failure> {
        self.administer("remove", RDKafkaErrorCode::UnknownTopicOrPartition, topics, context, |admin| {
            let (metadata, start) =
                (admin.inner().fetch_metadata(None, OPEN_TIMEOUT)?, format!("{}-", topics.prefix));
            let names = Vec::from_iter(
                metadata.topics().iter().map(|it| it.name()).filter(|it| it.starts_with(&start)),
            );
            if names.is_empty() { Ok(Vec::new()) } else { answer(admin.delete_topics(&names, &options())) }
        })
    }

    /// `done` is the error which says that there was nothing to do.
    fn administer(
        &self,
        verb: &str,
        done: RDKafkaErrorCode,
        topics: &OwnTopics,
        context: &Context,
        request: impl Fn(&AdminClient<LastError>) -> KafkaResult<Vec<TopicResult>>,
    ) -> Result<(), Failure> {
        use RDKafkaErrorCode::*;
        let admin = self.client_config(&[]).create_with_context(LastError::default());
        let (admin, cluster) = (admin.map_err(|error| self.no_client(error))?, &self.cluster);
        let outcome = Patience::new(cluster.to_string(), context).retry(&format!("does not {verb} topics"), || {
            let results = request(&admin).map_err(|error| {
                Setback::Passing(admin.inner().context().take().unwrap_or_else(|| error.to_string()))
            })?;
            match results.into_iter().filter_map(Result::err).find(|(_, code)| *code != done) {
                None => Ok(()),
                Some((
                    name,
                    code @ (TopicAuthorizationFailed
                    | ClusterAuthorizationFailed
                    | PolicyViolation
                    | InvalidConfig
                    | InvalidPartitions
                    | TopicDeletionDisabled),
                )) => Err(Setback::Final(Failure::lasting(format!(
                    "{cluster} refuses to {verb} topic `{name}`: {code}; ask its administrator to allow all operations \
                     on the topics, groups and transactional ids that start with `{}`",
                    topics.prefix
                )))),
                Some((name, code)) => Err(Setback::Passing(format!("`{name}`: {code}"))),
            }
        });
        discard(admin);
        outcome
    }
}
