//! What `over` remembers of the keys of one key group.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use arrow::array::{ArrayRef, RecordBatch};
use orientstream_runtime::Failure;

use super::Frame;
use super::frames::{Entries, Queue};
use super::preceding::Layout;
use super::saving::Unsaved;
use crate::aggregation::{Folds, KeyTable, Updates};
use crate::packed::Packed;

pub struct Group {
    pub keys: KeyTable,
    pub histories: Vec<History>,
    pub folds: Folds,
    pub entries: Entries,
    lag_bytes: usize,
    /// One for each key that can be forgotten, no later than its last row.
    checks: BinaryHeap<Reverse<(i64, u32)>>,
    pub unsaved: Option<Unsaved>,
}

#[derive(Default)]
pub struct History {
    pub rows: i64,
    pub frame: Queue,
    /// For each lag, the last values, packed.
    pub lagged: Vec<VecDeque<Vec<u8>>>,
}

impl Group {
    pub fn new(layout: &Layout) -> Box<Self> {
        Box::new(Self {
            keys: KeyTable::default(),
            histories: Vec::new(),
            folds: Folds::new(&layout.folds),
            entries: Entries::default(),
            lag_bytes: 0,
            checks: BinaryHeap::new(),
            unsaved: layout.tracks.then(Unsaved::default),
        })
    }

    /// Takes the history of the key that was added last.
    pub fn adopt(&mut self, layout: &Layout, history: History) {
        let check = history.frame.latest().filter(|_| layout.forgets.is_some());
        self.checks.extend(check.map(|latest| Reverse((latest, self.histories.len() as u32))));
        self.lag_bytes +=
            history.lagged.iter().flatten().map(|it| it.len() + size_of::<Vec<u8>>()).sum::<usize>();
        self.histories.push(history);
    }

    /// Counts a row of a key, before anything else is done with it, and returns its number.
    #[inline]
    pub fn count(&mut self, key: u32) -> i64 {
        let history = &mut self.histories[key as usize];
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.touch(key, history));
        history.rows += 1;
        history.rows
    }

    /// Appends the value `offset` rows back to `found`, or else `default`, and remembers `value`.
    pub fn lag(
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
    pub fn fold(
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

    /// Forgets the keys whose last row is before `time`, and returns whether any is left.
    pub fn forget(&mut self, time: i64) -> bool {
        while let Some(&Reverse((_, key))) = self.checks.peek().filter(|Reverse((at, _))| *at < time) {
            self.checks.pop();
            match self.histories[key as usize].frame.latest().filter(|latest| *latest >= time) {
                Some(latest) => self.checks.push(Reverse((latest, key))),
                None => {
                    let history = std::mem::take(&mut self.histories[key as usize]);
                    self.unsaved.iter_mut().for_each(|it| it.forget(key, self.keys.key(key), &history));
                    history.frame.release(&mut self.entries);
                    self.keys.remove(key);
                }
            }
        }
        self.apply_steps();
        !self.checks.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let keys = self.keys.bytes() + self.histories.capacity() * size_of::<History>();
        let notes = self.checks.capacity() * 16 + self.unsaved.as_ref().map_or(0, Unsaved::bytes);
        keys + self.folds.bytes() + self.entries.bytes() + self.lag_bytes + notes
    }
}
