//! Each entry's values in sorted order, for folds that one number cannot hold: distinct counts and sums,
//! extremes of text, and extremes that must survive a retraction.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use orientstream_runtime::Failure;

use super::accumulators::{Accumulator, Updates, argument, fit};
use super::fold::Fold;
use super::sortable;
use crate::stored::{put, take};
use crate::trees::root_bytes;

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

    fn extreme(&self, entry: usize) -> Option<&[u8]> {
        let mut values = self.sets[entry].keys().map(|value| &**value);
        if self.fold == Fold::Max { values.next_back() } else { values.next() }
    }

    fn add_all(&mut self, from: usize, into: usize, sign: i64) {
        let values = std::mem::take(&mut self.sets[from]);
        values.iter().for_each(|(value, count)| self.add(into, value, sign * count));
        self.sets[from] = values;
    }

    fn sums(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let numbers: Vec<u32> = (0..entries.len() as u32).collect();
        let (mut values, mut owners) = (Vec::new(), Vec::new());
        for (number, entry) in numbers.iter().zip(entries) {
            values.extend(self.sets[*entry as usize].keys().map(|value| Some(&**value)));
            owners.resize(values.len(), *number);
        }
        let rows: Vec<u32> = (0..values.len() as u32).collect();
        let mut sums = Fold::Sum.accumulator(&self.kind, false);
        sums.resize(entries.len());
        let updates = Updates { rows: &rows, entries: &owners, retracted: None };
        sums.update(Some(&sortable::decode(values.into_iter(), &self.kind)), &updates)?;
        sums.results(&numbers)
    }

    fn add(&mut self, entry: usize, value: &[u8], sign: i64) {
        let is_no_better = |best: &[u8]| best == value || (best > value) == (self.fold == Fold::Max);
        if !self.keeps_all && self.extreme(entry).is_some_and(is_no_better) {
            return;
        }
        self.value_bytes -= root_bytes(&self.sets[entry]);
        if !self.keeps_all {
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
        self.value_bytes += root_bytes(&self.sets[entry]);
    }
}

fn set_bytes(set: &BTreeMap<Box<[u8]>, i64>) -> usize {
    root_bytes(set) + set.keys().map(|value| value.len() + BYTES_PER_VALUE).sum::<usize>()
}

impl Accumulator for Multisets {
    fn resize(&mut self, entries: usize) {
        (entries..self.sets.len()).for_each(|entry| self.clear(entry));
        fit(&mut self.sets, entries);
    }

    fn merge(&mut self, from: usize, into: usize) {
        self.add_all(from, into, 1);
    }

    fn subtracts(&self) -> bool {
        self.keeps_all
    }

    fn subtract(&mut self, part: usize, whole: usize) {
        self.add_all(part, whole, -1);
    }

    fn clear(&mut self, entry: usize) {
        self.value_bytes -= set_bytes(&std::mem::take(&mut self.sets[entry]));
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let (encode, mut buffer) = (sortable::encoder(argument(values)?), Vec::new());
        updates.each(values, |row, entry, sign| self.add(entry, encode(row, &mut buffer), sign));
        Ok(())
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        if self.fold == Fold::SumDistinct {
            return self.sums(entries);
        }
        let entries = entries.iter().map(|entry| *entry as usize);
        if self.fold == Fold::CountDistinct {
            return Ok(Arc::new(Int64Array::from_iter_values(
                entries.map(|entry| self.sets[entry].len() as i64),
            )));
        }
        Ok(sortable::decode(entries.map(|entry| self.extreme(entry)), &self.kind))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        put(out, &self.sets[entry]);
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        self.sets[entry] = take(input)?;
        self.value_bytes += set_bytes(&self.sets[entry]);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.sets.capacity() * size_of::<BTreeMap<Box<[u8]>, i64>>() + self.value_bytes
    }
}
