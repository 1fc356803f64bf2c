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
    /// The fold and its argument, as text that no release changes.
    pub name: String,
}

impl Layout {
    /// The folds by name, so that reordering a manifest's results leaves their state readable.
    pub(super) fn stored_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.folds.len()).collect();
        order.sort_by_key(|index| &self.folds[*index].name);
        order
    }
}

/// The state of a layout's folds, by entry.
pub struct Folds {
    accumulators: Vec<Box<dyn Accumulator>>,
    stored_order: Vec<usize>,
}

impl Folds {
    pub fn new(layout: &Layout) -> Self {
        let accumulators =
            layout.folds.iter().map(|it| it.fold.accumulator(&it.argument_type, layout.retracts));
        Self { accumulators: accumulators.collect(), stored_order: layout.stored_order() }
    }

    pub fn resize(&mut self, entries: usize) {
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.resize(entries));
    }

    pub fn update(&mut self, layout: &Layout, batch: &RecordBatch, updates: &Updates) -> Result<(), Failure> {
        self.accumulators.iter_mut().zip(&layout.folds).try_for_each(|(accumulator, fold)| {
            accumulator.update(fold.column.map(|column| batch.column(column)), updates)
        })
    }

    /// Folds that can subtract take the `running` steps, and the others the `stacked` ones.
    pub fn apply(&mut self, stacked: &[Step], running: &[Step]) {
        self.accumulators.iter_mut().for_each(|it| it.apply(if it.subtracts() { running } else { stacked }));
    }

    /// Folds that can subtract give the `running` entries, and the others the `stacked` ones.
    pub fn results(&self, stacked: &[u32], running: &[u32]) -> Result<Vec<ArrayRef>, Failure> {
        self.accumulators
            .iter()
            .map(|it| it.results(if it.subtracts() { running } else { stacked }))
            .collect()
    }

    /// Appends all that an entry holds, in a form that says where it ends.
    #[inline]
    pub fn save(&self, entry: u32, out: &mut Vec<u8>) {
        self.stored_order.iter().for_each(|fold| self.accumulators[*fold].save(entry as usize, out));
    }

    /// Takes what `save` wrote off the front of `input`. The entry must exist, and be as new.
    #[inline]
    pub fn restore(&mut self, entry: u32, input: &mut &[u8]) -> Result<(), Failure> {
        self.stored_order.iter().try_for_each(|fold| self.accumulators[*fold].restore(entry as usize, input))
    }

    pub fn bytes(&self) -> usize {
        self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum()
    }
}

pub struct Table {
    pub keys: KeyTable,
    pub folds: Folds,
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, Int64Array};
    use arrow::compute::cast;

    use super::*;

    /// Entry 0 stays empty, and the others get from one value to thousands.
    const SIZES: [usize; 6] = [0, 1, 2, 3, 50, 3000];

    fn values(kind: &DataType, round: i64) -> ArrayRef {
        let rows = 0..SIZES.iter().sum::<usize>() as i64;
        let numbers = rows.map(|row| (row % 97 != 96).then_some((row + round) * 7919 % 10_007 - 3000));
        match kind {
            DataType::Float64 => {
                let scattered = |number: i64| (number % 500) as f64 * 10f64.powi((number % 31 - 8) as i32);
                Arc::new(numbers.map(|number| number.map(scattered)).collect::<Float64Array>())
            }
            _ => cast(&numbers.collect::<Int64Array>(), kind).unwrap(),
        }
    }

    fn every_fold() -> Vec<(Fold, DataType)> {
        use DataType::*;
        let numbers = [Int32, Int64, Float64, Decimal128(12, 2)];
        let others = [Utf8View, Boolean, crate::types::TIMESTAMP];
        let mut all = vec![(Fold::Total, Int64), (Fold::Sum, Decimal256(76, 0))];
        for fold in [Fold::Count, Fold::Min, Fold::Max, Fold::CountDistinct, Fold::ApproxDistinct] {
            all.extend(numbers.iter().chain(&others).map(|kind| (fold, kind.clone())));
        }
        all.extend(numbers.iter().flat_map(|it| [(Fold::Sum, it.clone()), (Fold::SumDistinct, it.clone())]));
        all.extend([0.0, 0.1, 0.5, 0.99, 1.0].map(|fraction| (Fold::Percentile(fraction), Float64)));
        all.push((Fold::Spread, Float64));
        all
    }

    #[test]
    fn a_restored_fold_goes_on_as_the_saved_one_does() {
        let owners = SIZES.iter().enumerate().flat_map(|(entry, size)| vec![entry as u32; *size]);
        let entries: Vec<u32> = owners.collect();
        let (rows, all): (Vec<u32>, _) = ((0..entries.len() as u32).collect(), [0, 1, 2, 3, 4, 5]);
        let updates = Updates { rows: &rows, entries: &entries, retracted: None };
        for ((fold, kind), retracts) in
            every_fold().into_iter().flat_map(|it| [(it.clone(), false), (it, true)])
        {
            let [mut saved, mut restored, mut cut] = [(); 3].map(|()| fold.accumulator(&kind, retracts));
            [&mut saved, &mut restored, &mut cut].into_iter().for_each(|it| it.resize(SIZES.len()));
            saved.update(Some(&values(&kind, 0)), &updates).unwrap();
            for entry in 0..SIZES.len() {
                let (mut bytes, mut again) = (Vec::new(), Vec::new());
                saved.save(entry, &mut bytes);
                let mut input = &bytes[..];
                restored.restore(entry, &mut input).unwrap();
                restored.save(entry, &mut again);
                assert!(input.is_empty() && again == bytes, "{fold:?} of {kind}");
                assert!(cut.restore(entry, &mut &bytes[..bytes.len() - 1]).is_err(), "{fold:?} of {kind}");
            }
            for round in 1..3 {
                assert_eq!(
                    &restored.results(&all).unwrap(),
                    &saved.results(&all).unwrap(),
                    "{fold:?} of {kind}"
                );
                for accumulator in [&mut saved, &mut restored] {
                    accumulator.update(Some(&values(&kind, round)), &updates).unwrap();
                    accumulator.merge(4, 1);
                }
            }
        }
    }
}
