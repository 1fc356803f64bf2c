//! A `skip` query's spout, which takes the primary's blocks from a tap and accounts for all that it did not get.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{BinaryViewArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use orientstream_runtime::{
    Arrivals, Context, Cut, Failure, Inlet, Notify, Position, Reach, Read, SourceBlock, Spout,
};
use orientstream_spec::{Coverage, Gap};

use super::books::Books;
use super::lead::{Head, Lead, places_of, runs};
use super::ledger::{Lane, Ledger};
use super::tap::{Partitions, Piece, Stretches, Tap};
use crate::places::{Origin, Places, offset_of, raw_block};
use crate::stored::read_position;

pub struct Skip {
    pub lead: Arc<Lead>,
    tap: usize,
    spout: String,
    places: Places,
    books: Books,
}

impl Skip {
    pub fn new(lead: Arc<Lead>, spout: String, places: Places, books: Books, tap: Tap) -> Self {
        Self { tap: lead.add_tap(tap), lead, spout, places, books }
    }

    pub fn open(self: Arc<Self>, context: &Context) -> Result<Box<dyn Spout>, Failure> {
        let stored = context.keeping.as_ref().and_then(|keeping| keeping.take_resumed()?.position.detail);
        let stored: Option<Ledger> = read_position(stored)?;
        let mut ledger = self.books.open(stored.clone().unwrap_or_default());
        let head = self.lead.head.lock();
        for (lane, read) in &head.read {
            let own = ledger.lanes.entry(*lane).or_default();
            if stored.is_none() && !head.is_resumed {
                own.next = read.from;
            } else if head.is_renumbered {
                own.next = own.next.min(head.taps[self.tap].passed.get(lane).map_or(0, |passed| passed.to));
            }
        }
        // A gap that ended the last run may not have reached the windows.
        let open = ledger.lanes.iter().filter(|(_, own)| own.open.is_some());
        let unannounced = open.map(|(lane, _)| origin(&head.partitions, *lane)).collect();
        self.books.begin(ledger);
        let partitions =
            head.partitions.clone().map(|all| all.into_iter().map(|(it, _)| (it, false)).collect());
        drop(head);
        let inlet = Arc::new(Committed { skip: self.clone(), notify: context.notify.clone() });
        Ok(Box::new(Skipping { skip: self, inlet, piece: None, partitions, unannounced, missed: Vec::new() }))
    }

    /// Whether it has missed any record so far, in any run.
    pub fn has_gaps(&self) -> bool {
        self.books.ledger.lock().as_ref().is_some_and(|ledger| ledger.missed > 0)
    }

    /// Moves `ledger` past what the tap has let go, and returns the partitions in which that was a gap.
    fn pass(&self, head: &Head, ledger: &mut Ledger) -> Vec<Option<u64>> {
        self.pass_over(&head.taps[self.tap].passed, head, ledger)
    }

    fn pass_over(&self, stretches: &Stretches, head: &Head, ledger: &mut Ledger) -> Vec<Option<u64>> {
        let mut missed = Vec::new();
        for (lane, passed) in stretches {
            let origin = origin(&head.partitions, *lane);
            let place = |own: &Lane| match origin {
                Some(origin) => Some(Origin::numbered(origin).at(own.next)),
                None if own.next == 0 => head.first_place,
                None => own.last.map(|last| last + 1),
            };
            if ledger.pass(&self.spout, *lane, passed, place, |place| self.places.show(place)) {
                missed.push(origin);
            }
        }
        missed
    }

    fn position(&self) -> Position {
        let ledger = self.books.ledger.lock();
        let offsets = ledger.iter().flat_map(|it| &it.lanes).map(|(lane, own)| (*lane, own.next)).collect();
        Position { offsets, detail: ledger.as_ref().and_then(|ledger| serde_json::to_value(ledger).ok()) }
    }

    /// The ledger with the gap that is growing in the tap, and the numbers that are still to be had.
    fn outlook(&self) -> (Ledger, u64) {
        if let Some(settled) = self.books.settled() {
            return (settled, 0);
        }
        let head = self.lead.head.lock();
        let Some(mut ledger) = self.books.ledger.lock().clone() else {
            return (Ledger::default(), head.arrived());
        };
        // Otherwise all that lies before the tap is the rest of the piece in hand.
        if head.taps[self.tap].passed.values().any(|passed| passed.records > 0) {
            self.pass(&head, &mut ledger);
        }
        let behind = head.ahead_of(|lane| Some(ledger.lanes.get(&lane)?.next));
        (ledger, behind)
    }
}

fn origin(partitions: &Partitions, lane: u32) -> Option<u64> {
    Some(partitions.as_ref()?.get(lane as usize)?.0)
}

impl Reach for Skip {
    fn coverage(&self) -> Coverage {
        let (Ledger { records, missed, .. }, behind) = self.outlook();
        Coverage { records, missed, behind }
    }

    fn arrived(&self) -> u64 {
        self.lead.head.lock().arrived()
    }

    fn is_level(&self) -> bool {
        let head = self.lead.head.lock();
        let is_level = |ledger: &Ledger| head.ahead_of(|lane| Some(ledger.lanes.get(&lane)?.next)) == 0;
        self.books.ledger.lock().as_ref().is_some_and(is_level)
    }

    fn gaps(&self) -> Vec<Gap> {
        self.books.gaps(&self.outlook().0)
    }

