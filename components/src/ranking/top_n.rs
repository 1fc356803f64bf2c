//! The first rows of each key that one executor owns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};
use arrow::row::RowConverter;
use orientstream_runtime::{Bolt, Changes, Context, Ending, Entry, Failure, GroupState, Keys, Output};

use super::ranked::{Change, Item};
use super::rankings::{Group, Rankings};
use crate::lateness::Lateness;
use crate::shape::{RETRACT, block_of, placeholder, retractions};
use crate::sql::{Evaluated, Projection};

const ROWS_PER_BLOCK: usize = 8192;

pub struct Layout {
    pub key: Vec<usize>,
    pub order: Projection,
    pub order_bytes: RowConverter,
    /// The columns that are kept, of which there is at least one.
    pub kept: Vec<usize>,
    pub kept_bytes: RowConverter,
    /// Those of the order, and then those of the kept columns.
    pub types: [Vec<DataType>; 2],
    pub limit: usize,
    /// Whether the last column is the rank.
    pub ranks: bool,
    pub width: usize,
    /// Whether the input is updating, so that every row must be kept.
    pub retracts: bool,
    /// The column of the window's end, if results wait for it.
    pub window: Option<(usize, Lateness)>,
    pub context: Context,
}

pub struct TopRows {
    layout: Arc<Layout>,
    groups: Vec<Group>,
}

impl TopRows {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { groups: (0..layout.context.key_groups).map(|_| Group::default()).collect(), layout }
    }

    /// Emits the changes in the windows that end by `time`.
    fn emit_until(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        let (layout, mut changes) = (&*self.layout, Vec::new());
        for group in &mut self.groups {
            for (_, rankings) in group.windows.range_mut(..=time) {
                while rankings.take_changes_of_a_key(layout, &mut changes) {
                    // A key's retractions stay in one block with their replacements.
                    if changes.len() >= ROWS_PER_BLOCK {
                        out.emit(layout.block(&std::mem::take(&mut changes))?);
                    }
                }
            }
            if layout.window.is_some() {
                group.close_until(time);
            }
        }
        if !changes.is_empty() {
            out.emit(layout.block(&changes)?);
        }
        Ok(())
    }
}

impl Layout {
    fn block(&self, changes: &[Change]) -> Result<RecordBatch, Failure> {
        let (parser, mut columns) = (self.kept_bytes.parser(), vec![placeholder(changes.len()); self.width]);
        let kept = self.kept_bytes.convert_rows(changes.iter().map(|it| parser.parse(it.item.fields())))?;
        self.kept.iter().zip(kept).for_each(|(column, values)| columns[*column] = values);
        if self.ranks {
            columns[self.width - 1] =
                Arc::new(Int64Array::from_iter_values(changes.iter().map(|it| it.rank)));
        }
        if self.window.is_none() {
            columns[RETRACT] = Arc::new(BooleanArray::from_iter(changes.iter().map(|it| Some(it.retracted))));
        }
        Ok(block_of(columns, changes.len()))
    }
}

/// As SQL sorts them, the two zeros are equal and every NaN is above all numbers.
fn sortable(values: ArrayRef) -> ArrayRef {
    match values.as_primitive_opt::<Float64Type>() {
        Some(floats) => {
            Arc::new(floats.unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }))
        }
        None => values,
    }
}

impl Bolt for TopRows {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let layout = &*self.layout;
        let timely = layout.window.as_ref().map(|(_, lateness)| lateness.timely(batch, out)).transpose()?;
        let evaluated = layout.order.evaluate(timely.as_ref().unwrap_or(batch), out)?;
        let Some(Evaluated { rows: batch, values }) = evaluated else { return Ok(()) };
        let order =
            layout.order_bytes.convert_columns(&values.into_iter().map(sortable).collect::<Vec<_>>())?;
        let ends = layout
            .window
            .as_ref()
            .map(|(end, _)| batch.column(*end).as_primitive::<TimestampMicrosecondType>());
        let end = |row: usize| ends.map_or(0, |ends| ends.value(row));

        // Most rows lose on their order alone, and the rest of them is never looked at.
        let (keys, mut admitted) = (Keys::of(&batch, &layout.key), Vec::new());
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            for (row, hash) in rows.iter().map(|row| *row as usize).zip(hashes) {
                let rankings = self.groups[group].windows.entry(end(row)).or_default();
                let entry = rankings.entry(keys.get(row), *hash);
                if layout.retracts || rankings.admits(entry, order.row(row).data(), layout.limit) {
                    admitted.push((row, group, entry));
                }
            }
        }
        let rows = UInt32Array::from_iter_values(admitted.iter().map(|(row, ..)| *row as u32));
        let kept = layout.kept.iter().map(|column| take(batch.column(*column), &rows, None));
        let kept = layout.kept_bytes.convert_columns(&kept.collect::<Result<Vec<_>, _>>()?)?;
        let (retracted, mut bytes) = (retractions(&batch).filter(|_| layout.retracts), Vec::new());
        for ((row, group, entry), fields) in admitted.into_iter().zip(&kept) {
            let item = Item::new(order.row(row).data(), fields.data(), &mut bytes);
            let rankings = self.groups[group].windows.entry(end(row)).or_default();
            if !rankings.apply(layout, entry, item, retracted.is_some_and(|retracted| retracted.value(row))) {
                return Err(Failure::new(
                    "an update takes back a row that the top-N never got; after an aggregate, compute nothing \
                     that changes from call to call, such as now() or random()",
                ));
            }
        }
        if layout.window.is_some() {
            return Ok(());
        }
        out.hold();
        let rankings = self.groups.iter().flat_map(|group| group.windows.values());
        match rankings.map(Rankings::changed_keys).sum::<usize>() >= layout.context.most_held_changes() {
            true => self.emit_until(0, out),
            false => Ok(()),
        }
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.layout.window.is_none() { self.emit_until(0, out) } else { Ok(()) }
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        self.emit_until(time, out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if ending == Ending::InputEnded || self.layout.window.is_none() {
            return self.emit_until(i64::MAX, out);
        }
        match self.groups.iter().flat_map(|group| group.windows.values()).map(Rankings::rows).sum::<usize>() {
            0 => {}
            _ if self.layout.context.keeping.is_some() => {}
            rows => {
                self.layout.context.warn(&format!("discarded {rows} rows of windows that were still open"))
            }
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        let mut groups = self.groups.iter_mut().enumerate();
        groups.try_for_each(|(number, group)| group.save(&self.layout, number, changes))
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.groups[group] = Group::restore(&self.layout, entries)?;
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(GroupState::new(std::mem::take(&mut self.groups[group])))
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = state.into_inner();
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flat_map(|group| group.windows.values()).map(Rankings::bytes).sum()
    }
}
