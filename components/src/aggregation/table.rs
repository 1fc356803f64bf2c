//! Keys with the state of their folds.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use orientstream_runtime::{Failure, Keys};

use super::accumulators::{Accumulator, Fold, Updates};
use super::key_table::KeyTable;
use crate::shape::block_of_fields;

/// What a table is fed: blocks that have the key and the folds' arguments in known columns.
#[derive(Clone)]
pub struct Layout {
    pub key_columns: Vec<usize>,
    pub key_types: Vec<DataType>,
    pub folds: Vec<FoldOf>,
    /// Whether rows may be taken back.
    pub retracts: bool,
}

#[derive(Clone, PartialEq)]
pub struct FoldOf {
    pub fold: Fold,
    /// `None` for a count of rows.
    pub column: Option<usize>,
    pub argument_type: DataType,
}

pub struct Table {
    pub keys: KeyTable,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl Table {
    pub fn new(layout: &Layout) -> Self {
        let accumulators =
            layout.folds.iter().map(|it| it.fold.accumulator(&it.argument_type, layout.retracts));
        Self { keys: KeyTable::default(), accumulators: accumulators.collect() }
    }

    /// Gives the keys that were added their empty state.
    pub fn grow(&mut self) {
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.resize(self.keys.entries()));
    }

    pub fn update(&mut self, layout: &Layout, batch: &RecordBatch, updates: &Updates) -> Result<(), Failure> {
        self.grow();
        self.accumulators.iter_mut().zip(&layout.folds).try_for_each(|(accumulator, fold)| {
            accumulator.update(fold.column.map(|column| batch.column(column)), updates)
        })
    }

    /// A block of the entries' keys and then their folds' results.
    pub fn rows(&self, layout: &Layout, entries: &[u32]) -> Result<RecordBatch, Failure> {
        let keys = Keys::decode(entries.iter().map(|entry| self.keys.key(*entry)), &layout.key_types);
        let results: Vec<ArrayRef> =
            self.accumulators.iter().map(|it| it.results(entries)).collect::<Result<_, _>>()?;
        Ok(block_of_fields(keys.into_iter().chain(results), entries.len()))
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.grow();
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum::<usize>()
    }
}
