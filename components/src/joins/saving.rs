//! A key group of a join in checkpoints.
//!
//! A row is stored under its side and slot, as its time, its matches, its key and then its packed fields.
//! One more entry says how many rows each side has numbered.

use orientstream_runtime::{Changes, Entry, Failure, hash_key};

use super::group::Group;
use super::layout::Layout;
use super::store::{Store, Stored};
use super::{LEFT, RIGHT, Within};
use crate::stored::{ensure, put, take};
use crate::time::wall_clock;
use crate::unsaved::{by_slot, open};

const NUMBERED: &[u8] = &[2];

impl Group {
    pub fn save(&mut self, group: usize, changes: &mut Changes) {
        let anew = std::mem::take(&mut self.renumbered);
        let numbered = std::mem::replace(&mut self.saved_numbered, self.numbered) != self.numbered;
        if !anew && !numbered && self.sides.iter().all(Store::is_saved) {
            return;
        }
        let mut changes = open(changes, group, anew);
        if numbered {
            changes.put_with(NUMBERED, |value| put(value, &self.numbered));
        }
        for (side, store) in self.sides.iter_mut().enumerate() {
            store.save(side as u8, &mut changes, |entry, row, value| {
                put(value, &(row.time, row.matches, self.keys.key(entry)));
                value.extend_from_slice(row.bytes);
            });
        }
    }

    pub fn restore(layout: &Layout, entries: &[Entry]) -> Result<Self, Failure> {
        let (mut group, now) = (Self::new(true), wall_clock());
        for (key, value) in entries.iter().filter(|(key, _)| !matches!(key.first(), Some(0 | 1))) {
            ensure(*key == NUMBERED)?;
            group.numbered = take(&mut &**value)?;
        }
        let expires = !matches!(layout.within, Within::History { ttl: None });
        for side in [LEFT, RIGHT] {
            let (store, counts) = (&mut group.sides[side], layout.pads && side == LEFT);
            for stored in by_slot(side as u8, entries)? {
                let Some(mut bytes) = stored else {
                    store.leave_gap(expires, counts);
                    continue;
                };
                let (time, matches, key): (Option<i64>, Option<u32>, &[u8]) = take(&mut bytes)?;
                ensure(matches.is_some() == counts && (time.is_some() || layout.sides[side].time.is_none()))?;
                // A time to live that is new in this run counts from now, which the next checkpoint must say.
                group.renumbered |= expires && time.is_none();
                let time = expires.then(|| time.unwrap_or(now));
                let row = Stored { bytes, time, matches, retractable: layout.sides[side].updating };
                store.insert(group.keys.entry(key, hash_key(key)), row);
            }
        }
        if !group.renumbered {
            group.saved_numbered = group.numbered;
            group.sides.iter_mut().for_each(Store::mark_saved);
        }
        Ok(group)
    }
}
