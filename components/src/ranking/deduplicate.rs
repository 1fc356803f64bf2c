//! One row for each key: its first, or its latest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, GroupState, Keys, Output, Traits, hash_key};

use super::by_key;
use crate::aggregation::KeyTable;
use crate::expiry::sweep_interval;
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
    let stage = Stage::new("deduplicate", move |opening| {
        let kept = input.columns().filter(|column| opening.wants(0, *column));
        let layout = Arc::new(Layout {
            key,
            keep,
            ttl: ttl.map(micros),
            kept: kept.map(|column| (column, input.data_type(column).clone())).collect(),
            width: input.width(),
        });
        let groups = opening.context.key_groups;
        Ok(move || Deduplicator {
            layout: layout.clone(),
            groups: (0..groups).map(|_| Group::default()).collect(),
        })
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
    groups: Vec<Group>,
}

/// One key group's state. The vectors are by entry, and are empty where they are not needed.
#[derive(Default)]
struct Group {
    keys: KeyTable,
    present: Vec<bool>,
    rows: Vec<Box<[u8]>>,
    row_bytes: usize,
    deadlines: Vec<i64>,
    /// One for each key, no later than its deadline.
    checks: BinaryHeap<Reverse<(i64, u32)>>,
}

/// Rows of an updating result, not yet unpacked.
#[derive(Default)]
struct Changes {
    rows: Packed,
    retracted: Vec<bool>,
}

impl Changes {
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

impl Group {
    /// The key's entry, and whether the key is new.
    #[inline]
    fn see(&mut self, key: &[u8], hash: u64, deadline: Option<i64>) -> (usize, bool) {
        let entry = self.keys.entry(key, hash) as usize;
        self.present.resize(self.keys.entries(), false);
        let new = !std::mem::replace(&mut self.present[entry], true);
        if let Some(deadline) = deadline.filter(|_| new) {
            self.deadlines.resize(self.keys.entries(), 0);
            self.deadlines[entry] = deadline;
            self.checks.push(Reverse((deadline, entry as u32)));
        }
        (entry, new)
    }

    /// Returns the row that it replaces.
    fn replace(&mut self, entry: usize, row: Box<[u8]>) -> Box<[u8]> {
        self.rows.resize_with(self.keys.entries(), Box::default);
        self.row_bytes = self.row_bytes + row.len() - self.rows[entry].len();
        std::mem::replace(&mut self.rows[entry], row)
    }

    fn expire(&mut self, now: i64, keep: Keep, changes: &mut Changes) {
        while let Some(&Reverse((_, entry))) = self.checks.peek().filter(|Reverse((due, _))| *due <= now) {
            self.checks.pop();
            if self.deadlines[entry as usize] > now {
                self.checks.push(Reverse((self.deadlines[entry as usize], entry)));
                continue;
            }
            if keep == Keep::Last {
                changes.push(&self.replace(entry as usize, Box::default()), true);
            }
            self.present[entry as usize] = false;
            self.keys.remove(entry);
        }
        if self.checks.len() * 4 < self.keys.entries() {
            let mut old = std::mem::take(self);
            for Reverse((_, from)) in old.checks {
                let key = old.keys.key(from);
                let (entry, _) = self.see(key, hash_key(key), Some(old.deadlines[from as usize]));
                if let Some(row) = old.rows.get_mut(from as usize) {
                    self.replace(entry, std::mem::take(row));
                }
            }
        }
    }

    fn bytes(&self) -> usize {
        let words = 2 * self.rows.capacity() + self.deadlines.capacity() + 2 * self.checks.capacity();
        self.keys.bytes() + self.present.capacity() + words * 8 + self.row_bytes
    }
}

impl Deduplicator {
    /// Forgets what has expired, and gives the deadline of a row that comes now.
    fn expire(&mut self, changes: &mut Changes) -> Option<i64> {
        let (ttl, now) = (self.layout.ttl?, wall_clock());
        self.groups.iter_mut().for_each(|group| group.expire(now, self.layout.keep, changes));
        Some(now.saturating_add(ttl))
    }
}

impl Bolt for Deduplicator {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut changes = Changes::default();
        let (deadline, layout) = (self.expire(&mut changes), &*self.layout);
        let kept = || layout.kept.iter().map(|(column, _)| batch.column(*column));
        let packed = (layout.keep == Keep::Last).then(|| Packed::of(kept(), batch.num_rows())).transpose()?;
        let (keys, mut first) = (Keys::of(batch, &layout.key), vec![false; batch.num_rows()]);
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let group = &mut self.groups[group];
            for (row, hash) in rows.iter().map(|row| *row as usize).zip(hashes) {
                let (entry, new) = group.see(keys.get(row), *hash, deadline);
                first[row] = new;
                let Some(bytes) = packed.as_ref().map(|packed| packed.get(row)) else { continue };
                deadline.inspect(|deadline| group.deadlines[entry] = *deadline);
                if !new && *group.rows[entry] == *bytes {
                    continue;
                }
                if !new {
                    changes.push(&group.rows[entry], true);
                }
                changes.push(bytes, false);
                match group.rows.get_mut(entry).filter(|old| old.len() == bytes.len()) {
                    Some(old) => old.copy_from_slice(bytes),
                    None => _ = group.replace(entry, bytes.into()),
                }
            }
        }
        if layout.keep == Keep::First {
            out.emit(filter_record_batch(batch, &BooleanArray::from(first))?);
        }
        changes.emit(layout, out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        let mut changes = Changes::default();
        self.expire(&mut changes);
        changes.emit(&self.layout, out)
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(Box::new(std::mem::take(&mut self.groups[group])))
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = *state.downcast().expect("the state is from an executor of the same operator");
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().map(Group::bytes).sum()
    }
}
