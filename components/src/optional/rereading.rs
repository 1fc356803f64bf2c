//! A `catch_up` query's reader of a file or a generator. Where the primary reads the same, it has no pace and goes
//! as far as the primary has gone, so both see the same records. Those that it can no longer read are a gap.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{BinaryViewArray, BooleanArray};
use arrow::compute::filter_record_batch;
use orientstream_runtime::{Cut, Failure, Inlet, Position, Read, SourceBlock, Spout};
use orientstream_spec::Gap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::catching_up::CatchUp;
use super::file_starts::{Bearing, Start, Starts, parts};
use super::lead::{Head, Lead, places_of};
use super::ledger::Ledger;
use super::tap::Stretch;
use crate::places::{Places, raw_block};
use crate::stored::read_position;

/// Where its part of a position is, beside the spout's own.
const DETAIL: &str = "catch_up";
const NEXT_OFFSET: u32 = 1;
/// A followed file also gives nothing in the middle of a long record, so only a silence of this length is its end.
const SILENCE: Duration = Duration::from_millis(500);
const MOST_SILENCE_A_READ: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub ledger: Ledger,
    pub bearing: Bearing,
}

impl Stored {
    pub fn of(position: &Position) -> Result<Option<Self>, Failure> {
        read_position(position.detail.as_ref().and_then(|detail| detail.get(DETAIL).cloned()))
    }

    pub fn resumed(position: Option<&Position>) -> Result<Self, Failure> {
        let records = position.and_then(|position| position.offsets.get(&0).copied()).unwrap_or(0);
        let mut ledger = Ledger { records, ..Ledger::default() };
        ledger.advance(&[(0, records)].into());
        let stored = position.map(Self::of).transpose()?.flatten();
        Ok(stored.unwrap_or(Self { ledger, bearing: Bearing::at(records) }))
    }
}

pub struct Rereading {
    spout: Box<dyn Spout>,
    shared: Arc<CatchUp>,
    places: Places,
    bearing: Bearing,
    /// The spout's own, after the last block that was handed on.
    position: Position,
    /// A block of which the primary has not read all, and the primary's latest file when it was read.
    held: Option<(SourceBlock, Option<Start>)>,
    /// What the primary had read when the spout began to give nothing, and for how long it has.
    silence: Option<(Stretch, Duration)>,
}

impl Rereading {
    pub fn new(spout: Box<dyn Spout>, shared: Arc<CatchUp>, bearing: Bearing, places: Places) -> Self {
        Self {
            position: spout.starting_position(),
            spout,
            shared,
            places,
            bearing,
            held: None,
            silence: None,
        }
    }

    fn stored_position(&self) -> Position {
        let ledger = self.shared.books.ledger.lock().clone().unwrap_or_default();
        let Position { mut offsets, detail } = self.position.clone();
        let mut detail = if let Some(Value::Object(detail)) = detail { detail } else { Map::new() };
        detail.insert(DETAIL.to_owned(), serde_json::json!(Stored { ledger, bearing: self.bearing }));
        offsets.insert(NEXT_OFFSET, self.bearing.next);
        Position { offsets, detail: Some(detail.into()) }
    }

    /// Enters `block` and the `gaps` before or within it, which the bearing has passed.
    fn hand_on(&mut self, block: SourceBlock, gaps: Vec<Gap>) -> SourceBlock {
        if let Some(ledger) = &mut *self.shared.books.ledger.lock() {
            ledger.records += block.batch.num_rows() as u64;
            ledger.missed += gaps.iter().map(|gap| gap.records).sum::<u64>();
            ledger.closed.extend(gaps);
            ledger.advance(&[(0, self.bearing.next)].into());
        }
        self.position = block.position;
        SourceBlock { position: self.stored_position(), ..block }
    }

    fn take_whole(&mut self, block: SourceBlock) -> SourceBlock {
        self.bearing.next += block.batch.num_rows() as u64;
        self.bearing.last = places_of(&block.batch).last().copied().or(self.bearing.last);
        self.hand_on(block, Vec::new())
    }

    /// The `records` after `from`, up to the primary's place `to`.
    fn gap(&self, head: &Head, from: &Bearing, records: u64, to: Option<u64>) -> Gap {
        let name = |place: Option<u64>, number: u64| {
            place.map_or_else(|| format!("record {number}"), |place| self.shared.lead_places.show(place))
        };
        let first = match from.last {
            Some(last) => self.places.show(last + 1),
            None => name(head.first_place.filter(|_| from.next == 0), from.next + 1),
        };
        Gap { spout: self.shared.spout.clone(), from: first, to: name(to, from.next + records), records }
    }

    /// Gives up all that the primary had `read`.
    fn miss(&mut self, lead: &Lead, read: Stretch) -> Read {
        let gap = self.gap(&lead.head.lock(), &self.bearing, read.to - self.bearing.next, read.last);
        self.bearing.give_up(read.to);
        let (batch, now) = (raw_block(Vec::new(), BinaryViewArray::new_null(0)), Instant::now());
        let empty = SourceBlock { batch, available: (now, now), position: self.position.clone() };
        Read::Block(self.hand_on(empty, vec![gap]))
    }

