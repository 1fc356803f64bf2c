//! One key group's tumbling or sliding windows.
//!
//! A row goes into one pane, which joins its key's queue when the first window over it closes. A row that
//! has missed that window goes into each window that still takes it, as every row of a tumbling one does.

use std::collections::{BTreeMap, HashSet};

use orientstream_runtime::{Failure, hash_key};

use super::Grid;
use super::group::{Arrivals, OpenWindows};
use super::key_map::KeyMap;
use super::ledger::{Restored, Role};
use super::placing::Placement;
use super::queue::Queue;
use super::results::Results;
use super::slots::{Row, Slots};
use crate::stored::{ensure, unreadable};

/// Windows by their end and start, each with its keys' slots.
type ByEnd = BTreeMap<(i64, i64), KeyMap<u32>>;

pub struct Fixed {
    /// `None` where a row is in one window, which its placement gives.
    sliding: Option<Grid>,
    lateness: i64,
    slots: Slots,
    /// By their start.
    panes: BTreeMap<i64, KeyMap<u32>>,
    queues: KeyMap<Queue>,
    last_closed: i64,
    /// Keeps `last_closed` while there are queues.
    last_closed_slot: Option<u32>,
    open: ByEnd,
    /// Those that have closed, while lateness is allowed.
    emitted: ByEnd,
}

impl Fixed {
    pub fn new(sliding: Option<Grid>, lateness: i64, slots: Slots) -> Self {
        let (panes, queues, open, emitted) = Default::default();
        Self {
            sliding,
            lateness,
            slots,
            panes,
            queues,
            last_closed: i64::MIN,
            last_closed_slot: None,
            open,
            emitted,
        }
    }

    /// The end and start of the window that closes next.
    fn next_window(&self) -> Option<(i64, i64)> {
        let slid = self.sliding.and_then(|grid| {
            let entering = || self.panes.keys().next().map(|start| grid.first_end(*start));
            let end = if self.queues.is_empty() { entering()? } else { self.last_closed + grid.slide };
            Some((end, end - grid.size))
        });
        slid.into_iter().chain(self.open.keys().next().copied()).min()
    }

    fn slide_to(&mut self, start: i64, end: i64) {
        while let Some(pane) = self.panes.first_entry().filter(|pane| *pane.key() < end) {
            let (at, keys) = pane.remove_entry();
            for (key, slot) in keys.iter() {
                let queue = self.queues.entry(key, hash_key(key), || Queue::new(key, &mut self.slots));
                queue.push(at, *slot, &mut self.slots);
            }
        }
        self.queues.retain(|queue| queue.keep_from(start, &mut self.slots));
        self.last_closed = end;
        if !self.queues.is_empty() {
            self.slots.note(&mut self.last_closed_slot, &[], Role::Slid { to: end });
        } else if let Some(slot) = self.last_closed_slot.take() {
            self.slots.release(slot);
        }
    }

    fn close(&mut self, (end, start): (i64, i64), results: &mut Results) -> Result<(), Failure> {
        self.slide_to(start, end);
        let mut window = self.open.remove(&(end, start)).unwrap_or_default();
        let role = Role::Window { start, end, emitted: true };
        if self.lateness > 0 {
            window.iter().for_each(|(_, slot)| self.slots.recast(*slot, role));
        }
        let rows: Vec<Row> = if window.is_empty() && self.lateness == 0 {
            self.queues.iter().map(|(key, queue)| queue.row(key, start, end, &mut self.slots)).collect()
        } else {
            for (key, queue) in self.queues.iter() {
                let slot = *window.entry(key, hash_key(key), || self.slots.take_for(key, role));
                queue.merge_into(slot, &mut self.slots);
            }
            window.iter().map(|(key, slot)| Row::new(key, start, end, *slot)).collect()
        };
        self.slots.settle();
        self.slots.read(&rows, false, results)?;
        self.emitted.insert((end, start), window);
        Ok(())
    }
}

