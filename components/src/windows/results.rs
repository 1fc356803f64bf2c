//! Closed windows on their way out. A key group has few at a time, so all groups share the columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use orientstream_runtime::{Failure, Keys};

use super::slots::Row;
use crate::packed::Packed;
use crate::shape::{FIRST_FIELD, RETRACT, block_of, placeholder};

#[derive(Default)]
pub struct Results {
    retracted: Vec<bool>,
    keys: Packed,
    /// The pieces of each fold's column.
    folds: Vec<Vec<ArrayRef>>,
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl Results {
    pub fn add(&mut self, rows: &[Row], folds: Vec<ArrayRef>, retracted: bool) {
        self.retracted.resize(self.rows() + rows.len(), retracted);
        rows.iter().for_each(|row| self.keys.push(row.key));
        self.folds.resize_with(folds.len(), Vec::new);
        self.folds.iter_mut().zip(folds).for_each(|(pieces, piece)| pieces.push(piece));
        self.starts.extend(rows.iter().map(|row| row.start));
        self.ends.extend(rows.iter().map(|row| row.end));
    }

    pub fn rows(&self) -> usize {
        self.retracted.len()
    }

    /// The keys, the folds' results, and the windows' starts and ends.
    pub fn into_block(self, key_types: &[DataType]) -> Result<RecordBatch, Failure> {
        let rows = self.rows();
        let mut columns = vec![placeholder(rows); FIRST_FIELD];
        columns[RETRACT] = Arc::new(BooleanArray::from(self.retracted));
        columns.extend(Keys::decode(self.keys.iter(), key_types));
        for pieces in &self.folds {
            columns.push(concat(&Vec::from_iter(pieces.iter().map(|piece| piece as &dyn Array)))?);
        }
        columns.extend([self.starts, self.ends].map(|it| Arc::new(Int64Array::from(it)) as ArrayRef));
        Ok(block_of(columns, rows))
    }
}
