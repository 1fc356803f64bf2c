//! Folds the records of one key and placement before the shuffle, and lets go of them before the
//! watermark closes a window that they are in.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use orientstream_runtime::{Failure, Keys, Output, hash_key};

use super::ROWS_PER_BLOCK;
use super::placing::Placement;
use crate::aggregation::{Folds, KeyTable, Layout, ShortKeys, Updates, is_combiner_full};
use crate::shape::block_of_fields;

/// Records come nearly in order, so few placements are open at once.
const QUICK_PLACEMENTS: usize = 8;
const NUMBER_BYTES: usize = size_of::<u32>();

pub struct Combiner {
    memory_limit: u64,
    layout: Layout,
    /// A placement's number, followed by a key.
    keys: KeyTable,
    /// By a placement's number.
    short: [ShortKeys; QUICK_PLACEMENTS],
    folds: Folds,
    numbers: HashMap<Placement, u32>,
    /// Of each entry.
    placements: Vec<Placement>,
    due: i64,
}

impl Combiner {
    pub fn new(layout: Layout, memory_limit: u64) -> Self {
        let (keys, short, numbers, placements) = Default::default();
        Self {
            memory_limit,
            folds: Folds::new(&layout),
            layout,
            keys,
            short,
            numbers,
            placements,
            due: i64::MAX,
        }
    }

    pub fn add(
        &mut self,
        batch: &RecordBatch,
        placements: &[Placement],
        out: &mut Output,
    ) -> Result<(), Failure> {
        let keys = Keys::of(batch, &self.layout.key_columns);
        let (mut entries, mut key) = (Vec::with_capacity(placements.len()), Vec::new());
        for run in placements.chunk_by(|one, next| one == next) {
            let unused = self.numbers.len() as u32;
            let number = *self.numbers.entry(run[0]).or_insert(unused);
            let mut quick = self.short.get_mut(number as usize);
            key.clear();
            key.extend(number.to_le_bytes());
            for row in entries.len()..entries.len() + run.len() {
                entries.push(match quick.as_mut().zip(keys.short(row)) {
                    Some((quick, short)) => {
                        quick.entry(short, || self.keys.add_unlisted(numbered(&mut key, keys.get(row))))
                    }
                    None => {
                        let key = numbered(&mut key, keys.get(row));
                        self.keys.entry(key, hash_key(key))
                    }
                });
            }
            self.placements.resize(self.keys.entries(), run[0]);
            self.due = self.due.min(run[0].first_end);
        }
        let rows: Vec<u32> = (0..entries.len() as u32).collect();
        self.folds.resize(self.keys.entries());
        self.folds.update(
            &self.layout,
            batch,
            &Updates { rows: &rows, entries: &entries, retracted: None },
        )?;
        out.hold();
        let is_full = is_combiner_full(self.keys.entries(), self.bytes(), self.memory_limit);
        self.flush_if_due(if is_full { i64::MAX } else { out.event_time() }, out)
    }

    pub fn flush_if_due(&mut self, watermark: i64, out: &mut Output) -> Result<(), Failure> {
        if watermark < self.due {
            return Ok(());
        }
        let all: Vec<u32> = (0..self.keys.entries() as u32).collect();
        for (entries, placements) in all.chunks(ROWS_PER_BLOCK).zip(self.placements.chunks(ROWS_PER_BLOCK)) {
            let keys = entries.iter().map(|entry| &self.keys.key(*entry)[NUMBER_BYTES..]);
            let mut fields = Keys::decode(keys, &self.layout.key_types);
            fields.extend(self.folds.results(entries, entries)?);
            fields.extend(Placement::columns(placements.iter().copied()));
            out.emit(block_of_fields(fields, entries.len()));
        }
        self.keys.clear();
        self.short.iter_mut().for_each(ShortKeys::clear);
        self.folds.resize(0);
        self.numbers.clear();
        self.placements.clear();
        self.due = i64::MAX;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let keys = self.keys.bytes() + self.short.iter().map(ShortKeys::bytes).sum::<usize>();
        keys + self.folds.bytes() + self.placements.capacity() * size_of::<Placement>()
    }
}

/// Puts `key` after the number that `buffer` begins with.
fn numbered<'a>(buffer: &'a mut Vec<u8>, key: &[u8]) -> &'a [u8] {
    buffer.truncate(NUMBER_BYTES);
    buffer.extend_from_slice(key);
    buffer
}
