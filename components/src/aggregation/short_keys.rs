//! Finds the entries of short keys with no hash of their bytes, no branch on their length and no pointer to follow.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A short key's length takes only the lowest four of its 32 bits, and its entry is kept in the others.
const ENTRY_SHIFT: u32 = 4;
const ENTRY_BITS: u128 = (u32::MAX << ENTRY_SHIFT) as u128;

#[derive(Default)]
pub struct ShortKeys {
    slots: HashTable<u128>,
    hasher: RandomState,
}

impl ShortKeys {
    /// `key` is from [`orientstream_runtime::Keys::short`]. `add` gives a new one its entry, which is under 2^28.
    #[inline]
    pub fn entry(&mut self, key: u128, add: impl FnOnce() -> u32) -> u32 {
        let hash = self.hasher.hash_one(key);
        if let Some(slot) = self.slots.find(hash, |slot| slot & !ENTRY_BITS == key) {
            return *slot as u32 >> ENTRY_SHIFT;
        }
        let entry = add();
        let rehash = |slot: &u128| self.hasher.hash_one(slot & !ENTRY_BITS);
        self.slots.insert_unique(hash, key | u128::from(entry << ENTRY_SHIFT), rehash);
        entry
    }

    pub fn clear(&mut self) {
        self.slots.clear();
    }

    pub fn bytes(&self) -> usize {
        self.slots.allocation_size()
    }
}
