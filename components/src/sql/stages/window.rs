//! TUMBLE, HOP and SESSION.
//!
//! Their rows stay [`Unplaced`] for as long as they can. An aggregate then does the windows itself, at a
//! cost that does not grow with their overlap. Anything else gets a copy of each row for each window.

use std::collections::HashSet;

use datafusion_expr::{Expr, ident};
use orientstream_spec::manifest::{Place, suggest};
use orientstream_spec::units::show_seconds;

use super::Planner;
use super::positions::{all_positional, position, positional, split};
use super::relation::{Column, Relation};
use crate::plan::Site;
use crate::sql::column;
use crate::sql::query::{WindowKind, WindowTable};
use crate::sql::refusal::{Planned, place_of, refuse};
use crate::time::{LONGEST_SPAN, ProcessingTime};
use crate::windows::{Grid, WINDOW_FIELDS, Windows, assign_windows};

/// Windows that no stage has yet put the rows in. Their columns refer to fields that the stream lacks.
#[derive(Clone)]
pub struct Unplaced {
    windows: Windows,
    /// A session's key, over the stream's fields.
    partition_by: Vec<Expr>,
    shown: String,
    at: Option<Place>,
}

/// How an aggregate's keys stand to its input's windows.
pub struct Grouped {
    pub windows: Windows,
    /// For each key, which of [`WINDOW_FIELDS`] it is.
    pub bounds: Vec<Option<usize>>,
    pub shown: String,
}

const SESSION_FIX: &str = "GROUP BY window_start, window_end and exactly the keys of its PARTITION BY; \
                           filter in a subquery before it, or with HAVING";

impl Planner<'_, '_> {
    pub(super) fn window_table(&mut self, table: &WindowTable, conditions: Vec<Expr>) -> Planned<Relation> {
        let (schema, name, at) = (table.input.schema(), table.kind.name(), table.at);
        let (time, keys) = (positional(&table.time, schema)?, all_positional(&table.partition_by, schema)?);
        // Leaving a row out could split a session, unless all the rows of its key go too.
        let (below, above) = split(conditions, |column| match table.kind {
            WindowKind::Session => keys.iter().filter_map(position).find(|key| *key == column),
            _ => (column < schema.fields().len()).then_some(column),
        });
        let mut input = self.lower(&table.input, below)?;
        if input.inputs.shape.key.is_some() {
            let message =
                format!("gives {name} an updating table, but a closed window cannot take a row back");
            let fix = "make the windows first, and aggregate or rank afterwards; to keep each key's first row, \
                       deduplicate with ROW_NUMBER() OVER (PARTITION BY … ORDER BY PROCTIME()) = 1";
            return refuse(at, message, fix);
        }
        if input.inputs.shape.names().any(|name| WINDOW_FIELDS.contains(&name)) {
            input = self.select(input)?;
        }
        let input = self.ready_for(input, &keys)?;

        let grid = match table.lengths[..] {
            [gap] if table.kind == WindowKind::Session && gap < LONGEST_SPAN => Ok(None),
            [slide, size] => Grid::new(size, slide, 0).map(Some),
            _ => Grid::new(table.lengths[0], table.lengths[0], 0).map(Some),
        };
        let grid = grid.or_else(|why| {
            refuse(
                at,
                format!("has a window that {why}"),
                "change its lengths; HOP takes the slide, then the size",
            )
        })?;
        let gap = table.lengths[0];
        let lengths: Vec<String> =
            table.lengths.iter().map(|micros| show_seconds(*micros as f64 / 1e6)).collect();
        let shown = format!("{name}({}, {})", input.show(&time), lengths.join(", "));
        let clock = grid.map_or(ProcessingTime::within(gap), Grid::processing_time);
        let (mut relation, time) = self.timed(input, &time, clock, &shown)?;

        let windows = grid.map_or(Windows::Sessions { time, gap }, |grid| Windows::Fixed { time, grid });
        let partition_by = keys.iter().map(|key| relation.value(key)).collect();
        relation.columns.extend(WINDOW_FIELDS.map(|name| Column::new(name, ident(name))));
        relation.window_size = grid.and(table.lengths.last().copied());
        relation.unplaced = Some(Unplaced { windows, partition_by, shown, at });
        self.filter(relation, above)
    }

