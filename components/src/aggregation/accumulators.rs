//! The state of one fold for many entries, updated a block at a time.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, Int64Array, PrimitiveArray};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type,
    Int64Type, TimestampMicrosecondType, i256,
};
use orientstream_runtime::Failure;

use super::multiset::Multisets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Of values that are not null, or with no argument of rows.
    Count,
    /// Adds up counts.
    Total,
    /// Exact numbers add up in 256 bits, which no stream can overflow.
    Sum,
    Min,
    Max,
    CountDistinct,
}

impl Fold {
    pub fn result_type(self, argument: &DataType) -> DataType {
        match (self, argument) {
            (Fold::Count | Fold::Total | Fold::CountDistinct, _) => DataType::Int64,
            (Fold::Sum, DataType::Int32 | DataType::Int64) => DataType::Decimal256(76, 0),
            (Fold::Sum, DataType::Decimal128(_, scale)) => DataType::Decimal256(76, *scale),
            (Fold::Sum | Fold::Min | Fold::Max, other) => other.clone(),
        }
    }

    /// The fold that combines this one's results, if there is one.
    pub fn merger(self) -> Option<Fold> {
        match self {
            Fold::Count | Fold::Total => Some(Fold::Total),
            Fold::Sum | Fold::Min | Fold::Max => Some(self),
            Fold::CountDistinct => None,
        }
    }

    /// `retracts` says whether values may be taken back.
    pub fn accumulator(self, argument: &DataType, retracts: bool) -> Box<dyn Accumulator> {
        fn sums<I: ArrowPrimitiveType, S: ArrowPrimitiveType>(
            kind: DataType,
            widen: fn(I::Native) -> S::Native,
        ) -> Box<dyn Accumulator> {
            Box::new(Sums::<I, S> { sums: Vec::new(), kind, widen })
        }
        fn extremes<T: ArrowPrimitiveType>(kind: DataType, fold: Fold) -> Box<dyn Accumulator> {
            Box::new(Extremes::<T> { best: Vec::new(), kind, largest: fold == Fold::Max })
        }
        let kind = self.result_type(argument);
        match (self, argument) {
            (Fold::Count | Fold::Total, _) => {
                Box::new(Counts { counts: Vec::new(), of_counts: self == Fold::Total })
            }
            (Fold::Sum, DataType::Int32) => sums::<Int32Type, Decimal256Type>(kind, i256::from),
            (Fold::Sum, DataType::Int64) => sums::<Int64Type, Decimal256Type>(kind, i256::from),
            (Fold::Sum, DataType::Decimal128(..)) => {
                sums::<Decimal128Type, Decimal256Type>(kind, i256::from_i128)
            }
            (Fold::Sum, DataType::Decimal256(..)) => sums::<Decimal256Type, Decimal256Type>(kind, |sum| sum),
            (Fold::Sum, _) => sums::<Float64Type, Float64Type>(kind, |sum| sum),
            _ if retracts || self == Fold::CountDistinct => Box::new(Multisets::new(self, argument, true)),
            (_, DataType::Int32) => extremes::<Int32Type>(kind, self),
            (_, DataType::Int64) => extremes::<Int64Type>(kind, self),
            (_, DataType::Float64) => extremes::<Float64Type>(kind, self),
            (_, DataType::Date32) => extremes::<Date32Type>(kind, self),
            (_, DataType::Timestamp(..)) => extremes::<TimestampMicrosecondType>(kind, self),
            (_, DataType::Decimal128(..)) => extremes::<Decimal128Type>(kind, self),
            _ => Box::new(Multisets::new(self, argument, false)),
        }
    }
}

/// Rows of a block, each with the entry that it belongs to.
pub struct Updates<'a> {
    pub rows: &'a [u32],
    pub entries: &'a [u32],
    pub retracted: Option<&'a BooleanArray>,
}

