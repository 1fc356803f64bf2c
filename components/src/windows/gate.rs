//! Turns away the records that no window can take any more.

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Failure, Output, Route, Traits};

use super::Windows;
use crate::dead_letters::{DeadLetters, Fault};
use crate::plan::{Inputs, Opening, Site, Stage, Stream, passing_all};
use crate::shape::{Shape, WATERMARK};
use crate::time::{LATE, LateRecords, RowWatermarks};

#[derive(Clone)]
pub struct Gate {
    pub windows: Windows,
    pub lateness: i64,
    shape: Shape,
    pub late: LateRecords,
    dead_letters: DeadLetters,
}

pub fn instants(batch: &RecordBatch, column: usize) -> &[i64] {
    batch.column(column).as_primitive::<TimestampMicrosecondType>().values()
}

/// Adds a stage that has a gate, and publishes its late records.
pub fn add_gated(
    site: &mut Site,
    mut stage: Stage,
    inputs: &Inputs,
    route: Route,
    reads: impl IntoIterator<Item = usize>,
) -> Stream {
    // In order, it judges each record by the watermark that the stages after it will have.
    stage.traits = Traits { ordered: true, event_time: true, ..stage.traits };
    let mut late = inputs.shape.clone();
    (late.times, late.window) = (Vec::new(), None);
    let stage = stage.fed(&inputs.streams, route, reads.into_iter().chain([WATERMARK])).can_fail(true);
    let main = site.add(stage.also_emits("late", late, passing_all(&inputs.shape)));
    site.publish("late", site.sibling(&main, LATE));
    main
}

impl Gate {
    pub fn new(opening: &Opening, shape: Shape, windows: Windows, lateness: i64) -> Self {
        let late = LateRecords::new(opening, shape.clone());
        Self { windows, lateness, shape, late, dead_letters: opening.dead_letters.clone() }
    }

    /// The watermark from which a record at `time` is late.
    fn deadline(&self, time: i64) -> i64 {
        self.lateness
            + match self.windows {
                Windows::Fixed { grid, .. } => grid.last_end(time),
                // Any later and it might belong to a session that has been emitted.
                Windows::Sessions { .. } => time + 1,
                Windows::Closed { .. } | Windows::Counted(_) => time,
            }
    }

    /// The rows that some window still takes.
    pub fn admit(&self, batch: &RecordBatch, out: &mut Output) -> Result<RecordBatch, Failure> {
        let Some(column) = self.windows.time_column() else { return Ok(batch.clone()) };
        let (times, nulls) = (instants(batch, column), batch.column(column).nulls());
        let watermarks = RowWatermarks::of(batch, out);
        let (mut late, mut faults): (Vec<u32>, Vec<Fault>) = Default::default();
        for (row, time) in times.iter().enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                faults.push((row, format!("`{}` is null, so it is in no window", self.shape.name(column))));
            } else if *time <= watermarks.at(row) && self.deadline(*time) <= watermarks.at(row) {
                late.push(row as u32);
            }
        }
        if late.is_empty() && faults.is_empty() {
            return Ok(batch.clone());
        }
        let mut admitted = vec![true; times.len()];
        late.iter().for_each(|row| admitted[*row as usize] = false);
        faults.iter().for_each(|(row, _)| admitted[*row] = false);
        self.dead_letters.report(&self.shape, batch, &faults, out)?;
        self.late.report(batch, late, out)?;
        Ok(filter_record_batch(batch, &BooleanArray::from(admitted))?)
    }
}
