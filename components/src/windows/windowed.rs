//! Aggregates over windows: the stages that they run as.

use std::sync::Arc;

use arrow::datatypes::DataType;
use orientstream_runtime::{Route, Traits};
use orientstream_spec::WindowShape;

use super::combiner::Combiner;
use super::gate::{Gate, add_gated};
use super::keyed::{Design, KeyedWindows};
use super::placing::Placer;
use super::sealed::Sealed;
use super::stragglers::Stragglers;
use super::{CLOCK_FIELD, Grid, WINDOW_FIELDS};
use crate::aggregation::Aggregation;
use crate::bolts::select_stage;
use crate::optional::WindowReach;
use crate::plan::{Inputs, Site, Stage, Stream};
use crate::shape::{FIRST_FIELD, RETRACT, Shape};
use crate::sql::Projection;
use crate::time::show_span;
use crate::types::TIMESTAMP;

/// Which windows a record is in. `time` is a column among the input's `times`. For processing time, put a
/// [`ProcessingTime`](crate::time::ProcessingTime) stage first.
#[derive(Clone, Copy, Debug)]
pub enum Windows {
    /// Tumbling or sliding.
    Fixed { time: usize, grid: Grid },
    /// A key's records are one session while each is less than `gap` microseconds after the last.
    Sessions { time: usize, gap: i64 },
    /// The one that it already has: the columns of the input's `window`.
    Closed { start: usize, end: usize },
    /// Over the positions of a key's records.
    Counted(Grid),
}

impl Windows {
    /// The column by which a record is late.
    pub(super) fn time_column(self) -> Option<usize> {
        match self {
            Self::Fixed { time, .. } | Self::Sessions { time, .. } | Self::Closed { end: time, .. } => {
                Some(time)
            }
            Self::Counted(_) => None,
        }
    }

