//! Reads a shard's partition of a repartition topic, and trims what its checkpoints have passed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::BinaryViewBuilder;
use orientstream_runtime::{Arrivals, Context, Cut, Failure, Inlet, Position, Read, SourceBlock, Spout};
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::wire::{self, from_wall_clock};
use super::{Exchange, Lag};
use crate::kafka::admin::{answer, options};
use crate::kafka::{Closing, OPEN_TIMEOUT, Topic, buffer_bytes};
use crate::patience::{Patience, Setback};
use crate::places::raw_block;

/// The longest that a request to stop goes unseen.
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// Each trim goes up to where the one before found the shard, so the checkpoint to fall back to stays whole.
const TRIM_PERIOD: Duration = Duration::from_secs(15);

pub struct Fetch {
    consumer: Closing<BaseConsumer>,
    next: u64,
    is_at_end: bool,
    lag: Arc<Lag>,
    own: Arc<OwnPartition>,
}

struct OwnPartition {
    topic: Topic,
    number: i32,
    context: Context,
    trimming: Mutex<Trimming>,
}

struct Trimming {
    due: Instant,
    done: u64,
    next: u64,
}

impl OwnPartition {
    fn at(&self, offset: u64) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic.name, self.number, Offset::Offset(offset as i64)).map(|()| list)
    }

    /// A commit returns before readers can see its rows, and until then the partition seems to end before them.
    fn await_transactions(&self, consumer: &BaseConsumer) -> Result<(), Failure> {
        let (Self { topic, number, context, .. }, cluster) = (self, &self.topic.cluster);
        let all = cluster.client_config(&[("isolation.level", "read_uncommitted")]).create();
        let all: Closing<BaseConsumer> = Closing::new(all.map_err(|error| cluster.no_client(error))?);
        let end = |client: &BaseConsumer| {
            let edges = client.fetch_watermarks(&topic.name, *number, OPEN_TIMEOUT);
            edges.map(|(_, end)| end).map_err(|error| Setback::Passing(error.to_string()))
        };
        let (patience, trouble) =
            (Patience::new(cluster.to_string(), context), format!("does not serve topic `{}`", topic.name));
        let written = patience.retry(&trouble, || end(&all))?;
        let open = || Setback::Passing("a transaction is still open there".to_owned());
        patience.retry(&trouble, || (end(consumer)? >= written).then_some(()).ok_or_else(open))
    }

    fn trim(&self, before: u64) -> KafkaResult<()> {
        let admin: AdminClient<DefaultClientContext> = self.topic.cluster.client_config(&[]).create()?;
        answer(admin.delete_records(&self.at(before)?, &options()))?
            .elements()
            .iter()
            .try_for_each(|it| it.error())
    }
}

impl Fetch {
    pub fn open(
        Exchange { topic, shard, draining, lag, .. }: &Exchange,
        context: &Context,
    ) -> Result<Self, Failure> {
        let stored = context.keeping.as_ref().and_then(|keeping| keeping.take_resumed());
        let next = stored.and_then(|it| it.position.offsets.get(&0).copied()).unwrap_or(0);
        let own = Arc::new(OwnPartition {
            topic: topic.clone(),
            number: shard.number as i32,
            context: Context { keeping: None, ..context.clone() },
            trimming: Mutex::new(Trimming { due: Instant::now() + TRIM_PERIOD, done: 0, next }),
        });
        let config = topic.cluster.client_config(&[
            // It joins no group, but the client must be given one.
            ("group.id", &topic.name),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
            ("enable.partition.eof", &draining.is_some().to_string()),
            // Only an empty answer shows the end, and a fetch that waits would be met by the next watermark.
            ("fetch.wait.max.ms", if draining.is_some() { "1" } else { "500" }),
            ("queued.max.messages.kbytes", &(buffer_bytes(context) >> 10).to_string()),
            ("fetch.queue.backoff.ms", "3"),
        ]);
        let consumer: BaseConsumer = config.create().map_err(|error| topic.cluster.no_client(error))?;
        if draining.as_ref().is_some_and(|round| round.is_after_fencing) {
            own.await_transactions(&consumer)?;
        }
        let assigned = own.at(next).and_then(|list| consumer.assign(&list));
        assigned.map_err(|error| Failure::new(format!("cannot read {topic}: {error}")))?;
        Ok(Self { consumer: Closing::new(consumer), next, is_at_end: false, lag: lag.clone(), own })
    }

