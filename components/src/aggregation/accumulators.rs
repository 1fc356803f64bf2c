//! The state of one fold for many entries, updated a block at a time.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, Int64Array, PrimitiveArray};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int64Type};
use orientstream_runtime::Failure;

use super::number::Number;
use crate::stored::{put, take};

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

/// A change to entries, which are never the same one twice.
#[derive(Clone, Copy)]
pub enum Step {
    Merge {
        from: u32,
        into: u32,
    },
    /// Undoes a merge, in an accumulator that `subtracts`.
    Subtract {
        part: u32,
        whole: u32,
    },
    Clear(u32),
}

/// Resizes a column of state, and gives back the memory of one that has mostly gone.
pub fn fit<T: Default>(column: &mut Vec<T>, entries: usize) {
    column.resize_with(entries, T::default);
    if column.capacity() > 4 * entries + 64 {
        column.shrink_to(2 * entries);
    }
}

/// Once every value of an entry has been taken back, the entry is as new.
pub trait Accumulator: Send {
    /// Adds new entries, or drops the last ones.
    fn resize(&mut self, entries: usize);

    /// `values` is `None` only for a count of rows.
    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure>;

    /// Adds the values of one entry to another.
    fn merge(&mut self, from: usize, into: usize);

    /// Whether it can undo a merge exactly.
    fn subtracts(&self) -> bool {
        false
    }

    fn subtract(&mut self, _part: usize, _whole: usize) {}

    fn clear(&mut self, entry: usize);

    fn apply(&mut self, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Merge { from, into } => self.merge(from as usize, into as usize),
                Step::Subtract { part, whole } => self.subtract(part as usize, whole as usize),
                Step::Clear(entry) => self.clear(entry as usize),
            }
        }
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure>;

    /// Appends all that an entry holds, in a form that says where it ends.
    fn save(&self, entry: usize, out: &mut Vec<u8>);

    /// Takes what `save` wrote off the front of `input`, into an entry that is as new.
    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure>;

    fn bytes(&self) -> usize;
}

pub fn argument(values: Option<&ArrayRef>) -> Result<&ArrayRef, Failure> {
    values
        .ok_or_else(|| Failure::new("a fault in the program, please report it: an aggregate has no argument"))
}

pub struct Counts {
    counts: Vec<i64>,
    of_counts: bool,
}

impl Counts {
    pub fn new(of_counts: bool) -> Self {
        Self { counts: Vec::new(), of_counts }
    }
}

impl Accumulator for Counts {
    fn resize(&mut self, entries: usize) {
        fit(&mut self.counts, entries);
    }

    fn merge(&mut self, from: usize, into: usize) {
        self.counts[into] += self.counts[from];
    }

    fn subtracts(&self) -> bool {
        true
    }

    fn subtract(&mut self, part: usize, whole: usize) {
        self.counts[whole] -= self.counts[part];
    }

    fn clear(&mut self, entry: usize) {
        self.counts[entry] = 0;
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

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        put(out, &self.counts[entry]);
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        self.counts[entry] = take(input)?;
        Ok(())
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

pub fn sums<I: ArrowPrimitiveType, S: ArrowPrimitiveType<Native: Number>>(
    kind: DataType,
    widen: fn(I::Native) -> S::Native,
) -> Box<dyn Accumulator> {
    Box::new(Sums::<I, S> { sums: Vec::new(), kind, widen })
}

impl<I: ArrowPrimitiveType, S: ArrowPrimitiveType<Native: Number>> Accumulator for Sums<I, S> {
    fn resize(&mut self, entries: usize) {
        fit(&mut self.sums, entries);
    }

    fn merge(&mut self, from: usize, into: usize) {
        let ((sum, count), (other, others)) = (self.sums[into], self.sums[from]);
        self.sums[into] = (sum.add_wrapping(other), count + others);
    }

    /// A float would keep the rounding errors, or the NaN, of values that have gone.
    fn subtracts(&self) -> bool {
        !self.kind.is_floating()
    }

    fn subtract(&mut self, part: usize, whole: usize) {
        let ((sum, count), (other, others)) = (self.sums[whole], self.sums[part]);
        self.sums[whole] = (sum.sub_wrapping(other), count - others);
    }

    fn clear(&mut self, entry: usize) {
        self.sums[entry] = Default::default();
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

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        let (sum, count) = self.sums[entry];
        put(out, &(sum.stored(), count));
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        let (sum, count) = take(input)?;
        self.sums[entry] = (Number::restored(sum), count);
        Ok(())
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

pub fn extremes<T: ArrowPrimitiveType<Native: Number>>(
    kind: DataType,
    largest: bool,
) -> Box<dyn Accumulator> {
    Box::new(Extremes::<T> { best: Vec::new(), kind, largest })
}

impl<T: ArrowPrimitiveType> Extremes<T> {
    #[inline]
    fn offer(&mut self, entry: usize, value: T::Native) {
        if self.best[entry].is_none_or(|best| value.is_gt(best) == self.largest) {
            self.best[entry] = Some(value);
        }
    }
}

impl<T: ArrowPrimitiveType<Native: Number>> Accumulator for Extremes<T> {
    fn resize(&mut self, entries: usize) {
        fit(&mut self.best, entries);
    }

    fn merge(&mut self, from: usize, into: usize) {
        if let Some(value) = self.best[from] {
            self.offer(into, value);
        }
    }

    fn clear(&mut self, entry: usize) {
        self.best[entry] = None;
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<T>().values();
        updates.each(values, |row, entry, _| self.offer(entry, numbers[row]));
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let best: PrimitiveArray<T> = entries.iter().map(|entry| self.best[*entry as usize]).collect();
        Ok(Arc::new(best.with_data_type(self.kind.clone())))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        put(out, &self.best[entry].map(Number::stored));
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        self.best[entry] = take::<Option<_>>(input)?.map(Number::restored);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.best.capacity() * size_of::<Option<T::Native>>()
    }
}