impl Updates<'_> {
    /// Calls `apply(row, entry, 1 or -1)` for each row whose value is not null.
    #[inline]
    pub fn each(&self, values: Option<&ArrayRef>, mut apply: impl FnMut(usize, usize, i64)) {
        let pairs = self.rows.iter().zip(self.entries).map(|(row, entry)| (*row as usize, *entry as usize));
        match (values.and_then(|values| values.nulls()), self.retracted) {
            (None, None) => pairs.for_each(|(row, entry)| apply(row, entry, 1)),
            (nulls, retracted) => {
                for (row, entry) in pairs.filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row))) {
                    apply(
                        row,
                        entry,
                        if retracted.is_some_and(|retracted| retracted.value(row)) { -1 } else { 1 },
                    );
                }
            }
        }
    }
}

/// Once every value of an entry has been taken back, the entry is as new.
pub trait Accumulator: Send {
    /// Adds new entries, or drops the last ones.
    fn resize(&mut self, entries: usize);

    /// `values` is `None` only for a count of rows.
    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure>;

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure>;

    fn bytes(&self) -> usize;
}

pub fn argument(values: Option<&ArrayRef>) -> Result<&ArrayRef, Failure> {
    values
        .ok_or_else(|| Failure::new("a fault in the program, please report it: an aggregate has no argument"))
}

struct Counts {
    counts: Vec<i64>,
    of_counts: bool,
}

impl Accumulator for Counts {
    fn resize(&mut self, entries: usize) {
        self.counts.resize(entries, 0);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        if self.of_counts {
            let counts = argument(values)?.as_primitive::<Int64Type>().values();
            updates.each(values, |row, entry, sign| self.counts[entry] += sign * counts[row]);
        } else {
            updates.each(values, |_, entry, sign| self.counts[entry] += sign);
        }
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        Ok(Arc::new(Int64Array::from_iter_values(entries.iter().map(|entry| self.counts[*entry as usize]))))
    }

    fn bytes(&self) -> usize {
        self.counts.capacity() * size_of::<i64>()
    }
}

struct Sums<I: ArrowPrimitiveType, S: ArrowPrimitiveType> {
    /// Each with the number of values in it, since a sum of none is null.
    sums: Vec<(S::Native, i64)>,
    kind: DataType,
    widen: fn(I::Native) -> S::Native,
}

impl<I: ArrowPrimitiveType, S: ArrowPrimitiveType> Accumulator for Sums<I, S> {
    fn resize(&mut self, entries: usize) {
        self.sums.resize(entries, Default::default());
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<I>().values();
        updates.each(values, |row, entry, sign| {
            let ((sum, count), number) = (&mut self.sums[entry], (self.widen)(numbers[row]));
            *count += sign;
            *sum = match sign {
                1 => sum.add_wrapping(number),
                _ if *count == 0 => S::Native::ZERO,
                _ => sum.sub_wrapping(number),
            };
        });
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let sums = entries
            .iter()
            .map(|entry| self.sums[*entry as usize])
            .map(|(sum, count)| (count > 0).then_some(sum));
        Ok(Arc::new(sums.collect::<PrimitiveArray<S>>().with_data_type(self.kind.clone())))
    }

    fn bytes(&self) -> usize {
        self.sums.capacity() * size_of::<(S::Native, i64)>()
    }
}

struct Extremes<T: ArrowPrimitiveType> {
    best: Vec<Option<T::Native>>,
    kind: DataType,
    largest: bool,
}

impl<T: ArrowPrimitiveType> Accumulator for Extremes<T> {
    fn resize(&mut self, entries: usize) {
        self.best.resize(entries, None);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<T>().values();
        updates.each(values, |row, entry, _| {
            if self.best[entry].is_none_or(|best| numbers[row].is_gt(best) == self.largest) {
                self.best[entry] = Some(numbers[row]);
            }
        });
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let best: PrimitiveArray<T> = entries.iter().map(|entry| self.best[*entry as usize]).collect();
        Ok(Arc::new(best.with_data_type(self.kind.clone())))
    }

    fn bytes(&self) -> usize {
        self.best.capacity() * size_of::<Option<T::Native>>()
    }
}
