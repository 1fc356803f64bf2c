//! How far each lane has been read, and which lane a message belongs to.

use std::sync::Arc;

use hashbrown::HashMap;

use super::Offsets;
use super::lanes::{Lane, Lanes};
use super::ledger::Ledger;
use super::message::Message;
use crate::kafka::Partition;
use crate::places::{Origin, Places};

pub struct Cursor {
    pub origin: Origin,
    pub next: u64,
    /// The first offset that is not to be read.
    pub limit: u64,
    /// The `next` that the last block gave.
    reported: Option<u64>,
    /// The offsets of its first and last record in the block that is being gathered.
    pub span: Option<(u64, u64)>,
    /// Whether the last read gave records of it.
    pub just_read: bool,
    is_assigned: bool,
}

pub struct Cursors {
    /// By lane.
    pub all: Vec<Cursor>,
    pub lanes: Arc<Lanes>,
    /// The lane of each topic's partitions.
    by_topic: HashMap<Vec<u8>, Vec<usize>>,
    places: Places,
    stops_at_end: bool,
}

impl Cursors {
    pub fn new(places: Places, stops_at_end: bool) -> Self {
        Self { all: Vec::new(), lanes: Arc::default(), by_topic: HashMap::new(), places, stops_at_end }
    }

    /// If the ledger's lanes have changed, takes them in and returns where the client must start to fetch.
    pub fn follow(&mut self, ledger: &Ledger) -> Option<Vec<(Partition, u64)>> {
        if Arc::ptr_eq(&self.lanes, &ledger.lanes) {
            return None;
        }
        self.lanes = ledger.lanes.clone();
        for (number, lane) in self.lanes.all.iter().enumerate().skip(self.all.len()) {
            let (Partition { topic, number: partition }, (next, end)) =
                (&lane.partition, ledger.span(number));
            self.by_topic.entry(topic.as_bytes().to_vec()).or_default().push(number);
            self.all.push(Cursor {
                origin: self.places.origin(format!("topic {topic}, partition {partition}, offset ")),
                next,
                limit: if self.stops_at_end { end.max(next) } else { u64::MAX },
                reported: None,
                span: None,
                just_read: false,
                is_assigned: false,
            });
        }
        let pairs = self.lanes.all.iter().zip(&mut self.all);
        let new = pairs.filter(|(lane, cursor)| lane.is_present && !cursor.is_assigned);
        let new = new.map(|(lane, cursor)| {
            cursor.is_assigned = true;
            (lane.partition.clone(), cursor.next)
        });
        Some(new.collect())
    }

    /// `None` only for an error that concerns no one partition.
    #[inline]
    pub fn lane_of(&self, message: &Message) -> Option<usize> {
        let partition = usize::try_from(message.partition()).ok()?;
        match self.by_topic.len() {
            1 => Some(partition).filter(|lane| *lane < self.all.len()),
            _ => self.by_topic.get(message.topic())?.get(partition).copied(),
        }
    }

    /// Whether a lane has yet to say where it starts, so that this is committed even if nothing ever comes.
    pub fn is_starting(&self) -> bool {
        self.all.last().is_some_and(|cursor| cursor.reported.is_none())
    }

    pub fn have_ended(&self) -> bool {
        let has_ended = |(cursor, lane): (&Cursor, &Lane)| cursor.next >= cursor.limit || !lane.is_present;
        self.stops_at_end && self.all.iter().zip(&self.lanes.all).all(has_ended)
    }

    /// Ends a block, and returns the offsets that have moved since the last.
    pub fn report(&mut self) -> Offsets {
        let mut position = Offsets::new();
        for (lane, cursor) in (0..).zip(&mut self.all) {
            cursor.just_read = cursor.span.take().is_some();
            if cursor.reported.replace(cursor.next) != Some(cursor.next) {
                position.insert(lane, cursor.next);
            }
        }
        position
    }
}
