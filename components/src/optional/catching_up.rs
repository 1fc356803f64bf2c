//! A `catch_up` query's own instance of a spout, and how far it has got.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::{
    Arrivals, Context, Cut, Failure, Inlet, Notify, Position, Reach, Read, SourceBlock, Spout,
};
use orientstream_spec::{Coverage, Gap};
use parking_lot::Mutex;

use super::books::Books;
use super::lead::{Lead, NEVER_IDLE};
use super::ledger::Ledger;
use super::rereading::{Rereading, Stored};
use super::tap::Partitions;
use crate::places::Places;

pub struct CatchUp {
    /// `None` if only optional queries read the spout.
    pub lead: Option<Arc<Lead>>,
    pub(super) spout: String,
    pub(super) lead_places: Places,
    /// Of partitions, it counts the records since the spout opened.
    pub(super) books: Books,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    records_at_start: u64,
    /// While it is open, and then its last word.
    inlet: Option<Arc<dyn Inlet>>,
    waiting: Arrivals,
    /// It has found nothing more in its partitions, whose last offsets need not be records.
    exhausted: bool,
}

impl Standing {
    fn waiting(&self) -> Arrivals {
        self.inlet.as_ref().map_or(self.waiting, |inlet| inlet.arrivals(Instant::now()))
    }
}

impl CatchUp {
    pub fn new(lead: Option<Arc<Lead>>, spout: String, lead_places: Places, books: Books) -> Self {
        Self { lead, spout, lead_places, books, standing: Mutex::default() }
    }

    /// Opens its own spout, whose records have `places`, and wraps it.
    pub fn open(
        self: Arc<Self>,
        context: &Context,
        places: Places,
        open: impl FnOnce() -> Result<Box<dyn Spout>, Failure>,
    ) -> Result<Box<dyn Spout>, Failure> {
        let resumed = context.keeping.as_ref().and_then(|keeping| keeping.resumed_position());
        let mut spout = open()?;
        let (start, has_partitions) =
            (spout.starting_position(), spout.idle_partitions(NEVER_IDLE).is_some());
        let mut ledger = Ledger::default();
        if has_partitions {
            ledger.advance(&start.offsets);
        } else {
            let stored = Stored::resumed(resumed.as_ref())?;
            ledger = self.books.open(stored.ledger);
            spout = Box::new(Rereading::new(spout, self.clone(), stored.bearing, places));
        }
        let (records_at_start, inlet) = (ledger.records, spout.inlet());
        *self.standing.lock() =
            Standing { records_at_start, inlet: Some(inlet.clone()), ..Standing::default() };
        self.books.begin(ledger);
        let inlet = Committed { inlet, shared: self.clone(), has_partitions, notify: context.notify.clone() };
        Ok(Box::new(CatchingUp { spout, shared: self, inlet: Arc::new(inlet) }))
    }

    /// The ledger that counts, and the records that are still to be read.
    fn outlook(&self) -> (Ledger, u64) {
        let head = self.lead.as_ref().map(|lead| lead.head.lock());
        let (read, settled) = (self.books.ledger.lock().clone().unwrap_or_default(), self.books.settled());
        let (standing, ledger) = (self.standing.lock(), settled.as_ref().unwrap_or(&read));
        let unfinished = read.records.saturating_sub(ledger.records);
        let behind = match head {
            _ if standing.exhausted => unfinished,
            Some(head) => head.ahead_of(|lane| Some(ledger.lanes.get(&lane)?.next)),
            None => standing.waiting().backlog + unfinished,
        };
        (settled.unwrap_or(read), behind)
    }

    fn note_exhausted(&self, exhausted: bool) {
        self.standing.lock().exhausted = exhausted;
    }
}

impl Reach for CatchUp {
    fn coverage(&self) -> Coverage {
        let (Ledger { records, missed, .. }, behind) = self.outlook();
        Coverage { records, missed, behind }
    }

    fn arrived(&self) -> u64 {
        match &self.lead {
            Some(lead) => lead.head.lock().arrived(),
            None => self.coverage().offered().saturating_sub(self.standing.lock().records_at_start),
        }
    }

    fn is_level(&self) -> bool {
        let (ledger, behind) = self.outlook();
        let standing = self.standing.lock();
        let has_opened = !ledger.lanes.is_empty();
        behind == 0 && (standing.exhausted || has_opened && (self.lead.is_some() || !standing.waiting().bulk))
    }

    fn gaps(&self) -> Vec<Gap> {
        self.books.gaps(&self.outlook().0)
    }

    fn cut_off(&self) -> Vec<String> {
        self.books.cut_off(|_| {})
    }
}

struct CatchingUp {
    spout: Box<dyn Spout>,
    shared: Arc<CatchUp>,
    inlet: Arc<Committed>,
}

impl CatchingUp {
    fn count(&self, block: &SourceBlock) {
        if let Some(ledger) = self.shared.books.ledger.lock().as_mut().filter(|_| self.inlet.has_partitions) {
            ledger.records += block.batch.num_rows() as u64;
            ledger.advance(&block.position.offsets);
        }
    }
}

impl Spout for CatchingUp {
    fn starting_position(&self) -> Position {
        self.spout.starting_position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let read = self.spout.read(cut)?;
        match &read {
            Read::Block(block) => self.count(block),
            Read::End if self.inlet.has_partitions || self.shared.lead.is_none() => {
                self.shared.note_exhausted(true)
            }
            Read::Nothing | Read::End | Read::Stop => {}
        }
        Ok(read)
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        // What a followed file has at hand would take it past the lead.
        if self.shared.lead.is_some() {
            return Ok(None);
        }
        Ok(self.spout.remainder()?.inspect(|block| self.count(block)))
    }

    fn idle_partitions(&self, after: Duration) -> Partitions {
        self.spout.idle_partitions(after)
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.inlet.clone()
    }
}

impl Drop for CatchingUp {
    fn drop(&mut self) {
        let mut standing = self.shared.standing.lock();
        (standing.waiting, standing.inlet) = (standing.waiting(), None);
    }
}

struct Committed {
    inlet: Arc<dyn Inlet>,
    shared: Arc<CatchUp>,
    has_partitions: bool,
    notify: Notify,
}

impl Committed {
    fn ledger_at(&self, position: &Position) -> Option<Ledger> {
        if !self.has_partitions {
            return Some(Stored::of(position).ok()??.ledger);
        }
        let mut ledger = self.shared.books.ledger.lock().clone().filter(|_| !position.offsets.is_empty())?;
        let next = |ledger: &Ledger| ledger.lanes.values().map(|lane| lane.next).sum::<u64>();
        let read_up_to = next(&ledger);
        ledger.advance(&position.offsets);
        ledger.records = ledger.records.saturating_sub(read_up_to.saturating_sub(next(&ledger)));
        Some(ledger)
    }
}

impl Inlet for Committed {
    fn arrivals(&self, now: Instant) -> Arrivals {
        self.inlet.arrivals(now)
    }

    fn commit(&self, position: &Position, last: bool) {
        self.inlet.commit(position, last);
        if let Some(committed) = self.ledger_at(position) {
            self.shared.books.commit(committed, last).iter().for_each(|message| (self.notify)(message));
        }
    }
}
