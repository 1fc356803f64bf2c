//! Approximate counts of distinct values in bounded memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::compute::take;
use orientstream_runtime::{Failure, Keys, hash_key};
use serde::{Deserialize, Serialize};

use super::accumulators::{Accumulator, Updates, argument, fit};
use crate::shape::block_of;
use crate::stored;

const REGISTER_BITS: u32 = 13;
const REGISTERS: usize = 1 << REGISTER_BITS;
/// Up to here the hashes take no more room than the registers.
const MOST_HASHES: usize = REGISTERS / size_of::<u64>();

/// A HyperLogLog, which counts exactly while it is small. Checkpoints hold it as it is.
#[derive(Clone, Serialize, Deserialize)]
enum Distinct {
    Hashes(Vec<u64>),
    Registers(Box<[u8]>),
}

impl Default for Distinct {
    fn default() -> Self {
        Self::Hashes(Vec::new())
    }
}

impl Distinct {
    fn add(&mut self, hash: u64) {
        match self {
            Self::Hashes(hashes) => match hashes.binary_search(&hash) {
                Ok(_) => {}
                Err(at) if hashes.len() < MOST_HASHES => hashes.insert(at, hash),
                Err(_) => {
                    let all = std::mem::replace(self, Self::Registers(vec![0; REGISTERS].into()));
                    self.merge(&all);
                    self.add(hash);
                }
            },
            Self::Registers(registers) => {
                let register = &mut registers[hash as usize % REGISTERS];
                *register = (*register).max((hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Hashes(hashes)) => hashes.iter().for_each(|hash| self.add(*hash)),
            (Self::Registers(own), Self::Registers(others)) => {
                own.iter_mut().zip(others).for_each(|(own, other)| *own = (*own).max(*other));
            }
            (Self::Hashes(_), Self::Registers(_)) => {
                let own = std::mem::replace(self, other.clone());
                self.merge(&own);
            }
        }
    }

    /// Ertl's estimator, which needs no table of corrections for small counts.
    fn count(&self) -> i64 {
        let registers = match self {
            Self::Hashes(hashes) => return hashes.len() as i64,
            Self::Registers(registers) => registers,
        };
        let (mut counts, all) = ([0.0; 64], REGISTERS as f64);
        registers.iter().for_each(|register| counts[usize::from(*register)] += 1.0);
        let filled = counts[1..].iter().rev().fold(0.0, |sum, count| (sum + count) / 2.0);
        let (mut power, mut empty) = (counts[0] / all, counts[0] / all);
        for doubling in 0..32 {
            power *= power;
            empty += power * 2f64.powi(doubling);
        }
        (all * all / (2.0 * std::f64::consts::LN_2 * (filled + all * empty))).round() as i64
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Hashes(hashes) => hashes.capacity() * size_of::<u64>(),
            Self::Registers(_) => REGISTERS,
        }
    }
}

#[derive(Default)]
pub struct DistinctCounts {
    sets: Vec<Distinct>,
    set_bytes: usize,
}

impl DistinctCounts {
    fn change(&mut self, entry: usize, change: impl FnOnce(&mut Distinct)) {
        self.set_bytes -= self.sets[entry].bytes();
        change(&mut self.sets[entry]);
        self.set_bytes += self.sets[entry].bytes();
    }
}

impl Accumulator for DistinctCounts {
    fn resize(&mut self, entries: usize) {
        (entries..self.sets.len()).for_each(|entry| self.clear(entry));
        fit(&mut self.sets, entries);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let values = take(argument(values)?, &UInt32Array::from(updates.rows.to_vec()), None)?;
        let keys = Keys::of(&block_of(vec![values.clone()], values.len()), &[0]);
        for (row, entry) in updates.entries.iter().enumerate().filter(|(row, _)| values.is_valid(*row)) {
            self.change(*entry as usize, |set| set.add(hash_key(keys.get(row))));
        }
        Ok(())
    }

    fn merge(&mut self, from: usize, into: usize) {
        let other = std::mem::take(&mut self.sets[from]);
        self.change(into, |set| set.merge(&other));
        self.sets[from] = other;
    }

    fn clear(&mut self, entry: usize) {
        self.change(entry, |set| *set = Distinct::default());
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        Ok(Arc::new(Int64Array::from_iter_values(
            entries.iter().map(|entry| self.sets[*entry as usize].count()),
        )))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        stored::put(out, &self.sets[entry]);
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        let restored = stored::take(input)?;
        if let Distinct::Registers(registers) = &restored {
            stored::ensure(registers.len() == REGISTERS && registers.iter().all(|register| *register < 64))?;
        }
        self.change(entry, |set| *set = restored);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.sets.capacity() * size_of::<Distinct>() + self.set_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_distinct_counts_are_exact_when_small_and_close_when_large() {
        for (count, tolerance) in [(1024, 0), (1025, 40), (20_000, 800), (300_000, 12_000)] {
            let [mut most, mut rest] = [0..count * 9 / 10, count * 8 / 10..count].map(|values| {
                let mut set = Distinct::default();
                values.for_each(|value: i64| set.add(hash_key(&value.to_le_bytes())));
                set
            });
            rest.merge(&most);
            most.merge(&rest);
            assert_eq!(most.count(), rest.count());
            assert!((most.count() - count).abs() <= tolerance, "{} for {count}", most.count());
        }
    }
}
