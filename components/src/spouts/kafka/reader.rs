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

use super::consumer::Consumer;
use super::cursors::{Cursor, Cursors};
use super::inlet::KafkaInlet;
use super::lanes::Share;
use super::ledger::Ledger;
use super::message::Fetched;
use super::metadata::{Part, PartColumn};
use super::start::{Detail, Start, Starting, gone, lost, replaced};
use super::watcher::{self, Watcher};
use crate::exchange::Lag;
use crate::kafka::Closing;
use crate::kafka::{Cluster, Probe, Topics, buffer_bytes};
use crate::places::{origin_of, raw_block};
use crate::plan::Opening;
use crate::shape::block_of;

/// The longest that a request to stop goes unseen.
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// Naps lengthen while little comes, and are short while the prefetch queue could fill during one.
const SHORTEST_NAP: Duration = Duration::from_millis(4);
const LONGEST_NAP: Duration = Duration::from_millis(64);
const BUSY_NAP_BYTES: usize = 64 << 10;
const MESSAGES_PER_CALL: usize = 512;
/// A record's view and its place.
const BYTES_PER_ROW: usize = 24;

/// What the manifest says.
pub struct Source {
    pub cluster: Cluster,
    pub topics: Topics,
    pub share: Option<Share>,
    pub lag: Option<Arc<Lag>>,
    pub start: Start,
    pub stops_at_end: bool,
    pub prefetch_bytes: Option<u64>,
    pub parts: Arc<[Part]>,
}

pub struct Reader {
    fetched: Fetched,
    cursors: Cursors,
    inlet: Arc<KafkaInlet>,
    probe: Arc<Closing<Probe>>,
    parts: Arc<[Part]>,
    lag: Option<Arc<Lag>>,
    /// In any run.
    pub has_read: bool,
    /// The next block must carry a new [`Detail`].
    has_news: bool,
    /// The rows of the last block, as a guess at the next.
    expected_rows: usize,
    last_warning: Option<RDKafkaErrorCode>,
    _watcher: Watcher,
}

struct Block<'a> {
    places: Vec<u64>,
    values: BinaryViewBuilder,
    parts: Vec<PartColumn<'a>>,
    bytes: usize,
}

impl Block<'_> {
    fn is_full(&self, cut: &Cut) -> bool {
        !self.places.is_empty() && (self.places.len() >= cut.max_records || self.bytes >= cut.max_bytes)
    }
}

impl Reader {
    pub fn open(source: Source, group: String, opening: &Opening) -> Result<Self, Failure> {
        let (context, Source { cluster, topics, share, lag, start, stops_at_end, prefetch_bytes, parts }) =
            (opening.context, source);
        let (probe, survey) = Probe::open(&cluster, &topics, context)?;
        let prefetch_bytes = prefetch_bytes.unwrap_or_else(|| buffer_bytes(context));
        let consumer = Arc::new(Closing::new(Consumer::new(&cluster, &group, prefetch_bytes)?));
        let Starting { lanes, spans, has_read, is_resumed } =
            start.find(&probe, &consumer, &survey, share, context)?;
        let mut ledger = Ledger::new(survey.brokers, Instant::now());
        for (next, end) in spans {
            // What came while a shard moved is live input, and no reason to go for throughput.
            match share.is_some() && is_resumed {
                true => ledger.add_live_partition(next, end),
                false => ledger.add_partition(next, end),
            }
        }
        ledger.lanes = Arc::new(lanes);
        let (probe, ledger) = (Arc::new(Closing::new(probe)), Arc::new(Mutex::new(ledger)));
        let mut reader = Self {
            _watcher: Watcher::start(probe.clone(), ledger.clone(), stops_at_end, context)?,
            fetched: Fetched::new(consumer.clone()),
            cursors: Cursors::new(opening.places.clone(), stops_at_end),
            inlet: Arc::new(KafkaInlet::new(consumer, ledger, group, context.clone())),
            probe,
            parts,
            lag,
            has_read,
            has_news: false,
            expected_rows: 0,
            last_warning: None,
        };
        reader.assign_new_partitions()?;
        Ok(reader)
    }

