//! The primary's reader of a spout that optional queries share. It says how far it has got and fills their taps,
//! and never waits for them.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use orientstream_runtime::{Cut, Failure, Inlet, Keeping, Position, Read, SourceBlock, Spout, Stop};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::file_starts::Starts;
use super::tap::{Partitions, Piece, Stretch, Stretches, Tap, extend};
use crate::formats::Layouts;
use crate::places::{Origin, origin_of};
use crate::shape::PLACE;

/// A spout of one lane has its count at offset 0. These follow it, so that a gap that a crash leaves has places.
const FIRST_PLACE: u32 = 1;
const LAST_PLACE: u32 = 2;
/// How soon a query that waits for the lead notices a stop.
const POLL: Duration = Duration::from_millis(100);
pub const NEVER_IDLE: Duration = Duration::from_secs(365 * 86_400);

#[derive(Default)]
pub struct Lead {
    pub(super) head: Mutex<Head>,
    news: Condvar,
    /// What its reader finds in the headers of tables.
    pub layouts: OnceLock<Layouts>,
}

#[derive(Default)]
pub(super) struct Head {
    /// In this run.
    pub read: Stretches,
    /// Of the first record in any run, for a spout of one lane.
    pub first_place: Option<u64>,
    /// For a followed file.
    pub starts: Option<Starts>,
    pub partitions: Partitions,
    /// The silence after which the queries take a partition for idle.
    pub idle_after: Option<Duration>,
    pub is_resumed: bool,
    /// The same numbers may now be other records than in an earlier run.
    pub is_renumbered: bool,
    /// The reads that gave nothing. A reader that is held back makes none, so that is not taken for silence.
    silences: u64,
    pub input_ended: bool,
    /// It will read no more.
    pub closed: bool,
    pub taps: Vec<Tap>,
}

impl Head {
    pub fn arrived(&self) -> u64 {
        self.read.values().map(|stretch| stretch.records).sum()
    }

    /// How far it is ahead of a query that has got to `next` in each lane.
    pub fn ahead_of(&self, next: impl Fn(u32) -> Option<u64>) -> u64 {
        let ahead = |(lane, read): (&u32, &Stretch)| {
            next(*lane).map_or(read.records, |it| read.to.saturating_sub(it))
        };
        self.read.iter().map(ahead).sum()
    }
}

impl Lead {
    pub(super) fn add_tap(&self, tap: Tap) -> usize {
        let taps = &mut self.head.lock().taps;
        taps.push(tap);
        taps.len() - 1
    }

    /// Waits until `is_ready`, the input has ended, the source is silent, or `stop` is requested.
    pub(super) fn wait(&self, stop: &Stop, is_ready: impl Fn(&Head) -> bool) -> MutexGuard<'_, Head> {
        let mut head = self.head.lock();
        let silences = head.silences;
        while !is_ready(&head) && !head.input_ended && head.silences == silences && !stop.is_requested() {
            if self.news.wait_for(&mut head, POLL).timed_out() && head.closed {
                break;
            }
        }
        head
    }

    /// Opens the primary's spout, and wraps it.
    pub fn open(
        self: Arc<Self>,
        keeping: Option<&Keeping>,
        (reads_once, follows): (bool, bool),
        open: impl FnOnce() -> Result<Box<dyn Spout>, Failure>,
    ) -> Result<Box<dyn Spout>, Failure> {
        let resumed = keeping.and_then(Keeping::resumed_position);
        let spout = open()?;
        let (offsets, partitions) = (spout.starting_position().offsets, spout.idle_partitions(NEVER_IDLE));
        let stored = |key| resumed.as_ref().and_then(|position| position.offsets.get(&key).copied());
        let at = |next, last| Stretch { from: next, to: next, last, ..Stretch::default() };
        let mut head = self.head.lock();
        match &partitions {
            Some(partitions) => {
                for (lane, (origin, _)) in (0..).zip(partitions) {
                    let next = offsets.get(&lane).copied().unwrap_or(0);
                    head.read.insert(
                        lane,
                        at(next, next.checked_sub(1).map(|it| Origin::numbered(*origin).at(it))),
                    );
                }
            }
            None => {
                head.read.insert(0, at(offsets.get(&0).copied().unwrap_or(0), stored(LAST_PLACE)));
                head.first_place = stored(FIRST_PLACE);
                head.starts = follows.then(|| Starts::stored(stored));
            }
        }
        head.is_renumbered = reads_once || partitions.is_some() && keeping.is_some_and(|it| it.may_drop);
        (head.partitions, head.is_resumed) = (partitions, resumed.is_some());
        let Head { read, taps, .. } = &mut *head;
        taps.iter_mut().for_each(|tap| tap.passed = read.clone());
        drop(head);
        Ok(Box::new(Leading { spout, lead: self }))
    }
}

