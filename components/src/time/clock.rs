//! Processing time. One stage stamps records with the clock and sends it as their watermark, so that
//! whatever follows needs to know of event time alone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, TimestampMicrosecondArray};
use orientstream_runtime::{Bolt, Changes, Division, Entry, Failure, Output, Route, Traits, Watermark};

use super::wall_clock;
use crate::plan::{Inputs, Scaling, Site, Stage, Stream, passing_all};
use crate::shape::{Shape, WATERMARK, block_of, placeholder};
use crate::stored::{put, take};
use crate::types::TIMESTAMP;

/// When watermarks are needed although no record comes, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct ProcessingTime {
    /// At `phase` plus each multiple of this.
    pub step: i64,
    pub phase: i64,
    /// For this long after the last record.
    pub horizon: i64,
}

impl ProcessingTime {
    /// For results that may fall due at any instant up to `horizon` after a record.
    pub fn within(horizon: i64) -> Self {
        Self { step: (horizon / 20).clamp(10_000, 250_000), phase: 0, horizon }
    }

    /// Adds the stage `id/clock` to an append-only stream. It appends the field `name`, which becomes
    /// the stream's only time.
    pub fn add(self, site: &mut Site, inputs: &Inputs, name: &str) -> Stream {
        let mut shape = Shape::new(inputs.shape.fields().chain([(name.to_owned(), TIMESTAMP)]));
        shape.times = vec![inputs.shape.width()];
        let stage = Stage::cloning("clock", move |_| {
            Ok(Clock { wanted: self, now: i64::MIN, until: i64::MIN, unsaved: false })
        });
        // Time goes by the slowest shard, so one that gets no records must keep it moving too.
        let tick =
            site.options.sharing.as_ref().map(|_| Duration::from_micros(self.step.min(250_000) as u64));
        let traits = Traits { ordered: true, sets_watermark: true, tick, ..Traits::default() };
        let needs = passing_all(&inputs.shape).filter(|(output, _)| *output != WATERMARK);
        let stage = stage.part("clock").scaled(Scaling::Single).with_traits(traits).keeps(|_| Vec::new());
        let stage = stage.divided(Division::Copied(|_, values| {
            (0..values.len()).max_by_key(|at| take::<(i64, i64)>(&mut { values[*at] }).ok()).unwrap_or(0)
        }));
        site.add(stage.fed(&inputs.streams, Route::Global, []).emits(shape, needs))
    }
}

#[derive(Clone)]
struct Clock {
    wanted: ProcessingTime,
    /// It stands still while the machine's clock is set back.
    now: i64,
    until: i64,
    unsaved: bool,
}

impl Clock {
    fn send(&mut self, out: &mut Output) {
        self.unsaved = true;
        out.set_watermark(Watermark::At(self.now));
        if self.now < self.until {
            let wait = self.wanted.step - (self.now - self.wanted.phase).rem_euclid(self.wanted.step);
            out.wake_at(Instant::now() + Duration::from_micros(wait as u64));
        }
    }
}

impl Bolt for Clock {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        self.now = self.now.max(wall_clock());
        self.until = self.now + self.wanted.horizon;
        let (mut columns, rows) = (batch.columns().to_vec(), batch.num_rows());
        columns[WATERMARK] = placeholder(rows);
        columns.push(Arc::new(TimestampMicrosecondArray::from_value(self.now, rows)));
        out.emit(block_of(columns, rows));
        self.send(out);
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.now = self.now.max(wall_clock());
        self.send(out);
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        if std::mem::take(&mut self.unsaved) {
            changes.replace(0).put_with(&[], |out| put(out, &(self.now, self.until)));
        }
        Ok(())
    }

    fn restore(&mut self, _: usize, entries: &[Entry]) -> Result<(), Failure> {
        if let Some(&(_, mut value)) = entries.first() {
            (self.now, self.until) = take(&mut value)?;
        }
        Ok(())
    }
}
