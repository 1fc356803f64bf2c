//! Rows that reach the keyed stage after their windows have closed. In one process the gate has turned their records
//! away. Among workers a gate knows only its own shard's time, which the others may have passed while it was idle.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use orientstream_runtime::{Failure, Keys, Output};

use super::Windows;
use super::keyed::Design;
use super::placing::Placement;
use crate::dead_letters::{DeadLetters, Fault, Log, errors_shape};
use crate::plan::Opening;
use crate::shape::{Shape, block_of};

pub struct Stragglers {
    shape: Shape,
    letters: DeadLetters,
    log: Log,
}

impl Stragglers {
    pub fn new(opening: &Opening, shape: Shape) -> Self {
        Self { shape, letters: opening.dead_letters.clone(), log: opening.late_log.clone() }
    }

    /// The rows that some window still takes, each placed in the first that does.
    pub fn sift(
        &self,
        design: &Design,
        batch: &RecordBatch,
        out: &mut Output,
    ) -> Result<RecordBatch, Failure> {
        let (windows, rows) = (design.windows, 0..batch.num_rows() as u32);
        if windows.time_column().is_none() {
            return Ok(batch.clone());
        }
        let (final_up_to, placement) =
            (out.event_time().saturating_sub(design.lateness), Placement::reader(batch));
        let is_on_time = |at: Placement| match windows {
            Windows::Sessions { .. } => at.start >= final_up_to,
            _ => at.first_end > final_up_to,
        };
        let sealed = design.sealed.spans();
        if sealed.is_none() && rows.clone().all(|row| is_on_time(placement(row))) {
            return Ok(batch.clone());
        }
        let keys = Keys::of(batch, &design.layout.key_columns);
        let place = |row: u32| {
            let at = match (placement(row), windows) {
                (at, _) if is_on_time(at) => at,
                (at, Windows::Fixed { grid, .. }) if grid.last_end(at.start) > final_up_to => {
                    Placement { first_end: grid.first_end(final_up_to), ..at }
                }
                _ => return None,
            };
            let is_sealed =
                sealed.as_ref().is_some_and(|it| it.turn_away(windows, keys.get(row as usize), at));
            (!is_sealed).then_some(at)
        };
        let placed: Vec<_> = rows.map(place).collect();
        let late = (0..placed.len()).filter(|row| placed[*row].is_none());
        let why = "it is late: its window had been closed by the time of other partitions";
        let faults: Vec<Fault> = late.map(|row| (row, why.to_owned())).collect();
        if !faults.is_empty() {
            out.count_late(faults.len());
            self.log.write(&errors_shape(), &self.letters.letters(&self.shape, batch, &faults))?;
        }
        let is_taken = BooleanArray::from_iter(placed.iter().map(Option::is_some));
        let (_, mut columns, rows) = filter_record_batch(batch, &is_taken)?.into_parts();
        columns.splice(columns.len() - 2.., Placement::columns(placed.iter().flatten().copied()));
        Ok(block_of(columns, rows))
    }
}
