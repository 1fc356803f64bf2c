//! Approximate percentiles in bounded memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use orientstream_runtime::Failure;
use sketches_ddsketch::{Config, DDSketch};

use super::accumulators::{Accumulator, Updates, argument, fit};
use crate::stored::{ensure, put, take};

const RELATIVE_ERROR: f64 = 0.01;
/// Enough for every float, so that no outlier makes the sketch give up its small values.
const MOST_BINS: u32 = 1 << 16;
/// Smaller values count as zero.
const SMALLEST: f64 = 1e-9;

fn config() -> Config {
    Config::new(RELATIVE_ERROR, MOST_BINS, SMALLEST)
}

/// A sketch as a checkpoint holds it: its least and greatest values, and its bins that are not empty, in
/// ascending order. A bin is its sign, its number and its count.
type Summary = (f64, f64, Vec<(i8, i32, u64)>);

/// The library shows its bins only by serialising its private fields, which these types mirror.
fn summary(sketch: &DDSketch) -> Summary {
    type Store = (Vec<u64>, u64, i32, i32, i32, usize, bool);
    let fields = postcard::to_stdvec(sketch).and_then(|bytes| postcard::from_bytes(&bytes));
    let (_, positive, negative, least, most, _, zeros): (Config, Store, Store, f64, f64, f64, u64) =
        fields.expect("the sketch has the fields that its tests show");
    let bins = |sign: i8, (counts, _, _, _, first, ..): Store| {
        counts.into_iter().enumerate().map(move |(index, count)| (sign, first + index as i32, count))
    };
    let all = bins(-1, negative).rev().chain([(0, 0, zeros)]).chain(bins(1, positive));
    (least, most, all.filter(|(.., count)| *count > 0).collect())
}

/// Adds values that fall as the summary's did.
fn refill(sketch: &mut DDSketch, (least, most, mut bins): Summary) {
    for (extreme, at) in [(least, 0), (most, bins.len() - 1)] {
        if bins[at].2 > 0 {
            bins[at].2 -= 1;
            sketch.add(extreme);
        }
    }
    let config = config();
    for (sign, number, count) in bins {
        let value = f64::from(sign) * config.value(number).max(SMALLEST.next_up());
        sketch.add_with_count(value.clamp(least, most), count);
    }
}

pub struct Percentiles {
    fraction: f64,
    sketches: Vec<Option<Box<DDSketch>>>,
    sketch_bytes: usize,
}

fn bytes_of(sketch: &DDSketch) -> usize {
    size_of::<DDSketch>() + sketch.length() * size_of::<u64>()
}

impl Percentiles {
    pub fn new(fraction: f64) -> Self {
        Self { fraction, sketches: Vec::new(), sketch_bytes: 0 }
    }

    fn change(&mut self, entry: usize, change: impl FnOnce(&mut DDSketch)) {
        self.sketch_bytes -= self.sketches[entry].as_deref().map_or(0, bytes_of);
        let sketch = self.sketches[entry].get_or_insert_with(|| Box::new(DDSketch::new(config())));
        change(sketch);
        self.sketch_bytes += bytes_of(sketch);
    }

    /// Interpolates between the two nearest values, as `percentile_cont` does.
    fn percentile(&self, sketch: &DDSketch) -> Option<f64> {
        let (last, least, most) = (sketch.count() as f64 - 1.0, sketch.min()?, sketch.max()?);
        let value = |rank: f64| {
            let fraction = if rank == 0.0 { 0.0 } else { ((rank + 0.5) / last).min(1.0) };
            Some(sketch.quantile(fraction).ok()??.clamp(least, most))
        };
        let rank = self.fraction * last;
        let (below, above) = (value(rank.floor())?, value(rank.ceil())?);
        Some(below + (above - below) * rank.fract())
    }
}

impl Accumulator for Percentiles {
    fn resize(&mut self, entries: usize) {
        (entries..self.sketches.len()).for_each(|entry| self.clear(entry));
        fit(&mut self.sketches, entries);
    }

    fn update(&mut self, values: Option<&ArrayRef>, updates: &Updates) -> Result<(), Failure> {
        let numbers = argument(values)?.as_primitive::<Float64Type>().values();
        updates.each(values, |row, entry, _| {
            if numbers[row].is_finite() {
                self.change(entry, |sketch| sketch.add(numbers[row]));
            }
        });
        Ok(())
    }

    fn merge(&mut self, from: usize, into: usize) {
        if let Some(other) = self.sketches[from].take() {
            self.change(into, |sketch| sketch.merge(&other).expect("all sketches have one configuration"));
            self.sketches[from] = Some(other);
        }
    }

    fn clear(&mut self, entry: usize) {
        self.sketch_bytes -= self.sketches[entry].take().as_deref().map_or(0, bytes_of);
    }

    fn results(&self, entries: &[u32]) -> Result<ArrayRef, Failure> {
        let result = |entry: &u32| self.percentile(self.sketches[*entry as usize].as_ref()?);
        Ok(Arc::new(entries.iter().map(result).collect::<Float64Array>()))
    }

    fn save(&self, entry: usize, out: &mut Vec<u8>) {
        put(out, &self.sketches[entry].as_deref().map(summary));
    }

    fn restore(&mut self, entry: usize, input: &mut &[u8]) -> Result<(), Failure> {
        if let Some((least, most, bins)) = take::<Option<Summary>>(input)? {
            let values = bins.iter().try_fold(0u64, |sum, (.., count)| sum.checked_add(*count));
            ensure(least.is_finite() && most.is_finite() && least <= most && values > Some(0))?;
            self.change(entry, |sketch| refill(sketch, (least, most, bins)));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.sketches.capacity() * size_of::<usize>() + self.sketch_bytes
    }
}
