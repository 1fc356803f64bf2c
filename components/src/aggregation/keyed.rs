//! The running aggregates of the keys that one executor owns. It emits each key that changed.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use orientstream_runtime::{
    Bolt, Changes, Ending, Entry, Failure, GroupState, Keys, Output, hash_key, key_group,
};

use super::accumulators::Updates;
use super::group::Group;
use super::table::Layout;
use crate::shape::{FIRST_FIELD, RETRACT, block_of, block_of_fields, retractions};
use crate::sql::Projection;

const ROWS_PER_BLOCK: usize = 8192;

/// What an operator's executors share.
pub struct Design {
    pub layout: Layout,
    pub results: Projection,
    /// Whether a changed row comes after the retraction of its old value.
    pub emits_retractions: bool,
    pub on_ticks_only: bool,
    /// Whether checkpoints are kept.
    pub tracks: bool,
    pub most_held_changes: usize,
}

impl Design {
    fn new_group(&self) -> Box<Group> {
        let new = if self.layout.key_columns.is_empty() { Group::with_keyless_row } else { Group::new };
        new(&self.layout, self.tracks)
    }
}

pub struct KeyedAggregate {
    design: Arc<Design>,
    groups: Vec<Option<Box<Group>>>,
}

impl KeyedAggregate {
    pub fn new(design: Arc<Design>, groups: usize) -> Self {
        Self { design, groups: (0..groups).map(|_| None).collect() }
    }

    fn emit_changes(&mut self, out: &mut Output) -> Result<(), Failure> {
        let (Design { layout, results, emits_retractions, .. }, mut parts) = (&*self.design, Vec::new());
        for group in self.groups.iter_mut().flatten().filter(|group| group.changes() > 0) {
            // A retraction and its replacement stay in one block, so that no sink sees the key vanish.
            parts.extend(group.before.take().map(|rows| flagged(rows, true)));
            let rows = group.take_changes(layout)?;
            parts.push(if *emits_retractions { flagged(rows, false) } else { rows });
            if parts.iter().map(RecordBatch::num_rows).sum::<usize>() >= ROWS_PER_BLOCK {
                emit(results, layout, &std::mem::take(&mut parts), out)?;
            }
        }
        emit(results, layout, &parts, out)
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

impl Bolt for KeyedAggregate {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let design = &*self.design;
        let keys = Keys::of(batch, &design.layout.key_columns);
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let group = self.groups[group].get_or_insert_with(|| design.new_group());
            let entry = |(row, hash): (&u32, &u64)| group.entry(keys.get(*row as usize), *hash);
            let entries: Vec<u32> = rows.iter().zip(hashes).map(entry).collect();
            let updates = Updates { rows, entries: &entries, retracted: retractions(batch) };
            group.update(&design.layout, batch, &updates, design.emits_retractions)?;
        }
        if design.on_ticks_only {
            return Ok(());
        }
        out.hold();
        let changed: usize = self.groups.iter().flatten().map(|group| group.changes()).sum();
        if changed >= design.most_held_changes { self.emit_changes(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.design.on_ticks_only { Ok(()) } else { self.emit_changes(out) }
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.emit_changes(out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if self.design.layout.key_columns.is_empty() && ending == Ending::InputEnded {
            let group = key_group(hash_key(&[]), self.groups.len());
            self.groups[group].get_or_insert_with(|| self.design.new_group());
        }
        self.emit_changes(out)
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.iter_mut().for_each(|group| group.save(&self.design.layout, number, changes));
        }
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        if !entries.is_empty() {
            self.groups[group] =
                Some(Group::restore(&self.design.layout, entries, self.design.emits_retractions)?);
        }
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.groups[group].take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|group| group.bytes()).sum()
    }
}
