//! Gives each row its values, taking each key's rows in the order in which they come.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Bolt, Changes, Entry, Failure, GroupState, Keys, Output};

use super::Frame;
use super::group::{Group, History};
use crate::aggregation::Layout as FoldLayout;
use crate::packed::{Packed, unpack};
use crate::shape::{FIRST_FIELD, block_of};
use crate::sql::{Evaluated, Projection};
use crate::time::wall_clock;

pub struct Layout {
    pub key: Vec<usize>,
    pub time: Option<usize>,
    pub frame: Frame,
    /// How long after its last row a key is forgotten.
    pub forgets: Option<i64>,
    /// Those of the folds, and then those of the lags.
    pub arguments: Projection,
    pub folds: FoldLayout,
    pub results: Projection,
    pub lags: Vec<Lag>,
    /// For each new field.
    pub sources: Vec<Source>,
    /// Whether checkpoints are kept.
    pub tracks: bool,
}

pub struct Lag {
    /// The position of its value among the arguments. Its default is the next.
    pub argument: usize,
    pub has_default: bool,
    pub offset: usize,
}

pub enum Source {
    RowNumber,
    Lag(usize),
    Aggregate(usize),
}

pub struct Preceding {
    layout: Arc<Layout>,
    groups: Vec<Option<Box<Group>>>,
}

impl Preceding {
    pub fn new(layout: Arc<Layout>, groups: usize) -> Self {
        Self { layout, groups: (0..groups).map(|_| None).collect() }
    }

    /// For each row of `batch`: the folds, the lags and the row's number.
    fn look_back(&mut self, batch: &RecordBatch, arguments: &RecordBatch) -> Result<Vec<ArrayRef>, Failure> {
        let (layout, count, now) = (&*self.layout, batch.num_rows(), wall_clock());
        let times =
            layout.time.map(|it| batch.column(it).as_primitive::<TimestampMicrosecondType>().values());
        let value_of = |lag: &Lag| arguments.column(FIRST_FIELD + lag.argument);
        let pack = |lag: &Lag| {
            let default = lag.has_default.then(|| arguments.column(FIRST_FIELD + lag.argument + 1));
            Ok((Packed::of([value_of(lag)], count)?, Packed::of(default, count)?, Packed::default()))
        };
        let mut lags: Vec<_> = layout.lags.iter().map(pack).collect::<Result<_, Failure>>()?;
        let (keys, mut folds) = (Keys::of(batch, &layout.key), Vec::new());
        // Values are made group by group, and each row's place among them puts them back in order.
        let (mut numbers, mut places) = (Vec::with_capacity(count), vec![0; count]);
        for (group, rows, hashes) in keys.by_group(self.groups.len()).iter() {
            let group = self.groups[group].get_or_insert_with(|| Group::new(layout));
            let entry = |(row, hash): (&u32, &u64)| group.keys.entry(keys.get(*row as usize), *hash);
            let entries: Vec<u32> = rows.iter().zip(hashes).map(entry).collect();
            group.histories.resize_with(group.keys.entries(), History::default);
            for (row, key) in rows.iter().map(|row| *row as usize).zip(&entries) {
                places[row] = numbers.len() as u32;
                numbers.push(group.count(*key));
                for (number, (values, defaults, found)) in lags.iter_mut().enumerate() {
                    group.lag(
                        *key,
                        number,
                        layout.lags[number].offset,
                        [values.get(row), defaults.get(row)],
                        found,
                    );
                }
            }
            if !layout.folds.folds.is_empty() {
                let time = |row: u32| times.map_or(now, |times| times[row as usize]);
                folds.push(group.fold(layout, arguments, (rows, &entries), time)?);
            }
        }
        let mut columns = Vec::new();
        for fold in 0..layout.folds.folds.len() {
            columns.push(concat(&folds.iter().map(|it| &*it[fold]).collect::<Vec<&dyn Array>>())?);
        }
        for (lag, (.., found)) in layout.lags.iter().zip(&lags) {
            columns.extend(unpack(found.iter(), [value_of(lag).data_type()])?);
        }
        columns.push(Arc::new(Int64Array::from(numbers)));
        let places = UInt32Array::from(places);
        Ok(columns.iter().map(|column| take(column, &places, None)).collect::<Result<_, _>>()?)
    }
}

impl Bolt for Preceding {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Some(evaluated) = self.layout.arguments.evaluate(batch, out)? else { return Ok(()) };
        let batch = evaluated.rows.clone();
        let found = self.look_back(&batch, &evaluated.into_block())?;
        // The results read the folds where the fields start. The rest rides along, since a row may fail.
        let (first_lag, first_input) =
            (FIRST_FIELD + self.layout.folds.folds.len(), FIRST_FIELD + found.len());
        let origin = batch.columns()[..FIRST_FIELD].iter().cloned();
        let all =
            block_of(origin.chain(found).chain(batch.columns().iter().cloned()).collect(), batch.num_rows());
        let Some(Evaluated { rows, values }) = self.layout.results.evaluate(&all, out)? else {
            return Ok(());
        };
        let added = self.layout.sources.iter().map(|source| match source {
            Source::RowNumber => rows.column(first_input - 1),
            Source::Lag(number) => rows.column(first_lag + number),
            Source::Aggregate(number) => &values[*number],
        });
        out.emit(block_of(
            rows.columns()[first_input..].iter().chain(added).cloned().collect(),
            rows.num_rows(),
        ));
        Ok(())
    }

    fn watermark(&mut self, time: i64, _: &mut Output) -> Result<(), Failure> {
        let Some(span) = self.layout.forgets else { return Ok(()) };
        for slot in &mut self.groups {
            let Some(group) = slot.as_mut().filter(|group| !group.histories.is_empty()) else { continue };
            if !group.forget(time.saturating_sub(span)) {
                // An empty group stays only to say so in the next checkpoint.
                *slot = self.layout.tracks.then(|| Group::new(&self.layout));
                slot.iter_mut().flat_map(|group| &mut group.unsaved).for_each(|it| it.anew = true);
            }
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.layout.time.is_none() { self.watermark(wall_clock(), out) } else { Ok(()) }
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.iter_mut().for_each(|group| group.save(&self.layout, number, changes));
        }
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.groups[group] = Some(Group::restore(&self.layout, entries)?);
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.groups[group].take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|group| group.bytes()).sum()
    }
}
