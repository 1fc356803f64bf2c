//! Keys with the state of their folds.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use orientstream_runtime::{Failure, Keys};

use super::accumulators::{Accumulator, Step, Updates};
use super::fold::Fold;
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

/// The state of a layout's folds, by entry.
pub struct Folds(Vec<Box<dyn Accumulator>>);

impl Folds {
    pub fn new(layout: &Layout) -> Self {
        Self(layout.folds.iter().map(|it| it.fold.accumulator(&it.argument_type, layout.retracts)).collect())
    }

    pub fn resize(&mut self, entries: usize) {
        self.0.iter_mut().for_each(|accumulator| accumulator.resize(entries));
    }

    pub fn update(&mut self, layout: &Layout, batch: &RecordBatch, updates: &Updates) -> Result<(), Failure> {
        self.0.iter_mut().zip(&layout.folds).try_for_each(|(accumulator, fold)| {
            accumulator.update(fold.column.map(|column| batch.column(column)), updates)
        })
    }

    /// Folds that can subtract take the `running` steps, and the others the `stacked` ones.
    pub fn apply(&mut self, stacked: &[Step], running: &[Step]) {
        self.0.iter_mut().for_each(|it| it.apply(if it.subtracts() { running } else { stacked }));
    }

    /// Folds that can subtract give the `running` entries, and the others the `stacked` ones.
    pub fn results(&self, stacked: &[u32], running: &[u32]) -> Result<Vec<ArrayRef>, Failure> {
        self.0.iter().map(|it| it.results(if it.subtracts() { running } else { stacked })).collect()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|accumulator| accumulator.bytes()).sum()
    }
}

pub struct Table {
    pub keys: KeyTable,
    folds: Folds,
}

impl Table {
    pub fn new(layout: &Layout) -> Self {
        Self { keys: KeyTable::default(), folds: Folds::new(layout) }
    }

    /// Gives the keys that were added their empty state.
    pub fn grow(&mut self) {
        self.folds.resize(self.keys.entries());
    }

    pub fn update(&mut self, layout: &Layout, batch: &RecordBatch, updates: &Updates) -> Result<(), Failure> {
        self.grow();
        self.folds.update(layout, batch, updates)
    }

    /// A block of the entries' keys and then their folds' results.
    pub fn rows(&self, layout: &Layout, entries: &[u32]) -> Result<RecordBatch, Failure> {
        let keys = Keys::decode(entries.iter().map(|entry| self.keys.key(*entry)), &layout.key_types);
        let results = self.folds.results(entries, entries)?;
        Ok(block_of_fields(keys.into_iter().chain(results), entries.len()))
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.grow();
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.folds.bytes()
    }
}
