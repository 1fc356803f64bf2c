//! Windows without an aggregate: each record is repeated for every open window that holds it.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, TimestampMicrosecondArray, UInt32Array};
use arrow::compute::take_record_batch;
use orientstream_runtime::{Bolt, Failure, Output, Route};

use super::gate::{Gate, add_gated, instants};
use super::{Grid, ROWS_PER_BLOCK, WINDOW_FIELDS, Windows};
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::shape::{Shape, block_of};
use crate::time::RowWatermarks;
use crate::types::TIMESTAMP;

/// Adds the stage `id/part`, which appends [`WINDOW_FIELDS`] to an append-only stream and keeps no state.
/// `time` is one of the stream's `times`.
pub fn assign_windows(site: &mut Site, inputs: &Inputs, part: &str, time: usize, grid: Grid) -> Stream {
    let (input, first) = (inputs.shape.clone(), inputs.shape.width());
    let fields = input.fields().chain(WINDOW_FIELDS.map(|name| (name.to_owned(), TIMESTAMP)));
    let mut shape = Shape::new(fields).with_times_of(&input, Some);
    shape.times.push(first + 2);
    shape.window = Some([first, first + 1]);
    let stage = Stage::cloning("assign_windows", move |opening| {
        Ok(Assigner { gate: Gate::new(opening, input, Windows::Fixed { time, grid }, 0), time, grid })
    });
    add_gated(site, stage.part(part).emits(shape, passing_all(&inputs.shape)), inputs, Route::Shuffle, [time])
}

#[derive(Clone)]
struct Assigner {
    gate: Gate,
    time: usize,
    grid: Grid,
}

impl Assigner {
    fn with_windows(&self, rows: &RecordBatch, ends: &[i64]) -> RecordBatch {
        let before_end = |span: i64| -> ArrayRef {
            Arc::new(TimestampMicrosecondArray::from_iter_values(ends.iter().map(|end| end - span)))
        };
        let columns = rows.columns().iter().cloned().chain([self.grid.size, 0, 1].map(before_end));
        block_of(columns.collect(), ends.len())
    }
}

impl Bolt for Assigner {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let batch = self.gate.admit(batch, out)?;
        let (times, watermarks) = (instants(&batch, self.time), RowWatermarks::of(&batch, out));
        if self.grid.tumbles() {
            let ends: Vec<i64> = times.iter().map(|time| self.grid.last_end(*time)).collect();
            out.emit(self.with_windows(&batch, &ends));
            return Ok(());
        }
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        for (row, time) in times.iter().enumerate() {
            ends.extend(self.grid.ends(self.grid.first_end(watermarks.at(row).max(*time)), *time));
            rows.resize(ends.len(), row as u32);
            if rows.len() >= ROWS_PER_BLOCK || row + 1 == times.len() {
                let repeated = take_record_batch(&batch, &UInt32Array::from(std::mem::take(&mut rows)))?;
                out.emit(self.with_windows(&repeated, &ends));
                ends.clear();
            }
        }
        Ok(())
    }
}
