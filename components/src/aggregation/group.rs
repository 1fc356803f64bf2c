//! The running aggregates of one key group, and what checkpoints hold of them.
//!
//! A checkpoint's key is the encoded key. Its value is the number of rows, whether a change waits to be
//! emitted, the folds, and then the row that this change will retract, if there is one.

use arrow::array::RecordBatch;
use orientstream_runtime::{Changes, Failure, GroupChanges, hash_key};

use super::accumulators::Updates;
use super::key_table::Key;
use super::retractions::Retractions;
use super::table::{Layout, Table};
use crate::stored::{ensure, put, take};

pub struct Group {
    table: Table,
    entries: Vec<Entry>,
    changed: Vec<u32>,
    /// The changed rows as they were last emitted.
    pub before: Retractions,
    /// `None` where no checkpoints are kept.
    unsaved: Option<Unsaved>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Rows added less rows taken back. At zero the key is gone, once that has been emitted.
    rows: i64,
    changed: bool,
    unsaved: bool,
    stored: Stored,
}

/// What the last checkpoint has of an entry.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stored {
    #[default]
    Nothing,
    Emitted,
    Changed,
}

#[derive(Default)]
struct Unsaved {
    entries: Vec<u32>,
    removed: Vec<Key>,
}

impl Entry {
    #[inline]
    fn note_unsaved(&mut self, number: u32, unsaved: &mut Option<Unsaved>) {
        if let Some(unsaved) = unsaved
            && !std::mem::replace(&mut self.unsaved, true)
        {
            unsaved.entries.push(number);
        }
    }
}

impl Group {
    pub fn new(layout: &Layout, tracks: bool) -> Box<Self> {
        Box::new(Self {
            table: Table::new(layout),
            entries: Vec::new(),
            changed: Vec::new(),
            before: Retractions::default(),
            unsaved: tracks.then(Unsaved::default),
        })
    }

    /// The one row of an aggregate with no key, which SQL has even when there are no records.
    pub fn with_keyless_row(layout: &Layout, tracks: bool) -> Box<Self> {
        let mut group = Self::new(layout, tracks);
        let number = group.entry(&[], hash_key(&[]));
        group.changed.push(number);
        group.entries.push(Entry { rows: 1, changed: true, ..Entry::default() });
        group.entries[0].note_unsaved(number, &mut group.unsaved);
        group.table.grow();
        group
    }

    #[inline]
    pub fn entry(&mut self, key: &[u8], hash: u64) -> u32 {
        self.table.keys.entry(key, hash)
    }

    pub fn update(
        &mut self,
        layout: &Layout,
        batch: &RecordBatch,
        updates: &Updates,
        keeps_before: bool,
    ) -> Result<(), Failure> {
        self.entries.resize(self.table.keys.entries(), Entry::default());
        let mut emitted_before = Vec::new();
        updates.each(None, |_, number, sign| {
            let entry = &mut self.entries[number];
            if !std::mem::replace(&mut entry.changed, true) {
                self.changed.push(number as u32);
                emitted_before.extend((keeps_before && entry.rows > 0).then_some(number as u32));
            }
            entry.note_unsaved(number as u32, &mut self.unsaved);
            entry.rows += sign;
        });
        if !emitted_before.is_empty() {
            self.before.push(self.table.rows(layout, &emitted_before)?, emitted_before);
        }
        self.table.update(layout, batch, updates)
    }

    pub fn changes(&self) -> usize {
        self.changed.len()
    }

    /// The rows of the changed keys that still exist.
    pub fn take_changes(&mut self, layout: &Layout) -> Result<RecordBatch, Failure> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|number| {
            let entry = &mut self.entries[*number as usize];
            entry.changed = false;
            if entry.stored == Stored::Changed {
                entry.note_unsaved(*number, &mut self.unsaved);
            }
            if entry.rows == 0 {
                if let Some(unsaved) = &mut self.unsaved
                    && std::mem::take(&mut entry.stored) != Stored::Nothing
                {
                    unsaved.removed.push(Key::new(self.table.keys.key(*number)));
                }
                self.table.keys.remove(*number);
            }
            entry.rows != 0
        });
        self.table.rows(layout, &changed)
    }

    pub fn save(&mut self, layout: &Layout, group: usize, changes: &mut Changes) {
        let Some(Unsaved { entries, removed }) = self.unsaved.as_mut().map(std::mem::take) else { return };
        if entries.is_empty() && removed.is_empty() {
            return;
        }
        self.before.encode(layout);
        if is_most(entries.len() + removed.len(), self.entries.len()) {
            self.write(0..self.entries.len() as u32, &mut changes.replace(group));
        } else {
            let mut changes = changes.update(group);
            removed.iter().for_each(|key| changes.remove(key.bytes()));
            self.write(entries.into_iter(), &mut changes);
        }
    }

    fn write(&mut self, numbers: impl Iterator<Item = u32>, changes: &mut GroupChanges) {
        for number in numbers {
            let entry = &mut self.entries[number as usize];
            entry.unsaved = false;
            if entry.rows == 0 && !entry.changed {
                continue;
            }
            entry.stored = if entry.changed { Stored::Changed } else { Stored::Emitted };
            changes.put_with(self.table.keys.key(number), |out| {
                put(out, &(entry.rows, entry.changed));
                self.table.folds.save(number, out);
                if entry.changed {
                    out.extend_from_slice(self.before.encoded(number));
                }
            });
        }
    }

    pub fn restore(
        layout: &Layout,
        stored: &[orientstream_runtime::Entry],
        keeps_before: bool,
    ) -> Result<Box<Self>, Failure> {
        let (mut group, mut before) = (Self::new(layout, true), Vec::new());
        group.table.keys.reserve(stored.len());
        group.table.folds.resize(stored.len());
        group.entries.reserve(stored.len());
        for &(key, mut value) in stored {
            let (number, (rows, changed)) = (group.entry(key, hash_key(key)), take(&mut value)?);
            ensure(number as usize == group.entries.len())?;
            let stored = if changed { Stored::Changed } else { Stored::Emitted };
            group.entries.push(Entry { rows, changed, unsaved: false, stored });
            group.table.folds.restore(number, &mut value)?;
            ensure(changed || value.is_empty())?;
            group.changed.extend(changed.then_some(number));
            before.extend((!value.is_empty()).then_some((number, value)));
        }
        if keeps_before {
            group.before.restore(before, layout)?;
        }
        Ok(group)
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.entries.capacity() * size_of::<Entry>()
    }
}

/// Whether so many entries of a group have changed that a checkpoint had better write it anew.
pub fn is_most(changed: usize, entries: usize) -> bool {
    3 * changed >= 2 * entries
}
