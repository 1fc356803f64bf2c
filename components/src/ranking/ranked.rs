//! The rows of one key in order, and what has changed among the first of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::trees::root_bytes;

/// Roughly what a tree spends on a row besides its bytes.
const BYTES_PER_ROW: usize = 80;

/// Bytes that sort as the row does: its place in the order, and then its fields, which break ties.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub bytes: Arc<[u8]>,
    pub fields_at: u32,
}

impl Item {
    /// `buffer` is only room to work in.
    #[inline]
    pub fn new(order: &[u8], fields: &[u8], buffer: &mut Vec<u8>) -> Self {
        buffer.clear();
        buffer.extend_from_slice(order);
        buffer.extend_from_slice(fields);
        Self { bytes: buffer[..].into(), fields_at: order.len() as u32 }
    }

    pub fn fields(&self) -> &[u8] {
        &self.bytes[self.fields_at as usize..]
    }

    pub fn order(&self) -> &[u8] {
        &self.bytes[..self.fields_at as usize]
    }

    fn size(&self) -> usize {
        self.bytes.len() + BYTES_PER_ROW
    }
}

/// A row that enters or leaves the result.
pub struct Change {
    pub item: Item,
    pub rank: i64,
    pub retracted: bool,
}

#[derive(Default)]
pub struct Ranked {
    /// With how often each is there.
    items: BTreeMap<Item, usize>,
    rows: usize,
    /// The first rows as they were last emitted.
    shown: Vec<Item>,
    pub changed: bool,
    item_bytes: usize,
}

impl Ranked {
    /// The rows that are shown share their bytes with those in the tree.
    pub fn bytes(&self) -> usize {
        self.item_bytes + root_bytes(&self.items) + self.shown.capacity() * size_of::<Item>()
    }

    /// Whether a row with this place in the order can be among the first `limit`, if none is taken back.
    #[inline]
    pub fn admits(&self, order: &[u8], limit: usize) -> bool {
        self.rows < limit || self.items.last_key_value().is_some_and(|(last, _)| order <= &*last.bytes)
    }

    /// Whether adding or removing `item` can change what is shown.
    pub fn shows(&self, item: &Item, limit: usize) -> bool {
        self.shown.len() < limit || self.shown.last().is_some_and(|last| item <= last)
    }

    /// Adds a row so many times.
    pub fn insert(&mut self, item: Item, times: usize) {
        let size = item.size();
        let count = self.items.entry(item).or_default();
        self.item_bytes += if *count == 0 { size } else { 0 };
        *count += times;
        self.rows += times;
    }

    /// Removes the last row if there are more than `most`.
    pub fn trim(&mut self, most: usize) -> Option<Item> {
        let last = (self.rows > most).then(|| self.items.keys().next_back())??.clone();
        self.remove(&last);
        Some(last)
    }

    /// How often a row is there.
    pub fn count(&self, item: &Item) -> usize {
        self.items.get(item).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> impl Iterator<Item = (&Item, usize)> {
        self.items.iter().map(|(item, count)| (item, *count))
    }

    /// Says whether the row was there.
    pub fn remove(&mut self, item: &Item) -> bool {
        let Some(count) = self.items.get_mut(item) else { return false };
        *count -= 1;
        self.rows -= 1;
        if *count == 0 {
            self.items.remove(item);
            self.item_bytes -= item.size();
        }
        true
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Appends what has changed among the first `limit`, retractions first. With `by_rank`, a row that
    /// only moved has changed too.
    pub fn take_changes(&mut self, limit: usize, by_rank: bool, changes: &mut Vec<Change>) {
        let rows = self.items.iter().flat_map(|(item, count)| std::iter::repeat_n(item, *count));
        let old = std::mem::replace(&mut self.shown, Vec::with_capacity(limit.min(self.rows)));
        self.shown.extend(rows.take(limit).cloned());
        for (these, others, retracted) in [(&old, &self.shown, true), (&self.shown, &old, false)] {
            let differs = |(at, item): &(usize, &Item)| match by_rank {
                true => others.get(*at) != Some(item),
                false => others.binary_search(item).is_err(),
            };
            let differing = these.iter().enumerate().filter(differs);
            changes.extend(differing.map(|(at, item)| Change {
                item: item.clone(),
                rank: at as i64 + 1,
                retracted,
            }));
        }
        self.changed = false;
    }
}
