//! One key group's state in a top-N.
//!
//! A checkpoint has how often each row is there, under its window's end, its key, and then its order and
//! its fields as one packed row. The bytes by which rows sort are Arrow's, and so are never stored.

use std::collections::{BTreeMap, btree_map};

use hashbrown::HashMap;
use orientstream_runtime::{Changes, Entry, Failure, hash_key};

use super::ranked::{Change, Item, Ranked};
use super::top_n::Layout;
use crate::aggregation::KeyTable;
use crate::packed::{Packed, unpack};
use crate::stored::{ensure, put, take};
use crate::trees::node_bytes;
use crate::unsaved::open;

#[derive(Default)]
pub struct Group {
    /// By the end of the window. Without windows that is 0.
    pub windows: BTreeMap<i64, Rankings>,
    /// Whether a window has closed of which the checkpoint has rows.
    anew: bool,
}

/// The keys of one window.
#[derive(Default)]
pub struct Rankings {
    keys: KeyTable,
    ranked: Vec<Ranked>,
    /// The keys whose first rows may have changed since they were emitted, and how many are dealt with.
    changed: Vec<u32>,
    emitted: usize,
    row_bytes: usize,
    /// For each key, how much more often a row is there than in the checkpoint. That is never 0.
    unsaved: HashMap<u32, BTreeMap<Item, i64>>,
    /// The rows that the checkpoint has of keys that have gone since.
    gone: Vec<(Box<[u8]>, Item)>,
    is_stored: bool,
}

/// A window's end, a key, a row and how often it is there.
type Counted<'a> = (i64, &'a [u8], &'a Item, usize);

impl Rankings {
    #[inline]
    pub fn entry(&mut self, key: &[u8], hash: u64) -> u32 {
        let entry = self.keys.entry(key, hash);
        self.ranked.resize_with(self.keys.entries(), Ranked::default);
        entry
    }

    #[inline]
    pub fn admits(&self, entry: u32, order: &[u8], limit: usize) -> bool {
        self.ranked[entry as usize].admits(order, limit)
    }

    /// Adds a row or takes it back. Returns false if it was not there to take.
    pub fn apply(&mut self, layout: &Layout, entry: u32, item: Item, retracted: bool) -> bool {
        let ranked = &mut self.ranked[entry as usize];
        if ranked.shows(&item, layout.limit) && !std::mem::replace(&mut ranked.changed, true) {
            self.changed.push(entry);
        }
        let mut unsaved = layout.context.keeping.as_ref().map(|_| self.unsaved.entry(entry).or_default());
        let mut note = |item: &Item, more| unsaved.iter_mut().for_each(|rows| add(rows, item.clone(), more));
        self.row_bytes -= ranked.bytes();
        note(&item, if retracted { -1 } else { 1 });
        let mut was_there = true;
        if retracted {
            was_there = ranked.remove(&item);
        } else {
            ranked.insert(item, 1);
            ranked
                .trim(if layout.retracts { usize::MAX } else { layout.limit })
                .inspect(|last| note(last, -1));
        }
        self.row_bytes += ranked.bytes();
        was_there
    }

    /// Appends what has changed among the first rows of one key. Returns false if no key was left.
    pub fn take_changes_of_a_key(&mut self, layout: &Layout, changes: &mut Vec<Change>) -> bool {
        let Some(&entry) = self.changed.get(self.emitted) else {
            self.changed.clear();
            self.emitted = 0;
            return false;
        };
        self.emitted += 1;
        let ranked = &mut self.ranked[entry as usize];
        self.row_bytes -= ranked.bytes();
        ranked.take_changes(layout.limit, layout.ranks, changes);
        if ranked.rows() == 0 {
            *ranked = Ranked::default();
            let stored = self.unsaved.remove(&entry).unwrap_or_default().into_keys();
            self.gone.extend(stored.map(|item| (self.keys.key(entry).into(), item)));
            self.keys.remove(entry);
        }
        self.row_bytes += ranked.bytes();
        true
    }

    pub fn changed_keys(&self) -> usize {
        self.changed.len()
    }

