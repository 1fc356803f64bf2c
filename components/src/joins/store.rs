//! One side's rows in one key group. Each has a *slot*, and the slots of a key are a chain, newest first.
//! A removed row keeps its slot until the group is rebuilt.

use hashbrown::HashTable;
use orientstream_runtime::{GroupChanges, hash_key};

use super::timeline::Timeline;
use crate::packed::Packed;
use crate::unsaved::UnsavedSlots;

const END: u32 = u32::MAX;

/// A row, with what its join needs to know of it.
pub struct Stored<'a> {
    pub bytes: &'a [u8],
    /// Only where rows expire.
    pub time: Option<i64>,
    /// How many rows it matches. Only on the left of a left join.
    pub matches: Option<u32>,
    /// Whether it may be taken back.
    pub retractable: bool,
}

#[derive(Default)]
pub struct Store {
    rows: Packed,
    /// For each key's entry.
    heads: Vec<u32>,
    next: Vec<u32>,
    live: Vec<bool>,
    pub removed: usize,
    matches: Vec<u32>,
    pub times: Vec<i64>,
    by_time: Timeline,
    /// An updating stream's rows are distinct, since they hold its key.
    by_bytes: HashTable<u32>,
    tracked: Option<Box<Tracked>>,
}

/// What only checkpoints need.
#[derive(Default)]
struct Tracked {
    /// The entry of each slot's key.
    entries: Vec<u32>,
    unsaved: UnsavedSlots,
}

impl Store {
    pub fn new(tracks: bool) -> Self {
        Self { tracked: tracks.then(Box::default), ..Self::default() }
    }

    pub fn tracks(&self) -> bool {
        self.tracked.is_some()
    }

    #[inline]
    pub fn insert(&mut self, entry: u32, row: Stored) {
        let slot = self.next.len() as u32;
        if self.heads.len() <= entry as usize {
            self.heads.resize(entry as usize + 1, END);
        }
        self.rows.push(row.bytes);
        self.next.push(std::mem::replace(&mut self.heads[entry as usize], slot));
        self.live.push(true);
        self.matches.extend(row.matches);
        if let Some(time) = row.time {
            self.times.push(time);
            self.by_time.push(time, slot);
        }
        if row.retractable {
            let rehash = |slot: &u32| hash_key(self.rows.get(*slot as usize));
            self.by_bytes.insert_unique(hash_key(row.bytes), slot, rehash);
        }
        if let Some(tracked) = &mut self.tracked {
            tracked.entries.push(entry);
        }
    }

    /// Adds the slot of a row that is gone, so that restored rows have the slots that they are stored under.
    pub fn leave_gap(&mut self, has_time: bool, has_matches: bool) {
        self.rows.push(&[]);
        self.next.push(END);
        self.live.push(false);
        self.removed += 1;
        self.times.extend(has_time.then_some(0));
        self.matches.extend(has_matches.then_some(0));
        self.tracked.iter_mut().for_each(|tracked| tracked.entries.push(END));
    }

    /// Counts one match more or less, and returns how many there were.
    #[inline]
    pub fn count_match(&mut self, slot: u32, retracted: bool) -> u32 {
        self.touch(slot);
        let count = &mut self.matches[slot as usize];
        std::mem::replace(count, if retracted { count.saturating_sub(1) } else { count.saturating_add(1) })
    }

    #[inline]
    fn touch(&mut self, slot: u32) {
        if let Some(tracked) = &mut self.tracked {
            tracked.unsaved.touch(slot);
        }
    }

    #[inline]
    pub fn row(&self, slot: u32) -> &[u8] {
        self.rows.get(slot as usize)
    }

    /// Appends the slots of a key's rows, oldest first, and unlinks the removed ones on the way.
    #[inline]
    pub fn slots(&mut self, entry: u32, found: &mut Vec<u32>) {
        let (first, mut last_live) = (found.len(), None);
        let mut slot = self.heads.get(entry as usize).copied().unwrap_or(END);
        while slot != END {
            let next = self.next[slot as usize];
            match (self.live[slot as usize], last_live) {
                (true, _) => {
                    found.push(slot);
                    last_live = Some(slot as usize);
                }
                (false, Some(before)) => self.next[before] = next,
                (false, None) => self.heads[entry as usize] = next,
            }
            slot = next;
        }
        found[first..].reverse();
    }

    /// Removes the row with these bytes, and says whether there was one.
    pub fn retract(&mut self, bytes: &[u8]) -> bool {
        let found = self.by_bytes.find_entry(hash_key(bytes), |slot| self.rows.get(*slot as usize) == bytes);
        found.ok().map(|found| found.remove().0).map(|slot| self.remove(slot)).is_some()
    }

    /// Removes the earliest row if its time is before `time`. Its slot can still be read.
    pub fn expire_one(&mut self, time: i64) -> Option<u32> {
        let slot = self.by_time.pop_before(time)?;
        self.remove(slot);
        Some(slot)
    }

    fn remove(&mut self, slot: u32) {
        self.live[slot as usize] = false;
        self.removed += 1;
        self.touch(slot);
    }

    pub fn is_saved(&self) -> bool {
        self.tracked.as_ref().is_none_or(|tracked| tracked.unsaved.is_empty(self.next.len()))
    }

    pub fn mark_saved(&mut self) {
        self.tracked.iter_mut().for_each(|tracked| tracked.unsaved = UnsavedSlots::restored(self.next.len()));
    }

    /// `write` gets each row that has changed, after the entry of its key.
    pub fn save(&mut self, tag: u8, changes: &mut GroupChanges, write: impl Fn(u32, Stored, &mut Vec<u8>)) {
        let Some(mut tracked) = self.tracked.take() else { return };
        let Tracked { entries, unsaved } = &mut *tracked;
        unsaved.save(
            (tag, self.next.len()),
            changes,
            |slot| self.live[slot as usize],
            |slot, value| write(entries[slot as usize], self.stored(slot), value),
        );
        self.tracked = Some(tracked);
    }

    pub fn stored(&self, slot: u32) -> Stored<'_> {
        Stored {
            bytes: self.row(slot),
            time: self.times.get(slot as usize).copied(),
            matches: self.matches.get(slot as usize).copied(),
            retractable: !self.by_bytes.is_empty(),
        }
    }

    pub fn slots_in_use(&self) -> usize {
        self.next.len()
    }

    pub fn unmatched(&self) -> usize {
        self.matches.iter().zip(&self.live).filter(|(matches, live)| **live && **matches == 0).count()
    }

    pub fn bytes(&self) -> usize {
        let numbers = self.heads.capacity() + self.next.capacity() + self.matches.capacity();
        let times = self.times.capacity() * 8 + self.by_time.bytes();
        let tracked = self.tracked.as_ref().map_or(0, |it| it.entries.capacity() * 4 + it.unsaved.bytes());
        let indexes = self.live.capacity() + self.by_bytes.allocation_size();
        self.rows.bytes() + numbers * 4 + times + indexes + tracked
    }
}
