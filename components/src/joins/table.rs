//! A join with a table that is loaded once, and that every executor shares.
//!
//! A later run may find another table. That is harmless unless the stream is updating, since a row is taken
//! back by joining it again. There the table counts as state, though nothing of it is stored, which ties it to
//! the operators that make and read the updates.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::Expr;
use orientstream_runtime::{Bolt, Failure, Keys, Output, Route, hash_key};

use super::condition::{Condition, compile_condition};
use super::facets;
use super::keys::{compile_keys, nulls_in};
use super::{JoinKind, PAIRS_AT_ONCE, joined_shape};
use crate::aggregation::KeyTable;
use crate::packed::{Packed, unpack};
use crate::plan::{Inputs, Stage, passing_all};
use crate::shape::{FIRST_FIELD, RETRACT, Shape, block_of, placeholder};
use crate::sql::{Compiled, Projection, describe_error};

/// It emits the fields of [`joined_shape`], with the input's key and times.
pub struct TableJoin {
    pub kind: JoinKind,
    pub table: Shape,
    /// Expressions over the stream and over the table that must be equal.
    pub on: Vec<(Expr, Expr)>,
    /// The table's columns to emit, under names that the stream does not have.
    pub table_fields: Vec<(String, usize)>,
    /// Over [`joined_shape`].
    pub condition: Option<Expr>,
}

impl TableJoin {
    /// `load` runs once, by the time the topology starts, and gives a block of the table's shape.
    pub fn stage(
        self,
        inputs: &Inputs,
        route: Route,
        load: impl FnOnce() -> Result<RecordBatch, Failure> + Send + Sync + 'static,
    ) -> Result<Stage> {
        let input = inputs.shape.clone();
        let [keys, table_keys] = compile_keys(&self.on, &input, &self.table)?;
        let mut shape = joined_shape(&input, &self.table, &self.table_fields).with_times_of(&input, Some);
        shape.key = input.key.clone();
        let mut facets = facets::matching(self.kind, &self.on, &keys);
        facets
            .push(("condition", facets::condition(self.condition.as_ref(), &self.table, &self.table_fields)));
        let condition = compile_condition(self.condition, &shape)?;
        let judged: Vec<usize> = condition.iter().flat_map(|it| it.reads.clone()).collect();
        let reads = keys.iter().flat_map(|key| &key.reads).chain(&judged).filter(|it| **it < input.width());
        let reads: Vec<usize> = reads.copied().chain(input.key.as_ref().map(|_| RETRACT)).collect();
        let (can_fail, joined) = (keys.iter().chain(&condition).any(|it| it.can_fail), shape.clone());
        let fields: Vec<_> =
            self.table_fields.iter().map(|(_, column)| *column).zip(input.width()..).collect();
        let kept = move |wanted: &[Vec<bool>]| -> Vec<(usize, usize)> {
            let is_read = |at: &usize| wanted[0].get(*at) == Some(&true) || judged.contains(at);
            fields.iter().copied().filter(|(_, at)| is_read(at)).collect()
        };
        let loaded = Arc::new(LazyLock::new(load));
        let (block, stored, table_shape) = (loaded.clone(), kept.clone(), self.table);
        let joined_on: Vec<usize> = table_keys.iter().flat_map(|key| key.reads.clone()).collect();
        let mut stage = Stage::cloning("table_join", move |opening| {
            let (kept, block) = (kept(&opening.wanted), LazyLock::force(&loaded).clone()?);
            let table = Table::new(&block, &table_keys, kept.iter().map(|(column, _)| *column))?;
            if input.key.is_some() && table.rows_of_key.iter().any(|rows| rows.len() > 1) {
                return Err(Failure::new(
                    "the table has several rows with one key, which would replace each other in an updating \
                     stream; remove the repeats, or join before the aggregate",
                ));
            }
            let named = keys.into_iter().map(|key| ("on".to_owned(), key)).collect();
            Ok(Lookup {
                table: Arc::new(table),
                keys: Projection::new(input, named, &opening.dead_letters),
                condition: condition.map(|it| Condition::new(&joined, it, &opening.dead_letters)),
                kept: kept.into_iter().map(|(_, at)| (at, joined.data_type(at).clone())).collect(),
                width: joined.width(),
                pads: self.kind == JoinKind::Left,
            })
        });
        if inputs.shape.key.is_some() {
            stage = stage.stateful().keeps(move |wanted| {
                let read: Vec<usize> = stored(wanted).into_iter().map(|(column, _)| column).collect();
                let columns =
                    || table_shape.columns().filter(|it| joined_on.contains(it) || read.contains(it));
                let rows = LazyLock::force(&block).clone().and_then(|block| fingerprint(&block, columns()));
                facets.push(("fields of the table", crate::facets::fields(&table_shape, columns())));
                facets.push(("table", rows.unwrap_or_else(|failure| format!("unreadable: {failure}"))));
                facets
            });
        }
        Ok(stage
            .fed(&inputs.streams, route, reads)
            .can_fail(can_fail)
            .emits(shape, passing_all(&inputs.shape)))
    }
}

/// The same for the same values in `columns`, in whatever order the rows are.
fn fingerprint(block: &RecordBatch, columns: impl Iterator<Item = usize>) -> Result<String, Failure> {
    let rows = Packed::of(columns.map(|column| block.column(column)), block.num_rows())?;
    let sum = rows.iter().map(hash_key).fold(0, u64::wrapping_add);
    Ok(format!("{} rows with the checksum {sum:016x}", rows.rows()))
}

