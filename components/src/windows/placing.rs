//! The stage before the shuffle: it computes each record's key and arguments, and where it goes in time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use orientstream_runtime::{Bolt, Failure, Keys, Output};

use super::Windows;
use super::combiner::Combiner;
use super::gate::{Gate, instants};
use super::sealed::Sealed;
use crate::shape::{FIRST_FIELD, block_of_fields};
use crate::sql::Projection;
use crate::time::RowWatermarks;

/// Where a row goes in time. It travels as a block's last two columns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The start of its pane or window. For a session, its time.
    pub start: i64,
    /// The end of the first window that takes it.
    pub first_end: i64,
}

impl Placement {
    pub fn columns(all: impl Iterator<Item = Self> + Clone) -> [ArrayRef; 2] {
        [
            Arc::new(Int64Array::from_iter_values(all.clone().map(|it| it.start))),
            Arc::new(Int64Array::from_iter_values(all.map(|it| it.first_end))),
        ]
    }

    /// Gives each row's placement.
    pub fn reader(batch: &RecordBatch) -> impl Fn(u32) -> Self {
        let column = |back| batch.column(batch.num_columns() - back).as_primitive::<Int64Type>().values();
        let (starts, ends) = (column(2), column(1));
        move |row| Self { start: starts[row as usize], first_end: ends[row as usize] }
    }
}

pub struct Placer {
    pub gate: Gate,
    pub arguments: Projection,
    /// `None` where rows must cross the shuffle one by one.
    pub combiner: Option<Combiner>,
    pub sealed: Arc<Sealed>,
    /// Where the key is in a block of the arguments.
    pub key_columns: Vec<usize>,
}

impl Placer {
    fn place(&self, batch: &RecordBatch, watermarks: RowWatermarks) -> Vec<Placement> {
        match self.gate.windows {
            Windows::Fixed { time, grid } => {
                let (mut pane, mut first_end) = (0..0, 0);
                let place = |(row, time): (usize, &i64)| {
                    if !pane.contains(time) {
                        (pane, first_end) = (grid.pane(*time), grid.first_end(*time));
                    }
                    let final_up_to = watermarks.at(row).saturating_sub(self.gate.lateness);
                    let first_end =
                        if first_end > final_up_to { first_end } else { grid.first_end(final_up_to) };
                    Placement { start: pane.start, first_end }
                };
                instants(batch, time).iter().enumerate().map(place).collect()
            }
            Windows::Sessions { time, gap } => {
                let place = |time: &i64| Placement { start: *time, first_end: time + gap };
                instants(batch, time).iter().map(place).collect()
            }
            Windows::Closed { start, end } => {
                let bounds = instants(batch, start).iter().zip(instants(batch, end));
                bounds.map(|(start, end)| Placement { start: *start, first_end: *end }).collect()
            }
            Windows::Counted(_) => unreachable!("only the key's own executor can count its records"),
        }
    }

    /// Takes out of `arguments` and `placements` the `records` whose windows are sealed.
    fn without_sealed(
        &self,
        records: &RecordBatch,
        arguments: RecordBatch,
        placements: &mut Vec<Placement>,
        out: &mut Output,
    ) -> Result<RecordBatch, Failure> {
        let Some(sealed) = self.sealed.spans() else { return Ok(arguments) };
        let keys = Keys::of(&arguments, &self.key_columns);
        let is_open =
            |(row, at): (usize, &Placement)| !sealed.turn_away(self.gate.windows, keys.get(row), *at);
        let open: Vec<bool> = placements.iter().enumerate().map(is_open).collect();
        let late = (0..open.len() as u32).filter(|row| !open[*row as usize]);
        self.gate.late.report_sealed(records, late.collect(), out)?;
        let mut kept = open.iter();
        placements.retain(|_| kept.next() == Some(&true));
        Ok(filter_record_batch(&arguments, &BooleanArray::from(open))?)
    }
}

impl Bolt for Placer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let batch = self.gate.admit(batch, out)?;
        let Some(evaluated) = self.arguments.evaluate(&batch, out)? else { return Ok(()) };
        let mut placements = self.place(&evaluated.rows, RowWatermarks::of(&evaluated.rows, out));
        let arguments = block_of_fields(evaluated.values, placements.len());
        let arguments = self.without_sealed(&evaluated.rows, arguments, &mut placements, out)?;
        match &mut self.combiner {
            Some(combiner) => combiner.add(&arguments, &placements, out)?,
            None => {
                let values = arguments.columns()[FIRST_FIELD..].iter().cloned();
                out.emit(block_of_fields(
                    values.chain(Placement::columns(placements.into_iter())),
                    arguments.num_rows(),
                ));
            }
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.watermark(i64::MAX, out)
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        self.combiner.as_mut().map_or(Ok(()), |combiner| combiner.flush_if_due(time, out))
    }

    fn state_bytes(&self) -> usize {
        self.combiner.as_ref().map_or(0, Combiner::bytes)
    }
}