    /// The bearing after a block of a followed file, its gaps, and the rows that the primary has read too.
    fn place(&self, head: &Head, block: &SourceBlock, found_in: Option<Start>) -> Option<Placing> {
        let (starts, read) = (head.starts.as_ref()?, head.read.get(&0)?.to);
        let mut placing = Placing { bearing: self.bearing, gaps: Vec::new(), kept: Vec::new() };
        for part in parts(&block.batch, self.bearing.last) {
            let before = placing.bearing;
            let placed = placing.bearing.place(&part, starts, read, starts.latest() != found_in)?;
            let (records, to) = placed.missed;
            placing.gaps.extend((records > 0).then(|| self.gap(head, &before, records, Some(to))));
            placing.kept.resize(part.rows.start + placed.kept, true);
            placing.kept.resize(part.rows.end, false);
        }
        Some(placing)
    }

    /// Hands on a block of a followed file once the primary has got as far.
    fn release(
        &mut self,
        lead: &Lead,
        held: (SourceBlock, Option<Start>),
        cut: &Cut,
    ) -> Result<Read, Failure> {
        let (block, found_in) = (&held.0, held.1);
        let head = lead.wait(cut.stop, |head| self.place(head, block, found_in).is_some());
        let placing = self.place(&head, block, found_in);
        let (read, closed, input_ended) = (head.read[&0], head.closed, head.input_ended);
        drop(head);
        let Some(Placing { bearing, gaps, kept }) = placing else {
            self.held = Some(held);
            return Ok(match read.to > self.bearing.next {
                true if closed => self.miss(lead, read),
                false if input_ended => Read::End,
                _ => Read::Nothing,
            });
        };
        let mut block = held.0;
        if kept.contains(&false) {
            block.batch = filter_record_batch(&block.batch, &BooleanArray::from(kept))?;
        }
        self.bearing = bearing;
        Ok(Read::Block(self.hand_on(block, gaps)))
    }

    fn read_behind(&mut self, lead: &Lead, cut: &Cut) -> Result<Read, Failure> {
        if let Some(held) = self.held.take() {
            return self.release(lead, held, cut);
        }
        let corrected = |head: &Head| {
            let mut bearing = self.bearing;
            head.starts.iter().for_each(|starts| bearing.correct(starts));
            bearing
        };
        let head = lead.wait(cut.stop, |head| head.read[&0].to > corrected(head).next);
        self.bearing = corrected(&head);
        let (read, input_ended) = (head.read[&0], head.input_ended);
        let followed = head.starts.as_ref().map(|starts| starts.latest());
        let room = self.bearing.room(head.starts.as_ref().unwrap_or(&Starts::default()), read.to);
        drop(head);
        let max_records = cut.max_records.min(room as usize);
        if max_records == 0 {
            return Ok(if input_ended { Read::End } else { Read::Nothing });
        }
        let (began, silence) = (Instant::now(), self.silence.take());
        match (self.spout.read(&Cut { max_records, ..*cut })?, followed) {
            (Read::Block(block), Some(latest)) => self.release(lead, (block, latest), cut),
            (Read::Block(block), None) => Ok(Read::Block(self.take_whole(block))),
            (Read::End, _) => Ok(self.miss(lead, read)),
            (Read::Nothing | Read::Stop, _) => {
                let (read, so_far) = silence.unwrap_or((read, Duration::ZERO));
                let so_far = so_far + began.elapsed().min(MOST_SILENCE_A_READ);
                if followed.is_some() && so_far >= SILENCE && !cut.stop.is_requested() {
                    return Ok(self.miss(lead, read));
                }
                self.silence = Some((read, so_far));
                Ok(Read::Nothing)
            }
        }
    }
}

struct Placing {
    bearing: Bearing,
    gaps: Vec<Gap>,
    kept: Vec<bool>,
}

impl Spout for Rereading {
    fn starting_position(&self) -> Position {
        self.stored_position()
    }

    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        if let Some(lead) = self.shared.lead.clone() {
            return self.read_behind(&lead, cut);
        }
        Ok(match self.spout.read(cut)? {
            Read::Block(block) => Read::Block(self.take_whole(block)),
            other => other,
        })
    }

    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        Ok(self.spout.remainder()?.map(|block| self.take_whole(block)))
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.spout.inlet()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_stored_form_is_read_and_so_is_a_spouts_own_position() {
        let stored = json!({"catch_up": {
            "ledger": {"lanes": {"0": {"next": 9}}, "records": 4, "missed": 5, "logged": [1, 70], "closed": []},
            "bearing": {"next": 9, "last": 2, "file": {"number": 7, "hash": 1, "before": 7}, "has_given_up": false}
        }});
        let resumed = |detail| {
            let position = Position { offsets: [(0, 4)].into(), detail };
            let Stored { ledger, bearing } = Stored::resumed(Some(&position)).unwrap();
            [ledger.records, ledger.missed, ledger.lanes[&0].next, bearing.next]
        };
        assert_eq!([Some(stored), None].map(resumed), [[4, 5, 9, 9], [4, 0, 4, 4]]);
    }
}
