//! Holds rows until the watermark has passed them, and releases them in the order of their time, or of
//! their arrival at equal times. A key's rows of one instant stay in one block.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Bolt, Context, Ending, Failure, GroupState, Keys, Output, Traits};

use crate::dead_letters::{DeadLetters, Fault};
use crate::lateness::{Due, Lateness};
use crate::packed::{Packed, unpack};
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::ranking::by_key;
use crate::shape::{Shape, WATERMARK, block_of, placeholder};
use crate::time::LATE;

const ROWS_PER_BLOCK: usize = 8192;

pub fn add_sorter(site: &mut Site, inputs: &Inputs, key: &[usize], time: usize) -> Stream {
    let (input, route, key) = (inputs.shape.clone(), by_key(key), key.to_vec());
    let (fields, mut sorted) = (Shape::new(input.fields()), Shape::new(input.fields()));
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
            groups: (0..layout.context.key_groups).map(|_| Waiting::default()).collect(),
            layout: layout.clone(),
        })
    });
    let stage = stage.part("sort").fed(&inputs.streams, route, [time, WATERMARK]).can_fail(true);
    let stage = stage.emits(sorted, fields.columns().map(|column| (column, column)));
    let stage = stage.also_emits("late", fields, passing_all(&inputs.shape)).stateful();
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
}

impl Waiting {
    fn push(&mut self, time: i64, row: &[u8]) {
        self.by_time.push(Reverse((time, self.rows.rows())));
        self.rows.push(row);
    }

    fn shrink(&mut self) {
        if self.by_time.len() * 2 < self.rows.rows() {
            let Self { rows, by_time } = std::mem::take(self);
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
            while let Some(&Reverse((at, row))) = waiting.by_time.peek().filter(|Reverse((at, _))| *at < time)
            {
                waiting.by_time.pop();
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
            (Ending::Stopped, rows) => self
                .layout
                .context
                .warn(&format!("discarded {rows} records that were waiting for the watermark")),
        }
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        Some(Box::new(std::mem::take(&mut self.groups[group])))
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = *state.downcast().expect("the state is from an executor of the same operator");
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().map(|it| it.rows.bytes() + it.by_time.capacity() * size_of::<(i64, usize)>()).sum()
    }
}
