//! One key group's state in a join of two streams.

use orientstream_runtime::hash_key;

use super::store::Store;
use crate::aggregation::KeyTable;

#[derive(Default)]
pub struct Group {
    pub keys: KeyTable,
    pub sides: [Store; 2],
    /// How many rows of each side it has given a number.
    pub numbered: [i64; 2],
    pub saved_numbered: [i64; 2],
    /// Whether its rows have got other slots since it was saved.
    pub renumbered: bool,
}

impl Group {
    /// `tracks` says whether checkpoints are kept.
    pub fn new(tracks: bool) -> Self {
        Self { sides: [(); 2].map(|()| Store::new(tracks)), ..Self::default() }
    }

    /// Rebuilds it once half of its rows are gone, which costs each removal a constant share.
    pub fn shrink(&mut self) {
        let removed: usize = self.sides.iter().map(|side| side.removed).sum();
        if removed == 0 || removed * 2 < self.sides.iter().map(Store::slots_in_use).sum() {
            return;
        }
        let empty = Self { numbered: self.numbered, renumbered: true, ..Self::new(self.sides[0].tracks()) };
        let mut old = std::mem::replace(self, empty);
        let mut slots = Vec::new();
        for (from, to) in old.sides.iter_mut().zip(&mut self.sides) {
            let mut new_entries = vec![None; from.slots_in_use()];
            for entry in 0..old.keys.entries() as u32 {
                slots.clear();
                from.slots(entry, &mut slots);
                if !slots.is_empty() {
                    let key = old.keys.key(entry);
                    let entry = self.keys.entry(key, hash_key(key));
                    slots.iter().for_each(|slot| new_entries[*slot as usize] = Some(entry));
                }
            }
            // In the order in which they came, which is mostly that of their times.
            for (slot, entry) in (0..).zip(new_entries) {
                entry.inspect(|entry| to.insert(*entry, from.stored(slot)));
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.sides.iter().map(Store::bytes).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::super::store::Stored;
    use super::*;

    #[test]
    fn expired_rows_give_their_memory_back_and_the_rest_stay() {
        let mut group = Group::default();
        for time in 0..10_000i64 {
            let key = (time / 2).to_le_bytes();
            let row =
                Stored { bytes: &time.to_le_bytes(), time: Some(time), matches: None, retractable: false };
            group.sides[0].insert(group.keys.entry(&key, hash_key(&key)), row);
        }
        let full = group.bytes();
        while group.sides[0].expire_one(9_997).is_some() {}
        group.shrink();
        assert!(group.bytes() < full / 100);
        let (key, mut slots) = (4_999i64.to_le_bytes(), Vec::new());
        group.sides[0].slots(group.keys.entry(&key, hash_key(&key)), &mut slots);
        let rows: Vec<_> = slots.iter().map(|slot| group.sides[0].row(*slot)).collect();
        assert_eq!(rows, [9_998i64.to_le_bytes(), 9_999i64.to_le_bytes()]);
    }
}
