//! One key group's partial aggregates. Each has a *slot* in the folds' columns.
//!
//! Merges are noted as they are decided and run together in [`Slots::settle`], a fold at a time. A
//! released slot stays readable until [`Slots::sweep`].

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Changes, Entry, Failure};

use super::ledger::{Ledger, Restored, Role};
use super::results::Results;
use crate::aggregation::{Folds, Layout, Step, Updates};

/// Roughly what the maps and queues spend on pointing to a slot.
const BYTES_PER_REFERENCE: usize = 40;

pub struct Slots {
    layout: Arc<Layout>,
    folds: Folds,
    /// A bit for each slot. The lowest free one is taken, so that the columns can shrink from their end.
    used: Vec<u64>,
    /// No word before this has a free slot.
    search_from: usize,
    count: usize,
    released: Vec<u32>,
    /// `None` where no checkpoints are kept.
    ledger: Option<Ledger>,
    /// For the folds that cannot subtract.
    pub stacked: Vec<Step>,
    /// For those that can.
    pub running: Vec<Step>,
}

/// One key's result in one window.
pub struct Row<'a> {
    pub key: &'a [u8],
    pub start: i64,
    pub end: i64,
    /// The slots that the two kinds of fold have it in.
    pub stacked: u32,
    pub running: u32,
}

impl<'a> Row<'a> {
    pub fn new(key: &'a [u8], start: i64, end: i64, slot: u32) -> Self {
        Self { key, start, end, stacked: slot, running: slot }
    }
}

impl Slots {
    pub fn new(layout: Arc<Layout>, tracks: bool) -> Self {
        let (used, released, stacked, running) = Default::default();
        Self {
            folds: Folds::new(&layout),
            layout,
            used,
            search_from: 0,
            count: 0,
            released,
            ledger: tracks.then(Ledger::default),
            stacked,
            running,
        }
    }

    /// A slot that holds nothing, and is released before the next checkpoint.
    pub fn take(&mut self) -> u32 {
        while self.used.get(self.search_from) == Some(&u64::MAX) {
            self.search_from += 1;
        }
        if self.search_from == self.used.len() {
            self.used.push(0);
        }
        let bit = self.used[self.search_from].trailing_ones();
        self.used[self.search_from] |= 1 << bit;
        self.count += 1;
        self.search_from as u32 * u64::BITS + bit
    }

    /// A slot that holds nothing yet, and that checkpoints keep.
    pub fn take_for(&mut self, key: &[u8], role: Role) -> u32 {
        let slot = self.take();
        self.ledger.iter_mut().for_each(|ledger| ledger.label(slot, key, role));
        slot
    }

    #[inline]
    pub fn recast(&mut self, slot: u32, role: Role) {
        self.ledger.iter_mut().for_each(|ledger| ledger.recast(slot, role));
    }

    /// Keeps a role that has no folds to go with it. It gets a slot only where checkpoints are kept.
    #[inline]
    pub fn note(&mut self, slot: &mut Option<u32>, key: &[u8], role: Role) {
        match *slot {
            Some(slot) => self.recast(slot, role),
            None => *slot = self.ledger.is_some().then(|| self.take_for(key, role)),
        }
    }

    pub fn release(&mut self, slot: u32) {
        self.released.push(slot);
    }

    pub fn merge(&mut self, from: u32, into: u32) {
        self.stacked.push(Step::Merge { from, into });
        self.running.push(Step::Merge { from, into });
    }

    fn fit(&mut self) {
        let unused_at_end = self.used.last().map_or(0, |word| word.leading_zeros());
        self.folds.resize(self.used.len() * u64::BITS as usize - unused_at_end as usize);
    }

    /// Folds each of `rows` into its slot.
    pub fn update(&mut self, batch: &RecordBatch, rows: &[u32], slots: &[u32]) -> Result<(), Failure> {
        self.fit();
        if let Some(ledger) = &mut self.ledger {
            slots.iter().for_each(|slot| ledger.touch(*slot));
        }
        self.folds.update(&self.layout, batch, &Updates { rows, entries: slots, retracted: None })
    }

    pub fn settle(&mut self) {
        self.fit();
        if let Some(ledger) = &mut self.ledger {
            for step in self.stacked.iter().chain(&self.running) {
                let (Step::Merge { into: slot, .. } | Step::Subtract { whole: slot, .. } | Step::Clear(slot)) =
                    *step;
                ledger.touch(slot);
            }
        }
        self.folds.apply(&std::mem::take(&mut self.stacked), &std::mem::take(&mut self.running));
    }

    pub fn read(&self, rows: &[Row], retracted: bool, results: &mut Results) -> Result<(), Failure> {
        if !rows.is_empty() {
            let (stacked, running): (Vec<u32>, Vec<u32>) =
                rows.iter().map(|row| (row.stacked, row.running)).unzip();
            results.add(rows, self.folds.results(&stacked, &running)?, retracted);
        }
        Ok(())
    }

    pub fn sweep(&mut self) {
        let released = std::mem::take(&mut self.released);
        let steps: Vec<Step> = released.iter().map(|slot| Step::Clear(*slot)).collect();
        self.folds.apply(&steps, &steps);
        self.count -= released.len();
        for slot in released {
            self.ledger.iter_mut().for_each(|ledger| ledger.erase(slot));
            let word = (slot / u64::BITS) as usize;
            self.used[word] &= !(1 << (slot % u64::BITS));
            self.search_from = self.search_from.min(word);
        }
        while self.used.pop_if(|word| *word == 0).is_some() {}
        self.fit();
    }

    /// The role and the key of each slot that checkpoints keep.
    pub fn labels(&self) -> impl Iterator<Item = (Role, &[u8])> {
        self.ledger.iter().flat_map(Ledger::labels)
    }

    pub fn is_stored(&self) -> bool {
        self.ledger.as_ref().is_some_and(Ledger::is_stored)
    }

    pub fn save(&mut self, group: usize, changes: &mut Changes) {
        self.ledger.iter_mut().for_each(|ledger| ledger.save(&self.folds, group, changes));
    }

    pub fn restore<'a>(&mut self, entries: &[Entry<'a>]) -> Result<Vec<Restored<'a>>, Failure> {
        let restored = self.ledger.get_or_insert_default().restore(&mut self.folds, entries)?;
        for Restored { slot, .. } in &restored {
            let word = (slot / u64::BITS) as usize;
            self.used.resize(self.used.len().max(word + 1), 0);
            self.used[word] |= 1 << (slot % u64::BITS);
        }
        self.count = restored.len();
        Ok(restored)
    }

    pub fn bytes(&self) -> usize {
        self.folds.bytes() + self.count * BYTES_PER_REFERENCE + self.ledger.as_ref().map_or(0, Ledger::bytes)
    }
}
