//! A client that only asks about topics. On a consumer's connection, questions would wait behind a fetch.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure};
use orientstream_spec::units::show_seconds;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafka;

use super::complaints::Complaint;
use super::{Cluster, LastError, OPEN_TIMEOUT, Partition, Topics, offsets_in, partition_list};
use crate::alarm::LONG_WAIT;
use crate::awaited::Awaited;

/// A topic that was created a moment ago may not have reached every broker.
const NEW_TOPIC_GRACE: Duration = Duration::from_millis(1500);
/// A refused login shows only once a question has timed out, so the first ones are short.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Survey {
    pub brokers: u32,
    /// How many each topic has.
    pub partitions: BTreeMap<String, u32>,
}

pub struct Probe {
    client: BaseConsumer<LastError>,
    pub cluster: Cluster,
    pub topics: Topics,
}

impl Probe {
    /// Connects, waiting for as long as the cluster is down, and fails unless every named topic is there.
    pub fn open(cluster: &Cluster, topics: &Topics, context: &Context) -> Result<(Self, Survey), Failure> {
        let (probe, began) = (Self::new(cluster, topics)?, Instant::now());
        let timeout = || if began.elapsed() < LONG_WAIT { FIRST_TIMEOUT } else { OPEN_TIMEOUT };
        let parts = match topics {
            Topics::Named(names) => names.iter().map(|name| Topics::Named(vec![name.clone()])).collect(),
            Topics::Matching(_) => vec![topics.clone()],
        };
        let mut whole = Survey::default();
        for part in parts {
            let survey = probe.insist_on(&part, context, || probe.survey_of(&part, timeout()))?;
            whole.brokers = survey.brokers;
            whole.partitions.extend(survey.partitions);
        }
        Ok((probe, whole))
    }

    /// Fails within seconds if the cluster is down, for a command that should not wait.
    pub fn reach(cluster: &Cluster, topics: &Topics) -> Result<(), Failure> {
        let probe = Self::new(cluster, topics)?;
        match probe.survey(OPEN_TIMEOUT) {
            Err(error) if probe.refusal(topics, &error).is_none() => {
                Err(Failure::new(probe.unreachable(&probe.explain(&error))))
            }
            _ => Ok(()),
        }
    }

    pub fn new(cluster: &Cluster, topics: &Topics) -> Result<Self, Failure> {
        let client = cluster.client_config(&[]).create_with_context(LastError::default());
        let client = client.map_err(|error| cluster.no_client(error))?;
        Ok(Self { client, cluster: cluster.clone(), topics: topics.clone() })
    }

    /// Asks until the cluster answers or refuses. A wrong address looks like an outage, so the user is told of
    /// both within seconds.
    pub fn insist<T>(&self, context: &Context, question: impl Fn() -> KafkaResult<T>) -> Result<T, Failure> {
        self.insist_on(&self.topics, context, question)
    }

    fn insist_on<T>(
        &self,
        topics: &Topics,
        context: &Context,
        question: impl Fn() -> KafkaResult<T>,
    ) -> Result<T, Failure> {
        let (cluster, _awaited) = (&self.cluster, Awaited::new(self.cluster.to_string()));
        let (began, mut refused_since, mut warned, mut said) = (Instant::now(), None, false, None);
        loop {
            let error = match question() {
                Ok(answer) if !warned => return Ok(answer),
                Ok(answer) => {
                    let waited = show_seconds(began.elapsed().as_secs_f64());
                    context.warn(&format!("{cluster} answers, after {waited}"));
                    return Ok(answer);
                }
                Err(error) => error,
            };
            match self.complaint() {
                Some(Complaint { text, is_denial: true }) => {
                    return Err(Failure::lasting(format!("cannot connect to {cluster}: {text}")));
                }
                // The client does not repeat itself.
                complaint => said = complaint.map(|it| it.text).or(said),
            }
            let unreachable = || self.unreachable(&said.clone().unwrap_or_else(|| describe(&error)));
            if let Some(refusal) = self.refusal(topics, &error) {
                if refused_since.get_or_insert_with(Instant::now).elapsed() >= NEW_TOPIC_GRACE {
                    return Err(Failure::lasting(refusal));
                }
            } else if began.elapsed() >= LONG_WAIT && !std::mem::replace(&mut warned, true) {
                context.warn(&format!("{}. Trying again until it answers", unreachable()));
            }
            if !context.abort.sleep(Duration::from_millis(100)) {
                return Err(Failure::new(unreachable()));
            }
        }
    }

