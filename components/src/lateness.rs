//! Sets aside the rows of a block that came too late to be joined or ranked.

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Failure, Output};

use crate::plan::Opening;
use crate::shape::{FIRST_FIELD, Shape, block_of};
use crate::time::{LATE, LateRecords, RowWatermarks};

/// The column by which a row is judged.
#[derive(Clone, Copy)]
pub enum Due {
    /// It is late once the watermark has passed this time.
    Time(usize),
    /// It is late once the watermark has reached the end of its window.
    WindowEnd(usize),
}

#[derive(Clone)]
pub struct Lateness {
    due: Due,
    records: LateRecords,
    /// The shape of the stream `late` if it is not the input's, and the input column of those that have one.
    reshaped: Option<(Shape, Vec<(usize, usize)>)>,
}

impl Lateness {
    pub fn new(opening: &Opening, input: &Shape, due: Due) -> Self {
        Self { due, records: LateRecords::new(opening, input.clone()), reshaped: None }
    }

    /// For a stream `late` that has other inputs too. Their fields are null.
    pub fn reshaped(mut self, opening: &Opening, shape: &Shape, sources: &[(usize, usize)]) -> Self {
        let sources = sources.iter().copied().filter(|(column, _)| opening.wants(LATE, *column));
        self.reshaped = (!opening.wanted[LATE].is_empty()).then(|| (shape.clone(), sources.collect()));
        self
    }

    /// Reports the late rows and returns the others. A row with no time is not late.
    pub fn timely(&self, batch: &RecordBatch, out: &mut Output) -> Result<RecordBatch, Failure> {
        let (Due::Time(column) | Due::WindowEnd(column)) = self.due;
        let (times, watermarks) =
            (batch.column(column).as_primitive::<TimestampMicrosecondType>(), RowWatermarks::of(batch, out));
        let is_late = |row: usize| match self.due {
            _ if times.is_null(row) => false,
            Due::Time(_) => times.value(row) < watermarks.at(row),
            Due::WindowEnd(_) => times.value(row) <= out.event_time(),
        };
        let late: Vec<u32> = (0..batch.num_rows() as u32).filter(|row| is_late(*row as usize)).collect();
        if late.is_empty() {
            return Ok(batch.clone());
        }
        let timely = BooleanArray::from_iter((0..batch.num_rows()).map(|row| Some(!is_late(row))));
        self.records.report(&self.as_late(batch), late, out)?;
        Ok(filter_record_batch(batch, &timely)?)
    }

    fn as_late(&self, batch: &RecordBatch) -> RecordBatch {
        let Some((shape, sources)) = &self.reshaped else { return batch.clone() };
        let field = |column| match sources.iter().find(|(output, _)| *output == column) {
            Some((_, input)) => batch.column(*input).clone(),
            None => arrow::array::new_null_array(shape.data_type(column), batch.num_rows()),
        };
        let origin = batch.columns()[..FIRST_FIELD].iter().cloned();
        block_of(origin.chain(shape.columns().map(field)).collect(), batch.num_rows())
    }
}