    fn assign_new_partitions(&mut self) -> Result<(), Failure> {
        let Some(new) = self.cursors.follow(&self.inlet.ledger.lock()) else { return Ok(()) };
        self.has_news = true;
        let assigned = if new.is_empty() { Ok(()) } else { self.inlet.consumer.assign(&new) };
        assigned.map_err(|error| Failure::new(format!("cannot read {}: {error}", self.name(None))))
    }

    /// The partition of a lane, or else all of the topics.
    fn name(&self, lane: Option<usize>) -> String {
        match lane.map(|lane| &self.cursors.lanes.all[lane].partition) {
            Some(it) => format!("partition {} of {}", it.number, self.probe.cluster.topic(&it.topic)),
            None => format!("{} at {}", self.probe.topics, self.probe.cluster.brokers()),
        }
    }

    fn detail(&self) -> Option<serde_json::Value> {
        Detail::of(&self.probe.topics, &self.cursors.lanes, self.has_read)
    }

    /// Moves what the client has into `block`, until that is full.
    fn gather(&mut self, block: &mut Block, cut: &Cut) -> Result<(), Failure> {
        while !block.is_full(cut) && self.fetched.fill(MESSAGES_PER_CALL, Duration::ZERO) {
            let error = self.fetched.take(|message| {
                let (lane, offset, value) =
                    (self.cursors.lane_of(message), message.offset(), message.value());
                match (message.outcome(), lane.map(|lane| &mut self.cursors.all[lane])) {
                    (Ok(()), Some(cursor)) if offset < cursor.limit => {
                        cursor.next = offset + 1;
                        cursor.span.get_or_insert((offset, offset)).1 = offset;
                        block.places.push(cursor.origin.at(offset));
                        block.values.append_option(value);
                        block.bytes += BYTES_PER_ROW + value.map_or(0, <[u8]>::len);
                        block.bytes += block.parts.iter_mut().map(|part| part.push(message)).sum::<usize>();
                    }
                    (Ok(()) | Err(RDKafkaErrorCode::PartitionEOF), Some(cursor)) => {
                        cursor.next = offset.min(cursor.limit).max(cursor.next);
                    }
                    (outcome, _) => {
                        let detail = String::from_utf8_lossy(value.unwrap_or_default()).into_owned();
                        return Some((lane.filter(|_| !message.topic().is_empty()), outcome.err()?, detail));
                    }
                }
                None
            });
            if let Some((lane, code, detail)) = error {
                self.judge(lane, code, &detail)?;
            }
        }
        Ok(())
    }

    /// Fails for an error after which the client would skip records or never go on. It retries the rest.
    #[cold]
    fn judge(&mut self, lane: Option<usize>, code: RDKafkaErrorCode, detail: &str) -> Result<(), Failure> {
        use RDKafkaErrorCode::*;
        let name = self.name(lane);
        match (code, lane) {
            (AutoOffsetReset | OffsetOutOfRange | LogTruncation, Some(lane)) => Err(self.lost_offset(lane)),
            (TopicAuthorizationFailed, _) => Err(Failure::lasting(format!(
                "the cluster denies reading {name}; ask its administrator to allow it"
            ))),
            (
                AutoOffsetReset | BadCompression | BadMessage | NotImplemented | MessageSizeTooLarge | Fatal,
                _,
            ) => Err(Failure::new(format!("cannot read {name}: {detail}"))),
            // The client has not heard of a new partition yet, or the watcher reports the trouble.
            (
                UnknownPartition
                | UnknownTopic
                | UnknownTopicOrPartition
                | BrokerTransportFailure
                | AllBrokersDown,
                _,
            ) => Ok(()),
            _ => {
                if self.last_warning.replace(code) != Some(code) {
                    self.inlet
                        .context
                        .warn(&format!("trouble reading {name}, which is being retried: {detail}"));
                }
                Ok(())
            }
        }
    }