#[derive(Default)]
struct Table {
    keys: KeyTable,
    /// For each key's entry.
    rows_of_key: Vec<Vec<u32>>,
    rows: Packed,
}

impl Table {
    fn new(
        block: &RecordBatch,
        keys: &[Compiled],
        kept: impl Iterator<Item = usize>,
    ) -> Result<Self, Failure> {
        let mut table = Self::default();
        let values = keys.iter().map(|key| key.evaluate(block)).collect::<Result<_>>().map_err(|error| {
            let why = describe_error(&error);
            Failure::new(format!(
                "a key of the table does not fit the stream's type: {why}; declare one type for both"
            ))
        })?;
        let (values, columns) = (block_of(values, block.num_rows()), Vec::from_iter(0..keys.len()));
        let (encoded, nulls) = (Keys::of(&values, &columns), nulls_in(&values, columns));
        let packed = Packed::of(kept.map(|column| block.column(column)), block.num_rows())?;
        for row in (0..block.num_rows()).filter(|row| nulls.as_ref().is_none_or(|it| it.is_valid(*row))) {
            let entry = table.keys.entry(encoded.get(row), hash_key(encoded.get(row)));
            table.rows_of_key.resize_with(table.keys.entries(), Vec::new);
            table.rows_of_key[entry as usize].push(table.rows.rows() as u32);
            table.rows.push(packed.get(row));
        }
        Ok(table)
    }
}

#[derive(Clone)]
struct Lookup {
    table: Arc<Table>,
    keys: Projection,
    condition: Option<Condition>,
    /// Where each of the table's kept columns is emitted.
    kept: Vec<(usize, DataType)>,
    width: usize,
    pads: bool,
}

/// A row of the block, with a row of the table or none.
type Pair = (u32, Option<u32>);

impl Lookup {
    fn block(&self, batch: &RecordBatch, pairs: &[Pair]) -> Result<RecordBatch, Failure> {
        let unchanged = pairs.iter().map(|(row, _)| *row).eq(0..batch.num_rows() as u32);
        let mut columns: Vec<ArrayRef> = match unchanged {
            true => batch.columns().to_vec(),
            false => {
                take_record_batch(batch, &UInt32Array::from_iter_values(pairs.iter().map(|it| it.0)))?
                    .into_parts()
                    .1
            }
        };
        columns.resize(self.width, placeholder(pairs.len()));
        let rows = pairs.iter().map(|(_, row)| row.map_or(&[][..], |row| self.table.rows.get(row as usize)));
        for ((at, _), values) in self.kept.iter().zip(unpack(rows, self.kept.iter().map(|(_, kind)| kind))?) {
            columns[*at] = values;
        }
        Ok(block_of(columns, pairs.len()))
    }

    /// Emits the pairs that hold, which are all those of `rows`, in the order of the block.
    fn emit(
        &self,
        batch: &RecordBatch,
        rows: std::ops::Range<u32>,
        mut pairs: Vec<Pair>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        if let Some(condition) = self.condition.as_ref().filter(|_| !pairs.is_empty()) {
            let mut holds = condition.judge(&self.block(batch, &pairs)?, out)?.into_iter();
            pairs.retain(|_| holds.next() == Some(true));
        }
        if self.pads {
            let mut matched = std::mem::take(&mut pairs).into_iter().peekable();
            for row in rows {
                pairs.push(matched.next_if(|pair| pair.0 == row).unwrap_or((row, None)));
                pairs.extend(std::iter::from_fn(|| matched.next_if(|pair| pair.0 == row)));
            }
        }
        out.emit(self.block(batch, &pairs)?);
        Ok(())
    }
}

impl Bolt for Lookup {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Some(evaluated) = self.keys.evaluate(batch, out)? else { return Ok(()) };
        let (batch, values) = (evaluated.rows.clone(), evaluated.into_block());
        let keys = Keys::of(&values, &Vec::from_iter(FIRST_FIELD..values.num_columns()));
        let (mut first, mut pairs) = (0, Vec::with_capacity(batch.num_rows()));
        for row in 0..batch.num_rows() as u32 {
            // The table holds no key with a null in it.
            let key = keys.get(row as usize);
            if let Some(entry) = self.table.keys.find(key, hash_key(key)) {
                pairs.extend(self.table.rows_of_key[entry as usize].iter().map(|found| (row, Some(*found))));
            }
            if pairs.len() > PAIRS_AT_ONCE.max(batch.num_rows()) || row as usize + 1 == batch.num_rows() {
                self.emit(&batch, first..row + 1, std::mem::take(&mut pairs), out)?;
                first = row + 1;
            }
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        // Every executor reports its share of the one table.
        let Table { keys, rows_of_key, rows } = &*self.table;
        let index = rows_of_key.capacity() * size_of::<Vec<u32>>() + rows.rows() * size_of::<u32>();
        (keys.bytes() + index + rows.bytes()) / Arc::strong_count(&self.table).saturating_sub(1).max(1)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};

    use super::{block_of, fingerprint};

    #[test]
    fn the_checksum_is_what_checkpoints_have_stored_in_any_order() {
        for (ids, names) in [([1, 2], [Some("a"), None]), ([2, 1], [None, Some("a")])] {
            let (ids, names) = (Int64Array::from(ids.to_vec()), StringViewArray::from(names.to_vec()));
            let table = block_of(vec![Arc::new(ids), Arc::new(names)], 2);
            assert_eq!(fingerprint(&table, 0..2).unwrap(), "2 rows with the checksum 021ae55378b3ddd0");
        }
    }
}
