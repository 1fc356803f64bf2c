//! A transactional producer. A transaction is always open, and each ends with a checkpoint's id in the
//! marker topic, so that a later run can tell whether it was committed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use orientstream_runtime::{CheckpointId, Context, Failure, Keeping};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::Producer as _;

use super::marker::{self, MarkerPlace, MarkerTopic};
use super::message::Message;
use super::outlet::Outlet;
use super::producer::Producer;
use crate::kafka::Topic;
use crate::patience::{Patience, Setback};

/// The default of the brokers' `transaction.max.timeout.ms`.
pub const LONGEST_TRANSACTION: Duration = Duration::from_secs(15 * 60);
/// After a crash with no restart, readers are held up for this long.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// The client goes on with a call that times out, and the next one picks it up.
const ATTEMPT: Duration = Duration::from_millis(500);
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);

/// Both the `transactional.id` and the marker topic. `sink` is for one that has a producer of its own.
pub fn transactional_name(context: &Context, keeping: &Keeping, sink: Option<&str>) -> String {
    let sink = sink.map(|sink| format!("-{sink}")).unwrap_or_default();
    // A name that came from the environment is masked, and has other characters.
    let name = format!("orientstream-{}-{}{sink}", context.topology, keeping.lineage);
    name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-")
}

pub struct Transactions {
    pub producer: Producer,
    /// For a writer that may send although it was given no record. A commit clears it.
    pub has_output: AtomicBool,
    markers: Topic,
    place: MarkerPlace,
    given_up: Once,
}

impl Transactions {
    /// Fences every earlier producer of this name, and returns the last id that one of them committed.
    pub fn open(
        place: &MarkerPlace,
        outlets: &[Outlet],
        interval: Option<Duration>,
        context: &Context,
    ) -> Result<(Self, Option<CheckpointId>), Failure> {
        let topic = &outlets[0].topic;
        let (markers, patience) =
            (MarkerTopic::new(topic, place)?, Patience::new(topic.cluster.to_string(), context));
        if !markers.exists(&patience)? {
            if place.topic != place.id {
                return Err(Failure::lasting(format!(
                    "{}, which notes the workers' commits, is gone",
                    markers.topic
                )));
            }
            markers.create(topic, &patience)?;
        }
        let timeout = (USUAL_TIMEOUT + 2 * interval.unwrap_or_default().min(LONGEST_TRANSACTION))
            .min(LONGEST_TRANSACTION);
        let timeout = timeout.as_millis().to_string();
        let settings = [
            ("transactional.id", &*place.id),
            ("transaction.timeout.ms", &timeout),
            // The coordinator turns requests away while it finishes the previous transaction.
            ("retry.backoff.ms", "10"),
        ];
        let producer = Producer::open(outlets, &settings, context)?;
        let this = Self {
            producer,
            has_output: false.into(),
            markers: markers.topic.clone(),
            place: place.clone(),
            given_up: Once::new(),
        };
        this.call("start transactions", || this.producer.client.init_transactions(ATTEMPT))?;
        let last = markers.last(&patience)?;
        this.producer.look_up(&this.markers);
        this.begin()?;
        Ok((this, last))
    }

    /// The broker learns of it only with its first record, so an idle one never times out.
    fn begin(&self) -> Result<(), Failure> {
        self.call("begin a transaction", || self.producer.client.begin_transaction())
    }

    /// Commits all that has been sent. After a failure, nothing more can be.
    pub fn commit(&self, id: CheckpointId) -> Result<(), Failure> {
        self.try_commit(id).inspect_err(|_| self.give_up())
    }

    fn try_commit(&self, id: CheckpointId) -> Result<(), Failure> {
        let (producer, deliveries) = (&self.producer, Arc::default());
        let marker = marker::value(id);
        let mut message = Message::bare(Some(marker::KEY), Some(marker.as_bytes()));
        message.envelope.partition = Some(self.place.partition);
        producer.send(&self.markers, &message, &deliveries)?;
        producer.await_all(&self.markers, &deliveries)?;
        // The client counts a record until just after reporting it, and would sleep 100ms if it found one.
        let confirmed = Instant::now();
        while producer.client.in_flight_count() > 0 && confirmed.elapsed() < ATTEMPT {
            std::thread::sleep(Duration::from_micros(100));
        }
        self.call("commit a transaction", || producer.client.commit_transaction(ATTEMPT))?;
        self.has_output.store(false, Ordering::Release);
        self.begin()
    }

    /// Aborts the open transaction if that is quick, since readers cannot get past it.
    pub fn give_up(&self) {
        self.given_up.call_once(|| _ = self.producer.client.abort_transaction(ABORT_TIMEOUT));
    }

    fn call(&self, purpose: &str, call: impl Fn() -> KafkaResult<()>) -> Result<(), Failure> {
        let passing = |why: String| Setback::Passing(self.producer.complaint().unwrap_or(why));
        self.producer.patience.retry(&format!("does not {purpose}"), || {
            call().map_err(|error| match error {
                KafkaError::Transaction(error) if error.is_retriable() => passing(error.string()),
                KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut) => {
                    passing("it confirms no records".to_owned())
                }
                KafkaError::Transaction(error) => {
                    Setback::Final(self.refused(purpose, error.code(), &error.string()))
                }
                other => Setback::Final(self.refused(purpose, RDKafkaErrorCode::Unknown, &other.to_string())),
            })
        })
    }

    fn refused(&self, purpose: &str, code: RDKafkaErrorCode, why: &str) -> Failure {
        use RDKafkaErrorCode::*;
        let message = format!("{} would not {purpose}: {why}", self.markers.cluster);
        let fix = match code {
            TransactionalIdAuthorizationFailed | ClusterAuthorizationFailed => {
                format!("ask its administrator to allow the transactional id `{}`", self.place.id)
            }
            InvalidTransactionTimeout => "raise the brokers' `transaction.max.timeout.ms`".to_owned(),
            UnsupportedFeature => "use a cluster that has transactions".to_owned(),
            _ => return Failure::new(message),
        };
        Failure::lasting(format!("{message}; {fix}, or write `guarantee: at_least_once`"))
    }
}

impl Drop for Transactions {
    fn drop(&mut self) {
        self.give_up();
    }
}
