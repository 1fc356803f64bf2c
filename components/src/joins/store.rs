//! One side's rows in one key group. Each has a *slot*, and the slots of a key are a chain, newest first.
//! A removed row keeps its slot until the group is rebuilt.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashTable;
use orientstream_runtime::hash_key;

use crate::packed::Packed;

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
    pub matches: Vec<u32>,
    pub times: Vec<i64>,
    by_time: BinaryHeap<Reverse<(i64, u32)>>,
    /// An updating stream's rows are distinct, since they hold its key.
    by_bytes: HashTable<u32>,
}

impl Store {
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
            self.by_time.push(Reverse((time, slot)));
        }
        if row.retractable {
            let rehash = |slot: &u32| hash_key(self.rows.get(*slot as usize));
            self.by_bytes.insert_unique(hash_key(row.bytes), slot, rehash);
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
        self.by_time.peek().filter(|Reverse((earliest, _))| *earliest < time)?;
        let Reverse((_, slot)) = self.by_time.pop()?;
        self.remove(slot);
        Some(slot)
    }

    fn remove(&mut self, slot: u32) {
        self.live[slot as usize] = false;
        self.removed += 1;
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
        let times = self.times.capacity() + 2 * self.by_time.capacity();
        self.rows.bytes() + numbers * 4 + times * 8 + self.live.capacity() + self.by_bytes.allocation_size()
    }
}
