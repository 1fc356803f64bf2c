//! Holds rows until the watermark has passed them, and releases them in the order of their time, or of
//! their arrival at equal times. A key's rows of one instant stay in one block.
//!
//! A checkpoint has each waiting row under its slot, as its time and then its packed fields.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{
    Bolt, Changes, Context, Ending, Entry, Failure, GroupState, Keys, Output, Traits,
};

use crate::dead_letters::{DeadLetters, Fault};
use crate::facets::{fields, wanted_fields};
use crate::lateness::{Due, Lateness};
use crate::packed::{Packed, unpack};
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::ranking::by_key;
use crate::shape::{Shape, WATERMARK, block_of, placeholder};
use crate::stored::{ensure, put, take};
use crate::time::LATE;
use crate::unsaved::{UnsavedSlots, by_slot, open};

const ROWS_PER_BLOCK: usize = 8192;
const ROW: u8 = 0;

pub fn add_sorter(site: &mut Site, inputs: &Inputs, key: &[usize], time: usize) -> Stream {
    let (input, route, key) = (inputs.shape.clone(), by_key(key), key.to_vec());
    let (plain, mut sorted) = (Shape::new(input.fields()), Shape::new(input.fields()));
    let (shape, key_fields) = (input.clone(), fields(&input, key.iter().copied()));
    sorted.times = vec![time];
    let stage = Stage::new("sort", move |opening| {
        let layout = Arc::new(Layout {
            kept: input.columns().filter(|column| opening.wants(0, *column)).collect(),
            lateness: Lateness::new(opening, &input, Due::Time(time)),
            dead_letters: opening.dead_letters.clone(),
            context: opening.context.clone(),
            input,
            key,
            time,
        });
        Ok(move || Sorter {
            groups: (0..layout.context.key_groups)
                .map(|_| Waiting::new(layout.context.keeping.is_some()))
                .collect(),
            layout: layout.clone(),
        })
    });
    let stage = stage.part("sort").fed(&inputs.streams, route, [time, WATERMARK]).can_fail(true);
    let stage = stage.emits(sorted, plain.columns().map(|column| (column, column)));
    let stage = stage.also_emits("late", plain, passing_all(&inputs.shape)).stateful();
    let stage = stage.keeps(move |wanted| {
        let stored = fields(&shape, wanted_fields(&shape, wanted));
        vec![("key", key_fields), ("order", shape.name(time).to_owned()), ("stored fields", stored)]
    });
    let main = site.add(stage.with_traits(Traits { event_time: true, ..Traits::default() }));
    site.publish("late", site.sibling(&main, LATE));
    main
}

struct Layout {
    input: Shape,
    key: Vec<usize>,
    time: usize,
    kept: Vec<usize>,
    lateness: Lateness,
    dead_letters: DeadLetters,
    context: Context,
}

struct Sorter {
    layout: Arc<Layout>,
    groups: Vec<Waiting>,
}

/// One key group's rows.
#[derive(Default)]
struct Waiting {
    /// In the order of arrival. Those that were released stay until they are half of all.
    rows: Packed,
    by_time: BinaryHeap<Reverse<(i64, usize)>>,
    tracked: Option<Box<Tracked>>,
}

/// What only checkpoints need.
#[derive(Default)]
struct Tracked {
    /// For each row, until it is released.
    times: Vec<Option<i64>>,
    unsaved: UnsavedSlots,
    renumbered: bool,
}

impl Waiting {
    fn new(tracks: bool) -> Self {
        Self { tracked: tracks.then(Box::default), ..Self::default() }
    }

    fn push(&mut self, time: i64, row: &[u8]) {
        self.by_time.push(Reverse((time, self.rows.rows())));
        self.rows.push(row);
        self.tracked.iter_mut().for_each(|tracked| tracked.times.push(Some(time)));
    }

    /// Releases the earliest row if it is before `time`. It can be read until the next `shrink`.
    fn release_one(&mut self, time: i64) -> Option<(i64, usize)> {
        self.by_time.peek().filter(|Reverse((at, _))| *at < time)?;
        let Reverse((at, row)) = self.by_time.pop()?;
        if let Some(tracked) = &mut self.tracked {
            tracked.times[row] = None;
            tracked.unsaved.touch(row as u32);
        }
        Some((at, row))
    }