impl OpenWindows for Fixed {
    fn add(&mut self, arrivals: &Arrivals, results: &mut Results) -> Result<(), Failure> {
        let placement = Placement::reader(arrivals.batch);
        let (mut rows, mut slots) = (Vec::with_capacity(arrivals.rows.len()), Vec::new());
        let (mut changed, mut before, mut after) = (HashSet::new(), Vec::new(), Vec::new());
        for (row, key, hash) in arrivals.iter() {
            let Placement { start, first_end } = placement(row);
            let mut add_to_window = |start: i64, end: i64| {
                let has_closed = end <= arrivals.event_time;
                let window = if has_closed { &mut self.emitted } else { &mut self.open };
                let mut is_new = false;
                let slot = *window.entry((end, start)).or_default().entry(key, hash, || {
                    is_new = true;
                    self.slots.take_for(key, Role::Window { start, end, emitted: has_closed })
                });
                if has_closed && changed.insert(slot) {
                    before.extend((arrivals.retracts && !is_new).then(|| Row::new(key, start, end, slot)));
                    after.push(Row::new(key, start, end, slot));
                }
                slots.push(slot);
            };
            match self.sliding {
                None => add_to_window(start, first_end),
                Some(grid) if first_end - grid.slide > start || first_end <= arrivals.event_time => {
                    grid.ends(first_end, start).for_each(|end| add_to_window(end - grid.size, end));
                }
                Some(_) => {
                    let new = || self.slots.take_for(key, Role::Pane { start });
                    slots.push(*self.panes.entry(start).or_default().entry(key, hash, new));
                }
            }
            rows.resize(slots.len(), row);
        }
        self.slots.read(&before, true, results)?;
        self.slots.update(arrivals.batch, &rows, &slots)?;
        self.slots.read(&after, false, results)
    }

    fn next_due(&self) -> Option<i64> {
        let expiry = self.emitted.keys().next().map(|(end, _)| end + self.lateness);
        self.next_window().map(|(end, _)| end).into_iter().chain(expiry).min()
    }

    fn close_next(&mut self, due: i64, _: i64, results: &mut Results) -> Result<(), Failure> {
        if let Some(window) = self.next_window().filter(|(end, _)| *end <= due) {
            self.close(window, results)?;
        }
        while let Some(expired) = self.emitted.first_entry().filter(|it| it.key().0 + self.lateness <= due) {
            expired.remove().iter().for_each(|(_, slot)| self.slots.release(*slot));
        }
        self.slots.sweep();
        Ok(())
    }

    fn has_unfinished(&self) -> bool {
        let in_next_window = |grid: Grid| {
            let start = self.last_closed + grid.slide - grid.size;
            self.queues.iter().any(|(_, queue)| queue.reaches(start))
        };
        let queued = self.sliding.filter(|_| !self.queues.is_empty()).is_some_and(in_next_window);
        queued || !self.open.is_empty() || !self.panes.is_empty()
    }

    fn is_empty(&self) -> bool {
        self.next_due().is_none()
    }

    fn slots_mut(&mut self) -> &mut Slots {
        &mut self.slots
    }

    fn restore(&mut self, slots: &[Restored]) -> Result<(), Failure> {
        for &Restored { role, key, slot } in slots {
            match role {
                Role::Slid { to } => (self.last_closed, self.last_closed_slot) = (to, Some(slot)),
                Role::Queue { front } => {
                    _ = self.queues.entry(key, hash_key(key), || Queue::restored(front, slot))
                }
                Role::Queued { start } => {
                    self.queues.get_mut(key).ok_or_else(unreadable)?.restore_pane(start, slot)
                }
                Role::Pane { start } => {
                    _ = self.panes.entry(start).or_default().entry(key, hash_key(key), || slot)
                }
                Role::Window { start, end, emitted } => {
                    let windows = if emitted { &mut self.emitted } else { &mut self.open };
                    windows.entry((end, start)).or_default().entry(key, hash_key(key), || slot);
                }
                Role::Tally { .. } | Role::Seal { .. } => return Err(unreadable()),
            }
        }
        ensure(self.queues.iter().all(|(_, queue)| queue.is_whole() && self.last_closed_slot.is_some()))
    }

    fn bytes(&self) -> usize {
        self.slots.bytes() + self.queues.bytes()
    }
}
