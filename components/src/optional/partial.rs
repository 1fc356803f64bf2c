//! The stage before a `skip` sink that says which results may lack records. In doubt, it says that they do.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use orientstream_runtime::{Bolt, Failure, Output, Route};

use super::{Skip, Suspects};
use crate::plan::{Inputs, Scaling, Stage, passing_all};
use crate::shape::{Shape, block_of};
use crate::types::TIMESTAMP;
use crate::windows::WINDOW_FIELDS;

pub const PARTIAL: &str = "_partial";

/// How far the records of a result can lie from its window's bounds, in microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct WindowReach {
    /// `None` where it varies.
    pub size: Option<i64>,
    /// A record this much before a session would have been part of it.
    pub before: i64,
    /// A window takes records for this long after its end.
    pub lateness: i64,
}

impl WindowReach {
    /// What holds for all of `windows`.
    pub fn widest(windows: &[Self]) -> Self {
        let wider = |one: Self, other: Self| Self {
            size: one.size.zip(other.size).map(|(one, other)| one.max(other)),
            before: one.before.max(other.before),
            lateness: one.lateness.max(other.lateness),
        };
        windows.iter().copied().reduce(wider).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Marking {
    /// Each bound is a column and what to add to it.
    ByWindow { start: (usize, i64), end: (usize, i64) },
    /// A row does not show which records it depends on.
    AfterFirstGap,
}

impl Marking {
    /// For results that depend only on the records in their windows.
    pub fn by_window(shape: &Shape, reach: WindowReach) -> Self {
        let named = |name| shape.find(name).filter(|column| *shape.data_type(*column) == TIMESTAMP);
        let [start, end] = shape
            .window
            .map_or_else(|| [WINDOW_FIELDS[0], WINDOW_FIELDS[1]].map(named), |both| both.map(Some));
        let (start, end) = match (start, end, reach.size) {
            (Some(start), Some(end), _) => ((start, 0), (end, 0)),
            (Some(start), None, Some(size)) => ((start, 0), (start, size)),
            (None, Some(end), Some(size)) => ((end, -size), (end, 0)),
            _ => return Self::AfterFirstGap,
        };
        Self::ByWindow {
            start: (start.0, start.1 - reach.before),
            end: (end.0, end.1.saturating_add(reach.lateness)),
        }
    }
}

pub fn marking_stage(inputs: &Inputs, marking: Marking, suspects: Suspects, spouts: Vec<Arc<Skip>>) -> Stage {
    let mut shape = Shape::new(inputs.shape.fields().chain([(PARTIAL.to_owned(), DataType::Boolean)]));
    shape.key = inputs.shape.key.clone();
    let reads =
        if let Marking::ByWindow { start, end } = marking { vec![start.0, end.0] } else { Vec::new() };
    let stage = Stage::cloning("partial", move |_| Ok(Marker { marking, suspects, spouts }));
    let stage = stage.part("partial").scaled(Scaling::Single);
    stage.fed(&inputs.streams, Route::Global, reads).emits(shape, passing_all(&inputs.shape))
}

#[derive(Clone)]
struct Marker {
    marking: Marking,
    suspects: Suspects,
    spouts: Vec<Arc<Skip>>,
}

impl Marker {
    fn marks(&self, batch: &RecordBatch) -> Vec<bool> {
        let Marking::ByWindow { start, end } = self.marking else {
            return vec![self.spouts.iter().any(|spout| spout.has_gaps()); batch.num_rows()];
        };
        let bounds = |(column, shift): (usize, i64), unknown: i64| {
            let times = batch.column(column).as_primitive::<TimestampMicrosecondType>();
            (0..times.len()).map(move |row| {
                if times.is_valid(row) { times.value(row).saturating_add(shift) } else { unknown }
            })
        };
        let (mut spans, earliest) =
            (self.suspects.spans(), bounds(start, i64::MIN).min().unwrap_or(i64::MIN));
        spans.retain(|(_, last)| *last >= earliest);
        let is_suspect = |(start, end)| spans.iter().any(|(first, last)| end > *first && start <= *last);
        bounds(start, i64::MIN).zip(bounds(end, i64::MAX)).map(is_suspect).collect()
    }
}

impl Bolt for Marker {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(BooleanArray::from(self.marks(batch))));
        out.emit(block_of(columns, batch.num_rows()));
        Ok(())
    }
}