    /// The field that watermarks speak for as `time`. For `PROCTIME()` a clock adds one.
    pub(super) fn timed(
        &mut self,
        input: Relation,
        time: &Expr,
        clock: ProcessingTime,
        purpose: &str,
    ) -> Planned<(Relation, usize)> {
        let (shape, written) = (&input.inputs.shape, input.column(time));
        if written.is_processing_time {
            let (field, name) = (shape.width(), input.fresh_field("processing_time"));
            let add = |site: &mut Site| Ok(clock.add(site, &input.inputs, &name));
            let stamped = self.operator("clock", format!("PROCTIME() for {purpose}"), &[&input], add)?;
            let mut columns = input.columns;
            if let Some(position) = position(time) {
                columns[position].value = column(&stamped.inputs.shape, field);
            }
            return Ok((Relation { columns, ..stamped }, field));
        }
        if let Some(field) = input.event_time(&written.value) {
            return Ok((input, field));
        }
        let times = input.columns.iter().filter(|it| input.event_time(&it.value).is_some());
        let fix = "name it in the spout's `event_time` and pass it on unchanged, or use PROCTIME(); the table's event times";
        refuse(
            place_of([time]),
            format!("goes by `{}`, which is not an event time", written.name),
            suggest(fix, &written.name, times.map(|it| &it.name)),
        )
    }

    /// The same table, with each row in its windows.
    pub(super) fn placed(&mut self, mut relation: Relation) -> Planned<Relation> {
        let Some(Unplaced { windows, shown, at, .. }) = relation.unplaced.take() else { return Ok(relation) };
        let Windows::Fixed { time, grid } = windows else {
            return refuse(
                at,
                "reads the rows of a SESSION, whose bounds only an aggregate can know",
                SESSION_FIX,
            );
        };
        let add = |site: &mut Site| Ok(assign_windows(site, &relation.inputs, "assign", time, grid));
        let placed = self.operator("windows", shown, &[&relation], add)?;
        Ok(Relation { columns: relation.columns, ..placed })
    }
}

impl Relation {
    /// Whether an aggregate of `calls` by `keys` has one window in each group, and can close it. If the
    /// rows are unplaced and this is `None`, they must be placed.
    pub fn grouped(&self, keys: &[Expr], calls: &[Expr]) -> Planned<Option<Grouped>> {
        let keys: Vec<Expr> = keys.iter().map(|key| self.value(key)).collect();
        let Some(Unplaced { windows, partition_by, shown, at }) = &self.unplaced else {
            return Ok(self.grouped_by_closed(&keys));
        };
        let bound = |key: &Expr| WINDOW_FIELDS.iter().position(|name| *key == ident(*name));
        let others: HashSet<&Expr> = keys.iter().filter(|key| bound(key).is_none()).collect();
        let calls: Vec<Expr> = calls.iter().map(|call| self.value(call)).collect();
        let uses_bounds =
            |it: &Expr| it.column_refs().iter().any(|used| WINDOW_FIELDS.contains(&used.name()));
        if !keys.iter().any(|key| bound(key).is_some())
            || others.iter().copied().chain(&calls).any(uses_bounds)
        {
            return Ok(None);
        }
        if matches!(windows, Windows::Sessions { .. }) && others != partition_by.iter().collect() {
            return refuse(*at, "groups a SESSION by other keys than it is partitioned by", SESSION_FIX);
        }
        Ok(Some(Grouped {
            windows: *windows,
            bounds: keys.iter().map(bound).collect(),
            shown: shown.clone(),
        }))
    }

    fn grouped_by_closed(&self, keys: &[Expr]) -> Option<Grouped> {
        let fields: Vec<Option<usize>> = keys.iter().map(|key| self.field_of(key)).collect();
        let [start, end] = self.window_among(&fields.iter().flatten().copied().collect::<Vec<_>>())?;
        let bounds = fields.iter().map(|field| [start, end].iter().position(|bound| Some(*bound) == *field));
        Some(Grouped {
            windows: Windows::Closed { start, end },
            bounds: bounds.collect(),
            shown: "closed windows".into(),
        })
    }

    /// The bounds of the stream's closed windows, if rows that agree on `fields` are in one window.
    pub fn window_among(&self, fields: &[usize]) -> Option<[usize; 2]> {
        let shape = &self.inputs.shape;
        let needed = if self.window_size.is_some() { 1 } else { 2 };
        let settled = |bounds: &[usize; 2]| bounds.iter().filter(|it| fields.contains(it)).count() >= needed;
        shape.window.filter(|bounds| shape.key.is_none() && settled(bounds))
    }
}
