//! One key group's count windows. A record's time is its position among those of its key, from 0.

use arrow::array::RecordBatch;
use orientstream_runtime::Failure;

use super::Grid;
use super::key_map::KeyMap;
use super::keyed::{Arrivals, OpenWindows};
use super::queue::Queue;
use super::slots::{Row, Slots};

pub struct Counted {
    grid: Grid,
    slots: Slots,
    keys: KeyMap<Tally>,
}

struct Tally {
    records: i64,
    /// The pane that is being filled: its start, its end and its slot.
    pane: Option<(i64, i64, u32)>,
    queue: Option<Queue>,
    /// Of the window that closes next.
    end: i64,
}

impl Tally {
    fn complete_pane(&mut self, slots: &mut Slots) {
        if let Some((start, _, slot)) = self.pane.take() {
            self.queue.get_or_insert_with(|| Queue::new(slots)).push(start, slot, slots);
        }
    }

    /// The next window's result, in a slot of its own since a block may close many. `None` if it is empty.
    fn close<'a>(&mut self, key: &'a [u8], grid: Grid, slots: &mut Slots) -> Option<Row<'a>> {
        let (queue, start, slot) = (self.queue.as_mut()?, self.end - grid.size, slots.take());
        queue.merge_into(slot, slots);
        slots.release(slot);
        self.queue.take_if(|queue| !queue.keep_from(start + grid.slide, slots));
        self.end += grid.slide;
        Some(Row::new(key, start, self.records, slot))
    }
}

impl Counted {
    pub fn new(grid: Grid, slots: Slots) -> Self {
        Self { grid, slots, keys: KeyMap::default() }
    }
}

fn emit(slots: &mut Slots, rows: &[Row], results: &mut Vec<RecordBatch>) -> Result<(), Failure> {
    slots.settle();
    slots.read(rows, false, results)?;
    slots.sweep();
    Ok(())
}

impl OpenWindows for Counted {
    fn add(&mut self, arrivals: &Arrivals, results: &mut Vec<RecordBatch>) -> Result<(), Failure> {
        let (mut slots, mut closed, grid) = (Vec::with_capacity(arrivals.rows.len()), Vec::new(), self.grid);
        for (_, key, hash) in arrivals.iter() {
            let tally =
                self.keys.entry(key, hash, || Tally { records: 0, pane: None, queue: None, end: grid.size });
            let new_pane = || (tally.records, grid.pane(tally.records).end, self.slots.take());
            let (_, pane_end, slot) = *tally.pane.get_or_insert_with(new_pane);
            slots.push(slot);
            tally.records += 1;
            if tally.records == pane_end {
                tally.complete_pane(&mut self.slots);
            }
            if tally.records == tally.end {
                closed.extend(tally.close(key, grid, &mut self.slots));
            }
        }
        self.slots.update(arrivals.batch, arrivals.rows, &slots)?;
        emit(&mut self.slots, &closed, results)
    }

    /// Only the end of the input closes a window that is not full.
    fn next_due(&self) -> Option<i64> {
        (!self.is_empty()).then_some(i64::MAX)
    }

    fn close_next(&mut self, _: i64, _: i64, results: &mut Vec<RecordBatch>) -> Result<(), Failure> {
        let (mut keys, mut closed) = (std::mem::take(&mut self.keys), Vec::new());
        for (key, tally) in keys.iter_mut() {
            tally.complete_pane(&mut self.slots);
            closed.extend(std::iter::from_fn(|| tally.close(key, self.grid, &mut self.slots)));
        }
        emit(&mut self.slots, &closed, results)
    }

    fn has_unfinished(&self) -> bool {
        self.keys.iter().any(|(_, tally)| tally.pane.is_some() || tally.queue.is_some())
    }

    fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    fn bytes(&self) -> usize {
        self.slots.bytes() + self.keys.bytes()
    }
}
