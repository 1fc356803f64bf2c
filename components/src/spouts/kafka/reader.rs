//! Cuts blocks from what the client has fetched.
//!
//! It blocks on the client only for a block's first record. After that it naps and empties the client's
//! queue in turn, so that it wakes a few times a block and not once a record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, BinaryViewBuilder};
use orientstream_runtime::{Cut, Failure, Inlet, Position, Read, SourceBlock, Spout};
use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::error::RDKafkaErrorCode;

use super::Offsets;
use super::closing::Closing;
use super::consumer::{Consumer, Event, Fetched};
use super::inlet::KafkaInlet;
use super::ledger::Ledger;
use super::start::{Detail, Start, Starting, gone, lost, replaced};
use super::watcher::{self, Watcher};
use crate::kafka::{Probe, Topic, buffer_bytes};
use crate::places::{Origin, Places, origin_of, raw_block};
use crate::plan::Opening;

/// The longest that a request to stop goes unseen.
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// Naps lengthen while little comes, and are short while the prefetch queue could fill during one.
const SHORTEST_NAP: Duration = Duration::from_millis(4);
const LONGEST_NAP: Duration = Duration::from_millis(64);
const BUSY_NAP_BYTES: usize = 64 << 10;
const MESSAGES_PER_CALL: usize = 512;
/// A record's view and its place.
const BYTES_PER_ROW: usize = 24;

pub struct Reader {
    fetched: Fetched,
    cursors: Vec<Cursor>,
    inlet: Arc<KafkaInlet>,
    probe: Arc<Closing<Probe>>,
    places: Places,
    pub detail: Detail,
    /// The rows of the last block, as a guess at the next.
    expected_rows: usize,
    last_warning: Option<RDKafkaErrorCode>,
    _watcher: Watcher,
}

/// How far one partition has been read.
struct Cursor {
    origin: Origin,
    next: u64,
    /// The `next` that the last block gave.
    reported: Option<u64>,
    /// The offsets of its first and last record in the block that is being gathered.
    span: Option<(u64, u64)>,
    /// Whether the last read gave records of it.
    just_read: bool,
}

struct Block {
    places: Vec<u64>,
    values: BinaryViewBuilder,
    bytes: usize,
}

impl Block {
    fn is_full(&self, cut: &Cut) -> bool {
        !self.places.is_empty() && (self.places.len() >= cut.max_records || self.bytes >= cut.max_bytes)
    }
}

impl Reader {
    pub fn open(
        topic: Topic,
        group: String,
        start: Start,
        prefetch_bytes: Option<u64>,
        opening: &Opening,
    ) -> Result<Self, Failure> {
        let context = opening.context;
        let (probe, layout) = Probe::open(&topic, context)?;
        let prefetch_bytes = prefetch_bytes.unwrap_or_else(|| buffer_bytes(context));
        let consumer = Arc::new(Closing::new(Consumer::new(&topic, &group, prefetch_bytes)?));
        let Starting { partitions, detail } = start.find(&probe, &consumer, layout.partitions, context)?;
        let mut ledger = Ledger::new(layout.brokers, Instant::now());
        partitions.into_iter().for_each(|(next, end)| ledger.add_partition(next, end));
        let (probe, ledger) = (Arc::new(Closing::new(probe)), Arc::new(Mutex::new(ledger)));
        let mut reader = Self {
            _watcher: Watcher::start(probe.clone(), detail.topic_id, ledger.clone(), context)?,
            fetched: Fetched::new(consumer.clone()),
            cursors: Vec::new(),
            inlet: Arc::new(KafkaInlet::new(consumer, ledger, group, context.clone())),
            probe,
            places: opening.places.clone(),
            detail,
            expected_rows: 0,
            last_warning: None,
        };
        reader.assign_new_partitions()?;
        Ok(reader)
    }

    fn assign_new_partitions(&mut self) -> Result<(), Failure> {
        let (new, topic) = (self.inlet.ledger.lock().position_from(self.cursors.len()), &self.probe.topic);
        if new.is_empty() {
            return Ok(());
        }
        self.inlet
            .consumer
            .assign(&new)
            .map_err(|error| Failure::new(format!("cannot read {topic}: {error}")))?;
        self.cursors.extend(new.into_iter().map(|(partition, next)| {
            let origin = self.places.origin(format!("topic {}, partition {partition}, offset ", topic.name));
            Cursor { origin, next, reported: None, span: None, just_read: false }
        }));
        Ok(())
    }

    /// Moves what the client has into `block`, until that is full.
    fn gather(&mut self, block: &mut Block, cut: &Cut) -> Result<(), Failure> {
        while !block.is_full(cut) && self.fetched.fill(MESSAGES_PER_CALL, Duration::ZERO) {
            let error = self.fetched.take(|event| match event {
                Event::Record { partition, offset, value } => {
                    let cursor = &mut self.cursors[partition];
                    cursor.next = offset + 1;
                    cursor.span.get_or_insert((offset, offset)).1 = offset;
                    block.places.push(cursor.origin.at(offset));
                    block.values.append_option(value);
                    block.bytes += BYTES_PER_ROW + value.map_or(0, <[u8]>::len);
                    None
                }
                Event::End { partition, offset } => {
                    self.cursors[partition].next = offset.max(self.cursors[partition].next);
                    None
                }
                Event::Error { partition, code, detail } => {
                    Some((partition, code, String::from_utf8_lossy(detail).into_owned()))
                }
            });
            if let Some((partition, code, detail)) = error {
                self.judge(partition, code, &detail)?;
            }
        }
        Ok(())
    }