    /// What the state of these windows depends on, besides their aggregates.
    fn facets(self, input: &Shape, lateness: i64) -> [(&'static str, String); 3] {
        let fixed = |grid: Grid, show: fn(i64) -> String| {
            let every = if grid.tumbles() { String::new() } else { format!(", every {}", show(grid.slide)) };
            let offset =
                if grid.offset == 0 { String::new() } else { format!(", offset by {}", show(grid.offset)) };
            format!("{}{every}{offset}", show(grid.size))
        };
        let window = match self {
            Self::Fixed { grid, .. } => fixed(grid, show_span),
            Self::Sessions { gap, .. } => format!("sessions with a gap of {}", show_span(gap)),
            Self::Closed { .. } => "those of its input".to_owned(),
            Self::Counted(grid) => fixed(grid, |records| format!("{records} records")),
        };
        let time = match self {
            Self::Fixed { time, .. } | Self::Sessions { time, .. } => match input.name(time) {
                CLOCK_FIELD => "processing time",
                field => field,
            },
            Self::Closed { .. } | Self::Counted(_) => "none",
        };
        // A longer one would reopen windows that have been forgotten, with a part of their records.
        [("window", window), ("time", time.to_owned()), ("allowed lateness", show_span(lateness))]
    }

    fn reach(self, lateness: i64) -> WindowReach {
        match self {
            Self::Fixed { grid, .. } => WindowReach { size: Some(grid.size), before: 0, lateness },
            Self::Sessions { gap, .. } => WindowReach { size: None, before: gap, lateness },
            Self::Closed { .. } | Self::Counted(_) => WindowReach { size: None, before: 0, lateness },
        }
    }

    fn shape(self) -> Option<WindowShape> {
        let (size, slide, unit) = match self {
            Self::Fixed { grid, .. } => (grid.size, grid.slide, 1e6),
            Self::Sessions { gap, .. } => (gap, gap, 1e6),
            Self::Counted(grid) => (grid.size, grid.slide, 1.0),
            Self::Closed { .. } => return None,
        };
        Some(WindowShape { size: size as f64 / unit, slide: slide as f64 / unit })
    }
}

pub struct Windowed {
    /// Over an append-only input. Its key leaves the window out.
    pub aggregation: Aggregation,
    pub windows: Windows,
    /// For this many microseconds after a window has closed, records still change its result, which
    /// makes the output an updating stream.
    pub allowed_lateness: i64,
    /// The grouping that the manifest names. It applies to the records as they come in.
    pub route: Option<Route>,
}

impl Windowed {
    /// The stream has [`WINDOW_FIELDS`], and then the aggregation's key and results. Count windows have no
    /// `window_time`. Late records are published as `id.late`.
    pub fn add(self, site: &mut Site, inputs: &Inputs) -> Stream {
        let Self { aggregation, windows, allowed_lateness: lateness, route } = self;
        let (folded, result) = (aggregation.folded_shape(), result_shape(&aggregation, windows, lateness));
        let key = aggregation.layout.key_columns.clone();
        let by_key =
            if key.is_empty() || route == Some(Route::Global) { Route::Global } else { Route::Fields(key) };
        let route = route.unwrap_or(Route::Shuffle);

        site.note_window(windows.reach(lateness));
        let mut facets = aggregation.facets();
        facets.extend(windows.facets(&inputs.shape, lateness));
        let sealed = Arc::new(Sealed::default());

        // Sessions and counts depend on each single record.
        let combines = matches!(windows, Windows::Fixed { .. } | Windows::Closed { .. });
        let merging = aggregation.merging_layout().filter(|_| combines);
        let Aggregation { input, arguments, layout, results, .. } = aggregation;
        let prepared = if let Some(time) = windows.time_column() {
            let mut reads: Vec<usize> = arguments.iter().flat_map(|(_, it)| it.reads.clone()).collect();
            reads.push(time);
            reads.extend(if let Windows::Closed { start, .. } = windows { Some(start) } else { None });
            let fields: Vec<_> = match merging {
                Some(_) => folded.fields().collect(),
                None => arguments.iter().map(|(name, it)| (name.clone(), it.data_type.clone())).collect(),
            };
            let placement = ["start#", "first_end#"].map(|name| (name.to_owned(), DataType::Int64));
            let (part, combined) =
                if merging.is_some() { ("combine", Some(layout.clone())) } else { ("prepare", None) };
            let traits = Traits { holds: combined.is_some(), ..Traits::default() };
            let (sealed, key_columns) = (sealed.clone(), layout.key_columns.clone());
            let stage = Stage::new(part, move |opening| {
                let gate = Gate::new(opening, input.clone(), windows, lateness);
                let arguments = Projection::new(input, arguments, &opening.dead_letters);
                let memory_limit = opening.context.memory_limit;
                Ok(move || Placer {
                    gate: gate.clone(),
                    arguments: arguments.clone(),
                    combiner: combined.clone().map(|layout| Combiner::new(layout, memory_limit)),
                    sealed: sealed.clone(),
                    key_columns: key_columns.clone(),
                })
            });
            let shape = Shape::new(fields.into_iter().chain(placement));
            add_gated(site, stage.part(part).with_traits(traits).emits(shape, []), inputs, route, reads)
        } else {
            site.add(select_stage(inputs, route, arguments, None).part("prepare"))
        };

        let layout = Arc::new(merging.unwrap_or(layout));
        let placed = prepared.shape.clone();
        let stage = Stage::new("window", move |opening| {
            // Sessions that merge vanish, which only a retraction can say.
            let wanted = opening.wants(0, RETRACT) || matches!(windows, Windows::Sessions { .. });
            let design = Arc::new(Design {
                windows,
                lateness,
                layout,
                results: Projection::new(folded, results, &opening.dead_letters),
                retracts: lateness > 0 && wanted,
                context: opening.context.clone(),
                sealed,
                stragglers: Stragglers::new(opening, placed),
                warned: false.into(),
            });
            Ok(move || KeyedWindows::new(design.clone()))
        });
        let traits = Traits {
            event_time: windows.time_column().is_some(),
            window: windows.shape(),
            ..Traits::default()
        };
        let reads = prepared.shape.columns();
        let stage = stage.fed(&[prepared], by_key, reads).emits(result, []).stateful();
        site.add(stage.keeps(|_| facets).with_traits(traits))
    }
}

fn result_shape(aggregation: &Aggregation, windows: Windows, lateness: i64) -> Shape {
    let timed = windows.time_column().is_some();
    let (names, kind) =
        if timed { (&WINDOW_FIELDS[..], TIMESTAMP) } else { (&WINDOW_FIELDS[..2], DataType::Int64) };
    let window = names.iter().map(|name| ((*name).to_owned(), kind.clone()));
    let mut shape = Shape::new(window.chain(aggregation.result_shape().fields()));
    let bounds = [FIRST_FIELD, FIRST_FIELD + 1];
    if lateness > 0 {
        let key = aggregation.layout.key_columns.iter().map(|column| column + names.len());
        shape.key = Some(bounds.into_iter().chain(key).collect());
    } else if timed {
        (shape.times, shape.window) = (vec![FIRST_FIELD + 2], Some(bounds));
    }
    shape
}