    fn lost_offset(&self, lane: usize) -> Failure {
        let (partition, next) = (&self.cursors.lanes.all[lane].partition, self.cursors.all[lane].next);
        let beginning =
            self.probe.offsets(Offset::Beginning, std::slice::from_ref(partition), watcher::TIMEOUT);
        self.lost(&gone(&self.probe.cluster, partition, next, beginning.ok().and_then(|mut it| it.pop())))
    }

    fn lost(&self, trouble: &str) -> Failure {
        lost(trouble, self.inlet.context.keeping.is_some(), &self.inlet.context)
    }

    /// When the block's oldest and newest record became available, given when they were taken from the
    /// client, and whether it has any that was there at the start.
    fn availability(&self, (first_taken, last_taken): (Instant, Instant)) -> ((Instant, Instant), bool) {
        let ledger = self.inlet.ledger.lock();
        let (mut oldest, mut newest, mut bulk) = (first_taken, None, false);
        for (partition, cursor) in self.cursors.all.iter().enumerate() {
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
        let offsets = (0..).zip(&self.cursors.all).map(|(lane, cursor)| (lane, cursor.next)).collect();
        Position { offsets, detail: self.detail() }
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        if let Some(topic) = self.inlet.ledger.lock().replaced.take() {
            return Err(self.lost(&replaced(&self.probe.cluster.topic(&topic))));
        }
        self.assign_new_partitions()?;
        self.cursors.all.iter_mut().for_each(|cursor| cursor.just_read = false);
        if !self.cursors.is_starting() {
            if self.cursors.have_ended() {
                return Ok(Read::End);
            }
            if self.lag.as_ref().is_some_and(|lag| lag.holds_spouts()) {
                cut.stop.sleep(IDLE_WAIT);
                return Ok(Read::Nothing);
            }
            if !self.fetched.fill(1, IDLE_WAIT) {
                return Ok(Read::Nothing);
            }
        }
        let (rows, parts) = (self.expected_rows.min(cut.max_records), self.parts.clone());
        let mut block = Block {
            places: Vec::with_capacity(rows),
            values: BinaryViewBuilder::with_capacity(rows),
            parts: parts.iter().map(PartColumn::new).collect(),
            bytes: 0,
        };
        let available = self.fill(&mut block, cut)?;
        let position = self.cursors.report();
        if position.is_empty() && block.places.is_empty() {
            return Ok(Read::Nothing);
        }
        let values = block.values.finish();
        self.expected_rows = block.places.len();
        self.has_news |= !block.places.is_empty() && !std::mem::replace(&mut self.has_read, true);
        let detail = std::mem::take(&mut self.has_news).then(|| self.detail()).flatten();
        let mut ledger = self.inlet.ledger.lock();
        ledger.note_read(&position, block.places.len());
        ledger.nulls += values.null_count() as u64;
        let (_, mut columns, rows) = raw_block(block.places, values).into_parts();
        columns.extend(block.parts.into_iter().map(PartColumn::finish));
        let position = Position { offsets: position, detail };
        Ok(Read::Block(SourceBlock { batch: block_of(columns, rows), available, position }))
    }

    fn idle_partitions(&self, after: Duration) -> Option<Vec<(u64, bool)>> {
        let ledger = self.inlet.ledger.lock();
        let state = |(partition, cursor): (usize, &Cursor)| {
            let idle = !cursor.just_read && ledger.is_idle(partition, after);
            (origin_of(cursor.origin.at(0)), idle)
        };
        let lanes = &self.cursors.lanes;
        let own = self.cursors.all.iter().enumerate().filter(|(lane, _)| lanes.is_own(&lanes.all[*lane]));
        // The first stands for a shard that has none, which must not hold time back.
        Some(lanes.share.map(|_| (u64::MAX, true)).into_iter().chain(own.map(state)).collect())
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.inlet.clone()
    }
}