    /// With `all` every row, and otherwise those that differ from the checkpoint's, the gone ones first.
    fn gather<'a>(&'a self, end: i64, all: bool, rows: &mut Vec<Counted<'a>>) {
        if all {
            for (ranked, entry) in self.ranked.iter().zip(0..) {
                rows.extend(ranked.counts().map(|(item, count)| (end, self.keys.key(entry), item, count)));
            }
            return;
        }
        rows.extend(self.gone.iter().map(|(key, item)| (end, &**key, item, 0)));
        for (entry, items) in &self.unsaved {
            let (key, ranked) = (self.keys.key(*entry), &self.ranked[*entry as usize]);
            rows.extend(items.keys().map(|item| (end, key, item, ranked.count(item))));
        }
    }

    pub fn rows(&self) -> usize {
        self.ranked.iter().map(Ranked::rows).sum()
    }

    pub fn bytes(&self) -> usize {
        let keys = self.keys.bytes() + self.ranked.capacity() * size_of::<Ranked>();
        keys + self.row_bytes
            + self.unsaved.allocation_size()
            + self.unsaved.len() * node_bytes::<Item, i64>()
    }
}

fn add(counts: &mut BTreeMap<Item, i64>, item: Item, more: i64) {
    match counts.entry(item) {
        btree_map::Entry::Occupied(count) if *count.get() == -more => _ = count.remove(),
        count => *count.or_default() += more,
    }
}

impl Group {
    pub fn close_until(&mut self, time: i64) {
        while let Some(first) = self.windows.first_entry().filter(|first| *first.key() <= time) {
            self.anew |= first.remove().is_stored;
        }
    }

    pub fn save(&mut self, layout: &Layout, group: usize, changes: &mut Changes) -> Result<(), Failure> {
        let (anew, mut rows) = (std::mem::take(&mut self.anew), Vec::new());
        self.windows.iter().for_each(|(end, rankings)| rankings.gather(*end, anew, &mut rows));
        if anew || !rows.is_empty() {
            let (order, fields) = (layout.order_bytes.parser(), layout.kept_bytes.parser());
            let mut columns =
                layout.order_bytes.convert_rows(rows.iter().map(|it| order.parse(it.2.order())))?;
            columns
                .extend(layout.kept_bytes.convert_rows(rows.iter().map(|it| fields.parse(it.2.fields())))?);
            let (mut changes, mut name) = (open(changes, group, anew), Vec::new());
            for ((end, key, _, count), row) in rows.iter().zip(Packed::of(&columns, rows.len())?.iter()) {
                name.clear();
                put(&mut name, &(end, key));
                name.extend_from_slice(row);
                match count {
                    0 => changes.remove(&name),
                    _ => changes.put_with(&name, |value| put(value, count)),
                }
            }
        }
        for rankings in self.windows.values_mut() {
            (rankings.unsaved, rankings.gone, rankings.is_stored) = (HashMap::new(), Vec::new(), true);
        }
        Ok(())
    }

    pub fn restore(layout: &Layout, entries: &[Entry]) -> Result<Self, Failure> {
        let (mut group, mut buffer, mut rows) = (Self::default(), Vec::new(), Vec::new());
        for &(mut row, mut count) in entries {
            let ((end, key), count): ((i64, &[u8]), u32) = (take(&mut row)?, take(&mut count)?);
            ensure(count > 0 && (end == 0 || layout.window.is_some()))?;
            rows.push((end, key, row, count as usize));
        }
        let columns = unpack(rows.iter().map(|(_, _, row, _)| *row), layout.types.iter().flatten())?;
        let (order, fields) = columns.split_at(layout.types[0].len());
        let (order, fields) =
            (layout.order_bytes.convert_columns(order)?, layout.kept_bytes.convert_columns(fields)?);
        for (index, (end, key, _, count)) in rows.into_iter().enumerate() {
            let rankings = group.windows.entry(end).or_default();
            let entry = rankings.entry(key, hash_key(key)) as usize;
            let item = Item::new(order.row(index).data(), fields.row(index).data(), &mut buffer);
            rankings.ranked[entry].insert(item, count);
        }
        let mut shown = Vec::new();
        for rankings in group.windows.values_mut() {
            rankings.is_stored = true;
            for (ranked, entry) in rankings.ranked.iter_mut().zip(0..) {
                // A flush came before the checkpoint, so only the rows of windows have yet to be emitted.
                if layout.window.is_some() {
                    ranked.changed = true;
                    rankings.changed.push(entry);
                } else {
                    ranked.take_changes(layout.limit, layout.ranks, &mut shown);
                    shown.clear();
                }
                rankings.row_bytes += ranked.bytes();
            }
        }
        Ok(group)
    }
}
