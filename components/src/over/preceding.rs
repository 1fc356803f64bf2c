//! Gives each row its values, taking each key's rows in the order in which they come.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Bolt, Failure, GroupState, Keys, Output};

use super::Frame;
use super::frames::{Entries, Queue};
use crate::aggregation::{Folds, KeyTable, Layout as FoldLayout, Updates};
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

/// One key group's state.
struct Group {
    keys: KeyTable,
    histories: Vec<History>,
    folds: Folds,
    entries: Entries,
    lag_bytes: usize,
    /// One for each key that can be forgotten, no later than its last row.
    checks: BinaryHeap<Reverse<(i64, u32)>>,
}

#[derive(Default)]
struct History {
    rows: i64,
    frame: Queue,
    /// For each lag, the last values, packed.
    lagged: Vec<VecDeque<Vec<u8>>>,
}

impl Group {
    fn new(layout: &Layout) -> Box<Self> {
        Box::new(Self {
            keys: KeyTable::default(),
            histories: Vec::new(),
            folds: Folds::new(&layout.folds),
            entries: Entries::default(),
            lag_bytes: 0,
            checks: BinaryHeap::new(),
        })
    }

    /// Appends the value `offset` rows back to `found`, or else `default`, and remembers `value`.
    fn lag(
        &mut self,
        key: u32,
        number: usize,
        offset: usize,
        [value, default]: [&[u8]; 2],
        found: &mut Packed,
    ) {
        let lagged = &mut self.histories[key as usize].lagged;
        if lagged.len() <= number {
            lagged.push(VecDeque::new());
        }
        let values = &mut lagged[number];
        if offset == 0 {
            return found.push(value);
        }
        let mut buffer = if values.len() == offset { values.pop_front() } else { None };
        found.push(buffer.as_deref().unwrap_or(default));
        self.lag_bytes -= buffer.as_ref().map_or(0, |old| old.len() + size_of::<Vec<u8>>());
        self.lag_bytes += value.len() + size_of::<Vec<u8>>();
        value.clone_into(buffer.get_or_insert_default());
        values.extend(buffer);
    }

    /// The folds of each row's frame. `keys` has each row's entry.
    fn fold(
        &mut self,
        layout: &Layout,
        arguments: &RecordBatch,
        (rows, keys): (&[u32], &[u32]),
        time: impl Fn(u32) -> i64,
    ) -> Result<Vec<ArrayRef>, Failure> {
        let own: Vec<u32> = rows.iter().map(|_| self.entries.take()).collect();
        let has_peers = layout.time.is_some() && matches!(layout.frame, Frame::Range(_));
        let mut framed = Vec::with_capacity(rows.len());
        for peers in rows.chunk_by(|one, other| has_peers && time(*one) == time(*other)) {
            let run = framed.len()..framed.len() + peers.len();
            for at in run.clone() {
                let frame = &mut self.histories[keys[at] as usize].frame;
                if layout.forgets.is_some() && frame.latest().is_none() {
                    self.checks.push(Reverse((time(rows[at]), keys[at])));
                }
                frame.push(layout.frame, time(rows[at]), own[at], &mut self.entries);
            }
            framed.extend(run.map(|at| self.histories[keys[at] as usize].frame.fold(&mut self.entries)));
        }
        self.folds.resize(self.entries.count as usize);
        self.folds.update(&layout.folds, arguments, &Updates { rows, entries: &own, retracted: None })?;
        self.apply_steps();
        let results = self.folds.results(&framed, &framed);
        framed.into_iter().for_each(|entry| self.entries.release(entry));
        self.apply_steps();
        results
    }

    fn apply_steps(&mut self) {
        let steps = self.entries.take_steps();
        self.folds.apply(&steps, &steps);
    }

    /// Forgets the keys whose last row is before `time`.
    fn forget(&mut self, time: i64) {
        while let Some(&Reverse((_, key))) = self.checks.peek().filter(|Reverse((at, _))| *at < time) {
            self.checks.pop();
            match self.histories[key as usize].frame.latest().filter(|latest| *latest >= time) {
                Some(latest) => self.checks.push(Reverse((latest, key))),
                None => {
                    std::mem::take(&mut self.histories[key as usize]).frame.release(&mut self.entries);
                    self.keys.remove(key);
                }
            }
        }
        self.apply_steps();
    }

    fn bytes(&self) -> usize {
        let keys = self.keys.bytes() + self.histories.capacity() * size_of::<History>();
        keys + self.folds.bytes() + self.entries.bytes() + self.lag_bytes + self.checks.capacity() * 16
    }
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
                group.histories[*key as usize].rows += 1;
                numbers.push(group.histories[*key as usize].rows);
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
        for group in &mut self.groups {
            group.iter_mut().for_each(|group| group.forget(time.saturating_sub(span)));
            group.take_if(|group| group.checks.is_empty());
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.watermark(wall_clock(), out)
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(self.groups[group].take()?)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] =
            Some(state.downcast().expect("the state is from an executor of the same operator"));
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|group| group.bytes()).sum()
    }
}
