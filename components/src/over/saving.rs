//! A key group of `over` in checkpoints. A key's rows are numbered from 1, and it has these entries:
//!
//! - its head: its [`Extent`], and the fold of its frame's newer rows if it has a frame;
//! - for each row of its frame, by number: its time and its fold;
//! - for each lag, a ring of packed values, in which a row's place is its number modulo the offset.

use hashbrown::HashMap;
use orientstream_runtime::{Changes, Entry, Failure, GroupChanges, hash_key};
use serde::{Deserialize, Serialize};

use super::frames::Queue;
use super::group::{Group, History};
use super::preceding::Layout;
use crate::stored::{ensure, put, take, unreadable};
use crate::unsaved::open;

const HEAD: u8 = 0;
const FRAME_ROW: u8 = 1;
const LAGGED: u8 = 2;

/// Which rows of a key there are. The order of the fields is the stored format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    rows: u64,
    /// The rows up to this one are no longer in the frame.
    dropped: u64,
    /// The rows up to this one are the frame's older ones. It moves only when all of them change.
    older: u64,
}

#[derive(Default)]
pub struct Unsaved {
    /// The entries of the keys that have changed, with what the checkpoint has of them.
    changed: HashMap<u32, Extent>,
    forgotten: Vec<(Box<[u8]>, Extent)>,
    /// Whether the group was emptied since.
    pub anew: bool,
}

impl Unsaved {
    /// Called before `history` changes.
    #[inline]
    pub fn touch(&mut self, entry: u32, history: &History) {
        self.changed.entry(entry).or_insert_with(|| Extent::of(history));
    }

    pub fn forget(&mut self, entry: u32, key: &[u8], history: &History) {
        let stored = self.changed.remove(&entry).unwrap_or_else(|| Extent::of(history));
        self.forgotten.extend((stored.rows > 0).then(|| (key.into(), stored)));
    }

    pub fn bytes(&self) -> usize {
        self.changed.allocation_size() + self.forgotten.capacity() * size_of::<(Box<[u8]>, Extent)>()
    }
}

impl Extent {
    fn of(History { rows, frame, .. }: &History) -> Self {
        let dropped = *rows as u64 - frame.rows.len() as u64;
        Self { rows: *rows as u64, dropped, older: dropped + frame.older as u64 }
    }
}

/// An entry's name is its kind, two numbers that tell it from others of that kind, and the key.
fn name<'a>(buffer: &'a mut Vec<u8>, kind: (u8, usize, u64), key: &[u8]) -> &'a [u8] {
    buffer.clear();
    put(buffer, &kind);
    buffer.extend_from_slice(key);
    buffer
}

impl Group {
    pub fn save(&mut self, layout: &Layout, group: usize, changes: &mut Changes) {
        let Some(Unsaved { changed, forgotten, anew }) = self.unsaved.as_mut().map(std::mem::take) else {
            return;
        };
        if !anew && changed.is_empty() && forgotten.is_empty() {
            return;
        }
        let (mut changes, mut buffer) = (open(changes, group, anew), Vec::new());
        // Keys that have lags are never forgotten.
        for (key, stored) in forgotten {
            changes.remove(name(&mut buffer, (HEAD, 0, 0), &key));
            for row in stored.dropped + 1..=stored.rows {
                changes.remove(name(&mut buffer, (FRAME_ROW, 0, row), &key));
            }
        }
        for (entry, stored) in changed {
            self.save_key(layout, (entry, stored), &mut changes, &mut buffer);
        }
    }

    fn save_key(
        &self,
        layout: &Layout,
        (entry, stored): (u32, Extent),
        changes: &mut GroupChanges,
        buffer: &mut Vec<u8>,
    ) {
        let (key, history) = (self.keys.key(entry), &self.histories[entry as usize]);
        let now = Extent::of(history);
        changes.put_with(name(buffer, (HEAD, 0, 0), key), |value| {
            put(value, &now);
            history.frame.newer.into_iter().for_each(|newer| self.folds.save(newer, value));
        });
        for row in stored.dropped + 1..=stored.rows.min(now.dropped) {
            changes.remove(name(buffer, (FRAME_ROW, 0, row), key));
        }
        let unchanged = if now.older == stored.older { stored.rows.max(now.dropped) } else { now.dropped };
        for row in unchanged + 1..=now.rows {
            let (time, fold) = history.frame.rows[(row - now.dropped - 1) as usize];
            changes.put_with(name(buffer, (FRAME_ROW, 0, row), key), |value| {
                put(value, &time);
                self.folds.save(fold, value);
            });
        }
        for (number, (lag, values)) in layout.lags.iter().zip(&history.lagged).enumerate() {
            for (row, value) in (stored.rows + 1..=now.rows).rev().zip(values.iter().rev()) {
                changes.put(name(buffer, (LAGGED, number, row % lag.offset as u64), key), value);
            }
        }
    }

    pub fn restore(layout: &Layout, entries: &[Entry]) -> Result<Box<Self>, Failure> {
        let (mut group, mut buffer, mut used) = (Self::new(layout), Vec::new(), 0);
        let parts: HashMap<&[u8], &[u8]> =
            entries.iter().filter(|(name, _)| name.first() != Some(&HEAD)).copied().collect();
        for &(mut key, mut head) in entries.iter().filter(|(name, _)| name.first() == Some(&HEAD)) {
            let (_, Extent { rows, dropped, older }): ((u8, usize, u64), _) =
                (take(&mut key)?, take(&mut head)?);
            ensure(dropped <= older && older <= rows && rows < i64::MAX as u64)?;
            let mut part = |kind| {
                used += 1;
                parts.get(name(&mut buffer, kind, key)).copied().ok_or_else(unreadable)
            };
            let newer = (!layout.folds.folds.is_empty()).then(|| group.restore_fold(head)).transpose()?;
            let mut frame = Queue { newer, older: (older - dropped) as usize, ..Queue::default() };
            for row in dropped + 1..=rows {
                let mut value = part((FRAME_ROW, 0, row))?;
                frame.rows.push_back((take(&mut value)?, group.restore_fold(value)?));
            }
            let mut lagged = Vec::new();
            for (number, offset) in layout.lags.iter().map(|lag| lag.offset as u64).enumerate() {
                let value = |row| part((LAGGED, number, row % offset)).map(<[u8]>::to_vec);
                lagged.push((rows.saturating_sub(offset) + 1..=rows).map(value).collect::<Result<_, _>>()?);
            }
            let entry = group.keys.entry(key, hash_key(key));
            ensure(entry as usize == group.histories.len())?;
            group.adopt(layout, History { rows: rows as i64, frame, lagged });
        }
        ensure(used == parts.len())?;
        Ok(group)
    }

    fn restore_fold(&mut self, mut stored: &[u8]) -> Result<u32, Failure> {
        let entry = self.entries.take();
        self.folds.resize(self.entries.count as usize);
        self.folds.restore(entry, &mut stored)?;
        ensure(stored.is_empty()).map(|()| entry)
    }
}
