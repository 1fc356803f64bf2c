//! Gathers a child's tuples into blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::array::BinaryViewArray;
use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Position, Read, SourceBlock, Spout};
use parking_lot::Mutex;

use super::session::Session;
use crate::places::{Origin, raw_block};
use crate::spouts::progress::Progress;

/// Between two requests to a child that has nothing.
const NAPS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));
/// How soon a stop is noticed.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Reader {
    shared: Arc<Shared>,
    origin: Origin,
    nap: Duration,
    /// When the last block was handed over.
    handed_over: Instant,
    is_deactivated: bool,
}

/// The last acks are sent after the reader has gone, so the child belongs to the inlet.
struct Shared {
    session: Mutex<Session>,
    committed: AtomicU64,
    /// The child always has another tuple, and the topology is what holds it back.
    is_bulk: AtomicBool,
}

impl Reader {
    pub fn new(session: Session, origin: Origin) -> Self {
        let shared =
            Arc::new(Shared { session: Mutex::new(session), committed: 0.into(), is_bulk: false.into() });
        Self { shared, origin, nap: NAPS.0, handed_over: Instant::now(), is_deactivated: false }
    }

    /// A block of `records`, which are the last that were taken from `session`.
    fn block(&self, session: &Session, records: Vec<Vec<u8>>, oldest: Instant) -> Option<SourceBlock> {
        let taken = session.emitted - session.records.len() as u64;
        let places = (taken + 1 - records.len() as u64..=taken).map(|number| self.origin.at(number));
        (!records.is_empty()).then(|| SourceBlock {
            batch: raw_block(places.collect(), BinaryViewArray::from_iter_values(records)),
            available: (oldest, Instant::now()),
            position: Progress { records: taken, ..Progress::default() }.position(),
        })
    }
}

impl Spout for Reader {
    fn starting_position(&self) -> Position {
        let session = self.shared.session.lock();
        Progress { records: session.emitted - session.records.len() as u64, ..Progress::default() }.position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let (began, mut session) = (Instant::now(), self.shared.session.lock());
        let (mut records, mut bytes, mut oldest) = (Vec::new(), 0, None);
        let (mut emitted_when_asked, mut has_run_dry) = (None, false);
        session.ack(self.shared.committed.load(Relaxed));
        while records.len() < cut.max_records && bytes < cut.max_bytes {
            let until = oldest.map_or(began + PATIENCE, |oldest| oldest + cut.interval);
            if let Some(record) = session.records.pop_front() {
                oldest.get_or_insert_with(Instant::now);
                (bytes, self.nap) = (bytes + record.len(), NAPS.0);
                records.push(record);
            } else if session.has_ended || cut.stop.is_requested() || Instant::now() >= until {
                break;
            } else if !session.is_synced() {
                session.listen(until.min(Instant::now() + PATIENCE))?;
            } else if emitted_when_asked.take() == Some(session.emitted) {
                has_run_dry = true;
                cut.stop.sleep_until(until.min(Instant::now() + self.nap));
                self.nap = (2 * self.nap).min(NAPS.1);
            } else {
                session.ask(cut.stop)?;
                emitted_when_asked = Some(session.emitted);
            }
        }
        let was_held_back = began - self.handed_over > began.elapsed() / 4;
        self.shared.is_bulk.store(was_held_back && !has_run_dry && !records.is_empty(), Relaxed);
        self.handed_over = Instant::now();
        Ok(match self.block(&session, records, oldest.unwrap_or(began)) {
            Some(block) => Read::Block(block),
            None if session.has_ended => Read::End,
            None => Read::Nothing,
        })
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        let mut session = self.shared.session.lock();
        if !std::mem::replace(&mut self.is_deactivated, true) {
            session.deactivate()?;
        }
        let records = session.records.drain(..).collect();
        Ok(self.block(&session, records, Instant::now()))
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.shared.clone()
    }
}

impl Inlet for Shared {
    fn arrivals(&self, _: Instant) -> Arrivals {
        Arrivals { bulk: self.is_bulk.load(Relaxed), partitions: 1, ..Arrivals::default() }
    }

    fn commit(&self, position: &Position, last: bool) {
        let committed = position.offsets.get(&0).copied().unwrap_or(0);
        self.committed.store(committed, Relaxed);
        if last {
            self.session.lock().close(committed);
        }
    }
}
