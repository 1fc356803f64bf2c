//! The sum of squared distances from the mean, kept so that a large mean does not cancel its digits away.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use orientstream_runtime::Failure;

use super::accumulators::{Accumulator, Updates, argument, fit};
use crate::stored::{put, take};

#[derive(Default)]
pub struct Spreads(Vec<Moments>);

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// A negative count takes values back.
    fn add(&mut self, other: Self) {
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        if count == 0.0 {
            *self = Self::default();
            return;
        }
        let share = other.count / count;
        let squares = self.squares + other.squares + distance * share * self.count * distance;
        // Taking values back leaves rounding errors, which must not give one value a spread.
        let squares = if squares < 0.0 || count == 1.0 { 0.0 } else { squares };
        *self = Self { count, mean: self.mean + distance * share, squares };
    }
}

impl Accumulator for Spreads {
    fn resize(&mut self, entries: usize) {
        fit(&mut self.0, entries);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<Float64Type>().values();
        updates.each(values, |row, entry, sign| {
            self.0[entry].add(Moments { count: sign as f64, mean: numbers[row], squares: 0.0 });
        });
        Ok(())
    }

    fn merge(&mut self, from: usize, into: usize) {
        let other = self.0[from];
        self.0[into].add(other);
    }

    fn clear(&mut self, entry: usize) {
        self.0[entry] = Moments::default();
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let moments = entries.iter().map(|entry| self.0[*entry as usize]);
        Ok(Arc::new(moments.map(|it| (it.count > 0.0).then_some(it.squares)).collect::<Float64Array>()))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        let Moments { count, mean, squares } = self.0[entry];
        put(out, &(count, mean, squares));
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        let (count, mean, squares) = take(input)?;
        self.0[entry] = Moments { count, mean, squares };
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Moments>()
    }
}
