//! Records that come after their results are final. They go to the stream `id.late`, or to the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::Int64Type;
use orientstream_runtime::{Context, Failure, Output};

use super::show_instant;
use crate::dead_letters::{DeadLetters, Fault, Log, errors_shape};
use crate::plan::Opening;
use crate::shape::{Shape, WATERMARK};

/// The number of the stream of late records, which must be the first that the stage `also_emits`.
pub const LATE: usize = 2;

/// A block with this many late records, and mostly those, points to input in the wrong order.
const LATE_BEFORE_WARNING: usize = 10;

/// The watermark by which each row of a block is judged.
#[derive(Clone, Copy)]
pub struct RowWatermarks<'a> {
    own: &'a [i64],
    operator: i64,
}

impl<'a> RowWatermarks<'a> {
    pub fn of(batch: &'a RecordBatch, out: &Output) -> Self {
        let own = batch.column(WATERMARK).as_primitive_opt::<Int64Type>();
        Self { own: own.map_or(&[], |own| own.values()), operator: out.event_time() }
    }

    #[inline]
    pub fn at(&self, row: usize) -> i64 {
        self.own.get(row).map_or(self.operator, |own| self.operator.max(*own))
    }
}

#[derive(Clone)]
pub struct LateRecords {
    shape: Shape,
    letters: DeadLetters,
    /// `None` when the stream has a reader.
    log: Option<Log>,
    /// Another region finds the same records late, and it counts and logs them.
    is_echo: bool,
    context: Context,
    warned: Arc<AtomicBool>,
    warned_of_sealed: Arc<AtomicBool>,
}

impl LateRecords {
    /// For a stage that reads `shape`, and that `can_fail` so that places come along.
    pub fn new(opening: &Opening, shape: Shape) -> Self {
        let log = opening.wanted[LATE].is_empty().then(|| opening.late_log.clone());
        let is_echo = !opening.elsewhere.is_empty();
        Self {
            shape,
            is_echo,
            letters: opening.dead_letters.clone(),
            log,
            context: opening.context.clone(),
            warned: Arc::new(is_echo.into()),
            warned_of_sealed: Arc::new(is_echo.into()),
        }
    }

    pub fn report(&self, batch: &RecordBatch, rows: Vec<u32>, out: &mut Output) -> Result<(), Failure> {
        if rows.len() >= LATE_BEFORE_WARNING.max(batch.num_rows() / 2)
            && !self.warned.swap(true, Ordering::Relaxed)
        {
            self.context.warn(&format!(
"{} of {} records in a row are late and in no result. Sort the input by its event time, oldest first, or raise `max_delay`", rows.len(), batch.num_rows()));
        }
        let watermarks = RowWatermarks::of(batch, out);
        self.set_aside(batch, rows, out, |row| {
            format!("event time had reached {}", show_instant(watermarks.at(row)))
        })
    }

    /// For records whose results an earlier run made final, though event time had not reached them.
    pub fn report_sealed(
        &self,
        batch: &RecordBatch,
        rows: Vec<u32>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        if !rows.is_empty() && !self.warned_of_sealed.swap(true, Ordering::Relaxed) {
            self.context.warn(
                "some records are late and in no result, because their windows were emitted when the input of an \
                 earlier run ended or was drained. To keep windows open for more input, give a file `follow: true` \
                 and stop without `--drain`",
            );
        }
        self.set_aside(batch, rows, out, |_| "its window was emitted when an earlier run ended".to_owned())
    }

    fn set_aside(
        &self,
        batch: &RecordBatch,
        rows: Vec<u32>,
        out: &mut Output,
        why: impl Fn(usize) -> String,
    ) -> Result<(), Failure> {
        if rows.is_empty() || self.is_echo && self.log.is_some() {
            return Ok(());
        }
        out.count_late(if self.is_echo { 0 } else { rows.len() });
        let Some(log) = &self.log else {
            out.emit_on(LATE, take_record_batch(batch, &UInt32Array::from(rows))?);
            return Ok(());
        };
        let fault = |row: usize| (row, format!("it is late: {}", why(row)));
        let faults: Vec<Fault> = rows.into_iter().map(|row| fault(row as usize)).collect();
        log.write(&errors_shape(), &self.letters.letters(&self.shape, batch, &faults))
    }
}
