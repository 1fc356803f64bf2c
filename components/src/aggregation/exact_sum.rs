//! Sums of floats that can take a value back. Plain subtraction would keep the NaN or the rounding error
//! of a value that has gone, so each sum is held exactly, as Shewchuk's expansion of floats.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use orientstream_runtime::Failure;

use super::accumulators::{Accumulator, Updates, argument, fit};
use crate::stored::{put, take};

/// Larger values are added up apart and scaled down, so that no partial sum overflows.
const HUGE: f64 = 1e250;
/// 2^-128, by which scaling is exact.
const SCALE: f64 = f64::from_bits((1023 - 128) << 52);

#[derive(Default)]
pub struct ExactSums(Vec<Sum>);

#[derive(Clone, Default)]
struct Sum {
    values: i64,
    /// How many are NaN, +∞ and −∞.
    unbounded: [i64; 3],
    /// Floats that do not overlap, smallest first: for ordinary values, and for huge ones.
    parts: [Vec<f64>; 2],
}

fn grow(parts: &mut Vec<f64>, mut carry: f64) {
    parts.retain_mut(|part| {
        let (large, small) = if carry.abs() < part.abs() { (*part, carry) } else { (carry, *part) };
        carry = large + small;
        *part = small - (carry - large);
        *part != 0.0
    });
    parts.extend((carry != 0.0).then_some(carry));
}

impl Sum {
    fn add(&mut self, value: f64, sign: i64) {
        self.values += sign;
        match value {
            _ if value.is_nan() => self.unbounded[0] += sign,
            f64::INFINITY => self.unbounded[1] += sign,
            f64::NEG_INFINITY => self.unbounded[2] += sign,
            _ if value.abs() < HUGE => grow(&mut self.parts[0], value * sign as f64),
            _ => grow(&mut self.parts[1], value * SCALE * sign as f64),
        }
    }

    fn value(&self) -> Option<f64> {
        let [ordinary, huge] =
            self.parts.each_ref().map(|parts| parts.iter().fold(0.0, |sum, part| sum + part));
        let unbounded = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().zip(self.unbounded);
        let present = unbounded.filter(|(_, count)| *count > 0).map(|(value, _)| value);
        (self.values > 0).then(|| present.fold(ordinary + huge / SCALE, |sum, value| sum + value))
    }
}

impl Accumulator for ExactSums {
    fn resize(&mut self, entries: usize) {
        fit(&mut self.0, entries);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<Float64Type>().values();
        updates.each(values, |row, entry, sign| self.0[entry].add(numbers[row], sign));
        Ok(())
    }

    fn merge(&mut self, from: usize, into: usize) {
        let (other, sum) = (self.0[from].clone(), &mut self.0[into]);
        sum.values += other.values;
        sum.unbounded.iter_mut().zip(other.unbounded).for_each(|(count, more)| *count += more);
        for (parts, others) in sum.parts.iter_mut().zip(other.parts) {
            others.into_iter().for_each(|part| grow(parts, part));
        }
    }

    fn clear(&mut self, entry: usize) {
        self.0[entry] = Sum::default();
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        Ok(Arc::new(entries.iter().map(|entry| self.0[*entry as usize].value()).collect::<Float64Array>()))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        let Sum { values, unbounded, parts } = &self.0[entry];
        put(out, &(values, unbounded, parts));
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        let (values, unbounded, parts) = take(input)?;
        self.0[entry] = Sum { values, unbounded, parts };
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Sum>() + self.0.len() * 4 * size_of::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_was_taken_back_leaves_no_trace() {
        let mut sum = Sum::default();
        sum.add(0.1, 1);
        for value in [1e17, f64::NAN, f64::INFINITY, f64::MAX] {
            [1, 1].into_iter().for_each(|sign| sum.add(value, sign));
            assert_eq!(sum.value().unwrap().to_string(), (value + value).to_string());
            [-1, -1].into_iter().for_each(|sign| sum.add(value, sign));
            assert_eq!(sum.value(), Some(0.1));
        }
        sum.add(0.1, -1);
        assert_eq!(sum.value(), None);
    }
}
