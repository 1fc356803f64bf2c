//! One key group of a window operator: its open windows, and those that it has sealed.

use std::cmp::Reverse;

use arrow::array::RecordBatch;
use orientstream_runtime::{Entry, Failure, Keys};

use super::Windows;
use super::ledger::{Restored, Role};
use super::results::Results;
use super::sealed::{Sealed, Spans};
use super::slots::Slots;

/// One key group's windows.
pub trait OpenWindows: Send {
    fn add(&mut self, arrivals: &Arrivals, results: &mut Results) -> Result<(), Failure>;

    /// The watermark at which it next has something to emit or to forget.
    fn next_due(&self) -> Option<i64>;

    /// Does what is `due`, and may go on as far as `watermark`.
    fn close_next(&mut self, due: i64, watermark: i64, results: &mut Results) -> Result<(), Failure>;

    /// Whether the end of the input would make it emit something.
    fn has_unfinished(&self) -> bool;

    fn is_empty(&self) -> bool;

    fn slots_mut(&mut self) -> &mut Slots;

    /// Finds its windows again, in slots that come in the order of their roles.
    fn restore(&mut self, slots: &[Restored]) -> Result<(), Failure>;

    fn bytes(&self) -> usize;
}

/// The rows of a block that are for one key group.
pub struct Arrivals<'a> {
    pub batch: &'a RecordBatch,
    pub rows: &'a [u32],
    pub hashes: &'a [u64],
    pub keys: &'a Keys,
    pub event_time: i64,
    /// Whether a changed result comes after the retraction of its old value.
    pub retracts: bool,
}

impl<'a> Arrivals<'a> {
    /// Each row with its key and that key's hash.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &'a [u8], u64)> {
        self.rows.iter().zip(self.hashes).map(|(row, hash)| (*row, self.keys.get(*row as usize), *hash))
    }
}

pub struct Group {
    pub open: Box<dyn OpenWindows>,
    /// The last instant and the slot of each sealed span, latest first.
    seals: Vec<(i64, u32)>,
}

impl Group {
    pub fn new(open: Box<dyn OpenWindows>) -> Self {
        Self { open, seals: Vec::new() }
    }

    /// Notes every window that it holds as final, just before the end of the input closes them all.
    pub fn seal(&mut self, windows: Windows) {
        let (slots, mut spans) = (self.open.slots_mut(), Spans::default());
        slots.labels().for_each(|(role, key)| spans.add_slot(windows, role, key));
        self.seals
            .extend(spans.iter().map(|(key, (from, to))| (to, slots.take_for(key, Role::Seal { from, to }))));
        self.seals.sort_unstable_by_key(|seal| Reverse(*seal));
        slots.settle();
    }

    /// Forgets the spans before `time`, from which the watermark now turns records away.
    pub fn unseal_before(&mut self, time: i64) {
        let kept = self.seals.partition_point(|(to, _)| *to >= time);
        if kept < self.seals.len() {
            let slots = self.open.slots_mut();
            self.seals.drain(kept..).for_each(|(_, slot)| slots.release(slot));
            slots.sweep();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.seals.is_empty()
    }

    pub fn restore(&mut self, entries: &[Entry], sealed: &Sealed) -> Result<(), Failure> {
        let mut restored = self.open.slots_mut().restore(entries)?;
        restored.retain(|it| {
            let Role::Seal { from, to } = it.role else { return true };
            sealed.add(it.key, (from, to));
            self.seals.push((to, it.slot));
            false
        });
        self.seals.sort_unstable_by_key(|seal| Reverse(*seal));
        self.open.restore(&restored)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::aggregation::Layout;
    use crate::windows::Grid;
    use crate::windows::fixed::Fixed;

    fn restored(entries: &[Entry]) -> Result<Group, Failure> {
        let layout = Layout { key_columns: vec![], key_types: vec![], folds: vec![], retracts: false };
        let slots = Slots::new(Arc::new(layout), true);
        let mut group = Group::new(Box::new(Fixed::new(Grid::new(30, 10, 0).ok(), 0, slots)));
        group.restore(entries, &Sealed::default()).map(|()| group)
    }

    #[test]
    fn a_queue_is_restored_whole_or_not_at_all() {
        // A pane at 10, its queue, and windows that have slid to 20.
        let stored: [Entry; 3] = [(&[7], &[3, 20, 1, b'a']), (&[70], &[2, 0, 1, b'a']), (&[1], &[0, 40, 0])];
        assert_eq!(restored(&stored).unwrap().open.next_due(), Some(30));
        for (index, (name, value)) in stored.into_iter().enumerate() {
            let mut others = stored.to_vec();
            others.remove(index);
            assert!(restored(&others).is_err(), "without entry {index}");
            others.push((name, &value[..value.len() - 1]));
            assert!(restored(&others).is_err(), "with entry {index} cut short");
        }
    }
}