    /// Why asking again would not help, if it would not.
    fn refusal(&self, topics: &Topics, error: &KafkaError) -> Option<String> {
        let topic = format!("{topics} at {}", self.cluster.brokers());
        Some(match error.rdkafka_error_code()? {
            RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic => {
                format!("{topic} does not exist; create it, or correct `topic`")
            }
            RDKafkaErrorCode::TopicAuthorizationFailed => {
                format!("the cluster denies access to {topic}; ask its administrator to allow it")
            }
            RDKafkaErrorCode::GroupAuthorizationFailed | RDKafkaErrorCode::InvalidGroupId => {
                format!("{} refuses the consumer group; choose another `group`", self.cluster)
            }
            RDKafkaErrorCode::InvalidTopic => {
                format!("{topic} has a name that Kafka refuses; correct `topic`")
            }
            _ => return None,
        })
    }

    fn unreachable(&self, why: &str) -> String {
        format!(
            "cannot reach {}: {why}; check `brokers`, that the cluster is running, and whether it needs `tls` or \
             `sasl` there",
            self.cluster
        )
    }

    /// For a pattern that matches nothing.
    pub fn found_nothing(&self) -> Failure {
        Failure::lasting(format!(
            "{} has no {} that this client may see; create one, or correct `topic_pattern`, which must match a \
             whole name",
            self.cluster, self.topics
        ))
    }

    pub fn native(&self) -> *mut RDKafka {
        self.client.client().native_ptr()
    }

    pub fn survey(&self, timeout: Duration) -> KafkaResult<Survey> {
        self.survey_of(&self.topics, timeout)
    }

    fn survey_of(&self, topics: &Topics, timeout: Duration) -> KafkaResult<Survey> {
        let questions = match topics {
            Topics::Named(names) => names.iter().map(|name| Some(name.as_str())).collect(),
            Topics::Matching(_) => vec![None],
        };
        let mut survey = Survey::default();
        for name in questions {
            let metadata = self.client.fetch_metadata(name, timeout)?;
            survey.brokers = metadata.brokers().len() as u32;
            for topic in metadata.topics().iter().filter(|topic| topics.contains(topic.name())) {
                match (topic.error(), topic.partitions().len() as u32) {
                    (Some(code), _) => return Err(KafkaError::MetadataFetch(code.into())),
                    (None, 0) => {}
                    (None, count) => _ = survey.partitions.insert(topic.name().to_owned(), count),
                }
            }
            if name.is_some_and(|name| !survey.partitions.contains_key(name)) {
                return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopic));
            }
        }
        Ok(survey)
    }

    /// The offset at `edge`, which is the beginning or the end, of each partition. The end stops short of any open
    /// transaction.
    pub fn offsets(
        &self,
        edge: Offset,
        partitions: &[Partition],
        timeout: Duration,
    ) -> KafkaResult<Vec<u64>> {
        let offsets: Option<_> = self.offsets_at(edge, partitions, timeout)?.into_iter().collect();
        offsets.ok_or(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable))
    }

    /// `time` is an edge or milliseconds since 1970. A partition with no record that late gives `None`.
    pub fn offsets_at(
        &self,
        time: Offset,
        partitions: &[Partition],
        timeout: Duration,
    ) -> KafkaResult<Vec<Option<u64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let asked = partition_list(partitions.iter().map(|partition| (partition, time)))?;
        offsets_in(&self.client.offsets_for_times(asked, timeout)?, partitions)
    }

    /// Why a question failed, in the client's own words if it has any.
    pub fn explain(&self, error: &KafkaError) -> String {
        self.complaint().map_or_else(|| describe(error), |complaint| complaint.text)
    }

    /// Empties the client's queue of complaints, and returns the last.
    pub fn complaint(&self) -> Option<Complaint> {
        while self.client.poll(Duration::ZERO).is_some() {}
        self.client.context().take_complaint()
    }
}

fn describe(error: &KafkaError) -> String {
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::OperationTimedOut) => "the request timed out".to_owned(),
        Some(code) => code.to_string(),
        None => error.to_string(),
    }
}
