//! One key group's count windows. A record's time is its position among those of its key, from 0.

use orientstream_runtime::{Failure, hash_key};

use super::Grid;
use super::group::{Arrivals, OpenWindows};
use super::key_map::KeyMap;
use super::ledger::{Restored, Role};
use super::queue::Queue;
use super::results::Results;
use super::slots::{Row, Slots};
use crate::stored::{ensure, unreadable};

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
    /// Keeps `records` and `end`.
    slot: Option<u32>,
}

impl Tally {
    fn new(records: i64, end: i64, slot: Option<u32>) -> Self {
        Self { records, pane: None, queue: None, end, slot }
    }

    fn note(&mut self, key: &[u8], slots: &mut Slots) {
        slots.note(&mut self.slot, key, Role::Tally { records: self.records, end: self.end });
    }

    fn complete_pane(&mut self, key: &[u8], slots: &mut Slots) {
        if let Some((start, _, slot)) = self.pane.take() {
            self.queue.get_or_insert_with(|| Queue::new(key, slots)).push(start, slot, slots);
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

fn emit(slots: &mut Slots, rows: &[Row], results: &mut Results) -> Result<(), Failure> {
    slots.settle();
    slots.read(rows, false, results)?;
    slots.sweep();
    Ok(())
}

impl OpenWindows for Counted {
    fn add(&mut self, arrivals: &Arrivals, results: &mut Results) -> Result<(), Failure> {
        let (mut slots, mut closed, grid) = (Vec::with_capacity(arrivals.rows.len()), Vec::new(), self.grid);
        for (_, key, hash) in arrivals.iter() {
            let tally = self.keys.entry(key, hash, || Tally::new(0, grid.size, None));
            let start = tally.records;
            let new_pane = || (start, grid.pane(start).end, self.slots.take_for(key, Role::Pane { start }));
            let (_, pane_end, slot) = *tally.pane.get_or_insert_with(new_pane);
            slots.push(slot);
            tally.records += 1;
            if tally.records == pane_end {
                tally.complete_pane(key, &mut self.slots);
            }
            if tally.records == tally.end {
                closed.extend(tally.close(key, grid, &mut self.slots));
            }
            tally.note(key, &mut self.slots);
        }
        self.slots.update(arrivals.batch, arrivals.rows, &slots)?;
        emit(&mut self.slots, &closed, results)
    }

    /// Only the end of the input closes a window that is not full.
    fn next_due(&self) -> Option<i64> {
        self.has_unfinished().then_some(i64::MAX)
    }

    fn close_next(&mut self, _: i64, _: i64, results: &mut Results) -> Result<(), Failure> {
        let mut closed = Vec::new();
        for (key, tally) in self.keys.iter_mut() {
            tally.complete_pane(key, &mut self.slots);
            closed.extend(std::iter::from_fn(|| tally.close(key, self.grid, &mut self.slots)));
            // If a later run gets more records, they begin the first window that has not been emitted.
            tally.records = tally.end - self.grid.size;
            tally.note(key, &mut self.slots);
        }
        emit(&mut self.slots, &closed, results)
    }

    fn has_unfinished(&self) -> bool {
        self.keys.iter().any(|(_, tally)| tally.pane.is_some() || tally.queue.is_some())
    }

    fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    fn slots_mut(&mut self) -> &mut Slots {
        &mut self.slots
    }

    fn restore(&mut self, slots: &[Restored]) -> Result<(), Failure> {
        for &Restored { role, key, slot } in slots {
            match (role, self.keys.get_mut(key)) {
                (Role::Tally { records, end }, None) => {
                    self.keys.entry(key, hash_key(key), || Tally::new(records, end, Some(slot)));
                }
                (Role::Queue { front }, Some(tally)) => tally.queue = Some(Queue::restored(front, slot)),
                (Role::Queued { start }, Some(Tally { queue: Some(queue), .. })) => {
                    queue.restore_pane(start, slot)
                }
                (Role::Pane { start }, Some(tally)) => {
                    tally.pane = Some((start, self.grid.pane(start).end, slot))
                }
                _ => return Err(unreadable()),
            }
        }
        ensure(self.keys.iter().all(|(_, tally)| tally.queue.as_ref().is_none_or(Queue::is_whole)))
    }

    fn bytes(&self) -> usize {
        self.slots.bytes() + self.keys.bytes()
    }
}
