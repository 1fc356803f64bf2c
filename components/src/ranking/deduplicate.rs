//! One row for each key: its first, or its latest.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Changes, Entry, Failure, GroupState, Keys, Output, Traits};

use super::by_key;
use super::seen::Seen;
use crate::expiry::sweep_interval;
use crate::facets::{fields, wanted_fields};
use crate::packed::{Packed, unpack};
use crate::plan::{Inputs, Stage, passing_all};
use crate::shape::{RETRACT, Shape, block_of, placeholder};
use crate::time::{micros, wall_clock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// The result is append-only. A key is forgotten `ttl` after the row that passed.
    First,
    /// The result is updating. A key's row is deleted `ttl` after it came.
    Last,
}

/// The input must be append-only, and its fields stay where they are.
pub fn deduplicate_stage(inputs: &Inputs, key: Vec<usize>, keep: Keep, ttl: Option<Duration>) -> Stage {
    let (input, route) = (inputs.shape.clone(), by_key(&key));
    let (mut shape, mut needs) = (input.clone(), passing_all(&input).collect::<Vec<_>>());
    if keep == Keep::Last {
        shape = Shape::new(input.fields());
        shape.key = Some(key.clone());
        needs.retain(|(column, _)| input.columns().contains(column));
    }
    let (stored, key_fields) = (input.clone(), fields(&input, key.iter().copied()));
    let stage = Stage::new("deduplicate", move |opening| {
        let kept = input.columns().filter(|column| opening.wants(0, *column));
        let layout = Arc::new(Layout {
            key,
            keep,
            ttl: ttl.map(micros),
            kept: kept.map(|column| (column, input.data_type(column).clone())).collect(),
            width: input.width(),
        });
        let (groups, tracks) = (opening.context.key_groups, opening.context.keeping.is_some());
        Ok(move || Deduplicator {
            layout: layout.clone(),
            groups: (0..groups).map(|_| Seen::new(tracks)).collect(),
        })
    });
    let stage = stage.keeps(move |wanted| {
        let (row, kept) = match keep {
            Keep::First => ("the first", Vec::new()),
            Keep::Last => ("the last", wanted_fields(&stored, wanted)),
        };
        vec![("key", key_fields), ("kept row", row.to_owned()), ("stored fields", fields(&stored, kept))]
    });
    let traits = Traits { tick: ttl.map(sweep_interval), ..Traits::default() };
    stage.fed(&inputs.streams, route, []).emits(shape, needs).stateful().with_traits(traits)
}

struct Layout {
    key: Vec<usize>,
    keep: Keep,
    ttl: Option<i64>,
    kept: Vec<(usize, DataType)>,
    width: usize,
}

struct Deduplicator {
    layout: Arc<Layout>,
    groups: Vec<Seen>,
}

/// Rows of an updating result, not yet unpacked.
#[derive(Default)]
struct Updates {
    rows: Packed,
    retracted: Vec<bool>,
}

impl Updates {
    fn push(&mut self, row: &[u8], retracted: bool) {
        self.rows.push(row);
        self.retracted.push(retracted);
    }

    fn emit(self, layout: &Layout, out: &mut Output) -> Result<(), Failure> {
        let rows = self.retracted.len();
        let mut columns = vec![placeholder(rows); layout.width];
        let values = unpack(self.rows.iter(), layout.kept.iter().map(|(_, kind)| kind))?;
        layout.kept.iter().zip(values).for_each(|((column, _), values)| columns[*column] = values);
        columns[RETRACT] = Arc::new(BooleanArray::from(self.retracted));
        out.emit(block_of(columns, rows));
        Ok(())
    }
}

impl Deduplicator {
    /// Forgets what has expired, and gives the time, if rows expire.
    fn expire(&mut self, updates: &mut Updates) -> Option<i64> {
        let (ttl, now) = (self.layout.ttl?, wall_clock());
        for group in &mut self.groups {
            group.expire(now.saturating_sub(ttl), |row| updates.push(row, true));
        }
        Some(now)
    }
}

impl Bolt for Deduplicator {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut updates = Updates::default();
        let (now, layout) = (self.expire(&mut updates), &*self.layout);
        let kept = || layout.kept.iter().map(|(column, _)| batch.column(*column));
        let packed = (layout.keep == Keep::Last).then(|| Packed::of(kept(), batch.num_rows())).transpose()?;
        let (keys, mut first) = (Keys::of(batch, &layout.key), vec![false; batch.num_rows()]);
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let group = &mut self.groups[group];
            for (row, hash) in rows.iter().map(|row| *row as usize).zip(hashes) {
                let (entry, new) = group.see(keys.get(row), *hash, now);
                first[row] = new;
                let Some(bytes) = packed.as_ref().map(|packed| packed.get(row)) else { continue };
                now.inspect(|now| group.renew(entry, *now));
                if !new && group.row(entry) == bytes {
                    continue;
                }
                if !new {
                    updates.push(group.row(entry), true);
                }
                updates.push(bytes, false);
                group.set_row(entry, bytes);
            }
        }
        if layout.keep == Keep::First {
            out.emit(filter_record_batch(batch, &BooleanArray::from(first))?);
        }
        updates.emit(layout, out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        let mut updates = Updates::default();
        self.expire(&mut updates);
        updates.emit(&self.layout, out)
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        self.groups.iter_mut().enumerate().for_each(|(group, seen)| seen.save(group, changes));
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        let now = self.layout.ttl.map(|_| wall_clock());
        self.groups[group] = Seen::restore(entries, self.layout.keep, now)?;
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(GroupState::new(std::mem::take(&mut self.groups[group])))
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = state.into_inner();
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().map(Seen::bytes).sum()
    }
}
