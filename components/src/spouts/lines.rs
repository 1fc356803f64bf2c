//! A spout over any source of chunks, at a pace or as fast as they are taken.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Position, Read, SourceBlock, Spout, Stop};

use super::progress::Progress;
use super::schedule::{Paced, Schedule};
use crate::input::{Chunk, Chunks, Gathered, Unread};
use crate::places::Origin;

/// How soon a spout that waits for a pipe notices a stop.
const POLL: Duration = Duration::from_millis(200);
/// A job may have room for far more, but one record keeps all that was read with it in memory.
const LARGEST_READ: usize = 2 << 20;

pub struct LineSpout {
    source: Box<dyn Chunks>,
    /// For messages.
    name: String,
    unread: Unread,
    /// When the unread records were read.
    read_at: Instant,
    ended: bool,
    /// After a stop, whether the source is being read to its end.
    draining: bool,
    /// Where this run started. `None` if no checkpoints are kept.
    start: Option<Progress>,
    /// The position has been reported since reading ended.
    reported_end: bool,
    meter: Arc<Meter>,
}

struct Meter {
    schedule: Option<Schedule>,
    started: OnceLock<Instant>,
    lines: AtomicU64,
    /// More input was at hand when the last block was cut.
    has_more: AtomicBool,
}

/// A block that is being filled.
#[derive(Default)]
struct Block {
    gathered: Gathered,
    read_at: Option<(Instant, Instant)>,
}

impl LineSpout {
    pub fn new(source: Box<dyn Chunks>, mut schedule: Option<Schedule>, mut start: Option<Progress>) -> Self {
        if let (Some(schedule), Some(start)) = (&mut schedule, &mut start) {
            start.paced = schedule.skip_to(start.paced);
        }
        let has_more = AtomicBool::new(!source.is_live());
        let meter =
            Arc::new(Meter { schedule, started: OnceLock::new(), lines: AtomicU64::new(0), has_more });
        Self {
            source,
            name: String::new(),
            unread: Unread::new(Origin::default(), 0),
            read_at: Instant::now(),
            ended: false,
            draining: false,
            start,
            reported_end: false,
            meter,
        }
    }

    /// Reads the next chunk, and says whether there was one.
    fn refill(&mut self, bytes: usize, patience: Duration, stop: &Stop) -> Result<bool, Failure> {
        loop {
            let chunk = self.source.next(bytes.min(LARGEST_READ), patience).map_err(|error| {
                let message = format!("cannot read {}: {error}", self.name);
                if error.kind() == ErrorKind::InvalidData {
                    Failure::lasting(message)
                } else {
                    Failure::new(message)
                }
            });
            let (bytes, spans, read_at) = match chunk? {
                Chunk::Lines(bytes, read_at) => (bytes, Vec::new(), read_at),
                Chunk::Records(bytes, spans, read_at) => (bytes, spans, read_at),
                Chunk::Start { origin, name, lines_before } => {
                    (self.unread, self.name) = (Unread::new(origin, lines_before), name);
                    continue;
                }
                Chunk::Skipped if !stop.is_requested() => continue,
                Chunk::Skipped | Chunk::Pending => return Ok(false),
                Chunk::End => {
                    self.ended = true;
                    return Ok(false);
                }
            };
            self.unread.refill(bytes, spans);
            self.read_at = read_at;
            return Ok(true);
        }
    }

    /// Moves unread records into `block` until it has `records` of them.
    fn take(&mut self, block: &mut Block, records: usize) {
        let (chunk, last) = self.unread.take(&mut block.gathered, records);
        self.source.note_taken(chunk, last);
        let read_at = if self.source.is_live() { self.read_at } else { Instant::now() };
        block.read_at = Some((block.read_at.map_or(read_at, |(first, _)| first), read_at));
    }

    fn finish(&self, block: Block) -> Option<SourceBlock> {
        let (read_at, count) = (block.read_at?, block.gathered.records() as u64);
        let first = self.meter.lines.fetch_add(count, Relaxed);
        let due = self.meter.due_at(first).zip(self.meter.due_at(first + count - 1));
        let available = match due {
            Some(due) if self.source.is_live() => (due.0.max(read_at.0), due.1.max(read_at.1)),
            due => due.unwrap_or(read_at),
        };
        Some(SourceBlock { batch: block.gathered.into_block(), available, position: self.position() })
    }

    fn position(&self) -> Position {
        let Some(start) = &self.start else { return Position::default() };
        let (taken, mut paced) = (self.meter.lines.load(Relaxed), start.paced);
        if let (Some(schedule), Some(started)) = (&self.meter.schedule, self.meter.started.get()) {
            // What was overdue is not made up for in a burst.
            let seconds =
                started.elapsed().as_secs_f64().min(schedule.due_at(taken).unwrap_or(schedule.end()));
            paced = Paced { seconds: paced.seconds + seconds, records: paced.records + taken };
        }
        Progress { records: start.records + taken, paced, files: self.source.bookmark() }.position()
    }