    fn save(&mut self, group: usize, changes: &mut Changes) {
        let Some(Tracked { times, unsaved, renumbered }) = self.tracked.as_deref_mut() else { return };
        if *renumbered || !unsaved.is_empty(times.len()) {
            let write = |row: u32, value: &mut Vec<u8>| {
                put(value, &times[row as usize].unwrap_or_default());
                value.extend_from_slice(self.rows.get(row as usize));
            };
            let mut changes = open(changes, group, std::mem::take(renumbered));
            unsaved.save((ROW, times.len()), &mut changes, |row| times[row as usize].is_some(), write);
        }
    }

    fn restore(entries: &[Entry]) -> Result<Self, Failure> {
        let (mut waiting, mut times) = (Self::default(), Vec::new());
        for mut stored in by_slot(ROW, entries)? {
            let time = stored.as_mut().map(take).transpose()?;
            waiting.by_time.extend(time.map(|time| Reverse((time, times.len()))));
            waiting.rows.push(stored.unwrap_or_default());
            times.push(time);
        }
        ensure(waiting.by_time.len() == entries.len())?;
        let unsaved = UnsavedSlots::restored(times.len());
        Ok(Self { tracked: Some(Box::new(Tracked { times, unsaved, renumbered: false })), ..waiting })
    }

    fn bytes(&self) -> usize {
        let tracked = self.tracked.as_ref().map_or(0, |it| it.times.capacity() * 16 + it.unsaved.bytes());
        self.rows.bytes() + self.by_time.capacity() * size_of::<(i64, usize)>() + tracked
    }

    fn shrink(&mut self) {
        if self.by_time.len() * 2 < self.rows.rows() {
            let Self { rows, by_time, tracked } = std::mem::take(self);
            self.tracked = tracked.map(|_| Box::new(Tracked { renumbered: true, ..Tracked::default() }));
            let mut waiting = by_time.into_vec();
            waiting.sort_unstable_by_key(|Reverse((_, row))| *row);
            waiting.into_iter().for_each(|Reverse((time, row))| self.push(time, rows.get(row)));
        }
    }
}

impl Bolt for Sorter {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let layout = &*self.layout;
        let batch = layout.lateness.timely(batch, out)?;
        let times = batch.column(layout.time).as_primitive::<TimestampMicrosecondType>();
        let untimed = (0..batch.num_rows()).filter(|row| times.is_null(*row));
        let faults: Vec<Fault> = untimed.map(|row| (row, "it has no event time".to_owned())).collect();
        layout.dead_letters.report(&layout.input, &batch, &faults, out)?;
        let packed = Packed::of(layout.kept.iter().map(|column| batch.column(*column)), batch.num_rows())?;
        for (group, rows, _) in Keys::of(&batch, &layout.key).by_group(self.groups.len()).iter() {
            let timed = rows.iter().map(|row| *row as usize).filter(|row| times.is_valid(*row));
            timed.for_each(|row| self.groups[group].push(times.value(row), packed.get(row)));
        }
        Ok(())
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        let (Layout { input, kept, .. }, mut due) = (&*self.layout, Vec::new());
        for (group, waiting) in self.groups.iter_mut().enumerate() {
            while let Some((at, row)) = waiting.release_one(time) {
                due.push((at, group, row));
            }
        }
        due.sort();
        let mut rest = &due[..];
        while let Some(&(at, group, _)) = rest.get(ROWS_PER_BLOCK).or(rest.last()) {
            let block;
            (block, rest) = rest.split_at(rest.partition_point(|it| (it.0, it.1) <= (at, group)));
            let rows = block.iter().map(|(_, group, row)| self.groups[*group].rows.get(*row));
            let values = unpack(rows, kept.iter().map(|column| input.data_type(*column)))?;
            let mut columns = vec![placeholder(block.len()); input.width()];
            kept.iter().zip(values).for_each(|(column, values)| columns[*column] = values);
            out.emit(block_of(columns, block.len()));
        }
        self.groups.iter_mut().for_each(Waiting::shrink);
        Ok(())
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        match (ending, self.groups.iter().map(|group| group.by_time.len()).sum::<usize>()) {
            (_, 0) => {}
            (Ending::InputEnded, _) => self.watermark(i64::MAX, out)?,
            (Ending::Stopped, _) if self.layout.context.keeping.is_some() => {}
            (Ending::Stopped, rows) => self
                .layout
                .context
                .warn(&format!("discarded {rows} records that were waiting for the watermark")),
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        self.groups.iter_mut().enumerate().for_each(|(group, waiting)| waiting.save(group, changes));
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.groups[group] = Waiting::restore(entries)?;
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(GroupState::new(std::mem::take(&mut self.groups[group])))
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = state.into_inner();
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().map(Waiting::bytes).sum()
    }
}