    /// Fails for an error after which the client would skip records or never go on. It retries the rest.
    #[cold]
    fn judge(&mut self, partition: i32, code: RDKafkaErrorCode, detail: &str) -> Result<(), Failure> {
        use RDKafkaErrorCode::*;
        let topic = &self.probe.topic;
        match code {
            AutoOffsetReset | OffsetOutOfRange | LogTruncation => Err(self.lost_offset(partition)),
            TopicAuthorizationFailed => Err(Failure::lasting(format!(
                "the cluster denies reading {topic}; ask its administrator to allow it"
            ))),
            BadCompression | BadMessage | NotImplemented | MessageSizeTooLarge | Fatal => {
                Err(Failure::new(format!("cannot read partition {partition} of {topic}: {detail}")))
            }
            // The client has not heard of a new partition yet, or the watcher reports the trouble.
            UnknownPartition | UnknownTopicOrPartition | BrokerTransportFailure | AllBrokersDown => Ok(()),
            _ => {
                if self.last_warning.replace(code) != Some(code) {
                    self.inlet
                        .context
                        .warn(&format!("trouble reading {topic}, which is being retried: {detail}"));
                }
                Ok(())
            }
        }
    }

    fn lost_offset(&self, partition: i32) -> Failure {
        let next = self.cursors.get(partition as usize).map_or(0, |cursor| cursor.next);
        let beginnings = self.probe.offsets(Offset::Beginning, self.cursors.len() as u32, watcher::TIMEOUT);
        let beginning = beginnings.ok().and_then(|all| all.get(partition as usize).copied());
        self.lost(&gone(&self.probe.topic, partition, next, beginning))
    }

    fn lost(&self, trouble: &str) -> Failure {
        lost(trouble, self.inlet.context.keeping.is_some(), &self.inlet.context)
    }

    /// When the block's oldest and newest record became available, given when they were taken from the
    /// client, and whether it has any that was there at the start.
    fn availability(&self, (first_taken, last_taken): (Instant, Instant)) -> ((Instant, Instant), bool) {
        let ledger = self.inlet.ledger.lock();
        let (mut oldest, mut newest, mut bulk) = (first_taken, None, false);
        for (partition, cursor) in self.cursors.iter().enumerate() {
            let Some((first, last)) = cursor.span else { continue };
            let available =
                |offset| ledger.available(partition, offset).map_or(last_taken, |it| it.min(last_taken));
            oldest = oldest.min(available(first));
            newest = newest.max(Some(available(last)));
            bulk |= ledger.is_bulk(partition, first);
        }
        ((oldest, newest.unwrap_or(oldest)), bulk)
    }

    /// Gathers until the block is due, and returns when its records became available.
    fn fill(&mut self, block: &mut Block, cut: &Cut) -> Result<(Instant, Instant), Failure> {
        let (first_taken, mut nap) = (Instant::now(), SHORTEST_NAP);
        loop {
            let bytes_before = block.bytes;
            self.gather(block, cut)?;
            let now = Instant::now();
            let (available, bulk) = self.availability((first_taken, now));
            let due = available.0 + cut.interval;
            if block.places.is_empty() || block.is_full(cut) || bulk || now >= due || cut.stop.is_requested()
            {
                return Ok(available);
            }
            nap = if block.bytes - bytes_before >= BUSY_NAP_BYTES {
                SHORTEST_NAP
            } else {
                LONGEST_NAP.min(2 * nap)
            };
            cut.stop.sleep_until(due.min(now + nap));
        }
    }
}

impl Spout for Reader {
    fn starting_position(&self) -> Position {
        let offsets = (0..).zip(&self.cursors).map(|(partition, cursor)| (partition, cursor.next)).collect();
        Position { offsets, detail: serde_json::to_value(self.detail).ok() }
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        if self.inlet.ledger.lock().replaced {
            return Err(self.lost(&replaced(&self.probe.topic)));
        }
        self.assign_new_partitions()?;
        self.cursors.iter_mut().for_each(|cursor| cursor.just_read = false);
        // The first block says where reading starts, so that it is committed even if nothing ever comes.
        let starting = self.cursors.last().is_some_and(|cursor| cursor.reported.is_none());
        if !starting && !self.fetched.fill(1, IDLE_WAIT) {
            return Ok(Read::Nothing);
        }
        let rows = self.expected_rows.min(cut.max_records);
        let mut block = Block {
            places: Vec::with_capacity(rows),
            values: BinaryViewBuilder::with_capacity(rows),
            bytes: 0,
        };
        let available = self.fill(&mut block, cut)?;
        let mut position = Offsets::new();
        for (partition, cursor) in (0..).zip(&mut self.cursors) {
            cursor.just_read = cursor.span.take().is_some();
            if cursor.reported.replace(cursor.next) != Some(cursor.next) {
                position.insert(partition, cursor.next);
            }
        }
        if position.is_empty() && block.places.is_empty() {
            return Ok(Read::Nothing);
        }
        let values = block.values.finish();
        self.expected_rows = block.places.len();
        let are_first = !block.places.is_empty() && !std::mem::replace(&mut self.detail.has_read, true);
        let detail = are_first.then(|| serde_json::to_value(self.detail).ok()).flatten();
        let mut ledger = self.inlet.ledger.lock();
        ledger.note_read(&position, block.places.len());
        ledger.nulls += values.null_count() as u64;
        Ok(Read::Block(SourceBlock {
            batch: raw_block(block.places, values),
            available,
            position: Position { offsets: position, detail },
        }))
    }

    fn idle_partitions(&self, after: Duration) -> Option<Vec<(u64, bool)>> {
        let ledger = self.inlet.ledger.lock();
        let state = |(partition, cursor): (usize, &Cursor)| {
            let idle = !cursor.just_read && ledger.is_idle(partition, after);
            (origin_of(cursor.origin.at(0)), idle)
        };
        Some(self.cursors.iter().enumerate().map(state).collect())
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.inlet.clone()
    }
}