struct Leading {
    spout: Box<dyn Spout>,
    lead: Arc<Lead>,
}

impl Leading {
    fn pass_on(&self, block: Option<&mut SourceBlock>) {
        let idle_after = self.lead.head.lock().idle_after;
        let partitions = self.spout.idle_partitions(idle_after.unwrap_or(NEVER_IDLE));
        let head = &mut *self.lead.head.lock();
        head.partitions = partitions;
        head.silences += u64::from(block.is_none());
        let bytes = block.as_deref().map_or(0, SourceBlock::bytes).max(1);
        if let Some(SourceBlock { batch, available, position }) = block {
            let stretches = stretches_of(batch, position, head);
            if let Some((starts, read)) = head.starts.as_mut().zip(head.read.get(&0)) {
                starts.note(batch, read.to, read.last);
            }
            extend(&mut head.read, &stretches);
            head.first_place =
                head.first_place.or(head.read.get(&0).filter(|it| it.from == 0).and_then(|it| it.first));
            note_places(head, position);
            let partitions = head.partitions.clone();
            let piece = Arc::new(Piece {
                batch: batch.clone(),
                available: *available,
                stretches,
                partitions,
                bytes,
                read_at: Instant::now(),
            });
            head.taps.iter_mut().for_each(|tap| tap.put(piece.clone()));
        }
        self.lead.news.notify_all();
    }
}

pub(super) fn places_of(batch: &RecordBatch) -> &[u64] {
    batch.column(PLACE).as_primitive::<UInt64Type>().values()
}

/// The places of a block in runs of one lane.
pub(super) fn runs<'a>(
    places: &'a [u64],
    partitions: &'a Partitions,
) -> impl Iterator<Item = (u32, &'a [u64])> {
    let runs = places.chunk_by(|one, next| origin_of(*one) == origin_of(*next));
    runs.map(|run| {
        let lane = partitions.iter().flatten().position(|(origin, _)| *origin == origin_of(run[0]));
        (lane.unwrap_or(0) as u32, run)
    })
}

fn stretches_of(batch: &RecordBatch, position: &Position, head: &Head) -> Stretches {
    let from = |lane: u32| head.read.get(&lane).map_or(0, |read| read.to);
    let up_to = |(lane, to): (u32, u64)| (lane, Stretch { from: from(lane), to, ..Stretch::default() });
    let mut stretches: Stretches = match head.partitions {
        Some(_) => position.offsets.clone().into_iter().map(up_to).collect(),
        None => [up_to((0, from(0) + batch.num_rows() as u64))].into(),
    };
    for (lane, run) in runs(places_of(batch), &head.partitions) {
        let stretch = stretches.entry(lane).or_default();
        stretch.records += run.len() as u64;
        (stretch.first, stretch.last) = (stretch.first.or(run.first().copied()), run.last().copied());
    }
    stretches
}

fn note_places(head: &Head, position: &mut Position) {
    if head.partitions.is_none() && !position.offsets.is_empty() {
        let places =
            [(FIRST_PLACE, head.first_place), (LAST_PLACE, head.read.get(&0).and_then(|it| it.last))];
        position.offsets.extend(places.into_iter().filter_map(|(key, place)| Some((key, place?))));
        head.starts.iter().for_each(|starts| starts.store(&mut position.offsets));
    }
}

impl Spout for Leading {
    fn starting_position(&self) -> Position {
        let mut position = self.spout.starting_position();
        note_places(&self.lead.head.lock(), &mut position);
        position
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let mut read = self.spout.read(cut)?;
        match &mut read {
            Read::Block(block) => self.pass_on(Some(block)),
            Read::Nothing | Read::Stop => self.pass_on(None),
            Read::End => self.lead.head.lock().input_ended = true,
        }
        Ok(read)
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        let mut block = self.spout.remainder()?;
        self.pass_on(block.as_mut());
        Ok(block)
    }

    fn idle_partitions(&self, after: Duration) -> Partitions {
        self.spout.idle_partitions(after)
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.spout.inlet()
    }
}

impl Drop for Leading {
    fn drop(&mut self) {
        self.lead.head.lock().closed = true;
        self.lead.news.notify_all();
    }
}
