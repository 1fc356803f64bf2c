//! The keys that a deduplicator has seen in one key group.
//!
//! A checkpoint has under each key when its row came, if rows expire, and then the packed row, if it is kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use orientstream_runtime::{Changes, Entry, Failure, hash_key};

use super::Keep;
use crate::aggregation::KeyTable;
use crate::packed::Packed;
use crate::stored::{put, take};
use crate::unsaved::{Marks, open};

/// The vectors are by entry, and are empty where they are not needed.
#[derive(Default)]
pub struct Seen {
    keys: KeyTable,
    present: Vec<bool>,
    rows: Vec<Box<[u8]>>,
    row_bytes: usize,
    /// By the wall clock.
    arrivals: Vec<i64>,
    /// One for each key, no later than its arrival.
    checks: BinaryHeap<Reverse<(i64, u32)>>,
    unsaved: Option<Box<Unsaved>>,
}

#[derive(Default)]
struct Unsaved {
    changed: Marks,
    forgotten: Packed,
    /// Whether every key is among the changed ones, in a group that was rebuilt.
    anew: bool,
}

impl Seen {
    /// `tracks` says whether checkpoints are kept.
    pub fn new(tracks: bool) -> Self {
        Self { unsaved: tracks.then(Box::default), ..Self::default() }
    }

    /// The key's entry, and whether the key is new. `now` is given where keys expire.
    #[inline]
    pub fn see(&mut self, key: &[u8], hash: u64, now: Option<i64>) -> (usize, bool) {
        let entry = self.keys.entry(key, hash) as usize;
        self.present.resize(self.keys.entries(), false);
        let new = !std::mem::replace(&mut self.present[entry], true);
        if new {
            self.touch(entry);
        }
        if let Some(now) = now.filter(|_| new) {
            self.arrivals.resize(self.keys.entries(), 0);
            self.arrivals[entry] = now;
            self.checks.push(Reverse((now, entry as u32)));
        }
        (entry, new)
    }

    #[inline]
    pub fn renew(&mut self, entry: usize, now: i64) {
        self.arrivals[entry] = now;
        self.touch(entry);
    }

    #[inline]
    pub fn row(&self, entry: usize) -> &[u8] {
        self.rows.get(entry).map_or(&[], |row| row)
    }

    #[inline]
    pub fn set_row(&mut self, entry: usize, bytes: &[u8]) {
        match self.rows.get_mut(entry).filter(|old| old.len() == bytes.len()) {
            Some(old) => old.copy_from_slice(bytes),
            None => _ = self.replace(entry, bytes.into()),
        }
        self.touch(entry);
    }

    /// Returns the row that it replaces.
    fn replace(&mut self, entry: usize, row: Box<[u8]>) -> Box<[u8]> {
        self.rows.resize_with(self.keys.entries(), Box::default);
        self.row_bytes = self.row_bytes + row.len() - self.rows[entry].len();
        std::mem::replace(&mut self.rows[entry], row)
    }

    #[inline]
    fn touch(&mut self, entry: usize) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.changed.mark(entry as u32);
        }
    }

    /// Forgets the keys whose rows came by `time`. Any rows that it kept of them go to `deleted`.
    pub fn expire(&mut self, time: i64, mut deleted: impl FnMut(&[u8])) {
        while let Some(&Reverse((_, entry))) = self.checks.peek().filter(|Reverse((at, _))| *at <= time) {
            self.checks.pop();
            if self.arrivals[entry as usize] > time {
                self.checks.push(Reverse((self.arrivals[entry as usize], entry)));
                continue;
            }
            if !self.rows.is_empty() {
                deleted(&self.replace(entry as usize, Box::default()));
            }
            self.present[entry as usize] = false;
            if let Some(unsaved) = self.unsaved.as_mut().filter(|unsaved| !unsaved.anew) {
                unsaved.forgotten.push(self.keys.key(entry));
            }
            self.keys.remove(entry);
        }
        if self.checks.len() * 4 < self.keys.entries() {
            let mut old = std::mem::take(self);
            self.unsaved = old.unsaved.map(|_| Box::new(Unsaved { anew: true, ..Unsaved::default() }));
            for Reverse((_, from)) in old.checks {
                let key = old.keys.key(from);
                let (entry, _) = self.see(key, hash_key(key), Some(old.arrivals[from as usize]));
                if let Some(row) = old.rows.get_mut(from as usize) {
                    self.replace(entry, std::mem::take(row));
                }
            }
        }
    }

    pub fn save(&mut self, group: usize, changes: &mut Changes) {
        let Some(Unsaved { changed, forgotten, anew }) = self.unsaved.as_deref_mut() else { return };
        if !*anew && changed.count() == 0 && forgotten.rows() == 0 {
            return;
        }
        let anew = std::mem::take(anew) || changed.count() == self.present.len();
        let (mut changes, forgotten) = (open(changes, group, anew), std::mem::take(forgotten));
        forgotten.iter().filter(|_| !anew).for_each(|key| changes.remove(key));
        for entry in changed.drain().filter(|entry| self.present[*entry as usize]) {
            changes.put_with(self.keys.key(entry), |value| {
                put(value, &self.arrivals.get(entry as usize));
                value.extend_from_slice(self.rows.get(entry as usize).map_or(&[], |row| row));
            });
        }
    }

    /// `now` is given where keys expire. A time to live that is new in this run counts from then.
    pub fn restore(entries: &[Entry], keep: Keep, now: Option<i64>) -> Result<Self, Failure> {
        let (mut seen, mut unsaved) = (Self::default(), Unsaved::default());
        for &(key, mut row) in entries {
            let arrival: Option<i64> = take(&mut row)?;
            let (entry, _) = seen.see(key, hash_key(key), now.map(|now| arrival.unwrap_or(now)));
            if keep == Keep::Last {
                seen.set_row(entry, row);
            }
            if now.is_some() && arrival.is_none() {
                unsaved.changed.mark(entry as u32);
            }
        }
        Ok(Self { unsaved: Some(Box::new(unsaved)), ..seen })
    }

    pub fn bytes(&self) -> usize {
        let words = 2 * self.rows.capacity() + self.arrivals.capacity() + 2 * self.checks.capacity();
        let unsaved = self.unsaved.as_ref().map_or(0, |it| it.changed.bytes() + it.forgotten.bytes());
        self.keys.bytes() + self.present.capacity() + words * 8 + self.row_bytes + unsaved
    }
}
