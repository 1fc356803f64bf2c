//! Each entry's values in sorted order, for folds that one number cannot hold: distinct counts, extremes
//! of text, and extremes that must survive a retraction.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use orientstream_runtime::Failure;

use super::accumulators::{Accumulator, Fold, Updates, argument};

/// Roughly what a tree spends on a value besides its bytes.
const BYTES_PER_VALUE: usize = 48;

pub struct Multisets {
    fold: Fold,
    kind: DataType,
    /// Without this, only the extreme itself is kept.
    keeps_all: bool,
    /// Values as bytes that sort as the values do, with their counts.
    sets: Vec<BTreeMap<Box<[u8]>, i64>>,
    value_bytes: usize,
}

impl Multisets {
    pub fn new(fold: Fold, kind: &DataType, keeps_all: bool) -> Self {
        Self { fold, kind: kind.clone(), keeps_all, sets: Vec::new(), value_bytes: 0 }
    }

    fn converter(&self) -> Result<RowConverter, Failure> {
        Ok(RowConverter::new(vec![SortField::new(self.kind.clone())])?)
    }

    fn extreme(&self, entry: usize) -> Option<&[u8]> {
        let mut values = self.sets[entry].keys().map(|value| &**value);
        if self.fold == Fold::Max { values.next_back() } else { values.next() }
    }

    fn add(&mut self, entry: usize, value: &[u8], sign: i64) {
        if !self.keeps_all {
            if self
                .extreme(entry)
                .is_some_and(|best| best == value || (best > value) == (self.fold == Fold::Max))
            {
                return;
            }
            self.value_bytes -=
                self.sets[entry].pop_first().map_or(0, |(old, _)| old.len() + BYTES_PER_VALUE);
        }
        match self.sets[entry].get_mut(value) {
            Some(count) if *count + sign != 0 => *count += sign,
            Some(_) => {
                self.sets[entry].remove(value);
                self.value_bytes -= value.len() + BYTES_PER_VALUE;
            }
            None => {
                self.sets[entry].insert(value.into(), sign);
                self.value_bytes += value.len() + BYTES_PER_VALUE;
            }
        }
    }
}

impl Accumulator for Multisets {
    fn resize(&mut self, entries: usize) {
        let dropped = self.sets.iter().skip(entries).flat_map(BTreeMap::keys);
        self.value_bytes -= dropped.map(|value| value.len() + BYTES_PER_VALUE).sum::<usize>();
        self.sets.resize_with(entries, BTreeMap::new);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let rows = arrow::array::UInt32Array::from(updates.rows.to_vec());
        let encoded =
            self.converter()?.convert_columns(&[arrow::compute::take(argument(values)?, &rows, None)?])?;
        let mut position = 0;
        updates.each(values, |row, entry, sign| {
            while updates.rows[position] as usize != row {
                position += 1;
            }
            self.add(entry, encoded.row(position).data(), sign);
        });
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let entries = entries.iter().map(|entry| *entry as usize);
        if self.fold == Fold::CountDistinct {
            return Ok(Arc::new(Int64Array::from_iter_values(
                entries.map(|entry| self.sets[entry].len() as i64),
            )));
        }
        let converter = self.converter()?;
        let (null, parser) =
            (converter.convert_columns(&[new_null_array(&self.kind, 1)])?, converter.parser());
        let rows = entries.map(|entry| self.extreme(entry).map_or(null.row(0), |value| parser.parse(value)));
        Ok(converter.convert_rows(rows)?.remove(0))
    }

    fn bytes(&self) -> usize {
        self.sets.capacity() * size_of::<BTreeMap<Box<[u8]>, i64>>() + self.value_bytes
    }
}
