//! A spout over any source of lines, at a pace or as fast as they are taken. Records are views into the
//! chunks that were read, so no line is copied.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrow::array::{BinaryViewArray, make_view};
use arrow::buffer::Buffer;
use memchr::memchr_iter;
use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Position, Read, SourceBlock, Spout};

use super::chunks::{Chunk, Chunks};
use super::schedule::Schedule;
use crate::places::{Origin, raw_block};

/// How soon a spout that waits for a pipe notices a stop.
const POLL: Duration = Duration::from_millis(200);
/// The most chunks that a pipe can have handed over by the time of a stop.
const CHUNKS_AFTER_STOP: usize = 3;

pub struct LineSpout {
    source: Box<dyn Chunks>,
    /// For messages.
    name: String,
    origin: Origin,
    /// The lines read and not yet in a block, and when they were read.
    unread: (Buffer, Instant),
    ended: bool,
    chunks_after_stop: usize,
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
struct Gathered {
    views: Vec<u128>,
    buffers: Vec<Buffer>,
    bytes: usize,
    read_at: Option<(Instant, Instant)>,
}

impl LineSpout {
    pub fn new(source: Box<dyn Chunks>, name: String, origin: Origin, schedule: Option<Schedule>) -> Self {
        let has_more = AtomicBool::new(!source.is_live());
        let meter =
            Arc::new(Meter { schedule, started: OnceLock::new(), lines: AtomicU64::new(0), has_more });
        Self {
            source,
            name,
            origin,
            unread: (Buffer::default(), Instant::now()),
            ended: false,
            chunks_after_stop: 0,
            meter,
        }
    }

    /// Reads the next chunk, and says whether there was one.
    fn refill(&mut self, bytes: usize, patience: Duration) -> Result<bool, Failure> {
        let cannot_read =
            |why: &dyn std::fmt::Display| Failure::new(format!("cannot read {}: {why}", self.name));
        match self.source.next(bytes, patience).map_err(|error| cannot_read(&error))? {
            Chunk::Lines(bytes, read_at) => {
                let first = self.unread.0.capacity() == 0;
                let skipped = match &bytes[..] {
                    [0xEF, 0xBB, 0xBF, ..] if first => 3,
                    [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] if first => {
                        return Err(cannot_read(&"it is UTF-16; save it as UTF-8"));
                    }
                    [0x1F, 0x8B, ..] if first => {
                        return Err(cannot_read(&"it is compressed with gzip; unpack it"));
                    }
                    _ => 0,
                };
                self.unread = (Buffer::from_vec(bytes).slice(skipped), read_at);
                return Ok(true);
            }
            Chunk::Pending => {}
            Chunk::End => self.ended = true,
        }
        Ok(false)
    }

    /// Moves unread lines into `block` until it has `records` of them.
    fn take_lines(&mut self, block: &mut Gathered, records: usize) {
        let (chunk, read_at) = &self.unread;
        let (buffer, mut start) = (block.buffers.len() as u32, 0);
        let unterminated = (chunk.last() != Some(&b'\n')).then_some(chunk.len());
        for end in memchr_iter(b'\n', chunk).chain(unterminated).take(records - block.views.len()) {
            let line = &chunk[start..end];
            block.views.push(make_view(line.strip_suffix(b"\r").unwrap_or(line), buffer, start as u32));
            start = chunk.len().min(end + 1);
        }
        block.buffers.push(chunk.slice_with_length(0, start));
        block.bytes += start;
        let read_at = if self.source.is_live() { *read_at } else { Instant::now() };
        block.read_at = Some((block.read_at.map_or(read_at, |(first, _)| first), read_at));
        self.unread.0 = chunk.slice(start);
    }

    fn finish(&self, block: Gathered) -> Option<SourceBlock> {
        let (read_at, count) = (block.read_at?, block.views.len() as u64);
        let first = self.meter.lines.fetch_add(count, Relaxed);
        let due = self.meter.due_at(first).zip(self.meter.due_at(first + count - 1));
        let available = match due {
            Some(due) if self.source.is_live() => (due.0.max(read_at.0), due.1.max(read_at.1)),
            due => due.unwrap_or(read_at),
        };
        // SAFETY: `take_lines` made each view from the bytes that it points at.
        let records =
            unsafe { BinaryViewArray::new_unchecked(block.views.into(), block.buffers.into(), None) };
        let places = (first + 1..=first + count).map(|line| self.origin.at(line)).collect();
        Some(SourceBlock { batch: raw_block(places, records), available, position: Position::new() })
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
    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        if self.unread.0.is_empty() && !self.ended && !self.source.is_live() {
            self.refill(cut.max_bytes, Duration::ZERO)?;
        }
        let started = *self.meter.started.get_or_init(Instant::now);
        let due = match &self.meter.schedule {
            _ if self.ended && self.unread.0.is_empty() => None,
            Some(schedule) => self.wait_until_due(schedule, started, cut),
            None => Some(usize::MAX),
        };
        let Some(records) = due.map(|due| due.min(cut.max_records)) else { return Ok(Read::End) };
        let mut block = Gathered::default();
        let is_full = |block: &Gathered| block.views.len() == records || block.bytes >= cut.max_bytes / 2;
        while !is_full(&block) {
            if !self.unread.0.is_empty() {
                self.take_lines(&mut block, records);
                continue;
            }
            let left = match (block.read_at, &self.meter.schedule) {
                (None, _) => POLL,
                (Some((oldest, _)), None) => cut.interval.saturating_sub(oldest.elapsed()),
                (Some(_), Some(_)) => Duration::ZERO,
            };
            if self.ended
                || cut.stop.is_requested()
                || !self.refill(cut.max_bytes, left.min(POLL))? && left <= POLL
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
            return Ok(None);
        }
        if self.unread.0.is_empty() && self.chunks_after_stop < CHUNKS_AFTER_STOP {
            self.chunks_after_stop += 1;
            self.refill(0, Duration::ZERO)?;
        }
        let mut block = Gathered::default();
        if !self.unread.0.is_empty() {
            self.take_lines(&mut block, usize::MAX);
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