    /// Once, an empty block that says where reading ended: time has passed, and files have been finished.
    fn last_position(&mut self) -> Option<SourceBlock> {
        let (is_due, now) =
            (self.start.is_some() && !std::mem::replace(&mut self.reported_end, true), Instant::now());
        is_due.then(|| SourceBlock {
            batch: Gathered::default().into_block(),
            available: (now, now),
            position: self.position(),
        })
    }

    /// Sleeps until a block is due, and returns how many records are. `None` once the schedule has ended.
    fn wait_until_due(&self, schedule: &Schedule, started: Instant, cut: &Cut) -> Option<usize> {
        let next = self.meter.lines.load(Relaxed);
        let at = |seconds: f64| started + Duration::from_secs_f64(seconds.min(1e9));
        let Some(oldest) = schedule.due_at(next) else {
            return (!cut.stop.sleep_until(at(schedule.end()))).then_some(0);
        };
        let full = schedule.due_at(next + cut.max_records as u64 - 1).unwrap_or(schedule.end());
        cut.stop.sleep_until(at(full.min(oldest + cut.interval.as_secs_f64())));
        Some((schedule.due_by(started.elapsed().as_secs_f64()) as u64).saturating_sub(next) as usize)
    }
}

impl Spout for LineSpout {
    fn starting_position(&self) -> Position {
        self.position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        // The schedule starts once the source has found its place.
        let is_first = self.meter.started.get().is_none();
        if self.unread.is_empty() && !self.ended && (is_first || !self.source.is_live()) {
            self.refill(cut.max_bytes, Duration::ZERO, cut.stop)?;
        }
        let started = *self.meter.started.get_or_init(Instant::now);
        let due = match &self.meter.schedule {
            _ if self.ended && self.unread.is_empty() => None,
            Some(schedule) => self.wait_until_due(schedule, started, cut),
            None => Some(usize::MAX),
        };
        let Some(records) = due.map(|due| due.min(cut.max_records)) else {
            return Ok(self.last_position().map_or(Read::End, Read::Block));
        };
        let mut block = Block::default();
        let is_full =
            |block: &Block| block.gathered.records() == records || block.gathered.bytes >= cut.max_bytes / 2;
        while !is_full(&block) {
            if !self.unread.is_empty() {
                self.take(&mut block, records);
                continue;
            }
            let left = match (block.read_at, &self.meter.schedule) {
                (None, _) => POLL,
                (Some((oldest, _)), None) => cut.interval.saturating_sub(oldest.elapsed()),
                (Some(_), Some(_)) => Duration::ZERO,
            };
            if self.ended
                || cut.stop.is_requested()
                || !self.refill(cut.max_bytes, left.min(POLL), cut.stop)? && left <= POLL
            {
                break;
            }
        }
        if self.source.is_live() {
            self.meter.has_more.store(is_full(&block), Relaxed);
        }
        Ok(self.finish(block).map_or(Read::Nothing, Read::Block))
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        if !self.source.is_live() {
            return Ok(self.last_position());
        }
        self.draining |= self.source.close();
        while self.draining && self.unread.is_empty() && !self.ended {
            self.refill(0, Duration::ZERO, &Stop::default())?;
        }
        let mut block = Block::default();
        if !self.unread.is_empty() {
            self.take(&mut block, usize::MAX);
        }
        let now = Instant::now();
        Ok(self
            .finish(block)
            .map(|block| SourceBlock { available: (block.available.0.min(now), now), ..block }))
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.meter.clone()
    }
}

impl Meter {
    fn due_at(&self, index: u64) -> Option<Instant> {
        Some(*self.started.get()? + Duration::from_secs_f64(self.schedule.as_ref()?.due_at(index)?.min(1e9)))
    }
}

impl Inlet for Meter {
    fn arrivals(&self, now: Instant) -> Arrivals {
        let (has_more, none) =
            (self.has_more.load(Relaxed), Arrivals { partitions: 1, ..Arrivals::default() });
        let Some(schedule) = &self.schedule else { return Arrivals { bulk: has_more, ..none } };
        let due = self.started.get().map_or(0.0, |started| schedule.due_by((now - *started).as_secs_f64()));
        let next = self.lines.load(Relaxed);
        // A pipe that has nothing to give is not behind, however much the schedule would allow.
        let backlog = if has_more { (due as u64).saturating_sub(next) } else { 0 };
        Arrivals {
            received: has_more.then_some((due, now)),
            backlog,
            oldest: self.due_at(next).filter(|_| backlog > 0),
            ..none
        }
    }
}
