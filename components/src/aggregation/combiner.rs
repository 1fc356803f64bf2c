//! Folds records before the shuffle, so that a key crosses it once for each flush and a hot key does no harm.

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Failure, Keys, Output, hash_key};

use super::accumulators::Updates;
use super::short_keys::ShortKeys;
use super::table::{Layout, Table};
use crate::sql::Projection;

/// Past this many keys the table no longer fits a cache, and combining costs more than it saves.
const MAX_COMBINED_KEYS: usize = 1 << 17;
/// A combiner holds at most one part in this many of the memory limit, since all of it leaves in one turn.
const PARTS_OF_LIMIT: u64 = 16;
const ROWS_PER_BLOCK: usize = 8192;

pub fn is_combiner_full(keys: usize, bytes: usize, memory_limit: u64) -> bool {
    keys >= MAX_COMBINED_KEYS || bytes as u64 >= memory_limit / PARTS_OF_LIMIT
}

pub struct Combiner {
    memory_limit: u64,
    arguments: Projection,
    layout: Layout,
    table: Table,
    short: ShortKeys,
    /// 0, 1, 2 and so on.
    numbers: Vec<u32>,
    entries: Vec<u32>,
}

impl Combiner {
    pub fn new(arguments: Projection, layout: Layout, memory_limit: u64) -> Self {
        let (short, numbers, entries) = Default::default();
        Self { memory_limit, table: Table::new(&layout), short, arguments, layout, numbers, entries }
    }

    fn count_up_to(&mut self, count: usize) {
        self.numbers.extend(self.numbers.len() as u32..count as u32);
    }
}

impl Bolt for Combiner {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Some(evaluated) = self.arguments.evaluate(batch, out)? else { return Ok(()) };
        let batch = evaluated.into_block();
        let (keys, rows) = (Keys::of(&batch, &self.layout.key_columns), batch.num_rows());
        self.count_up_to(rows);
        self.entries.clear();
        self.entries.extend((0..rows).map(|row| match keys.short(row) {
            Some(short) => self.short.entry(short, || self.table.keys.add_unlisted(keys.get(row))),
            None => self.table.keys.entry(keys.get(row), hash_key(keys.get(row))),
        }));
        let updates = Updates { rows: &self.numbers[..rows], entries: &self.entries, retracted: None };
        self.table.update(&self.layout, &batch, &updates)?;
        out.hold();
        let is_full = is_combiner_full(self.table.keys.entries(), self.state_bytes(), self.memory_limit);
        if is_full { self.flush(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.count_up_to(self.table.keys.entries());
        for entries in self.numbers[..self.table.keys.entries()].chunks(ROWS_PER_BLOCK) {
            out.emit(self.table.rows(&self.layout, entries)?);
        }
        self.table.clear();
        self.short.clear();
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.table.bytes() + self.short.bytes()
    }
}