    /// Fails for an error after which the client would never go on. Of an outage, the commits tell.
    fn judge(&self, error: &KafkaError) -> Result<(), Failure> {
        use RDKafkaErrorCode::*;
        let OwnPartition { topic, number, .. } = &*self.own;
        match error.rdkafka_error_code() {
            Some(AutoOffsetReset | OffsetOutOfRange | LogTruncation) => Err(Failure::lasting(format!(
                "offset {} is gone from partition {number} of {topic}, so rows on their way between workers are \
                 lost. Run `cluster remove`, and start from a savepoint",
                self.next
            ))),
            Some(TopicAuthorizationFailed) => Err(Failure::lasting(format!(
                "the cluster denies reading {topic}; ask its administrator to allow it"
            ))),
            Some(BadCompression | BadMessage | MessageSizeTooLarge | Fatal) => {
                Err(Failure::new(format!("cannot read {topic}: {error}")))
            }
            _ => Ok(()),
        }
    }
}

impl Spout for Fetch {
    fn starting_position(&self) -> Position {
        Position { offsets: [(0, self.next)].into(), detail: None }
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let (mut offsets, mut messages, mut bytes) = (Vec::new(), BinaryViewBuilder::new(), 0);
        let (mut oldest, mut newest, mut wait) = (i64::MAX, i64::MIN, IDLE_WAIT);
        while !self.is_at_end && offsets.len() < cut.max_records && bytes < cut.max_bytes {
            match self.consumer.poll(std::mem::take(&mut wait)) {
                None => break,
                Some(Err(KafkaError::PartitionEOF(_))) => self.is_at_end = true,
                Some(Err(error)) => self.judge(&error)?,
                Some(Ok(message)) => {
                    let value = message.payload().unwrap_or_default();
                    let available = wire::read(value)?.0.available;
                    (oldest, newest) = (oldest.min(available.0), newest.max(available.1));
                    (self.next, bytes) = (message.offset() as u64 + 1, bytes + value.len());
                    let sent = message.timestamp().to_millis().map(|millis| from_wall_clock(1000 * millis));
                    self.lag.note(sent.map_or(Duration::ZERO, |sent| sent.elapsed()));
                    offsets.push(message.offset() as u64);
                    messages.append_value(value);
                }
            }
        }
        if offsets.is_empty() {
            return Ok(if self.is_at_end { Read::Stop } else { Read::Nothing });
        }
        let (batch, available) =
            (raw_block(offsets, messages.finish()), (from_wall_clock(oldest), from_wall_clock(newest)));
        Ok(Read::Block(SourceBlock { batch, available, position: self.starting_position() }))
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        Arc::new(Trimmer(self.own.clone()))
    }
}

struct Trimmer(Arc<OwnPartition>);

impl Inlet for Trimmer {
    fn arrivals(&self, _: Instant) -> Arrivals {
        Arrivals::default()
    }

    fn commit(&self, position: &Position, _: bool) {
        let (own, mut trimming) = (self.0.clone(), self.0.trimming.lock());
        let Some(&reached) = position.offsets.get(&0).filter(|_| Instant::now() >= trimming.due) else {
            return;
        };
        let Trimming { done, next: before, .. } = *trimming;
        *trimming = Trimming { due: Instant::now() + TRIM_PERIOD, done: before, next: reached };
        if before > done {
            let _ = std::thread::Builder::new().name("kafka-trim".to_owned()).spawn(move || {
                if let Err(error) = own.trim(before) {
                    own.context.warn(&format!("cannot trim {}, so it grows: {error}", own.topic));
                }
            });
        }
    }
}