    fn cut_off(&self) -> Vec<String> {
        self.books.cut_off(|ledger| {
            let head = self.lead.head.lock();
            self.pass_over(&head.read, &head, ledger);
        })
    }
}

struct Skipping {
    skip: Arc<Skip>,
    inlet: Arc<Committed>,
    /// The piece in hand, and its rows that are still to be read.
    piece: Option<(Arc<Piece>, RecordBatch)>,
    partitions: Partitions,
    unannounced: Vec<Option<u64>>,
    missed: Vec<Option<u64>>,
}

impl Skipping {
    /// Takes the next piece if there is one, and says whether the input has ended.
    fn refill(&mut self, cut: &Cut) -> Result<bool, Failure> {
        let skip = &*self.skip;
        let mut head = skip.lead.wait(cut.stop, |head| !head.taps[skip.tap].is_empty());
        head.taps[skip.tap].let_go_of_stale(Instant::now());
        let mut ledger = skip.books.ledger.lock();
        let ledger = ledger.get_or_insert_default();
        self.missed.extend(skip.pass(&head, ledger));
        let Some(piece) = head.taps[skip.tap].take() else {
            self.partitions = head.partitions.clone();
            return Ok(head.input_ended);
        };
        drop(head);
        self.partitions = piece.partitions.clone();
        self.piece = Some((piece.clone(), unseen_rows(&piece, ledger)?));
        Ok(false)
    }

    fn empty_block(&self) -> SourceBlock {
        let (batch, now) = (raw_block(Vec::new(), BinaryViewArray::new_null(0)), Instant::now());
        SourceBlock { batch, available: (now, now), position: self.skip.position() }
    }

    fn cut_block(&mut self, piece: Arc<Piece>, rows: RecordBatch, most: usize) -> SourceBlock {
        let batch = rows.slice(0, most.min(rows.num_rows()));
        let mut guard = self.skip.books.ledger.lock();
        let ledger = guard.get_or_insert_default();
        for (lane, run) in runs(places_of(&batch), &piece.partitions) {
            ledger.read(lane, run, |next| match piece.partitions {
                Some(_) => offset_of(run[run.len() - 1]) + 1,
                None => next + run.len() as u64,
            });
        }
        if batch.num_rows() < rows.num_rows() {
            self.piece = Some((piece.clone(), rows.slice(most, rows.num_rows() - most)));
        } else {
            for (lane, stretch) in &piece.stretches {
                let own = ledger.lanes.entry(*lane).or_default();
                own.next = own.next.max(stretch.to);
            }
        }
        drop(guard);
        SourceBlock { batch, available: piece.available, position: self.skip.position() }
    }
}

/// After a crash, the primary may read again what the query has already stored.
fn unseen_rows(piece: &Piece, ledger: &Ledger) -> Result<RecordBatch, Failure> {
    let next = |lane: u32| ledger.lanes.get(&lane).map_or(0, |own| own.next);
    let Some((_, repeated)) = piece.stretches.iter().find(|(lane, stretch)| stretch.from < next(**lane))
    else {
        return Ok(piece.batch.clone());
    };
    let rows = piece.batch.num_rows();
    if piece.partitions.is_none() {
        let seen = rows.min((next(0) - repeated.from) as usize);
        return Ok(piece.batch.slice(seen, rows - seen));
    }
    let runs = runs(places_of(&piece.batch), &piece.partitions).map(|(lane, run)| (next(lane), run));
    let unseen: Vec<bool> =
        runs.flat_map(|(next, run)| run.iter().map(move |it| offset_of(*it) >= next)).collect();
    Ok(filter_record_batch(&piece.batch, &BooleanArray::from(unseen))?)
}

impl Spout for Skipping {
    fn starting_position(&self) -> Position {
        self.skip.position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        self.missed = std::mem::take(&mut self.unannounced);
        let has_ended = self.piece.is_none() && self.refill(cut)?;
        Ok(match self.piece.take() {
            Some((piece, rows)) => Read::Block(self.cut_block(piece, rows, cut.max_records)),
            None if !self.missed.is_empty() => Read::Block(self.empty_block()),
            None if has_ended => Read::End,
            None => Read::Nothing,
        })
    }

    /// What is still in the tap at a stop is missed, since the primary will not read it again.
    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        let mut head = self.skip.lead.head.lock();
        head.taps[self.skip.tap].let_go(0);
        let missed = self.skip.pass(&head, self.skip.books.ledger.lock().get_or_insert_default());
        drop(head);
        Ok((!missed.is_empty()).then(|| self.empty_block()))
    }

    fn idle_partitions(&self, after: Duration) -> Partitions {
        let asked = &mut self.skip.lead.head.lock().idle_after;
        *asked = Some(after).max(*asked);
        self.partitions.clone()
    }

    fn missed(&self) -> Vec<Option<u64>> {
        self.missed.clone()
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.inlet.clone()
    }
}

struct Committed {
    skip: Arc<Skip>,
    notify: Notify,
}

impl Inlet for Committed {
    fn arrivals(&self, _: Instant) -> Arrivals {
        Arrivals::default()
    }

    fn commit(&self, position: &Position, last: bool) {
        let Some(Ok(committed)) = position.detail.clone().map(serde_json::from_value) else { return };
        self.skip.books.commit(committed, last).iter().for_each(|message| (self.notify)(message));
    }
}
