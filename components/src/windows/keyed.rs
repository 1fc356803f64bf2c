//! The windows of the keys that one executor owns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use orientstream_runtime::{Bolt, Changes, Context, Ending, Entry, Failure, GroupState, Keys, Output};

use super::counted::Counted;
use super::fixed::Fixed;
use super::group::{Arrivals, Group, OpenWindows};
use super::results::Results;
use super::sealed::Sealed;
use super::sessions::Sessions;
use super::slots::Slots;
use super::stragglers::Stragglers;
use super::{ROWS_PER_BLOCK, Windows};
use crate::aggregation::Layout;
use crate::shape::{FIRST_FIELD, RETRACT, block_of, placeholder};
use crate::sql::{Evaluated, Projection};

/// What an operator's executors share.
pub struct Design {
    pub windows: Windows,
    pub lateness: i64,
    pub layout: Arc<Layout>,
    pub results: Projection,
    pub retracts: bool,
    pub context: Context,
    pub sealed: Arc<Sealed>,
    pub stragglers: Stragglers,
    pub warned: AtomicBool,
}

impl Design {
    fn new_group(&self) -> Group {
        let slots = Slots::new(self.layout.clone(), self.context.keeping.is_some());
        Group::new(match self.windows {
            Windows::Fixed { grid, .. } => {
                Box::new(Fixed::new(Some(grid).filter(|grid| !grid.tumbles()), self.lateness, slots))
            }
            Windows::Closed { .. } => Box::new(Fixed::new(None, self.lateness, slots)),
            Windows::Sessions { .. } => Box::new(Sessions::new(self.lateness, slots)),
            Windows::Counted(grid) => Box::new(Counted::new(grid, slots)),
        })
    }

    /// A record is taken if one of its sliding windows is open, so the others may have partial results.
    fn without_sealed(&self, rows: RecordBatch) -> Result<RecordBatch, Failure> {
        let (Windows::Fixed { .. }, Some(sealed)) = (self.windows, self.sealed.spans()) else {
            return Ok(rows);
        };
        let ends = rows.column(rows.num_columns() - 1).as_primitive::<Int64Type>();
        Ok(filter_record_batch(&rows, &BooleanArray::from_unary(ends, |end| !sealed.has_window(end)))?)
    }

    /// Emits `results` once they fill a block, or at the `last` whatever there is. A retraction and its
    /// replacement come from one call to a group, and so stay in one block.
    fn emit(&self, results: &mut Results, last: bool, out: &mut Output) -> Result<(), Failure> {
        if results.rows() < if last { 1 } else { ROWS_PER_BLOCK } {
            return Ok(());
        }
        let folded = self.without_sealed(std::mem::take(results).into_block(&self.layout.key_types)?)?;
        let Some(Evaluated { rows, values }) = self.results.evaluate(&folded, out)? else { return Ok(()) };
        let mut columns = vec![placeholder(rows.num_rows()); FIRST_FIELD];
        if self.retracts {
            columns[RETRACT] = rows.column(RETRACT).clone();
        }
        let [start, end] = [2, 1].map(|back| rows.column(rows.num_columns() - back));
        let instants = |column: &ArrayRef, less: i64| -> ArrayRef {
            Arc::new(column.as_primitive::<Int64Type>().unary::<_, TimestampMicrosecondType>(|at| at - less))
        };
        match self.windows {
            Windows::Counted(_) => columns.extend([start.clone(), end.clone()]),
            _ => columns.extend([instants(start, 0), instants(end, 0), instants(end, 1)]),
        }
        columns.extend(values);
        out.emit(block_of(columns, rows.num_rows()));
        Ok(())
    }
}

pub struct KeyedWindows {
    design: Arc<Design>,
    groups: Vec<Option<Group>>,
}

impl KeyedWindows {
    pub fn new(design: Arc<Design>) -> Self {
        Self { groups: (0..design.context.key_groups).map(|_| None).collect(), design }
    }

    fn close_up_to(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        let mut results = Results::default();
        let due_by_now = |group: &dyn OpenWindows| group.next_due().filter(|due| *due <= time);
        let mut waiting: Vec<(i64, &mut Box<dyn OpenWindows>)> = self
            .groups
            .iter_mut()
            .flatten()
            .filter_map(|group| Some((due_by_now(&*group.open)?, &mut group.open)))
            .collect();
        // All groups close one window before any closes the next, so that results come in order of time.
        while let Some(earliest) = waiting.iter().map(|(due, _)| *due).min() {
            for (_, group) in waiting.iter_mut().filter(|(due, _)| *due == earliest) {
                group.close_next(earliest, time, &mut results)?;
                self.design.emit(&mut results, false, out)?;
            }
            waiting.retain_mut(|(due, group)| {
                *due != earliest || due_by_now(&***group).map(|next| *due = next).is_some()
            });
        }
        self.drop_empty_groups();
        self.design.emit(&mut results, true, out)
    }

    /// One that a checkpoint has stays until its removal is saved, by whichever executor then owns it.
    fn drop_empty_groups(&mut self) {
        for group in &mut self.groups {
            group.take_if(|group| group.is_empty() && !group.open.slots_mut().is_stored());
        }
    }
}

impl Bolt for KeyedWindows {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let (design, mut results) = (&self.design, Results::default());
        let batch = &design.stragglers.sift(design, batch, out)?;
        let (keys, event_time) = (&Keys::of(batch, &design.layout.key_columns), out.event_time());
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let arrivals = Arrivals { batch, rows, hashes, keys, event_time, retracts: design.retracts };
            self.groups[group].get_or_insert_with(|| design.new_group()).open.add(&arrivals, &mut results)?;
            design.emit(&mut results, false, out)?;
        }
        design.emit(&mut results, true, out)
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        let final_before = time.saturating_sub(self.design.lateness);
        self.groups.iter_mut().flatten().for_each(|group| group.unseal_before(final_before));
        self.close_up_to(time, out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if ending == Ending::InputEnded {
            self.groups.iter_mut().flatten().for_each(|group| group.seal(self.design.windows));
            return self.close_up_to(i64::MAX, out);
        }
        if self.design.context.keeping.is_none()
            && self.groups.iter().flatten().any(|group| group.open.has_unfinished())
            && !self.design.warned.swap(true, Ordering::Relaxed)
        {
            self.design.context.warn(
                "unfinished windows were discarded, because there is nowhere to keep them; \
                 run with `--drain` to emit them on stopping, or with `--state-dir` to keep them",
            );
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.iter_mut().for_each(|group| group.open.slots_mut().save(number, changes));
        }
        self.drop_empty_groups();
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        if entries.is_empty() {
            return Ok(());
        }
        self.groups[group].insert(self.design.new_group()).restore(entries, &self.design.sealed)
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.groups[group].take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|group| group.open.bytes()).sum()
    }
}
