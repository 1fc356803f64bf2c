//! The running aggregates of the keys that one executor owns. It emits each key that changed.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use orientstream_runtime::{Bolt, Ending, Failure, GroupState, Keys, Output, hash_key, key_group};

use super::accumulators::Updates;
use super::table::{Layout, Table};
use crate::shape::{FIRST_FIELD, RETRACT, block_of, block_of_fields, retractions};
use crate::sql::Projection;

const ROWS_PER_BLOCK: usize = 8192;

pub struct KeyedAggregate {
    layout: Layout,
    results: Projection,
    groups: Vec<Option<Box<Group>>>,
    /// Whether a changed row comes after the retraction of its old value.
    emits_retractions: bool,
    on_ticks_only: bool,
}

/// One key group's state.
struct Group {
    table: Table,
    entries: Vec<Entry>,
    changed: Vec<u32>,
    /// The changed rows as they were last emitted.
    before: Vec<RecordBatch>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Rows added less rows taken back. At zero the key is gone.
    rows: i64,
    changed: bool,
}

impl KeyedAggregate {
    pub fn new(
        layout: Layout,
        results: Projection,
        groups: usize,
        emits_retractions: bool,
        on_ticks_only: bool,
    ) -> Self {
        Self {
            layout,
            results,
            groups: (0..groups).map(|_| None).collect(),
            emits_retractions,
            on_ticks_only,
        }
    }

    fn emit_changes(&mut self, out: &mut Output) -> Result<(), Failure> {
        let mut parts = Vec::new();
        for group in self.groups.iter_mut().flatten().filter(|group| !group.changed.is_empty()) {
            // A retraction and its replacement stay in one block, so that no sink sees the key vanish.
            parts.extend(group.before.drain(..).map(|rows| flagged(rows, true)));
            let rows = group.take_changes(&self.layout)?;
            parts.push(if self.emits_retractions { flagged(rows, false) } else { rows });
            if parts.iter().map(RecordBatch::num_rows).sum::<usize>() >= ROWS_PER_BLOCK {
                emit(&self.results, &self.layout, &std::mem::take(&mut parts), out)?;
            }
        }
        emit(&self.results, &self.layout, &parts, out)
    }
}

fn flagged(rows: RecordBatch, retracted: bool) -> RecordBatch {
    let mut columns = rows.columns().to_vec();
    columns[RETRACT] = Arc::new(BooleanArray::from(vec![retracted; rows.num_rows()]));
    block_of(columns, rows.num_rows())
}

fn emit(
    results: &Projection,
    layout: &Layout,
    parts: &[RecordBatch],
    out: &mut Output,
) -> Result<(), Failure> {
    let Some(first) = parts.first() else { return Ok(()) };
    let (rows, mut failed) = (concat_batches(first.schema_ref(), parts)?, Vec::new());
    if let Some(evaluated) = results.evaluate_noting(&rows, out, &mut failed)? {
        out.emit(evaluated.into_block());
    }
    // A key whose result cannot be computed must not keep its last one as the answer.
    if !failed.is_empty() && retractions(&rows).is_none() {
        let (gone, keys) = (take_record_batch(&rows, &UInt32Array::from(failed))?, layout.key_columns.len());
        let key = gone.columns()[FIRST_FIELD..][..keys].iter().cloned();
        out.emit(flagged(
            block_of_fields(key.chain(results.nulls(gone.num_rows()).skip(keys)), gone.num_rows()),
            true,
        ));
    }
    Ok(())
}

impl Group {
    fn new(layout: &Layout) -> Box<Self> {
        Box::new(Self {
            table: Table::new(layout),
            entries: Vec::new(),
            changed: Vec::new(),
            before: Vec::new(),
        })
    }

    fn update(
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
            entry.rows += sign;
        });
        if !emitted_before.is_empty() {
            self.before.push(self.table.rows(layout, &emitted_before)?);
        }
        self.table.update(layout, batch, updates)
    }

    /// The rows of the changed keys that still exist.
    fn take_changes(&mut self, layout: &Layout) -> Result<RecordBatch, Failure> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|number| {
            let entry = &mut self.entries[*number as usize];
            entry.changed = false;
            if entry.rows == 0 {
                self.table.keys.remove(*number);
            }
            entry.rows != 0
        });
        self.table.rows(layout, &changed)
    }

    /// The one row of an aggregate with no key, which SQL has even when there are no records.
    fn with_keyless_row(layout: &Layout) -> Box<Self> {
        let mut group = Self::new(layout);
        group.changed.push(group.table.keys.entry(&[], hash_key(&[])));
        group.entries.push(Entry { rows: 1, changed: true });
        group.table.grow();
        group
    }
}

impl Bolt for KeyedAggregate {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let keys = Keys::of(batch, &self.layout.key_columns);
        let new_group = if self.layout.key_columns.is_empty() { Group::with_keyless_row } else { Group::new };
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let group = self.groups[group].get_or_insert_with(|| new_group(&self.layout));
            let entry = |(row, hash): (&u32, &u64)| group.table.keys.entry(keys.get(*row as usize), *hash);
            let entries: Vec<u32> = rows.iter().zip(hashes).map(entry).collect();
            let updates = Updates { rows, entries: &entries, retracted: retractions(batch) };
            group.update(&self.layout, batch, &updates, self.emits_retractions)?;
        }
        if !self.on_ticks_only {
            out.hold();
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.on_ticks_only { Ok(()) } else { self.emit_changes(out) }
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.emit_changes(out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if self.layout.key_columns.is_empty() && ending == Ending::InputEnded {
            let group = key_group(hash_key(&[]), self.groups.len());
            self.groups[group].get_or_insert_with(|| Group::with_keyless_row(&self.layout));
        }
        self.emit_changes(out)
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(self.groups[group].take()?)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] =
            Some(state.downcast().expect("the state is from an executor of the same operator"));
    }

    fn state_bytes(&self) -> usize {
        self.groups
            .iter()
            .flatten()
            .map(|group| group.table.bytes() + group.entries.capacity() * size_of::<Entry>())
            .sum()
    }
}
